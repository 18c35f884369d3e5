"""Iterative classification: a classifier that also sees its neighbours' labels relabels until nothing changes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from core.arrays import Floats, Ints
from core.classification.classifiers import Classifier, predict, side_by_side, train
from core.classification.problem import Problem
from core.classification.relational import relational
from core.scores import UNKNOWN

Aggregate = Literal["count", "mode", "proportion", "mean", "exists"]
DEFAULT_AGGREGATES: tuple[Aggregate, ...] = ("proportion", "count")
MAX_ROUNDS = 10
AGGREGATE_SCALE = 0.3  # beside features whose rows have length 1


def iterative(
    problem: Problem,
    labels: Ints,
    classifier: Classifier = "logistic_regression",
    aggregates: Sequence[Aggregate] = DEFAULT_AGGREGATES,
) -> tuple[Floats, bool, int]:
    """Returns the probabilities, whether the labels stopped changing, and the rounds."""
    known, own = labels != UNKNOWN, [] if problem.features is None else [problem.features]
    if own:
        beliefs = predict(classifier, own[0], labels, problem.classes)
        beliefs[known] = problem.indicators(labels[known])
    else:
        # With no features to start from, only known labels may train it: a guess made from a node would echo it.
        beliefs = problem.indicators(labels)
    training = side_by_side(own + _aggregated(problem, beliefs, aggregates))
    if not own and not training[known].any():
        return relational(problem, labels)
    columns, relabel = training, train(classifier, training, labels, problem.classes)
    rounds = 0
    while True:
        rounds += 1
        probabilities = relabel(columns)
        probabilities[known] = beliefs[known]
        changed = (probabilities.argmax(axis=1) != beliefs.argmax(axis=1)).any()
        if not changed or rounds == MAX_ROUNDS or problem.control.expired():
            break
        beliefs = probabilities if own else probabilities * (known | columns.any(axis=1))[:, None]
        columns = side_by_side(own + _aggregated(problem, beliefs, aggregates))
    return probabilities, not changed, rounds


def _aggregated(problem: Problem, beliefs: Floats, aggregates: Sequence[Aggregate]) -> list[Floats]:
    """`mean` is of the neighbours' probabilities. The others are of their likeliest labels."""
    labelled = beliefs.any(axis=1)
    votes, blocks = problem.indicators(np.where(labelled, beliefs.argmax(axis=1), UNKNOWN)), []
    for matrix in problem.directions:
        counts = matrix @ votes
        voters = np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
        options = {
            "count": np.log1p(counts) / 2,
            "mode": (counts == counts.max(axis=1, keepdims=True)) & (counts > 0),
            "proportion": counts / voters,
            "mean": matrix @ beliefs / voters,
            "exists": counts > 0,
        }
        blocks += [options[name] * np.float32(AGGREGATE_SCALE) for name in aggregates]
    return blocks
