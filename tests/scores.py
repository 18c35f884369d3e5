"""How well found groups agree with true ones, worked out without Cavity's own scores."""

import itertools

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from core.api import infer


def errors(truth, found):
    """The nodes that are misplaced when each class is paired with one group, in the best way."""
    shared_nodes = contingency_matrix(truth, found)
    classes, groups = linear_sum_assignment(shared_nodes, maximize=True)
    return len(truth) - int(shared_nodes[classes, groups].sum())


def overlap(truth, found):
    """0 for as many errors as guessing the largest class makes, and 1 for none."""
    errors_by_guessing = len(truth) - np.bincount(truth).max()
    return 1 - errors(truth, found) / errors_by_guessing


def nmi(truth, found):
    return normalized_mutual_info_score(truth, found, average_method="arithmetic")


def purity(truth, found):
    """The share of the labelled nodes that are with the majority of their group."""
    labelled = truth >= 0
    return contingency_matrix(truth[labelled], found[labelled]).max(axis=0).sum() / labelled.sum()


def ari(truth, found):
    return adjusted_rand_score(truth, found)


def description_length(graph, groups):
    """Of a simple undirected graph under the flat degree-corrected model (Peixoto 2017), over its linked nodes."""

    def log_factorials(counts):
        return gammaln(np.asarray(counts) + 1.0).sum()

    def log_multisets(kinds, items):
        return (gammaln(kinds + items) - gammaln(kinds) - gammaln(items + 1.0)).sum()

    degrees = graph.degrees[:, 0]
    named = np.full(len(groups), -1)
    named[degrees > 0] = np.unique(groups[degrees > 0], return_inverse=True)[1]
    sizes, ends = np.bincount(named[degrees > 0]), np.bincount(named[np.r_[graph.source, graph.target]])
    first, second = np.sort([named[graph.source], named[graph.target]], axis=0)
    blocks = np.unique(first * len(sizes) + second, return_counts=True)[1]

    edges = (
        log_factorials(ends) - log_factorials(blocks) - log_factorials(degrees) - np.log(2) * (first == second).sum()
    )
    partition = log_factorials(sizes.sum()) - log_factorials(sizes) + np.log(sizes.sum())
    partition += log_multisets(len(sizes), sizes.sum() - len(sizes))
    return (
        edges + partition + log_multisets(sizes, ends) + log_multisets(len(sizes) * (len(sizes) + 1) // 2, len(first))
    )


def stays(first, second):
    """Whether each node's groups in two partitions match, once the groups are paired so that most do."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    partner = np.full(len(table), -1)
    rows, columns = linear_sum_assignment(table, maximize=True)
    partner[rows] = columns
    return partner[first] == second


def beside_other_seeds(graph, seeds=4):
    """Each seed's answer, and means over the nodes with edges and all pairs of seeds.

    They are the probability, the stability, the agreement, and the share that is above 0.99 and still moves.
    """
    runs, linked, figures = [infer(graph, seed=seed) for seed in range(seeds)], graph.degrees.any(axis=1), []
    for run, other in itertools.permutations(runs, 2):
        agrees, probability = stays(run.assignment[linked], other.assignment[linked]), run.probability[linked]
        figures.append([probability.mean(), run.stability, agrees.mean(), np.mean((probability > 0.99) & ~agrees)])
    return runs, np.mean(figures, axis=0)
