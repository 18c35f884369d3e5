"""Iterative classification: a classifier that also sees its neighbours' labels relabels until nothing changes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from core.kernels.gather import multiply
from core.kernels.likeliest import likeliest
from core.tasks.classify.classifiers import Classifier, predict, side_by_side, train
from core.tasks.classify.problem import Problem, reweighted
from core.tasks.classify.relational import relational
from core.things.arrays import Array, Floats, Ints
from core.things.control import OutOfTime
from core.things.scores import UNKNOWN

Aggregate = Literal["count", "mode", "proportion", "mean", "exists"]
DEFAULT_AGGREGATES: tuple[Aggregate, ...] = ("proportion", "count")
AGGREGATE_SCALE = 0.3  # beside features whose rows have length 1
SCALING_STEPS = 20


def iterative(
    problem: Problem,
    labels: Ints,
    classifier: Classifier = "logistic_regression",
    aggregates: Sequence[Aggregate] = DEFAULT_AGGREGATES,
    max_rounds: int = 10,
) -> tuple[Floats, bool, int]:
    """The iterative classifier of Stanford's course CS224W (2019), on `problem` with these known `labels`.

    The `classifier` sees a node's features and `aggregates` of its neighbours' labels, for up to `max_rounds`.
    Returns the probabilities, whether the labels stopped changing, and the rounds. It raises OutOfTime if the time is
    up before its first answer.
    """
    if problem.features is None:
        return _from_labels_alone(problem, labels, classifier, aggregates, max_rounds)
    known, beliefs = labels != UNKNOWN, predict(classifier, problem.features, labels, problem)
    beliefs[known] = problem.indicators(labels[known])
    settled, rounds, relabel = False, 0, None
    with suppress(OutOfTime):
        while not settled and rounds < max_rounds:
            columns = side_by_side([problem.features, *_aggregated(problem, beliefs, aggregates)])
            relabel = relabel or train(classifier, columns, labels, problem)
            earlier, beliefs = beliefs, relabel(columns)
            beliefs[known] = earlier[known]
            settled, rounds = np.array_equal(_guesses(beliefs), _guesses(earlier)), rounds + 1
    return beliefs, settled, rounds


def _from_labels_alone(
    problem: Problem, labels: Ints, classifier: Classifier, aggregates: Sequence[Aggregate], max_rounds: int
) -> tuple[Floats, bool, int]:
    """Without features, only known labels may train the classifier: a guess made from a node would echo it.

    So it learns from a few sure neighbours, and is then asked about many guessed ones. Counts are scaled back to
    what it has seen. And a node passes on only how its probabilities differ from the average node's. Otherwise the
    classifier's lean to one class would be counted again in each round, until that class held the whole graph.
    """
    known, votes = labels != UNKNOWN, problem.indicators(labels)
    columns = side_by_side(_aggregated(problem, votes, aggregates))
    if not columns[known].any():
        return relational(problem, labels)
    relabel, rounds = train(classifier, columns, labels, problem), 1
    probabilities, reached = relabel(columns), columns.any(axis=1)
    while True:
        average = reached.astype(np.float32) @ probabilities / int(reached.sum())
        earlier, votes = votes, reweighted(probabilities, 1 / (average + 1e-9)) * reached[:, None]
        votes[known] = earlier[known]
        settled = np.array_equal(_guesses(votes), _guesses(earlier))
        if settled or rounds == max_rounds:
            break
        known_share = known.sum() / (known | reached).sum()
        try:
            columns = side_by_side(_aggregated(problem, votes, aggregates, known_share))
            probabilities, reached, rounds = relabel(columns), columns.any(axis=1), rounds + 1
        except OutOfTime:
            break
    probabilities[reached] = _with_shares(probabilities[reached], problem.shares(labels))
    probabilities[known] = votes[known]
    return probabilities, settled, rounds


def _with_shares(probabilities: Floats, shares: Floats) -> Floats:
    """Scale each class's `probabilities` so that they add up to its share, by iterative proportional fitting."""
    weights = np.ones(len(shares), np.float32)
    for _ in range(SCALING_STEPS):
        totals = (1 / (probabilities @ weights)) @ probabilities
        weights = (shares / (totals + 1e-9)).astype(np.float32)
        weights = np.maximum(weights / weights.max(), 1e-12)
    return reweighted(probabilities, weights)


def _aggregated(
    problem: Problem, beliefs: Floats, aggregates: Sequence[Aggregate], count_scale: float = 1
) -> list[Floats]:
    """`mean` is of the neighbours' probabilities. The others are of their likeliest labels."""
    problem.control.check()
    votes, blocks = problem.indicators(_guesses(beliefs)), list[Floats]()
    for matrix in problem.relations:
        counts = multiply(matrix, votes)
        voters = np.maximum(counts @ np.ones((problem.classes, 1), np.float32), 1e-12)
        for name in aggregates:
            problem.control.check()
            match name:
                case "count":
                    block: Array = np.log1p(counts * np.float32(count_scale)) / 2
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
