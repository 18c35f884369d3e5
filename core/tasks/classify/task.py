"""Fill in the labels of the nodes that have none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from core.fitting.meaning import interpret
from core.formats.beliefs import as_priors, read_potential
from core.formats.node_values import as_features, as_labels
from core.formats.objects import as_graph
from core.formats.sided_ids import SidedIds
from core.kernels.compiled import reproducible
from core.kernels.likeliest import likeliest
from core.tasks.classify import blending
from core.tasks.classify.classifiers import Classifier, predict
from core.tasks.classify.diffusion import Diffusion
from core.tasks.classify.estimate import Estimate, estimate_accuracy
from core.tasks.classify.folds import Folds, Predictor, Trial
from core.tasks.classify.interrupting import interrupting
from core.tasks.classify.iterative import Aggregate, iterative
from core.tasks.classify.problem import Problem
from core.tasks.classify.propagation import model_of_potential, propagate_labels
from core.tasks.classify.relational import relational
from core.tasks.classify.request import Method, check_class_count, check_request, chosen_method, iterative_options
from core.things.arrays import Floats, Ints
from core.things.control import Control, OutOfTime
from core.things.errors import InputError, blame
from core.things.fit import Memberships
from core.things.graph import Graph
from core.things.options import check_flags, check_whole
from core.things.scores import UNKNOWN

SingleMethod = Callable[[Ints], tuple[Floats, bool, int]]  # from labels to probabilities, converged and sweeps
TREES_FROM = 300  # known nodes
FOREST_UP_TO = 10_000  # known nodes
TREES_UP_TO = 16  # classes: each takes trees of its own
SELF_TRAINING_BELOW = 100  # known nodes for each class


@dataclass(frozen=True, eq=False)
class Classification:
    """The answer of `classify`.

    Attributes
    ----------
    memberships
        Each node's class and probabilities.
    classes, ids
        The names of the classes, and of the nodes if they have any.
    converged, sweeps
        Whether the method settled, and after how many steps.
    validation
        From a blend: how each method did on known nodes that were hidden from it.
    estimated_accuracy, estimated_accuracy_interval
        The share of the unknown nodes that should be right, and a 95% interval for it. From a blend, or on request.
    """

    memberships: Memberships
    classes: list[Any]
    ids: Any = field(repr=False)
    converged: bool
    sweeps: int
    validation: list[blending.Validation]
    estimated_accuracy: float | None
    estimated_accuracy_interval: tuple[float, float] | None

    @property
    def marginals(self) -> Floats:
        """Nodes × classes."""
        return self.memberships.table()

    @property
    def assignment(self) -> Ints:
        """Each node's place in `classes`."""
        return self.memberships.assignment

    @property
    def labels(self) -> list[Any]:
        """Each node's class by name."""
        return [self.classes[code] for code in self.assignment]


