"""Lists of edges, and the rules by which the rows of a file become distinct edges."""

from dataclasses import dataclass

import numpy as np

from core.things.arrays import Array, Floats, Ints

# An edge sorts by one word. From the top: its lower end, its higher end, whether it runs downward, its label.
_NODE_BITS, _LABEL_BITS = 28, 6
_DOWNWARD = 1 << _LABEL_BITS
MAX_NODES, MAX_LABELS = 1 << _NODE_BITS, 1 << _LABEL_BITS
ROUNDING = 1e-6  # relative. A computed matrix is symmetric only to its last digits, which may be float32's


@dataclass(frozen=True, eq=False)
class Edges:
    """Parallel arrays, with an entry for each edge. Without `weight`, each edge weighs 1."""

    source: Ints
    target: Ints
    weight: Floats | None = None
    label: Ints | None = None

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Array | slice) -> "Edges":
        weight = None if self.weight is None else self.weight[chosen]
        label = None if self.label is None else self.label[chosen]
        return Edges(self.source[chosen], self.target[chosen], weight, label)

    def __add__(self, other: "Edges") -> "Edges":
        """These edges, and then the other's."""
        unweighted = self.weight is None and other.weight is None
        return Edges(
            np.r_[self.source, other.source],
            np.r_[self.target, other.target],
            None if unweighted else np.r_[self.weights_or_ones(), other.weights_or_ones()],
            None if self.label is None else np.r_[self.label, other.label],
        )

    def weights_or_ones(self) -> Floats:
        """Each edge's weight, also where there is no column of them."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def reversed(self) -> "Edges":
        """The same edges from target to source."""
        return Edges(self.target, self.source, self.weight, self.label)

    def turned(self, chosen: Array) -> "Edges":
        """The same edges, with the `chosen` ones from target to source."""
        source, target = np.where(chosen, self.target, self.source), np.where(chosen, self.source, self.target)
        return Edges(source, target, self.weight, self.label)

    def without_zeros(self) -> "Edges":
        """A weight of zero is no edge."""
        return self if self.weight is None or self.weight.all() else self[self.weight != 0]


def join(rows: Edges, directed: bool | None) -> tuple[Edges, bool]:
    """Make distinct edges of `rows`, in an order that does not depend on theirs. Also returns the direction.

    Repeated rows add up their weights, or are counted if they have none. Where every row has its mirror image, of the
    same label and weight, the rows list an undirected graph from both ends. Then each undirected edge counts once, and
    a `directed` of None, which leaves the direction to the rows, becomes false.
    """
    keys, weight = _added_up(_keys(rows), rows.weight)
    mirrored = not directed and _is_mirrored(keys, weight)
    directed = not mirrored if directed is None else directed
    if mirrored:
        upward = keys & _DOWNWARD == 0
        keys, weight = keys[upward], None if weight is None else weight[upward]
    elif not directed:
        keys &= ~_DOWNWARD
        keys, weight = _added_up(keys, weight)
    return _decoded(keys, weight, rows.label is not None, directed), directed


def are_mutual(edges: Edges) -> bool:
    """Whether each of the `edges`, which `join` has made, is there both ways with the same label and weight."""
    balanced = 2 * np.count_nonzero(edges.source > edges.target) == len(edges)  # spares most graphs the keys
    return bool(balanced) and _is_mirrored(_keys(edges), edges.weight)


def _keys(edges: Edges) -> Ints:
    keys: Ints = np.minimum(edges.source, edges.target).astype(np.int64)
    keys <<= _NODE_BITS
    keys |= np.maximum(edges.source, edges.target)
    keys <<= 1 + _LABEL_BITS
    keys |= (edges.source > edges.target).view(np.uint8) << _LABEL_BITS
    if edges.label is not None:
        keys |= edges.label
    return keys


def _decoded(keys: Ints, weight: Floats | None, labelled: bool, directed: bool) -> Edges:
    source = (keys >> 1 + _LABEL_BITS + _NODE_BITS).astype(np.int32)
    target = (keys >> 1 + _LABEL_BITS).astype(np.int32) & MAX_NODES - 1
    if directed:
        downward = _downward(keys)
        source, target = np.where(downward, target, source), np.where(downward, source, target)
    return Edges(source, target, weight, keys.astype(np.uint8) & MAX_LABELS - 1 if labelled else None)


def _downward(keys: Ints) -> Array:
    return np.asarray(keys.astype(np.uint8) & _DOWNWARD != 0)


def _is_mirrored(keys: Ints, weight: Floats | None) -> bool:
    """`keys` are sorted and distinct, so the downward edges stand in the order of their mirror images."""
    downward = _downward(keys)
    if 2 * np.count_nonzero(downward) != len(keys) or not np.array_equal(keys[downward] ^ _DOWNWARD, keys[~downward]):
        return False
    return weight is None or bool(np.allclose(weight[downward], weight[~downward], rtol=ROUNDING, atol=0))


def _added_up(keys: Ints, weight: Floats | None) -> tuple[Ints, Floats | None]:
    """The distinct keys in order, each with the sum of its weights or with its count. It may sort `keys` in place."""
    if (keys[1:] > keys[:-1]).all():
        return keys, weight
    if weight is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, weight = keys[order], weight[order]
    first = np.r_[True, keys[1:] != keys[:-1]]
    if first.all():
        return keys, weight
    starts = np.flatnonzero(first)
    if weight is None:
        return keys[starts], np.diff(starts, append=len(keys)).astype(float)
    # Add in order of size, so that the last bits of a sum do not depend on the order of the rows.
    shared = np.flatnonzero(~first | np.r_[~first[1:], False])
    weight[shared] = weight[shared][np.lexsort((weight[shared], keys[shared]))]
    with np.errstate(over="ignore", invalid="ignore"):
        return keys[starts], np.add.reduceat(weight, starts)
