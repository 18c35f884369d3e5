"""Two sides that a graph's edges show: a colouring in which no edge joins nodes of one colour."""

from dataclasses import dataclass

import numpy as np

from core.kernels.compiled import kernel
from core.things.arrays import Ints
from core.things.edges import Edges
from core.things.graph import NO_SIDE

# A spanning forest can always be coloured. Each further edge closes an independent cycle, and without sides its ends
# differ in colour about half the time. So c such cycles are all even with a chance of 2⁻ᶜ: here one in a million.
CONVINCING_CYCLES = 20


@dataclass(frozen=True)
class Colouring:
    """Make one with `of`. Where there is a `clash`, the rest is unfinished."""

    rows: Edges
    clash: int | None  # the first row that closes a cycle of odd length. A loop is one
    root: Ints  # the lowest node of each node's component
    colour: Ints  # 0 for that of its root, or else 1

    @classmethod
    def of(cls, rows: Edges, node_count: int) -> "Colouring":
        """Colour `node_count` nodes by `rows`, which may repeat. Most graphs have a clash within their first rows."""
        root, colour = np.arange(node_count, dtype=np.int32), np.zeros(node_count, np.int8)
        source, target = (np.require(ends, np.int32, ["C", "W"]) for ends in (rows.source, rows.target))
        coloured = _join_with_parity(source, target, root, colour)
        return cls(rows, coloured if coloured < len(rows) else None, root, colour)

    @property
    def cycles(self) -> int:
        """The independent ones: the linked pairs, less those of a spanning forest."""
        source, target, count = self.rows.source, self.rows.target, len(self.root)
        pairs = np.minimum(source, target).astype(np.int64) * count + np.maximum(source, target)
        pairs.sort()
        return int(np.count_nonzero(np.diff(pairs, prepend=-1)) - np.count_nonzero(self.root != np.arange(count)))

    def sides(self, order: Ints | None = None) -> Ints:
        """Each node's side. Either colour of a component could be side 0.

        It is the sources' where they all have one colour, and else that of the lowest node. Where the rows' ends and
        the nodes' numbers are arbitrary, give an `order` of the nodes, whose first in each component is on side 0.
        """
        source, target, root, colour = self.rows.source, self.rows.target, self.root, self.colour
        first_colour, linked = np.zeros(len(root), np.int8), np.zeros(len(root), bool)
        linked[source] = True
        if order is None:
            has_source = np.zeros((len(root), 2), bool)
            has_source[root[linked], colour[linked]] = True
            first_colour[~has_source[:, 0]] = 1
        else:
            components, firsts = np.unique(root[order], return_index=True)
            first_colour[components] = colour[order[firsts]]
        linked[target] = True
        return np.where(linked, colour ^ first_colour[root], np.int8(NO_SIDE))


@kernel(inlined=True, allocates=False)
def _root_of(node: int, parent: Ints, parity: Ints) -> tuple[int, int]:
    """The root above `node`, and whether their colours differ. Each node on the way moves up to its grandparent."""
    differs = 0
    while parent[node] != node:
        above = parent[node]
        parity[node] ^= parity[above]
        parent[node] = parent[above]
        differs ^= parity[node]
        node = parent[node]
    return node, differs


@kernel(allocates=False)
def _join_with_parity(source: Ints, target: Ints, parent: Ints, parity: Ints) -> int:
    """Union-find, in which `parity` says whether a node's colour differs from its parent's.

    Returns the number of rows before the first clash. If there is none, every node's parent is its root.
    """
    for row in range(len(source)):
        first, first_differs = _root_of(source[row], parent, parity)
        second, second_differs = _root_of(target[row], parent, parity)
        if first != second:
            higher = max(first, second)
            parent[higher], parity[higher] = min(first, second), first_differs ^ second_differs ^ 1
        elif first_differs == second_differs:
            return row
    for node in range(len(parent)):  # a parent is lower than its child, so it is finished first
        parity[node] ^= parity[parent[node]]
        parent[node] = parent[parent[node]]
    return len(source)
