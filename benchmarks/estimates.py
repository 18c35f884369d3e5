"""How near `classify`'s estimate comes to its accuracy on the unknown nodes, and how often its interval holds that."""

import itertools

import numpy as np
from scipy import sparse

from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT
from core.api import as_graph, classify
from tests import reference
from tests.graphs import blocks, planted
from tests.known import DRAWS, noisy_features

PLANTED = {
    "four groups": {"affinity": blocks(4, 18, 3)},
    "neighbours differ": {"affinity": blocks(3, 1, 9), "sizes": [0.5, 0.3, 0.2]},
    "uneven": {"affinity": blocks(2, 10, 2.5), "sizes": [0.7, 0.3], "heavy": True},
    "directed": {"affinity": 0.5 + 3 * np.eye(3) + 5 * np.roll(np.eye(3), 1, axis=1), "directed": True},
    "faint, with features": {"affinity": blocks(3, 7, 4), "sizes": [0.55, 0.3, 0.15]},
}
PUBLISHED = {"polbooks": 3, "fb100-caltech": 2, "graph-challenge-1k": 2, "digits-neighbours": 1, "yeast-ppi": 1}
PUBLISHED |= {"primary-school": 1, "citeseer": 1}  # each with its number of draws
PLANTED_DRAWS = 3
METHODS = ("auto", "diffusion", "relational", "iterative", "belief_propagation")


def _planted_graphs():
    for (name, options), seed in itertools.product(PLANTED.items(), range(200, 200 + PLANTED_DRAWS)):
        graph, truth = planted(1200, seed=seed, **options)
        yield "planted", graph, truth, noisy_features(truth, 1.0, seed) if "features" in name else None


def _published_graphs():
    """Without the nodes that have no published class: an estimate would take them in, and a score could not."""
    for name, draws in PUBLISHED.items():
        network, truth = reference.real_graph(name, all_nodes=name == "citeseer")
        features = sparse.load_npz(reference.data_file(name, "features")) if name == "citeseer" else None
        labelled = np.flatnonzero(truth >= 0)
        graph = as_graph(network.graph.adjacency()[labelled][:, labelled])
        yield from [("published", graph, truth[labelled], features)] * draws


def _runs():
    """For each run the rows that it counts in, and its accuracy, estimate and interval."""
    graphs = itertools.chain(_planted_graphs(), _published_graphs() if HAS_PUBLISHED else ())
    for number, (kind, graph, truth, features) in enumerate(graphs):
        for turn, (name, draw) in enumerate(DRAWS.items()):
            known = draw(truth, graph.degrees.sum(axis=1), np.random.default_rng([number, turn, 2]))
            for method in METHODS:
                found = classify(graph, known, features, method=method, estimate=True, classes=int(truth.max()) + 1)
                if found.estimated_accuracy is not None:
                    figures = (found.assignment == truth)[known < 0].mean(), found.estimated_accuracy
                    rows = f"auto, {name}" if method == "auto" else "", method, kind, "all"
                    yield rows, (*figures, *found.estimated_accuracy_interval)


def accuracy_of_classify():
    runs = list(_runs())
    for row in (*(f"auto, {name}" for name in DRAWS), *METHODS, "planted", "published", "all"):
        if not (figures := [figures for rows, figures in runs if row in rows]):
            yield LEFT_OUT
            continue
        accuracy, estimate, low, high = 100 * np.transpose(figures)
        yield {
            "points": row,
            "runs": len(figures),
            "bias": f"{np.mean(estimate - accuracy):+.1f}",
            "mean miss": f"{np.mean(abs(estimate - accuracy)):.1f}",
            "covered": f"{np.mean((low <= accuracy) & (accuracy <= high)):.0%}",
            "width": f"{np.mean(high - low):.0f}",
        }


PARTS = (accuracy_of_classify,)
