"""Blend methods by cross-validation on the known nodes alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from core.tasks.classify.folds import Folds, Predictor, Trial, floored_logs
from core.tasks.classify.interrupting import interrupting
from core.tasks.classify.problem import Problem
from core.things.arrays import Floats, Ints
from core.things.control import OutOfTime

RACE_FROM = 200  # held-out nodes. Fewer cannot show that a method adds nothing
SURE = 3.0  # standard errors
NEGLIGIBLE = 0.005  # in log loss for each node
FAINT_VOICE = 0.05  # of the weights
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
    trials: list[Trial]  # of the blend


def blend(problem: Problem, labels: Ints, methods: dict[str, Predictor], folds: Folds) -> Blend:
    """p ∝ Π p_method^weight over the `methods`, with the weights that best predict the `labels` that `folds` hide.

    That also calibrates it for `problem`. It raises OutOfTime when the time is up.
    """
    shares = floored_logs(problem.shares(labels)[None])
    racing: dict[str, list[Trial]] = {name: [] for name in methods}
    logs: dict[str, Floats] = {}  # of the methods that are still in the race, on all nodes that were hidden so far
    truth, scores = labels[:0], dict[str, float]()
    for held in folds:
        truth = np.r_[truth, labels[held]]
        racing = {name: [*trials, folds.trial(methods[name], held)] for name, trials in racing.items()}
        logs = {name: np.concatenate([trial.held for trial in trials]) for name, trials in racing.items()}
        scores |= {name: float(np.mean(rows.argmax(axis=1) == truth)) for name, rows in logs.items()}
        with interrupting(problem.control):
            logs = _contenders(logs, shares, truth) if len(truth) >= RACE_FROM else logs
        racing = {name: racing[name] for name in logs}

    problem.control.report("labelling", 0.85)
    if not scores:  # too few known nodes to compare methods
        return Blend(next(iter(methods.values()))(labels), [], [])
    evidence = _evidence(logs, shares)
    with interrupting(problem.control):
        *weights, weight_of_shares = best = _weights(evidence, truth).tolist()
        trials = _trials_of_blend(racing, shares, evidence, truth, best)
    blended = np.tile(weight_of_shares * shares, (len(labels), 1))
    for name, weight in zip(logs, weights, strict=True):
        if weight > 0:
            blended += weight * floored_logs(methods[name](labels))
            if problem.control.cut_short:
                raise OutOfTime
    parts = {name: weight / max(sum(weights), 1e-12) for name, weight in zip(logs, weights, strict=True)}
    validation = [Validation(name, score, parts.get(name, 0.0)) for name, score in scores.items()]
    return Blend(softmax(blended, axis=1), validation, trials)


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


def _trials_of_blend(
    racing: dict[str, list[Trial]], shares: Floats, evidence: Floats, truth: Ints, near: list[float]
) -> list[Trial]:
    """Each fold's nodes had no say in its weights either, which are sought `near` those of all the folds.

    A single fold is split in two for that.
    """
    hidden = [trial.nodes for trial in next(iter(racing.values()))]
    nodes, sizes = np.concatenate(hidden), list(map(len, hidden))
    parts = np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else np.arange(len(truth)) % 2
    trials = []
    for part in np.unique(parts):
        held, fold = parts == part, part % len(sizes)
        weights = _weights(evidence[:, ~held], truth[~held], near)
        probed = _evidence({name: own[fold].probed for name, own in racing.items()}, shares)
        logs = (floored_logs(softmax(np.tensordot(weights, rows, 1), axis=1)) for rows in (evidence[:, held], probed))
        trials.append(Trial(nodes[held], *logs))
    return trials


def _loss(weights: Floats, evidence: Floats, truth: Ints) -> tuple[float, Floats]:
    """The blend's log loss, and its slope. `evidence` is methods × nodes × classes."""
    rows, logs = np.arange(len(truth)), log_softmax(np.tensordot(weights, evidence, 1), axis=1)
    slope = np.tensordot(evidence, np.exp(logs), 2) - evidence[:, rows, truth].sum(axis=1)
    return -float(logs[rows, truth].sum()), slope


def _weights(evidence: Floats, truth: Ints, near: list[float] | None = None) -> Floats:
    """The penalty is on the weights in units of each method's spread."""
    evidence = evidence.astype(float)
    stiffness = SHRINKAGE * (evidence.var(axis=2).mean(axis=1) + 0.05) if len(truth) else np.ones(len(evidence))

    def penalised(weights: Floats) -> tuple[float, Floats]:
        loss, slope = _loss(weights, evidence, truth)
        return loss + float(stiffness @ weights**2), slope + 2 * stiffness * weights

    bounds = [(0, None)] * (len(evidence) - 1) + [(None, None)]
    start = np.full(len(evidence), 1 / len(evidence)) if near is None else near
    return np.asarray(minimize(penalised, start, jac=True, bounds=bounds).x)
