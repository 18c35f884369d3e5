"""A ring, a grid or the nearest neighbours in one cloud are far from random, yet have no groups.

Any fit cuts such a graph into patches, and other cuts would do as well. Three things give that away: the borders run
through the thick of the graph, cells round random nodes are nearly as good, and other fits draw other borders.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from core.fitting.blockstate import BlockState, Setting
from core.fitting.cycles import is_lattice_like
from core.fitting.meaning import with_sides
from core.things.arrays import Array, Ints
from core.things.fit import Fit

# The product of the first two, each as a share, must pass this times the square of the stability.
# benchmarks/certainty.py shows the verdicts on real graphs, and on rings, grids and clouds.
CONTINUOUS = 0.6
GAP = 10  # between two eigenvalues. Along a line they grow at most fourfold, and in any other space by less
LARGEST_SHARE = 0.8  # of the nodes, in one piece. If it has more, the others are mere outliers
MOST_GROUPS = 2000
DRAWN_PAIRS, MEASURED_PAIRS = 500_000, 1000
TREELIKE = 0.05  # the share of their neighbours that near nodes have in common. Below it, that measures nothing


class NearPairs:
    """Nodes that are an edge apart in the graph of `setting`. Without triangles, those that are two apart."""

    def __init__(self, setting: Setting, group_of: Ints) -> None:
        offsets, near = setting.links.near_offsets, setting.links.near[: setting.links.near_offsets[-1]]
        self._rng, self._degrees = setting.rng, np.diff(offsets)
        self._adjacency = sparse.csr_array((np.ones(len(near), bool), near, offsets), shape=(len(group_of),) * 2)
        drawn = slice(None, None, 1 + len(near) // DRAWN_PAIRS)
        first, second = np.repeat(np.arange(len(group_of), dtype=np.int32), self._degrees)[drawn], near[drawn]
        self._ends, self._between = (first, second), 0
        self.typical_likeness = self.likeness(~self.are_cut(group_of))
        if self.typical_likeness < TREELIKE:
            second = near[offsets[second] + self._rng.integers(self._degrees[second])]
            self._ends, self._between = (first[first != second], second[first != second]), 1
            self.typical_likeness = self.likeness(~self.are_cut(group_of))

    def are_cut(self, group_of: Ints) -> Array:
        """Whether each pair is in two groups, by `group_of` each position."""
        return np.asarray(group_of[self._ends[0]] != group_of[self._ends[1]])

    def likeness(self, chosen: Array) -> float:
        """The share of their neighbours that the `chosen` pairs have in common, but for a node between them."""
        pairs = np.flatnonzero(chosen)
        if not len(pairs):
            return 0.0
        pairs = self._rng.choice(pairs, MEASURED_PAIRS) if len(pairs) > MEASURED_PAIRS else pairs
        first, second = (end[pairs] for end in self._ends)
        shared = self._adjacency[first].multiply(self._adjacency[second]).sum(axis=1) - self._between
        return float(np.mean(shared / np.sqrt(self._degrees[first].astype(float) * self._degrees[second])))


class Patches:
    """Tests of whether the groups of `fit` are arbitrary patches of the graph of `setting`."""

    def __init__(self, setting: Setting, fit: Fit) -> None:
        self._setting, self._state = setting, BlockState.of(setting, fit.assignment, fit.groups)

    def are_arbitrary(self, stability: float) -> bool:
        """Whether they are so, at this `stability`."""
        links, least = self._setting.links, CONTINUOUS * stability**2
        degrees = np.diff(links.offsets[links.first :])
        if degrees.std() >= degrees.mean():  # a space has no hubs
            return False
        return self._thickness > least and self._thickness * self._order_of_cells > least * _order(self._state)

    def joined_into_pieces(self) -> BlockState | None:
        """The pieces that the graph all but falls into, such as clouds that lie apart. None if it is of one piece.

        Each piece gives the Laplacian of the groups' links an eigenvalue near zero, and its groups one direction.
        """
        counts = self._state.counts()
        if counts.sides is not None or counts.groups > MOST_GROUPS:
            return None
        links = counts.matrices().sum(axis=0)
        links += links.T
        scale = np.maximum(links.sum(axis=1), 1) ** -0.5
        values, vectors = np.linalg.eigh(np.eye(len(links)) - links * np.outer(scale, scale))
        pieces = 1 + int(np.flatnonzero(values[1:] > GAP * np.maximum(values[:-1], 1e-9)).max(initial=0))
        directions = vectors[:, :pieces] / (np.linalg.norm(vectors[:, :pieces], axis=1, keepdims=True) + 1e-30)
        piece = fcluster(linkage(directions, "average"), pieces, "maxclust") - 1
        is_outliers = np.bincount(piece, counts.sizes).max() > LARGEST_SHARE * counts.sizes.sum()
        return None if is_outliers else self._state.renamed(piece)

    @cached_property
    def _thickness(self) -> float:
        """The likeness of near nodes across a border, over that within a group."""
        pairs = NearPairs(self._setting, self._state.group_of())
        if pairs.typical_likeness < TREELIKE:  # a honeycomb is alike everywhere, and a tree lies in no space
            return float(is_lattice_like(self._setting.graph))
        return min(pairs.likeness(pairs.are_cut(self._state.group_of())) / pairs.typical_likeness, 1)

    @cached_property
    def _order_of_cells(self) -> float:
        """That of as many cells round random nodes. Where there are two sides, a cell grows over both, and is cut."""
        setting, graph = self._setting, self._setting.graph
        if graph.side is None:
            return _order(BlockState.one_group(setting).split(max(self._state.groups, 2)))
        cells = BlockState.one_group(replace(setting, graph=with_sides(graph, are_used=False))).split(
            max(self._state.groups // 2, 2)
        )
        present, assignment = np.unique(2 * cells.assignment + graph.side, return_inverse=True)
        return _order(BlockState.of(setting, assignment, len(present)))


def _order(state: BlockState) -> float:
    """I / H: the share of the doubt about a node's group that a neighbour's group removes."""
    counts = state.counts()
    return counts.information / max(counts.entropy, 1e-9)
