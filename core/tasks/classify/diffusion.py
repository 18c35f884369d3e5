"""Classifiers on features and labels that have been spread over the graph."""

from functools import cached_property

import numpy as np
from scipy import sparse

from core.kernels.gather import multiply
from core.tasks.classify.classifiers import Classifier, predict
from core.tasks.classify.problem import Problem, row_means
from core.things.arrays import Floats, Ints
from core.things.scores import UNKNOWN

RESTART = 0.1  # of personalised PageRank
STEPS = 12
NEIGHBOUR_COLUMNS = 64
TREE_COLUMNS = 16
GUESSES = 10_000  # enough to train on


class Diffusion:
    """What does not depend on the labels is worked out once, for all folds."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _walk(self) -> sparse.csr_array:
        matrix = self._problem.friends + sparse.eye_array(self._problem.graph.node_count, dtype=np.float32)
        scale = matrix.sum(axis=1) ** -0.5
        matrix.data *= np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
        return matrix

    def _spread(self, values: Floats) -> Floats:
        """Personalised PageRank: x ← (1 − α) D^−½ (A + I) D^−½ x + α values."""
        result, restart = values, RESTART * values
        for _ in range(STEPS):
            self._problem.control.check()
            result = multiply(self._walk, result)
            result *= 1 - RESTART
            result += restart
        return result

    @cached_property
    def _smooth(self) -> Floats:
        smooth = self._spread(self._problem.compact)
        if self._problem.compact.shape[1] > NEIGHBOUR_COLUMNS:  # among words, direction matters and length does not
            smooth /= np.linalg.norm(smooth, axis=1, keepdims=True) + 1e-12
        return _standardised(smooth)

    @cached_property
    def _surroundings(self) -> list[Floats]:
        """A node's own features, its neighbours' means, and their neighbours' means."""
        problem = self._problem
        degrees = _standardised(np.log1p(np.column_stack([matrix.sum(axis=1) for matrix in problem.relations])))
        if problem.features is None:
            return [0.3 * degrees]
        near = [row_means(matrix, problem.compact[:, :NEIGHBOUR_COLUMNS]) for matrix in problem.relations]
        problem.control.check()
        further = row_means(problem.friends, sum(near[1:], near[0]))
        return [
            _standardised(problem.compact),
            *(0.5 * _standardised(block) for block in (*near, further)),
            0.1 * degrees,
        ]

    def _known_nearby(self, labels: Ints) -> list[Floats]:
        """Known labels one and two steps away. Walks that lead back are taken out, so no node sees its own."""
        problem = self._problem
        votes = problem.indicators(labels) - np.outer(labels != UNKNOWN, problem.shares(labels)).astype(np.float32)
        matrix, degree = problem.friends, np.maximum(problem.friends.sum(axis=1), 1e-12)
        back = matrix.power(2) @ (1 / degree) / degree
        problem.control.check()
        further = row_means(matrix, row_means(matrix, votes)) - back[:, None] * votes
        problem.control.check()
        blocks = (*(row_means(relation, votes) for relation in problem.relations), np.round(further, 5))
        return [0.5 * _standardised(block) for block in blocks]

    def smoothed_features(self, labels: Ints) -> Floats:
        """For graphs whose neighbours agree: a classifier of `labels` on features that PageRank has spread.

        Its answers are smoothed too, with the known labels put back.
        """
        first = predict("logistic_regression", self._smooth, labels, self._problem, strength=3)
        return self._smoothed_answers(first, labels)

    def self_trained(self, labels: Ints) -> Floats:
        """With few known `labels`, a stiff classifier of every node's guess finds each class's centre better."""
        guesses = self.smoothed_features(labels).argmax(axis=1)
        guesses[np.arange(len(guesses)) % (1 + len(guesses) // GUESSES) > 0] = UNKNOWN
        second = predict("logistic_regression", self._smooth, guesses, self._problem, strength=0.1)
        return self._smoothed_answers(second, labels)

    def smoothed_labels(self, labels: Ints) -> Floats:
        """The known `labels`, spread by personalised PageRank."""
        votes = self._spread(self._problem.indicators(labels)) + 1e-6 * self._problem.shares(labels)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def _smoothed_answers(self, answers: Floats, labels: Ints) -> Floats:
        known = labels != UNKNOWN
        answers[known] = self._problem.indicators(labels[known])
        smooth = answers + multiply(self._walk, answers + multiply(self._walk, answers))
        return np.asarray(smooth / smooth.sum(axis=1, keepdims=True))

    def neighbour_means(self, labels: Ints, classifier: Classifier = "logistic_regression") -> Floats:
        """For graphs whose neighbours differ: a `classifier` of `labels` sees a node and its surroundings apart."""
        blocks = self._surroundings + self._known_nearby(labels)
        columns = np.hstack(
            [block[:, :TREE_COLUMNS] for block in blocks] if classifier == "trees" else blocks, dtype=np.float32
        )
        return predict(
            classifier,
            columns,
            labels,
            self._problem,
            strength=0.5 if columns.shape[1] > 100 and (labels != UNKNOWN).sum() > 500 else 10,
        )


def _standardised(block: Floats) -> Floats:
    """Centred, with rows of length 1 on average."""
    centred = block - block.mean(axis=0)
    return np.asarray(
        centred / (np.sqrt(np.einsum("ij,ij->", centred, centred, dtype=float) / len(block)) + 1e-6), np.float32
    )
