"""Fill in the labels of the nodes that have none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from core.fitting.meaning import affordable_groups
from core.kernels.compiled import reproducible
from core.tasks.classify import blending
from core.tasks.classify.classifiers import Classifier, predict
from core.tasks.classify.diffusion import Diffusion
from core.tasks.classify.iterative import DEFAULT_AGGREGATES, Aggregate, iterative
from core.tasks.classify.problem import Problem
from core.tasks.classify.propagation import propagate_labels
from core.tasks.classify.relational import relational
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.errors import InputError, LimitError
from core.things.graph import Graph, as_graph
from core.things.model import MAX_GROUPS
from core.things.scores import UNKNOWN, likeliest

Method = Literal["auto", "relational", "iterative", "belief_propagation", "diffusion"]
TREES_FROM = 300  # known nodes
FOREST_UP_TO = 10_000  # known nodes
TREES_UP_TO = 16  # classes: each takes trees of its own
SELF_TRAINING_BELOW = 100  # known nodes for each class


@dataclass(frozen=True)
class Classification:
    marginals: Floats  # nodes × classes
    assignment: Ints
    converged: bool
    sweeps: int
    validation: list[blending.Validation]
    estimated_accuracy: float | None


def classify(
    graph: Any,
    known: Ints,
    features: Any = None,
    *,
    method: Method = "auto",
    classifier: Classifier = "logistic_regression",
    aggregates: Sequence[Aggregate] = DEFAULT_AGGREGATES,
    potential: Floats | None = None,
    priors: Floats | None = None,
    classes: int | None = None,
    seed: int = 0,
    control: Control | None = None,
) -> Classification:
    """Classify the nodes of anything that `as_graph` takes.

    `known` holds each node's class, from 0, or −1. `features` is a dense or sparse matrix with a row for each node.
    """
    graph, known = as_graph(graph), np.asarray(known)
    classes = classes or int(known.max()) + 1
    check_request(graph, known, classes, method, potential)
    if features is not None and features.shape[0] != graph.node_count:
        raise InputError(f"features has {features.shape[0]:,} rows, but the graph has {graph.node_count:,} nodes.")
    control = control or Control()
    control.report("preparing", 0.02)
    validation: list[blending.Validation] = []
    estimate, converged, sweeps = None, True, 0
    with reproducible():
        problem = Problem(graph, None if method == "relational" else features, classes, seed, control)
        if classes == 1:
            marginals: Floats = np.ones((graph.node_count, 1), np.float32)
        elif method == "relational":
            marginals, converged, sweeps = relational(problem, known)
        elif method == "iterative":
            marginals, converged, sweeps = iterative(problem, known, classifier, aggregates)
        elif method == "belief_propagation":
            marginals, converged, sweeps = propagate_labels(problem, known, potential, priors)
        else:
            marginals, validation, estimate = blending.blend(problem, known, _candidates(problem, known, method))
    marginals, pinned = marginals.astype(np.float32, copy=False), np.flatnonzero(known != UNKNOWN)
    marginals[pinned] = problem.indicators(known[pinned])
    return Classification(
        marginals, likeliest(marginals)[0], converged and not control.expired(), sweeps, validation, estimate
    )


def check_request(graph: Graph, known: Ints, classes: int, method: Method, potential: Floats | None) -> None:
    if known.shape != (graph.node_count,) or known.dtype.kind != "i" or known.min() < UNKNOWN or classes < 1:
        raise InputError("known must hold a class number from 0 for some nodes, and −1 for the rest.")
    if classes > (limit := min(MAX_GROUPS, affordable_groups(graph))):
        raise LimitError(f"known has {classes:,} different labels, past the limit of {limit}. Is it the right column?")
    if method == "relational" and graph.weight is not None and graph.weight.min(initial=0) < 0:
        raise InputError(
            "The relational method takes a weighted mean, so it needs weights that are not negative. Use method=auto."
        )
    if potential is None:
        return
    if (
        potential.shape != (classes, classes)
        or not np.isfinite(potential).all()
        or potential.min() < 0
        or not potential.any()
    ):
        raise InputError(
            f"potential must be a {classes} × {classes} matrix, one row for each class, of finite numbers that "
            "are not negative or all zero."
        )
    if not graph.directed and not np.allclose(potential, potential.T):
        raise InputError(
            "potential is not symmetric, which needs a directed graph. Make it symmetric, or set directed=true."
        )


def _candidates(problem: Problem, known: Ints, method: Method) -> dict[str, blending.Method]:
    """The first is the one to use when there are too few known nodes to compare them."""
    diffusion, has_features = Diffusion(problem), problem.features is not None
    known_count = np.count_nonzero(known != UNKNOWN)
    methods: dict[str, blending.Method] = {}
    if has_features:
        methods["diffusion of features"] = diffusion.smoothed_features
    if has_features and known_count < SELF_TRAINING_BELOW * problem.classes:
        methods["diffusion of features, self-trained"] = diffusion.self_trained
    methods |= {"diffusion of labels": diffusion.smoothed_labels, "neighbours' means": diffusion.neighbour_means}
    if method == "diffusion":
        return methods
    methods["relational"] = lambda labels: relational(problem, labels, 1e-3)[0]
    methods["belief_propagation"] = lambda labels: propagate_labels(problem, labels)[0]
    methods["iterative"] = lambda labels: iterative(problem, labels, max_rounds=3)[0]
    if has_features:
        methods["features alone"] = lambda labels: predict(
            "logistic_regression", problem.features, labels, problem.classes, strength=_strength(labels)
        )
    if has_features and known_count >= TREES_FROM and problem.classes <= TREES_UP_TO:
        if (
            sparse.issparse(problem.features) and known_count <= FOREST_UP_TO
        ):  # trees split words better than their sums
            methods["features alone, by trees"] = lambda labels: predict(
                "trees", problem.features, labels, problem.classes
            )
        else:
            methods["neighbours' means, by trees"] = lambda labels: diffusion.neighbour_means(labels, "trees")
    return methods


def _strength(labels: Ints) -> float:
    """Few examples are separable, and a weak penalty only sharpens the fit. Many need a real one."""
    return float(np.clip(3000 / np.count_nonzero(labels != UNKNOWN), 1, 100))
