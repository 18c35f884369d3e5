"""How many edges lead from each group to each other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import entr

from core.things.arrays import Array, Floats, Ints, distinct, sums
from core.things.model import Model, joined_sides, on_side
from core.things.weight_classes import WeightClass, class_scores, own_labels


@dataclass(frozen=True, eq=False)
class Counts:
    """The blocks that are not empty, as parallel arrays. An undirected block stands once, with sender ≤ receiver.

    Attributes
    ----------
    sizes
        The nodes in each group.
    label, sender, receiver, edges
        Each block's edge label, its two groups, and its edges, which may be expected and so not whole.
    edge_labels, directed, degree_corrected
        The names of the labels, if there are any, and the kind of model.
    sides, weight_classes
        As in a Model. With sides, all is measured against a graph that has those and no other groups.
    """

    sizes: Floats
    label: Ints
    sender: Ints
    receiver: Ints
    edges: Floats
    edge_labels: tuple[str, ...]
    directed: bool
    degree_corrected: bool
    sides: Ints | None = None
    weight_classes: tuple[WeightClass, ...] = ()

    @classmethod
    def of_model(cls, model: Model, node_count: int) -> "Counts":
        """What `model` expects of a graph of `node_count` nodes."""
        edges = model.block_edges * node_count
        edges = edges if model.directed else np.triu(edges) * (1 - np.eye(model.groups) / 2)
        label, sender, receiver = np.nonzero(edges > 1e-9)
        sizes = model.group_sizes * node_count
        return cls(
            sizes,
            label,
            sender,
            receiver,
            edges[label, sender, receiver],
            model.edge_labels,
            model.directed,
            model.degree_corrected,
            model.sides,
            model.weight_classes,
        )

    @property
    def groups(self) -> int:
        """How many there are."""
        return len(self.sizes)

    @property
    def labels(self) -> int:
        """A graph without labels has one kind of edge."""
        return max(len(self.edge_labels), 1)

    @cached_property
    def label_edges(self) -> Floats:
        """The edges of each label."""
        return sums(self.label, self.edges, self.labels)

    @cached_property
    def end_shares(self) -> tuple[Floats, Floats]:
        """Each group's share of the edges' first ends, and of their second ends."""
        out, into = (
            np.bincount(end, self.edges, self.groups) / self.edges.sum() for end in (self.sender, self.receiver)
        )
        return (out, into) if self.directed else ((out + into) / 2,) * 2

    @cached_property
    def on_side(self) -> Array:
        """Sides × groups."""
        return on_side(self.sides, self.groups)

    def of_own_side(self, values: Floats) -> Floats:
        """For each group, the sum of `values` over the groups of its side."""
        return np.asarray(np.maximum(self.on_side @ values @ self.on_side, 1e-300))

    @cached_property
    def out_share(self) -> Floats:
        """The share of the first ends that each group would have if groups did not matter."""
        return self._by_chance(self.end_shares[0])

    @cached_property
    def in_share(self) -> Floats:
        """As `out_share`, of the second ends."""
        return self._by_chance(self.end_shares[1])

    def _by_chance(self, shares: Floats) -> Floats:
        return shares if self.degree_corrected else self.of_own_side(shares) * self.sizes / self.of_own_side(self.sizes)

    @cached_property
    def exposures(self) -> Floats:
        """The edges that each block would have if groups did not matter."""
        orders = 1 if self.directed else 2 - (self.sender == self.receiver)
        shares = orders * self.out_share[self.sender] * (self.in_share / self.of_own_side(self.in_share))[self.receiver]
        return np.asarray(self.label_edges[self.label] * np.maximum(shares, 1e-300))

    @property
    def modularity(self) -> float:
        """The share of the edges within groups, less what the degrees would put there (Newman and Girvan 2004).

        With classes of weight, an edge counts for e^x, where x is the normal score of its class.
        """
        counts = self
        if self.weight_classes:
            counts = replace(self, edges=self.edges * np.exp(class_scores(self.weight_classes))[self.label])
        out, into = counts.end_shares
        return float(counts.edges[self.sender == self.receiver].sum() / counts.edges.sum() - out @ into)

    @property
    def information(self) -> float:
        """I: what an edge's label and the group at one end say of the group at the other, in nats."""
        exposures = (self if self.degree_corrected else replace(self, degree_corrected=True)).exposures
        return float(self.edges @ np.log(self.edges / exposures) / self.edges.sum())

    @property
    def entropy(self) -> float:
        """H: that of the group at one end of an edge, given its side, in nats."""
        return float(entr(self.end_shares).sum() - entr(self.end_shares @ self.on_side.T).sum()) / 2

    @property
    def tightness(self) -> float:
        """What an edge within a group says, over what it takes to name a group: 1 if such an edge settles it."""
        inner, exposures = (values[self.sender == self.receiver] for values in (self.edges, self.exposures))
        return float(inner @ np.log(inner / exposures) / max(inner.sum() * self.entropy, 1e-9))

    def scaled(self, nodes: float, edges: float) -> "Counts":
        """With these fractions of the `nodes` and of the `edges`."""
        return replace(self, sizes=self.sizes * nodes, edges=self.edges * edges)

    def joined(self, coarse: Ints) -> "Counts":
        """Once each group a is part of the group `coarse[a]`. A block may then stand in several pieces."""
        sender, receiver = coarse[self.sender], coarse[self.receiver]
        if not self.directed:
            sender, receiver = np.minimum(sender, receiver), np.maximum(sender, receiver)
        sides = joined_sides(self.sides, coarse)
        return replace(self, sizes=sums(coarse, self.sizes), sender=sender, receiver=receiver, sides=sides)

    def without_weights(self) -> "Counts":
        """With each label's classes of weight added up."""
        labels, names = own_labels(self.weight_classes)
        shape = labels.max() + 1, self.groups, self.groups
        cells = np.ravel_multi_index((labels[self.label], self.sender, self.receiver), shape)
        kept, block = distinct(cells)
        label, sender, receiver = np.unravel_index(kept, shape)
        edges = sums(block, self.edges)
        return replace(
            self, label=label, sender=sender, receiver=receiver, edges=edges, edge_labels=names, weight_classes=()
        )

    def matrices(self) -> Floats:
        """Labels × groups × groups. An undirected edge counts in both orders."""
        shape = self.labels, self.groups, self.groups
        cells = np.ravel_multi_index((self.label, self.sender, self.receiver), shape)
        matrices = sums(cells, self.edges, self.labels * self.groups**2).reshape(shape)
        return matrices if self.directed else matrices + matrices.swapaxes(1, 2)
