"""A ring, a grid or the nearest neighbours in one cloud are far from random, yet have no groups.

Any fit cuts such a graph into patches, and other cuts would do as well. Three things give that away: the borders run
through the thick of the graph, cells round random nodes are nearly as good, and other fits draw other borders.
"""

import numpy as np
from scipy import sparse

from core.fitting.blockstate import BlockState, Setting
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.fit import Fit

# The product of the first two, each as a share, must pass this times the square of the stability.
# benchmarks/certainty.py shows the verdicts on real graphs, and on rings, grids and clouds.
CONTINUOUS = 0.6
UNSTABLE = 0.8
SAMPLED_PAIRS = 2000
TREELIKE = 0.05  # the share of their neighbours that near nodes have in common. Below it, they lie in no space


def is_continuum(setting: Setting, fit: Fit) -> bool:
    """Whether the groups of `fit` are arbitrary patches of the graph of `setting`."""
    return _is_patchy(setting, fit, 1 if fit.stability is None else fit.stability)


def may_be_continuum(setting: Setting, fit: Fit) -> bool:
    """Whether that would be so of `fit` in `setting`, if other fits moved many nodes."""
    return _is_patchy(setting, fit, UNSTABLE)


def _is_patchy(setting: Setting, fit: Fit, stability: float) -> bool:
    """A space has no hubs, so its degrees vary by less than their mean."""
    links, least = setting.links, CONTINUOUS * stability**2
    degrees = np.diff(links.offsets[links.first :])
    if degrees.std() >= degrees.mean():
        return False
    state = BlockState.of(setting, fit.assignment, fit.groups)
    thickness = min(_thickness_of_borders(setting, state.group_of()), 1)
    return thickness > least and thickness * _by_cells(setting, fit.groups) > least * _order(state.counts())


def _thickness_of_borders(setting: Setting, group_of: Ints) -> float:
    """The neighbours that near nodes share across a border, over those that they share within a group.

    Near nodes are an edge apart. Without triangles they are two apart, and the node between them does not count.
    """
    offsets, near, rng = setting.links.near_offsets, setting.links.near, setting.rng
    degrees = np.diff(offsets)
    slots = rng.integers(offsets[-1], size=SAMPLED_PAIRS)
    first, second = np.searchsorted(offsets, slots, "right") - 1, near[slots]
    adjacency = sparse.csr_array((np.ones(offsets[-1], bool), near[: offsets[-1]], offsets), shape=(len(degrees),) * 2)
    shared = adjacency[first].multiply(adjacency[second]).sum(axis=1)
    if np.mean(shared / degrees[first]) < TREELIKE:
        second = near[offsets[second] + rng.integers(degrees[second])]
        first, second = first[first != second], second[first != second]
        shared = adjacency[first].multiply(adjacency[second]).sum(axis=1) - 1
    likeness, is_cut = (
        shared / np.sqrt(degrees[first] * degrees[second].astype(float)),
        group_of[first] != group_of[second],
    )
    if not is_cut.any() or is_cut.all() or likeness[~is_cut].mean() < TREELIKE:
        return 0.0
    return float(likeness[is_cut].mean() / likeness[~is_cut].mean())


def _by_cells(setting: Setting, groups: int) -> float:
    """The order of so many cells round random nodes. A cell is cut by side."""
    cells = max(groups // setting.graph.side_count, 2)
    return _order(BlockState.one_group(setting).split(cells).counts())


def _order(counts: Counts) -> float:
    """I / H: the share of the doubt about a node's group that a neighbour's group removes."""
    return counts.information / max(counts.entropy, 1e-9)
