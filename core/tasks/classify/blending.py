"""Blend methods by cross-validation on the known nodes alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from core.tasks.classify.problem import Problem
from core.things.arrays import Floats, Ints
from core.things.scores import UNKNOWN

Method = Callable[[Ints], Floats]  # from labels to every node's probabilities
FOLDS = 5
ENOUGH_HELD_OUT = 4000  # further folds would hardly sharpen the scores
RACE_FROM = 200  # held-out nodes. Fewer cannot show that a method adds nothing
SURE = 3.0  # standard errors
NEGLIGIBLE = 0.005  # in log loss for each node
FAINT_VOICE = 0.05  # of the weights
FLOOR = 0.01  # no method is trusted to rule a class out
SHRINKAGE = 2.0  # pulls the weights towards zero, and so towards being shared


@dataclass(frozen=True)
class Validation:
    """How one method did on known nodes that were hidden from it."""

    method: str
    accuracy: float
    weight: float  # its share in the blend


class Blend(NamedTuple):
    """The answer, and how it was chosen."""

    probabilities: Floats
    validation: list[Validation]
    estimated_accuracy: float | None


def blend(problem: Problem, labels: Ints, methods: dict[str, Method]) -> Blend:
    """p ∝ Π p_method^weight over the `methods`, with the weights that best predict held-out `labels` of `problem`.

    That also calibrates it. A fold's labels are hidden from everything that a method does, so none reaches its own
    node through the graph.
    """
    shares = _logs(problem.shares(labels)[None])
    logs: dict[str, Floats] = dict.fromkeys(methods, shares[:0])  # of the methods that are still in the race
    truth, scores = labels[:0], dict[str, float]()
    for fold, held in enumerate(_folds(problem, labels)):
        problem.control.report("validating", 0.05 + 0.8 * fold / FOLDS)
        if problem.control.expired() or len(truth) >= ENOUGH_HELD_OUT:
            break
        visible, truth = labels.copy(), np.r_[truth, labels[held]]
        visible[held] = UNKNOWN
        logs = {name: np.r_[earlier, _logs(methods[name](visible)[held])] for name, earlier in logs.items()}
        scores |= {name: float(np.mean(rows.argmax(axis=1) == truth)) for name, rows in logs.items()}
        logs = _contenders(logs, shares, truth) if len(truth) >= RACE_FROM else logs

    problem.control.report("labelling", 0.85)
    if not scores:  # too few known nodes, or too little time, to compare methods
        return Blend(next(iter(methods.values()))(labels), [], None)
    evidence = _evidence(logs, shares)
    *weights, weight_of_shares = _weights(evidence, truth).tolist()
    blended = np.tile(weight_of_shares * shares, (len(labels), 1))
    for name, weight in zip(logs, weights, strict=True):
        if weight > 0:
            blended += weight * _logs(methods[name](labels))
    parts = {name: weight / max(sum(weights), 1e-12) for name, weight in zip(logs, weights, strict=True)}
    validation = [Validation(name, score, parts.get(name, 0.0)) for name, score in scores.items()]
    return Blend(softmax(blended, axis=1), validation, _accuracy_of_blend(evidence, truth))


def _folds(problem: Problem, labels: Ints) -> list[Ints]:
    known = np.random.default_rng(problem.seed).permutation(np.flatnonzero(labels != UNKNOWN))
    known = known[np.argsort(labels[known], kind="stable")]  # so that each fold gets its share of each class
    step = max(FOLDS, len(known) // (3 * ENOUGH_HELD_OUT))
    return [known[fold::step] for fold in range(min(FOLDS, len(known)) if len(known) > 2 * problem.classes else 0)]


def _evidence(logs: dict[str, Floats], shares: Floats) -> Floats:
    """The class shares are one more voice, of either sign: the methods have each counted them."""
    return np.stack(np.broadcast_arrays(*logs.values(), shares))


def _contenders(logs: dict[str, Floats], shares: Floats, truth: Ints) -> dict[str, Floats]:
    """Leave out the methods that are surely behind the best, if the blend does as well without them."""
    hits = {name: (rows.argmax(axis=1) == truth).astype(float) for name, rows in logs.items()}
    best = max(hits.values(), key=np.sum)
    ahead = {name: logs[name] for name, own in hits.items() if (best - own).sum() <= SURE * np.linalg.norm(best - own)}
    if len(ahead) == len(logs):
        return logs
    evidence, fewer = _evidence(logs, shares), _evidence(ahead, shares)
    weights = _weights(evidence, truth)
    if _loss(_weights(fewer, truth), fewer, truth)[0] - _loss(weights, evidence, truth)[0] < NEGLIGIBLE * len(truth):
        return ahead
    heard = weights[:-1] > FAINT_VOICE * weights[:-1].sum()
    return {name: rows for (name, rows), keep in zip(logs.items(), heard, strict=True) if keep or name in ahead}


def _accuracy_of_blend(evidence: Floats, truth: Ints) -> float:
    """On nodes that had no say in the weights either."""
    part, hits = np.arange(len(truth)) % FOLDS, 0
    for held in (part == k for k in range(min(FOLDS, len(truth)))):
        weights = _weights(evidence[:, ~held], truth[~held])
        hits += int(np.sum(np.tensordot(weights, evidence[:, held], 1).argmax(axis=1) == truth[held]))
    return hits / len(truth)


def _logs(probabilities: Floats) -> Floats:
    return np.asarray(np.log(probabilities + FLOOR / probabilities.shape[1]), np.float32)


def _loss(weights: Floats, evidence: Floats, truth: Ints) -> tuple[float, Floats]:
    """The blend's log loss, and its slope. `evidence` is methods × nodes × classes."""
    rows, logs = np.arange(len(truth)), log_softmax(np.tensordot(weights, evidence, 1), axis=1)
    slope = np.tensordot(evidence, np.exp(logs), 2) - evidence[:, rows, truth].sum(axis=1)
    return -float(logs[rows, truth].sum()), slope


def _weights(evidence: Floats, truth: Ints) -> Floats:
    """The penalty is on the weights in units of each method's spread."""
    evidence = evidence.astype(float)
    stiffness = SHRINKAGE * (evidence.var(axis=2).mean(axis=1) + 0.05) if len(truth) else np.ones(len(evidence))

    def penalised(weights: Floats) -> tuple[float, Floats]:
        loss, slope = _loss(weights, evidence, truth)
        return loss + float(stiffness @ weights**2), slope + 2 * stiffness * weights

    bounds = [(0, None)] * (len(evidence) - 1) + [(None, None)]
    return np.asarray(minimize(penalised, np.full(len(evidence), 1 / len(evidence)), jac=True, bounds=bounds).x)
