"""Ways in which people come to know some nodes' labels. Each takes the truth, the degrees and a generator."""

import numpy as np


def _only(nodes, truth):
    known = np.full(len(truth), -1)
    known[nodes] = truth[nodes]
    return known


def at_random(each=None, share=None, by_degree=False):
    """As many nodes as `each` of every class would be, but at most half; or else this `share` of them."""

    def draw(truth, degrees, rng):
        labelled = np.flatnonzero(truth >= 0)
        count = int(share * len(labelled)) if share else min(each * (truth.max() + 1), len(labelled) // 2)
        weights = degrees[labelled] + 0.1 if by_degree else np.ones(len(labelled))
        return _only(rng.choice(labelled, count, replace=False, p=weights / weights.sum()), truth)

    return draw


def of_each_class(each):
    """But at most half of a class."""

    def draw(truth, _degrees, rng):
        classes = (rng.permutation(np.flatnonzero(truth == label)) for label in range(truth.max() + 1))
        return _only(np.concatenate([nodes[: min(each, len(nodes) // 2)] for nodes in classes]), truth)

    return draw


DRAWS = {
    "5 a class, at random": at_random(5),
    "5 of each class": of_each_class(5),
    "20 a class, at random": at_random(20),
    "20 of each class": of_each_class(20),
    "20 a class, by degree": at_random(20, by_degree=True),
    "half of the nodes": at_random(share=0.5),
}


def noisy_features(truth, noise, seed):
    """A column for each class, which is 1 higher for its members."""
    columns = np.eye(truth.max() + 1)[truth]
    return columns + np.random.default_rng([seed, 2]).normal(0, noise, columns.shape)
