"""Classification by belief propagation, on the sweep and the EM that fit block models."""

import numpy as np

from core.fitting.beliefs import Beliefs, Couplings, Marginals
from core.fitting.learning import Schedule, Start, default_tolerance, learn, settle
from core.fitting.likelihood import model_from
from core.tasks.classify.classifiers import predict
from core.tasks.classify.problem import Problem
from core.things.arrays import Floats, Ints
from core.things.control import OutOfTime
from core.things.graph import Graph
from core.things.model import Model
from core.things.scores import UNKNOWN

EM_TOLERANCE = 1e-3
EM_SWEEPS = 60
PSEUDO_EDGES = 2.0  # for each class, in the first potential


def propagate_labels(
    problem: Problem, labels: Ints, potential: Floats | None = None, priors: Floats | None = None
) -> tuple[Floats, bool, int]:
    """m_{i→j}(y_j) ∝ Σ ψ(y_i, y_j) φ_i(y_i) Π m_{k→i}(y_i) on `problem`, with known `labels` pinned (CS224W, 2019).

    `priors` is φ, as one row or a row for each node; without it φ comes from the features, or is flat under a
    given potential. Without `potential`, ψ is the affinity of a degree-corrected block model learnt by EM.
    Returns the probabilities, whether they settled, and the sweeps. It raises OutOfTime if the time is up before
    it has more to tell than the labels do.
    """
    has_only_labels = priors is None and problem.features is None
    if has_only_labels:
        problem.control.check()
    if priors is None and problem.features is not None:
        priors = predict("logistic_regression", problem.features, labels, problem)
    elif priors is None:
        priors = np.ones(problem.classes) if potential is not None else problem.shares(labels)
    known = labels != UNKNOWN
    evidence = np.array(np.broadcast_to(priors, (len(labels), problem.classes)), np.float32)
    evidence[known] = problem.indicators(labels[known])
    evidence /= evidence.sum(axis=1, keepdims=True)
    if potential is not None:
        return _under_potential(problem, potential, evidence)
    graph, control = problem.block_graph, problem.control
    schedule = Schedule(EM_TOLERANCE, EM_SWEEPS, control)
    starts = (
        Start(model, Marginals.of_nodes(evidence), node_priors=evidence) for model in _first_models(problem, labels)
    )
    runs = (learn(graph, start, schedule) for turn, start in enumerate(starts) if not (turn and control.expired()))
    run = max(runs, key=lambda run: run.log_likelihood)
    if has_only_labels and control.cut_short and run.sweeps <= 2:  # perhaps not even one was whole
        raise OutOfTime
    return run.marginals.by_node(), run.converged, run.sweeps


def model_of_potential(potential: Floats, graph: Graph) -> Model:
    """What a `potential` asks of `graph`: no labels, and its direction only if that can matter."""
    directed = graph.directed and not np.allclose(potential, potential.T)
    return Model(np.full(len(potential), 1 / len(potential)), potential[None], directed=directed)


def _under_potential(problem: Problem, potential: Floats, evidence: Floats) -> tuple[Floats, bool, int]:
    """There is no field: a potential says nothing of the pairs that have no edge."""
    schedule = Schedule(default_tolerance(problem.graph) / 10, 1000, problem.control)
    beliefs = Beliefs(
        problem.graph, problem.classes, node_priors=evidence, tolerance=schedule.tolerance, control=problem.control
    )
    log_factors = np.log(np.maximum(potential / potential.max(), 1e-9))[None]
    beliefs.couple(Couplings(np.zeros((1, problem.classes)), log_factors, np.zeros(potential.shape)))
    beliefs.start(Marginals.of_nodes(evidence))
    converged, sweeps = settle(beliefs, schedule)
    return beliefs.marginals.by_node(), converged, sweeps


def _first_models(problem: Problem, labels: Ints) -> list[Model]:
    """From the edges between known nodes. If those are few, try both neighbours that agree and that differ."""
    graph, classes = problem.block_graph, problem.classes
    source, target = labels[graph.source], labels[graph.target]
    seen = (source != UNKNOWN) & (target != UNKNOWN)
    counts = np.zeros((graph.label_count, classes, classes))
    np.add.at(counts, (0 if graph.label is None else graph.label[seen], source[seen], target[seen]), 1)
    counts = counts if graph.directed else counts + counts.swapaxes(1, 2)

    shares, same = np.maximum(problem.shares(labels), 1e-4), np.eye(classes)
    agree, differ = 1 + 3 * classes * same, 1 - 0.9 * same
    hostile = problem.hostile_labels[:, None, None]
    leanings = [np.where(hostile, differ, agree), np.where(hostile, agree, differ)]
    models = []
    for leaning in [np.ones_like(counts)] if seen.sum() >= 10 * classes else leanings:
        guess = leaning * np.outer(shares, shares)
        blocks = counts + PSEUDO_EDGES * classes * guess / guess.sum(axis=(1, 2), keepdims=True)
        blocks *= (graph.label_edges * (1 if graph.directed else 2) / blocks.sum(axis=(1, 2)))[:, None, None]
        models.append(model_from(graph, shares, blocks, True, None))
    return models
