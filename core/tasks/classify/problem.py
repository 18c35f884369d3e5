"""What every classification method is given, and what they share."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from core.kernels.gather import multiply
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.graph import Graph
from core.things.scores import UNKNOWN

DIMENSIONS = 256  # wide features are smoothed in this many, so that sparse ones are never made dense
MAX_CELLS = 1 << 26


class Problem:
    """A graph and its nodes' features. Labels are passed apart, so that validation can hide some."""

    def __init__(self, graph: Graph, features: Any, classes: int, seed: int, control: Control) -> None:
        self.graph, self.classes, self.seed, self.control = graph, classes, seed, control
        self.features = None if features is None else _scaled(features)

    @cached_property
    def directions(self) -> list[sparse.csr_array]:
        """The adjacency matrix; if directed, the out-neighbours' and the in-neighbours'."""
        matrix = self.graph.adjacency().astype(np.float32)
        if self.graph.weight is not None:
            matrix.data = np.abs(matrix.data)
            matrix.data /= max(matrix.data.mean(), 1e-30)
        return [matrix, matrix.T.tocsr()] if self.graph.directed else [matrix]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        return sum(self.directions[1:], self.directions[0])

    @cached_property
    def compact(self) -> Floats:
        """The features as a few dense columns: all of them, or their leading singular vectors."""
        from sklearn.utils.extmath import randomized_svd

        assert self.features is not None
        width = min(DIMENSIONS, max(MAX_CELLS // self.graph.node_count, 16))
        if self.features.shape[1] <= width:
            return np.asarray(self.features.toarray() if sparse.issparse(self.features) else self.features, np.float32)
        left, values, _ = randomized_svd(
            self.features, min(width, self.graph.node_count), n_iter=2, random_state=self.seed % 2**32
        )
        return np.asarray(left * values, np.float32)

    def indicators(self, labels: Ints) -> Floats:
        """One row for each node: its class as a unit vector, or zeros."""
        return np.asarray(labels[:, None] == np.arange(self.classes), np.float32)

    def shares(self, labels: Ints) -> Floats:
        """Each class's share of the known nodes."""
        counts = np.bincount(labels[labels != UNKNOWN], minlength=self.classes) + 1e-9
        return np.asarray(counts / counts.sum())


def row_means(matrix: sparse.csr_array, values: Floats) -> Floats:
    """The mean of `values` over each node's neighbours; zero where it has none."""
    return np.asarray(multiply(matrix, values) / np.maximum(matrix.sum(axis=1), 1e-12)[:, None], np.float32)


def _scaled(features: Any) -> Any:
    """Counts of words get tf-idf weights and rows of length one. Other columns are put on one scale."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import StandardScaler

    filled = features.nnz if sparse.issparse(features) else np.count_nonzero(features)
    if features.shape[1] > 50 and filled < 0.2 * np.prod(features.shape) and features.min() >= 0:
        return sparse.csr_array(
            TfidfTransformer().fit_transform(sparse.csr_array(features, dtype=np.float64)), dtype=np.float32
        )
    if sparse.issparse(features):
        features = features.toarray() if features.shape[1] <= 50 else sparse.csr_array(features)
    standard = StandardScaler(with_mean=not sparse.issparse(features)).fit_transform(features.astype(np.float64))
    return (standard / np.sqrt(features.shape[1])).astype(np.float32)
