"""scikit-learn's classifiers, behind one call."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from core.tasks.classify.interrupting import interrupting
from core.tasks.classify.problem import Problem
from core.things.arrays import Floats, Ints
from core.things.scores import UNKNOWN

Classifier = Literal["logistic_regression", "svm", "nearest_neighbours", "trees"]
MAX_EXAMPLES = 50_000
NEIGHBOUR_ROWS = 1024  # that look for their nearest examples in one call, which cannot be interrupted


def train(
    kind: Classifier, columns: Any, labels: Ints, problem: Problem, strength: float = 10.0
) -> Callable[[Any], Floats]:
    """Train a `kind` of classifier on the rows of `columns` whose `labels` are known.

    `strength` is the inverse of the penalty. The result maps rows to probabilities of the classes of `problem`.
    Both raise OutOfTime when its time is up.
    """
    problem.control.check()
    rows = np.flatnonzero(labels != UNKNOWN)
    rows = rows[:: 1 + len(rows) // MAX_EXAMPLES]
    present, targets = np.unique(labels[rows], return_inverse=True)
    model = _model(kind, len(rows), strength, sparse.issparse(columns))
    if kind == "svm" and problem.control.has_limit:
        model = _class_by_class(model)
    if len(present) > 1:
        # The trees' sums would follow OpenMP's thread count.
        with warnings.catch_warnings(), threadpool_limits(1, "openmp") if kind == "trees" else nullcontext():
            warnings.simplefilter(
                "ignore"
            )  # a fit that is nearly converged, or has nearly a class for each row, will do
            with interrupting(problem.control):
                model.fit(_narrowed(columns[rows]), targets)

    def apply(to: Any) -> Floats:
        probabilities = np.zeros((to.shape[0], problem.classes), np.float32)
        step = NEIGHBOUR_ROWS if kind == "nearest_neighbours" else to.shape[0]
        with interrupting(problem.control):
            for part in (slice(first, first + step) for first in range(0, to.shape[0], step)):
                own = _narrowed(to if step >= to.shape[0] else to[part])
                probabilities[part, present] = 1 if len(present) == 1 else _probabilities(kind, model, own)
        return probabilities

    return apply


def _probabilities(kind: Classifier, model: Any, columns: Any) -> Any:
    if kind != "svm":
        return model.predict_proba(columns)
    margins = model.decision_function(columns)
    return softmax(2 * (np.column_stack([-margins, margins]) if margins.ndim == 1 else margins), axis=1)


def _class_by_class(model: Any) -> Any:
    """The SVM sets each class against the rest in any case, but all in one call that cannot be interrupted."""
    from sklearn.multiclass import OneVsRestClassifier

    return OneVsRestClassifier(model)


def _narrowed(columns: Any) -> Any:
    """The trees and the SVM take a sparse matrix only with 32-bit indices."""
    if not sparse.issparse(columns):
        return columns
    return sparse.csr_array((columns.data, *sparse.safely_cast_index_arrays(columns)), shape=columns.shape)


def predict(kind: Classifier, columns: Any, labels: Ints, problem: Problem, strength: float = 10.0) -> Floats:
    """`train` with this `kind`, `columns`, `labels`, `problem` and `strength`, and apply it to every row."""
    return train(kind, columns, labels, problem, strength)(columns)


def _model(kind: Classifier, examples: int, strength: float, is_sparse: bool) -> Any:
    # scikit-learn takes a second to import, which no other job should wait for.
    from sklearn import ensemble, linear_model, neighbors, svm

    if kind == "logistic_regression":
        return linear_model.LogisticRegression(C=strength, tol=1e-3 if examples < 1000 else 2e-4, max_iter=200)
    if kind == "svm":
        return svm.LinearSVC(C=strength / 10, random_state=0)
    if kind == "nearest_neighbours":
        return neighbors.KNeighborsClassifier(min(15, 1 + examples // 8), weights="distance")
    if is_sparse or examples < 300:
        return ensemble.RandomForestClassifier(60, random_state=0)
    return ensemble.HistGradientBoostingClassifier(
        max_iter=60,
        learning_rate=0.12,
        max_leaf_nodes=16,
        max_bins=63,
        early_stopping=False,
        l2_regularization=5,
        random_state=0,
    )


def side_by_side(blocks: list[Any]) -> Any:
    """`blocks` of columns as one matrix, which is sparse if any of them is."""
    return (
        sparse.hstack(blocks, format="csr", dtype=np.float32)
        if any(map(sparse.issparse, blocks))
        else np.hstack(blocks, dtype=np.float32)
    )
