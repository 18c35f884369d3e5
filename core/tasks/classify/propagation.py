"""Classification by belief propagation, on the sweep that fits block models."""

from dataclasses import replace

import numpy as np

from core.fitting.beliefs import Beliefs, Couplings
from core.fitting.learning import Schedule, distance, settle
from core.fitting.likelihood import couplings_of, model_from
from core.kernels.layout import Layout
from core.tasks.classify.classifiers import predict
from core.tasks.classify.problem import Problem
from core.tasks.infer import default_tolerance
from core.things.arrays import Floats, Ints
from core.things.model import Model
from core.things.scores import UNKNOWN

EM_STEPS = 12
PSEUDO_EDGES = 2.0  # for each class, in the first potential


def propagate_labels(
    problem: Problem, labels: Ints, potential: Floats | None = None, priors: Floats | None = None
) -> tuple[Floats, bool, int]:
    """m_{i→j}(y_j) ∝ Σ ψ(y_i, y_j) φ_i(y_i) Π m_{k→i}(y_i), with known nodes pinned.

    `priors` is one row or a row for each node; without it φ comes from the features, or is flat under a
    given potential. Without `potential`, ψ is the affinity of a degree-corrected block model learnt by EM.
    Returns the probabilities, whether they settled, and the sweeps.
    """
    graph, known = problem.graph, labels != UNKNOWN
    if potential is not None and graph.edge_labels:
        graph = graph.relabelled(None, (), graph.directed)
    if priors is None and problem.features is not None:
        priors = predict("logistic_regression", problem.features, labels, problem.classes)
    elif priors is None:
        priors = np.ones(problem.classes) if potential is not None else problem.shares(labels)
    evidence = np.array(np.broadcast_to(priors, (len(labels), problem.classes)), np.float32)
    evidence[known] = problem.indicators(labels[known])
    layout = graph.layout
    evidence = layout.from_graph_order(evidence / evidence.sum(axis=1, keepdims=True))
    with np.errstate(divide="ignore"):
        log_priors = np.log(evidence)
    if potential is None:
        schedule = Schedule(1e-3, 60, problem.control)
        starts = _first_models(problem, labels)
        beliefs = max(
            (_learnt(layout, model, evidence, log_priors, schedule) for model in starts),
            key=lambda b: b.measurement().log_likelihood,
        )
    else:
        schedule = Schedule(default_tolerance(graph) / 10, 1000, problem.control)
        beliefs = Beliefs(layout, problem.classes, tolerance=schedule.tolerance)
        beliefs.couple(
            Couplings(
                log_priors, np.log(np.maximum(potential / potential.max(), 1e-9))[None], np.zeros(potential.shape)
            )
        )
        beliefs.start(evidence, np.arange(len(labels)))
    converged, sweeps = settle(beliefs, schedule)
    return layout.to_graph_order(beliefs.marginals), converged, sweeps


def _first_models(problem: Problem, labels: Ints) -> list[Model]:
    """From the edges between known nodes. If those are few, try both neighbours that agree and that differ."""
    graph, layout, classes = problem.graph, problem.graph.layout, problem.classes
    source, target = labels[graph.source], labels[graph.target]
    seen = (source != UNKNOWN) & (target != UNKNOWN)
    counts = np.zeros((layout.label_count, classes, classes))
    np.add.at(counts, (0 if graph.label is None else graph.label[seen], source[seen], target[seen]), 1)
    counts = counts if graph.directed else counts + counts.swapaxes(1, 2)
    shares, same = np.maximum(problem.shares(labels), 1e-4), np.eye(classes)
    models = []
    for leaning in [np.ones_like(same)] if seen.sum() >= 10 * classes else [1 + 3 * classes * same, 1 - 0.9 * same]:
        guess = leaning * np.outer(shares, shares)
        blocks = counts + PSEUDO_EDGES * classes * guess / guess.sum()
        blocks *= (layout.label_edges * (1 if graph.directed else 2) / blocks.sum(axis=(1, 2)))[:, None, None]
        models.append(model_from(layout, shares, blocks, True))
    return models


def _learnt(layout: Layout, model: Model, evidence: Floats, log_priors: Floats, schedule: Schedule) -> Beliefs:
    beliefs = Beliefs(layout, model.groups, weighted=True, tolerance=schedule.tolerance)
    beliefs.start(evidence, np.arange(len(evidence)))
    for _ in range(EM_STEPS):
        beliefs.couple(couplings_of(model, layout)._replace(log_priors=log_priors))
        settled, _ = settle(beliefs, replace(schedule, max_sweeps=3))
        earlier, model = model, model_from(layout, beliefs.group_sizes, beliefs.measurement().edge_counts, True)
        if distance(earlier, model) < schedule.tolerance * (5 if settled else 1):
            break
    return beliefs
