"""Cross-validation on the known nodes: which of them each fold hides, and what a method then says."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from core.tasks.classify.problem import Problem
from core.things.arrays import Floats, Ints
from core.things.control import OutOfTime
from core.things.scores import UNKNOWN

Predictor = Callable[[Ints], Floats]  # from labels to every node's probabilities
FOLDS = 5
ENOUGH_HELD_OUT = 4000  # further folds would hardly sharpen the scores
PROBES = 4000
FLOOR = 0.01  # no method is trusted to rule a class out


class Trial(NamedTuple):
    """What a method said while one fold was hidden from it, as `floored_logs`."""

    nodes: Ints  # that were hidden
    held: Floats  # hidden nodes × classes
    probed: Floats  # probes × classes


class Folds:
    """The known `labels` of `problem` in folds, and `probes`: a sample of the unknown nodes that stands for them all.

    A fold's labels are hidden from everything that a method does, so none reaches its own node through the graph.
    """

    def __init__(self, problem: Problem, labels: Ints) -> None:
        self._problem, self._labels, rng = problem, labels, np.random.default_rng(problem.seed)
        known = rng.permutation(np.flatnonzero(labels != UNKNOWN))
        known = known[np.argsort(labels[known], kind="stable")]  # so that each fold gets its share of each class
        step = max(FOLDS, len(known) // (3 * ENOUGH_HELD_OUT))
        count = min(FOLDS, len(known)) if len(known) > 2 * problem.classes else 0
        self._held = [known[fold::step] for fold in range(count)]
        unknown = np.flatnonzero(labels == UNKNOWN)
        self.best_so_far: Floats | None = None  # under a time limit: all answers of the trial with most hits
        self._best_accuracy = -1.0
        self.probes = rng.choice(unknown, min(PROBES, len(unknown)), replace=False)

    def __iter__(self) -> Iterator[Ints]:
        """The nodes that each fold hides, until enough have been hidden."""
        control, hidden = self._problem.control, 0
        for fold, held in enumerate(self._held):
            control.report("validating", 0.05 + 0.8 * fold / FOLDS)
            if hidden >= ENOUGH_HELD_OUT:
                return
            hidden += len(held)
            yield held

    def trial(self, method: Predictor, held: Ints) -> Trial:
        """Run `method` without the labels of the `held` nodes. It raises OutOfTime if that was cut short."""
        visible = self._labels.copy()
        visible[held] = UNKNOWN
        if (probabilities := self._problem.control.in_time(lambda: method(visible))) is None:
            raise OutOfTime
        accuracy = float(np.mean(probabilities[held].argmax(axis=1) == self._labels[held]))
        if self._problem.control.has_limit and accuracy > self._best_accuracy:
            self.best_so_far, self._best_accuracy = probabilities, accuracy
        return Trial(held, floored_logs(probabilities[held]), floored_logs(probabilities[self.probes]))

    def trials(self, method: Predictor) -> list[Trial]:
        """The `trial` of `method` for each fold."""
        return [self.trial(method, held) for held in self]


def floored_logs(probabilities: Floats) -> Floats:
    """The logarithms of `probabilities` that have been raised a little, so that all are finite."""
    return np.asarray(np.log(probabilities + FLOOR / probabilities.shape[1]), np.float32)
