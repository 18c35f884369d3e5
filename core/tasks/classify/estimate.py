"""How many of the new labels are right, and how far off that figure can be.

The share of hidden known nodes that a method gets right answers another question. It is about fits with fewer labels,
on nodes that may have other classes and degrees than the unknown ones, and it is noisy. So the hidden nodes only teach
how to read the method's answers. That reading is then applied to the final answers for the unknown nodes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, log_softmax, softmax

from core.tasks.classify.folds import Trial, floored_logs
from core.tasks.classify.problem import reweighted
from core.things.arrays import Floats, Ints
from core.things.scores import UNKNOWN

COVERAGE = 0.95
PRIOR_PRECISIONS = (0.5, 1.0, 4.0)  # of β, γ and δ in `Calibration`. Their prior mean is 0, a method without skill
EM_STEPS = 30


class Estimate(NamedTuple):
    """Of the accuracy on the unknown nodes."""

    accuracy: float
    interval: tuple[float, float]


class Calibration:
    """P(class a | a method's answer) ∝ exp(β x_a + γ [a is its label] + δ x_a k + b_a), learnt from its `trials`.

    x are the answer's logarithms, in units of their spread over the probes, and k is the node's entry in
    `log_degrees`. The b_a start from the logarithms of the classes' `shares` among the `labels` that were hidden.
    """

    def __init__(self, trials: Sequence[Trial], labels: Ints, log_degrees: Floats, shares: Floats) -> None:
        terms = np.concatenate([_terms(one.held, one.probed, log_degrees[one.nodes]) for one in trials], axis=1)
        truth = np.concatenate([labels[one.nodes] for one in trials])
        prior_mean, rows = np.r_[np.zeros(len(terms)), np.log(shares)], np.arange(len(truth))
        precision = np.r_[PRIOR_PRECISIONS, np.ones(len(shares))]

        def loss(coefficients: Floats) -> tuple[float, Floats]:
            logs, pull = log_softmax(_logits(coefficients, terms), axis=1), precision * (coefficients - prior_mean)
            errors = np.exp(logs)
            errors[rows, truth] -= 1
            slope = np.r_[np.tensordot(terms, errors, 2), errors.sum(axis=0)]
            return float(pull @ (coefficients - prior_mean) / 2 - logs[rows, truth].sum()), slope + pull

        self._coefficients = minimize(loss, prior_mean, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x

    def of(self, probed: Floats, log_degrees: Floats) -> Floats:
        """The probabilities of the classes, for the probes that have these `log_degrees` and the answers `probed`."""
        return np.asarray(softmax(_logits(self._coefficients, _terms(probed, probed, log_degrees)), axis=1))


def _terms(logs: Floats, probed: Floats, log_degrees: Floats) -> Floats:
    """What β, γ and δ multiply, each as nodes × classes."""
    strength = (logs - logs.mean(axis=1, keepdims=True)) / (np.sqrt(probed.var(axis=1).mean()) + 1e-3)
    return np.stack([strength, np.eye(logs.shape[1])[logs.argmax(axis=1)], strength * log_degrees[:, None]])


def _logits(coefficients: Floats, terms: Floats) -> Floats:
    return np.asarray(np.tensordot(coefficients[: len(terms)], terms, 1) + coefficients[len(terms) :])


def estimate_accuracy(trials: Sequence[Trial], answer: Floats, labels: Ints, probes: Ints, degrees: Ints) -> Estimate:
    """The mean calibrated probability of the labels that the `answer` gives to the `probes`, by a method's `trials`.

    `labels` are the known ones, and `degrees` every node's. The variance of the miss is the sum of:

    - m (1 − m) Σ w² (1 + k̄²), for an accuracy m that was learnt from hidden nodes. Their weights w give them the
      unknown nodes' classes, and k̄ is how many standard deviations their degrees lie from those nodes';
    - the luck of the unknown nodes themselves, and of the probes;
    - the variance between the folds, since an answer that turns on a few labels may have turned again;
    - what is not known of the classes' shares, if the known nodes were chosen by class.
    """
    hidden, unknown_count = np.concatenate([one.nodes for one in trials]), int(np.count_nonzero(labels == UNKNOWN))
    if not unknown_count:  # then it is about further nodes like the known ones
        hits = np.concatenate([one.held.argmax(axis=1) for one in trials]) == labels[hidden]
        return Estimate(float(hits.mean()), _interval(float(hits.mean()), len(hits), len(hits)))
    log_degrees = np.log1p(degrees)
    log_degrees = (log_degrees - log_degrees[probes].mean()) / (log_degrees.std() + 0.1)
    counts = np.bincount(labels[hidden], minlength=answer.shape[1])
    calibration = Calibration(trials, labels, log_degrees, (counts + 1) / (counts + 1).sum())

    # Every fold has the same shares, so the calibration takes on their luck in full. That is divided out.
    known_shares = np.maximum(counts, 0.5) / np.maximum(counts, 0.5).sum()
    by_class = _is_balanced(labels[labels != UNKNOWN])
    prior = 1 + (np.minimum(counts, 1) if by_class else counts)  # equal numbers say nothing of the classes' sizes
    by_folds = np.concatenate([calibration.of(one.probed, log_degrees[probes]) for one in trials])
    shift = _unknown_shares(by_folds / known_shares, prior, len(hidden)) / known_shares
    final, rows = floored_logs(answer[probes]), np.arange(len(probes))
    posterior, chosen = reweighted(calibration.of(final, log_degrees[probes]), shift), final.argmax(axis=1)
    right = posterior[rows, chosen].astype(float)
    accuracy = float(np.clip(right.mean(), 1e-6, 1 - 1e-6))

    spread, weights = accuracy * (1 - accuracy), shift[labels[hidden]] / shift[labels[hidden]].sum()
    variance = spread * (weights @ weights) * (1 + (weights @ log_degrees[hidden]) ** 2)
    variance += spread / unknown_count + right.var() * (1 / len(probes) - 1 / unknown_count)
    variance += np.var([posterior[rows, one.probed.argmax(axis=1)].mean() for one in trials], ddof=len(trials) > 1)
    variance += _variance_from_shares(posterior, chosen, int(prior.sum()), len(hidden)) if by_class else 0
    low, high = _interval(accuracy, spread / variance, unknown_count)
    return Estimate(accuracy, (min(low, accuracy), max(high, accuracy)))


def _is_balanced(labels: Ints) -> bool:
    """Whether they look like "so many of each class": half of the classes have that many, or one fewer."""
    counts = np.unique(labels, return_counts=True)[1]
    return bool(np.count_nonzero(counts >= counts.max() - 1) >= max(2, len(counts) / 2))


def _unknown_shares(likelihoods: Floats, prior: Ints, hidden_count: int) -> Floats:
    """The shares π that maximise Π_i Σ_a π_a L_ia, by the EM of Saerens, Latinne and Decaestecker (2002).

    `prior` counts nodes of each class. However many nodes have `likelihoods` L, they weigh as much as the
    `hidden_count` nodes from which those were learnt.
    """
    shares = prior / prior.sum()
    for _ in range(EM_STEPS):
        expected = shares * ((1 / (likelihoods @ shares)) @ likelihoods) / len(likelihoods)
        shares = (hidden_count * expected + prior) / (hidden_count + prior.sum())
    return np.asarray(shares)


def _variance_from_shares(posterior: Floats, chosen: Ints, prior_count: int, hidden_count: int) -> float:
    """Of the accuracy Σ_a π_a recall_a, where π is Dirichlet.

    A hidden node counts towards π by how well the `posterior` tells the classes apart, from 0 to 1.
    """
    classes, totals = posterior.shape[1], posterior.sum(axis=0) + 1e-12
    recall = np.bincount(chosen, posterior[np.arange(len(chosen)), chosen], classes) / totals
    shares, clarity = totals / totals.sum(), (((posterior**2).sum(axis=0) / totals).sum() - 1) / (classes - 1)
    return float(shares @ (recall - shares @ recall) ** 2 / (1 + prior_count + hidden_count * clarity))


def _interval(accuracy: float, sample_size: float, node_count: int) -> tuple[float, float]:
    """Jeffreys' interval for an `accuracy` in a sample of this size, widened to whole nodes of the `node_count`."""
    tails = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
    low, high = betaincinv(accuracy * sample_size + 0.5, (1 - accuracy) * sample_size + 0.5, tails) * node_count
    return math.floor(low) / node_count, math.ceil(high) / node_count
