"""Where the edges of some groups lead, and how well each member's edges follow its group's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.things.arrays import Floats, Ints, distinct, sums
from core.things.edges import Edges
from core.things.graph import Graph

PIECE = 1 << 20  # edges at a time, or as many as there are nodes
SIGNS = ("positive", "negative")


@dataclass(frozen=True, eq=False)
class Blocks:
    """The ends of edges in some groups, pooled. Parallel arrays, sorted by group, then by the other end's.

    An edge has a kind: its label and its sign. One inside a group has both its ends there.
    """

    group: Ints
    other: Ints
    kind: Ints
    incoming: Ints  # 1 at an edge's target, if the graph is directed
    ends: Floats
    weight: Floats  # the sum of the weights' magnitudes


class Ends(NamedTuple):
    """What the edges say of some groups."""

    blocks: Blocks
    kinds: list[str]  # none if all edges are of one
    typicality: Floats  # of each node in those groups


def follow_edges(graph: Graph, group: Ints, groups: int, shown: range) -> Ends:
    """Pool the ends of the edges of `graph` in the `shown` groups. Each node's `group` is below `groups`.

    A node's typicality is Σ w log(P(b | its group) / P(b)) over its edges, where b is an edge's kind, its direction and
    the group at its other end. That is the evidence which its edges give for its group, whether groups link inward or
    to each other.
    """
    edges = graph.edges.without_zeros()
    signed = edges.weight is not None and bool((edges.weight < 0).any())
    shape = (groups, graph.label_count * (1 + signed), 1 + graph.directed)  # of b
    width = int(np.prod(shape))
    overall, pieces, pooled = np.zeros(width), [], []
    for node, leads_to, weight in _pieces_of_ends(edges, group, shape, signed):
        overall += np.bincount(leads_to, weight, width)
        place = group[node] - shown.start
        if len(shown) < groups:
            chosen = np.flatnonzero((place >= 0) & (place < len(shown)))
            node, place, leads_to = node[chosen], place[chosen], leads_to[chosen]
            weight = None if weight is None else weight[chosen]
        keys, block = distinct(place.astype(np.int64) * width + leads_to)
        pieces.append((node, block.astype(np.int32, copy=False), weight))
        pooled.append((keys, np.bincount(block), np.bincount(block, weight)))
    keys, block = distinct(np.concatenate([part[0] for part in pooled]))
    ends, weights = (sums(block, np.concatenate([part[column] for part in pooled])) for column in (1, 2))
    place, leads_to = np.divmod(keys, width)
    usual = overall[leads_to] / overall.sum() * graph.side_count  # a side has half of all ends
    evidence = np.log(weights / sums(place, weights)[place] / usual)[block]
    typicality, starts = np.zeros(len(group)), np.cumsum([0, *(len(part[0]) for part in pooled)])
    for (node, block, weight), start in zip(pieces, starts, strict=False):
        of_ends = evidence[start:][block]
        typicality += np.bincount(node, of_ends if weight is None else of_ends * weight, len(group))
    other, kind, incoming = np.unravel_index(leads_to, shape)
    blocks = Blocks(place + shown.start, other, kind, incoming, ends, weights)
    return Ends(blocks, _kind_names(graph.edge_labels, signed), typicality)


def _pieces_of_ends(
    edges: Edges, group: Ints, shape: tuple[int, int, int], signed: bool
) -> Iterator[tuple[Ints, Ints, Floats | None]]:
    """For each end of each edge: its node, its b as an index into `shape`, and the magnitude of its weight."""
    _, kinds, directions = shape
    step = max(PIECE, len(group))
    for start in range(0, max(len(edges), 1), step):
        piece = edges[start : start + step]
        kind = 0 if piece.label is None else piece.label.astype(np.int64)
        kind = 2 * kind + (piece.weights_or_ones() < 0) if signed else kind
        weight = None if piece.weight is None else np.abs(piece.weight)
        for node, other, incoming in ((piece.source, piece.target, 0), (piece.target, piece.source, directions - 1)):
            leads_to = np.multiply(group[other], kinds * directions, dtype=np.int64)
            leads_to += kind * directions + incoming
            yield node, leads_to, weight


def _kind_names(labels: tuple[str, ...], signed: bool) -> list[str]:
    if not signed:
        return list(labels)
    return [f"{label}, {sign}" for label in labels for sign in SIGNS] or list(SIGNS)
