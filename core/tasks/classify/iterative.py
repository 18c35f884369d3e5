"""Iterative classification: a classifier that also sees its neighbours' labels relabels until nothing changes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from core.kernels.gather import multiply
from core.kernels.likeliest import likeliest
from core.tasks.classify.classifiers import Classifier, predict, side_by_side, train
from core.tasks.classify.problem import Problem
from core.tasks.classify.relational import relational
from core.things.arrays import Array, Floats, Ints
from core.things.scores import UNKNOWN

Aggregate = Literal["count", "mode", "proportion", "mean", "exists"]
DEFAULT_AGGREGATES: tuple[Aggregate, ...] = ("proportion", "count")
AGGREGATE_SCALE = 0.3  # beside features whose rows have length 1


def iterative(
    problem: Problem,
    labels: Ints,
    classifier: Classifier = "logistic_regression",
    aggregates: Sequence[Aggregate] = DEFAULT_AGGREGATES,
    max_rounds: int = 10,
) -> tuple[Floats, bool, int]:
    """The iterative classifier of Stanford's course CS224W (2019), on `problem` with these known `labels`.

    The `classifier` sees a node's features and `aggregates` of its neighbours' labels, for up to `max_rounds`.
    Returns the probabilities, whether the labels stopped changing, and the rounds.
    """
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
        changed = (_guesses(probabilities) != _guesses(beliefs)).any()
        if not changed or rounds == max_rounds or problem.control.expired():
            break
        beliefs = probabilities if own else probabilities * (known | columns.any(axis=1))[:, None]
        columns = side_by_side(own + _aggregated(problem, beliefs, aggregates))
    return probabilities, not changed, rounds


def _aggregated(problem: Problem, beliefs: Floats, aggregates: Sequence[Aggregate]) -> list[Floats]:
    """`mean` is of the neighbours' probabilities. The others are of their likeliest labels."""
    votes, blocks = problem.indicators(_guesses(beliefs)), list[Floats]()
    for matrix in problem.relations:
        counts = multiply(matrix, votes)
        voters = np.maximum(counts @ np.ones((problem.classes, 1), np.float32), 1e-12)
        for name in aggregates:
            match name:
                case "count":
                    block: Array = np.log1p(counts) / 2
                case "mode":
                    block = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
                case "exists":
                    block = counts > 0
                case _:
                    block = (counts if name == "proportion" else multiply(matrix, beliefs)) / voters
            blocks.append(block * np.float32(AGGREGATE_SCALE))
    return blocks


def _guesses(beliefs: Floats) -> Ints:
    """A row of zeros has none."""
    return np.where(beliefs @ np.ones(beliefs.shape[1], np.float32), likeliest(beliefs)[0], UNKNOWN)
