"""What every classification method is given, and what they share."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from core.fitting.meaning import Meaning, interpret
from core.kernels.gather import multiply
from core.tasks.classify.interrupting import interrupting
from core.things.arrays import Array, Floats, Ints
from core.things.control import Control
from core.things.graph import Graph
from core.things.scores import UNKNOWN

DIMENSIONS = 256  # wide features are smoothed in this many, so that sparse ones are never made dense
MAX_CELLS = 1 << 26
FLOAT32_RANGE = 1e9  # of strengths, either way from 1, so that their squares and sums stay finite


class Problem:
    """What a graph's edges mean, and its nodes' features. Labels are passed apart, so that validation can hide some."""

    def __init__(self, meaning: Meaning, features: Any, classes: int, seed: int, control: Control) -> None:
        self.graph, self.strength = meaning.graph, meaning.strength
        self.classes, self.seed, self.control = classes, seed, control
        self.features = None if features is None else _scaled(features)

    def ties(self, *, foes: bool = False) -> sparse.csr_array:
        """The strengths between friends, or between `foes`, as a matrix that is symmetric unless directed."""
        edges = replace(self.graph.edges, weight=self.strength)
        if self.strength is not None:
            edges = replace(edges, weight=np.abs(self.strength))[(self.strength < 0) == foes]
        return replace(self.graph, edges=edges).adjacency()

    @cached_property
    def has_foes(self) -> bool:
        """Whether some edges say that their ends differ."""
        return self.strength is not None and bool(self.strength.min() < 0)

    @cached_property
    def hostile_labels(self) -> Array:
        """For each edge label of `block_graph`, whether it links foes."""
        hostile = set()
        if self.strength is not None and self.graph.label is not None:
            hostile = {self.graph.edge_labels[label] for label in np.unique(self.graph.label[self.strength < 0])}
        return np.array([name in hostile for name in self.block_graph.edge_labels or ("",)])

    @cached_property
    def block_graph(self) -> Graph:
        """The graph as a block model sees it, which has no strengths."""
        return interpret(self.graph, "ignore", keep_hubs=True).graph

    @cached_property
    def relations(self) -> list[sparse.csr_array]:
        """A matrix for each kind of neighbour: friends and then foes, each out and in if directed."""
        relations = []
        for foes in (False, True) if self.has_foes else (False,):
            matrix = self.ties(foes=foes)
            matrix.data = np.clip(matrix.data, 1 / FLOAT32_RANGE, FLOAT32_RANGE).astype(np.float32)
            relations += [matrix, matrix.T.tocsr()] if self.graph.directed else [matrix]
        return relations

    @cached_property
    def friends(self) -> sparse.csr_array:
        """Without direction. These are the neighbours whose labels a node may take on."""
        return self.relations[0] + self.relations[1] if self.graph.directed else self.relations[0]

    @cached_property
    def compact(self) -> Floats:
        """The features as a few dense columns: all of them, or their leading singular vectors."""
        from sklearn.utils.extmath import randomized_svd

        assert self.features is not None
        width = min(DIMENSIONS, max(MAX_CELLS // self.graph.node_count, 16))
        if self.features.shape[1] <= width:
            return np.asarray(self.features.toarray() if sparse.issparse(self.features) else self.features, np.float32)
        with interrupting(self.control):
            left, values, _ = randomized_svd(
                self.features, min(width, self.graph.node_count), n_iter=2, random_state=self.seed % 2**32
            )
        return np.asarray(left * values, np.float32)

    def indicators(self, labels: Ints) -> Floats:
        """One row for each of the `labels`: its class as a unit vector, or zeros."""
        return np.asarray(labels[:, None] == np.arange(self.classes), np.float32)

    def shares(self, labels: Ints) -> Floats:
        """Each class's share of the known `labels`."""
        counts = np.bincount(labels[labels != UNKNOWN], minlength=self.classes) + 1e-9
        return np.asarray(counts / counts.sum())

    def first_guess(self, labels: Ints) -> Floats:
        """For when there is no time for more: the known `labels` of a node's friends, with the shares as one more."""
        graph, votes = self.graph, np.tile(self.shares(labels).astype(np.float32), (len(labels), 1))
        are_friends = True if self.strength is None else self.strength > 0
        for node, voter in ((graph.source, graph.target), (graph.target, graph.source)):
            counts = are_friends & (labels[voter] != UNKNOWN)
            np.add.at(
                votes.ravel(), node[counts].astype(np.int64) * self.classes + labels[voter[counts]], np.float32(1)
            )
        votes /= votes.sum(axis=1, keepdims=True)
        return votes


def row_means(matrix: sparse.csr_array, values: Floats) -> Floats:
    """The mean of `values` over each node's neighbours in `matrix`; zero where it has none."""
    return np.asarray(multiply(matrix, values) / np.maximum(matrix.sum(axis=1), 1e-12)[:, None], np.float32)


def reweighted(probabilities: Floats, weights: Floats) -> Floats:
    """Each row of `probabilities` times the classes' `weights`, and scaled to sum to 1 again."""
    weights = weights.astype(probabilities.dtype)
    return np.asarray(probabilities * weights / np.maximum(probabilities @ weights, 1e-30)[:, None])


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
