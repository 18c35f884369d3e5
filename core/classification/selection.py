"""Blend methods by cross-validation on the known nodes alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from core.arrays import Floats, Ints
from core.classification.problem import Problem
from core.scores import UNKNOWN

Method = Callable[[Ints], Floats]  # from labels to every node's probabilities
FOLDS = 5
ENOUGH_HELD_OUT = 4000  # further folds would hardly sharpen the scores
FLOOR = 0.01  # no method is trusted to rule a class out
SHRINKAGE = 2.0  # pulls the weights towards zero, and so towards being shared


@dataclass(frozen=True)
class Validation:
    method: str
    accuracy: float
    weight: float  # its share in the blend


class Blend(NamedTuple):
    probabilities: Floats
    validation: list[Validation]
    estimated_accuracy: float | None


def blend(problem: Problem, labels: Ints, methods: dict[str, Method]) -> Blend:
    """p ∝ Π p_method^weight, with the weights that best predict held-out nodes. That also calibrates it.

    A fold's labels are hidden from everything that a method does, so none reaches its own node through the graph.
    """
    known = np.random.default_rng(problem.seed).permutation(np.flatnonzero(labels != UNKNOWN))
    known = known[np.argsort(labels[known], kind="stable")]  # so that each fold gets its share of each class
    held: list[Ints] = []
    logs = []
    for fold in range(min(FOLDS, len(known)) if len(known) > 2 * problem.classes else 0):
        problem.control.report("validating", 0.05 + 0.8 * fold / FOLDS)
        if problem.control.expired() or sum(map(len, held)) >= ENOUGH_HELD_OUT:
            break
        held.append(known[fold::FOLDS])
        visible = labels.copy()
        visible[held[-1]] = UNKNOWN
        logs.append(np.stack([_logs(method(visible)[held[-1]]) for method in methods.values()]))
    problem.control.report("labelling", 0.85)
    if not held:  # too few known nodes, or too little time, to compare methods
        return Blend(next(iter(methods.values()))(labels), [], None)

    truth, evidence = labels[np.concatenate(held)], np.concatenate(logs, axis=1)
    scores = (evidence.argmax(axis=2) == truth).mean(axis=1)
    # The class shares are one more voice, of either sign: the methods have each counted them.
    shares = _logs(problem.shares(labels)[None])
    evidence = np.concatenate([evidence, np.broadcast_to(shares, evidence.shape[1:])[None]])
    weights, part = _weights(evidence, truth), np.arange(len(truth)) % FOLDS
    hits = sum(
        (
            np.tensordot(_weights(evidence[:, part != k], truth[part != k]), evidence[:, part == k], 1).argmax(axis=1)
            == truth[part == k]
        ).sum()
        for k in range(min(FOLDS, len(truth)))
    )
    blended = np.tile(weights[-1] * shares, (len(labels), 1)).astype(np.float32)
    for weight, method in zip(weights, methods.values(), strict=False):
        if weight > 0:
            blended += weight * _logs(method(labels))
    fractions = weights[:-1] / max(weights[:-1].sum(), 1e-12)
    validation = [Validation(*row) for row in zip(methods, scores.tolist(), fractions.tolist(), strict=True)]
    return Blend(softmax(blended, axis=1), validation, float(hits / len(truth)))


def _logs(probabilities: Floats) -> Floats:
    return np.asarray(np.log(probabilities + FLOOR / probabilities.shape[1]), np.float32)


def _weights(evidence: Floats, truth: Ints) -> Floats:
    """`evidence` is methods × nodes × classes. The penalty is on the weights in units of each method's spread."""
    rows, evidence = np.arange(len(truth)), evidence.astype(float)
    stiffness = SHRINKAGE * (evidence.var(axis=2).mean(axis=1) + 0.05) if len(truth) else np.ones(len(evidence))

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(weights, evidence, 1), axis=1)
        slope = np.tensordot(evidence, np.exp(logs), 2) - evidence[:, rows, truth].sum(axis=1)
        return float(stiffness @ weights**2 - logs[rows, truth].sum()), slope + 2 * stiffness * weights

    bounds = [(0, None)] * (len(evidence) - 1) + [(None, None)]
    return np.asarray(minimize(loss, np.full(len(evidence), 1 / len(evidence)), jac=True, bounds=bounds).x)