def classify(
    graph: Any,
    known: Any,
    features: Any = None,
    *,
    method: Method | None = None,
    classifier: Classifier | None = None,
    aggregates: Sequence[Aggregate] | None = None,
    potential: Any = None,
    priors: Any = None,
    estimate: bool = False,
    classes: int | None = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Classification:
    """Label every node from the few whose labels are known.

    Parameters
    ----------
    graph, directed, bipartite
        As `as_graph` takes them.
    known
        A label for each node, with None for the unknown ones; a dict or pandas Series from node to label; or an array
        of class numbers, with −1 for unknown.
    features
        A dense or sparse matrix with a row for each node, or a data frame.
    method
        By default "auto", which blends the others, or else the method whose options are given.
    classifier, aggregates
        For "iterative": what relabels the nodes, and what it sees of their neighbours' labels.
    potential, priors
        For "belief_propagation": how well two neighbours' classes go together, as a matrix or a dict of dicts, and a
        weight for each class, as one row, a dict, or a row for each node. By default both are learnt.
    estimate
        Whether to estimate the accuracy of "relational", "iterative" or "belief_propagation", which takes five more
        runs. The other methods always do.
    classes
        How many there are, if class numbers in `known` do not show them all.
    seed
        The same input and seed give the same answer.
    time_limit, control
        Seconds after which the best answer so far is given, and a way to hear of progress or to cancel.
    """
    method = chosen_method(method, classifier=classifier, aggregates=aggregates, potential=potential, priors=priors)
    classifier, aggregates = iterative_options(classifier, aggregates)
    check_whole(0, seed=seed, classes=classes)
    check_flags(estimate=estimate)
    control, graph = Control.of_call(control, time_limit), as_graph(graph, directed=directed, bipartite=bipartite)
    known, names, potential, priors = _by_number(graph, known, classes, potential, priors)
    check_request(graph, len(names), method, potential)
    with blame("features"):
        features = None if features is None else as_features(features, graph.node_count, graph.ids, SidedIds.of(graph))

    control.report("preparing", 0.02)
    with reproducible():
        model = None if potential is None else model_of_potential(potential, graph)
        meaning = interpret(graph, "strength", model, keep_hubs=True)
        problem = Problem(meaning, None if method == "relational" else features, len(names), seed, control)
        single: dict[Method, SingleMethod] = {
            "relational": lambda labels: relational(problem, labels),
            "iterative": lambda labels: iterative(problem, labels, classifier, aggregates),
            "belief_propagation": lambda labels: propagate_labels(problem, labels, potential, priors),
        }
        if len(names) == 1:
            answer = _Answer(np.ones((graph.node_count, 1), np.float32))
        elif method in single:
            answer = _by_single_method(problem, known, single[method], estimate)
        else:
            answer = _by_blend(problem, known, method)
    marginals, pinned = answer.marginals.astype(np.float32, copy=False), np.flatnonzero(known != UNKNOWN)
    marginals[pinned] = problem.indicators(known[pinned])
    memberships = Memberships(len(names), likeliest(marginals)[0], marginals)
    converged, estimated = answer.converged and not control.expired(), answer.estimate or (None, None)
    return Classification(memberships, names, graph.ids, converged, answer.sweeps, list(answer.validation), *estimated)


class _Answer(NamedTuple):
    marginals: Floats
    converged: bool = True
    sweeps: int = 0
    validation: Sequence[blending.Validation] = ()
    estimate: Estimate | None = None


def _by_single_method(problem: Problem, known: Ints, method: SingleMethod, estimate: bool) -> _Answer:
    """The answer comes before the folds, so that a time limit can only cost the estimate."""
    try:
        answer = _Answer(*method(known))
    except OutOfTime:
        return _Answer(problem.first_guess(known), converged=False)
    if not estimate:
        return answer
    folds = Folds(problem, known)
    trials = problem.control.in_time(lambda: folds.trials(lambda labels: method(labels)[0])) or []
    return answer._replace(estimate=_estimate(problem, known, folds, trials, answer.marginals))


def _by_blend(problem: Problem, known: Ints, method: Method) -> _Answer:
    """If the time runs out, the answer is that of the one method which did best in a fold."""
    folds = Folds(problem, known)
    try:
        marginals, validation, trials = blending.blend(problem, known, _candidates(problem, known, method), folds)
    except OutOfTime:
        return _Answer(problem.first_guess(known) if folds.best_so_far is None else folds.best_so_far, converged=False)
    return _Answer(marginals, validation=validation, estimate=_estimate(problem, known, folds, trials, marginals))


def _estimate(problem: Problem, known: Ints, folds: Folds, trials: list[Trial], marginals: Floats) -> Estimate | None:
    def estimated() -> Estimate:
        with interrupting(problem.control):
            return estimate_accuracy(trials, marginals, known, folds.probes, problem.graph.degrees.sum(axis=1))

    return problem.control.in_time(estimated) if trials else None


def _by_number(
    graph: Graph, known: Any, classes: int | None, potential: Any, priors: Any
) -> tuple[Ints, list[Any], Floats | None, Floats | None]:
    """The known labels as numbers, the classes' names, and the potential and the priors in their order."""
    with blame("known"):
        codes, names = as_labels(known, graph.node_count, graph.ids, SidedIds.of(graph))
        count = max(int(codes.max()) + 1, classes or 0)
        if not count:
            raise InputError("It labels no node.")
    check_class_count(graph, count)
    names = names or list(range(count))
    if potential is not None:
        with blame("potential"):
            names, potential = read_potential(potential, names)
    if priors is not None:
        with blame("priors"):
            priors = as_priors(priors, names, graph.node_count)
    return codes, names, potential, priors


def _candidates(problem: Problem, known: Ints, method: Method) -> dict[str, Predictor]:
    """The first is the one to use when there are too few known nodes to compare them."""
    diffusion, has_features = Diffusion(problem), problem.features is not None
    known_count = np.count_nonzero(known != UNKNOWN)
    methods: dict[str, Predictor] = {}

    def by_messages(labels: Ints) -> Floats:
        return propagate_labels(problem, labels)[0]

    if problem.has_foes and method == "auto":  # the one method that learns from foes as much as from friends
        methods["belief_propagation"] = by_messages
    if has_features:
        methods["diffusion of features"] = diffusion.smoothed_features
    if has_features and known_count < SELF_TRAINING_BELOW * problem.classes:
        methods["diffusion of features, self-trained"] = diffusion.self_trained
    methods |= {"diffusion of labels": diffusion.smoothed_labels, "neighbours' means": diffusion.neighbour_means}
    if method == "diffusion":
        return methods
    methods["relational"] = lambda labels: relational(problem, labels, 1e-3)[0]
    methods["belief_propagation"] = by_messages
    methods["iterative"] = lambda labels: iterative(problem, labels, max_rounds=3)[0]
    if has_features:
        methods["features alone"] = lambda labels: predict(
            "logistic_regression", problem.features, labels, problem, strength=_strength(labels)
        )
    if has_features and known_count >= TREES_FROM and problem.classes <= TREES_UP_TO:
        if (
            sparse.issparse(problem.features) and known_count <= FOREST_UP_TO
        ):  # trees split words better than their sums
            methods["features alone, by trees"] = lambda labels: predict("trees", problem.features, labels, problem)
        else:
            methods["neighbours' means, by trees"] = lambda labels: diffusion.neighbour_means(labels, "trees")
    return methods


def _strength(labels: Ints) -> float:
    """Few examples are separable, and a weak penalty only sharpens the fit. Many need a real one."""
    return float(np.clip(3000 / np.count_nonzero(labels != UNKNOWN), 1, 100))
