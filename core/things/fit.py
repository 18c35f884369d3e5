"""Which group each node is in, how surely, and under which model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.things.arrays import Floats, Ints
from core.things.counts import Counts
from core.things.errors import InputError
from core.things.model import Model, joined_sides, on_side
from core.things.scores import guessing

LIKELIEST_FEW = 4
ROUNDING = 1e-5  # of a row of probabilities, in float32
NO_GROUP = -1  # fills a row of candidates that has fewer than its length, with a probability of zero


@dataclass(frozen=True, eq=False)
class Memberships:
    """Each node's group and its probabilities, for any number of groups.

    Attributes
    ----------
    groups
        How many there are.
    assignment
        Each node's group, in 32 bits.
    probabilities
        A row for each node. Without `candidates`, a column for each group.
    candidates
        The few groups that the row's probabilities belong to, the likeliest first. What those leave of 1 is spread
        evenly over all the groups of the node's side.
    prior
        With `candidates`: the probabilities of a node that has none, as it has no edges.
    sides
        In a two-sided graph: each group's side. The prior then sums to 1 on each side.
    """

    groups: int
    assignment: Ints = field(repr=False)
    probabilities: Floats = field(repr=False)
    candidates: Ints | None = field(default=None, repr=False)
    prior: Floats | None = field(default=None, repr=False)
    sides: Ints | None = field(default=None, repr=False)

    @classmethod
    def of_few(
        cls, candidates: Ints, probabilities: Floats, prior: Floats, sides: Ints | None, node_sides: Ints | None
    ) -> "Memberships":
        """From the `candidates`, their `probabilities`, the `prior` and the groups' `sides`.

        A node without candidates is in the largest group of its side, which `node_sides` gives.
        """
        largest = (on_side(sides, len(prior)) * prior).argmax(axis=1).astype(np.int32)
        guess = largest[0] if node_sides is None else largest[node_sides]
        assignment = np.where(candidates[:, 0] == NO_GROUP, guess, candidates[:, 0])
        return cls(len(prior), assignment, probabilities, candidates, prior, sides)

    def __len__(self) -> int:
        return len(self.assignment)

    def __getitem__(self, nodes: slice | Ints) -> "Memberships":
        candidates = None if self.candidates is None else self.candidates[nodes]
        return replace(
            self, assignment=self.assignment[nodes], probabilities=self.probabilities[nodes], candidates=candidates
        )

    @property
    def sizes(self) -> Ints:
        """The number of nodes in each group."""
        return np.bincount(self.assignment, minlength=self.groups)

    @property
    def probability(self) -> Floats:
        """Each node's, of its own group."""
        if self.candidates is None or self.prior is None:
            return np.take_along_axis(self.probabilities, self.assignment[:, None], axis=1)[:, 0]
        own = self.probabilities[:, 0] + self._evenly(self._left_over())
        return np.where(self.candidates[:, 0] == NO_GROUP, self.prior[self.assignment], own)

    @property
    def columns(self) -> Ints:
        """The group of each of the `probabilities`."""
        return np.arange(self.groups)[None] if self.candidates is None else self.candidates

    @property
    def choices(self) -> Ints:
        """For each node, or for all: the number of groups that it could be in."""
        return np.array([self.groups]) if self.sides is None else np.bincount(self.sides)[self.sides][self.assignment]

    def spread(self, shares: Floats) -> Floats:
        """Nodes × groups: each node's entry in `shares`, in equal parts for the groups that it could be in."""
        could_be = np.ones(self.groups, bool) if self.sides is None else self.sides == self.sides[self.assignment, None]
        return np.asarray(self._evenly(shares)[:, None] * could_be)

    def of_candidates(self) -> Floats:
        """The whole probability of each of the `columns`."""
        return np.asarray(self.probabilities + self._evenly(self._left_over())[:, None] * (self.columns != NO_GROUP))

    def _evenly(self, shares: Floats) -> Floats:
        return np.asarray(np.divide(shares, self.choices, dtype=np.float32))

    def _left_over(self) -> Floats:
        left = 1 - np.einsum("nk->n", self.probabilities)
        return np.asarray(left * (left > ROUNDING))

    def table(self) -> Floats:
        """Nodes × groups."""
        if self.candidates is None:
            return self.probabilities
        table, nodes = self.spread(self._left_over()), np.arange(len(self))
        for groups, probabilities in zip(self.candidates.T, self.probabilities.T, strict=True):
            table[nodes, groups] += probabilities
        is_alone = self.candidates[:, 0] == NO_GROUP
        table[is_alone] = self.prior
        if self.sides is not None:
            table[is_alone] *= self.sides == self.sides[self.assignment[is_alone], None]
        return table

    def joined(self, coarse: Ints) -> "Memberships":
        """Once each group a is part of the group `coarse[a]`. Each node goes to its likeliest of those."""
        groups, sides = int(coarse.max()) + 1, joined_sides(self.sides, coarse)
        if self.candidates is None or self.prior is None:
            table = np.minimum(self.probabilities @ np.eye(groups, dtype=np.float32)[coarse], 1)
            return Memberships(groups, table.argmax(axis=1).astype(np.int32), table, sides=sides)
        candidates: Ints = np.append(coarse, NO_GROUP).astype(np.int32)[self.candidates]
        probabilities = self.probabilities
        if groups < self.groups:
            candidates, probabilities = _pooled(candidates, probabilities)
        prior = np.bincount(coarse, self.prior).astype(np.float32)
        node_sides = None if self.sides is None else self.sides[self.assignment]
        return Memberships.of_few(candidates, probabilities, prior, sides, node_sides)


def _pooled(candidates: Ints, probabilities: Floats) -> tuple[Ints, Floats]:
    """Add up the probabilities of a node's candidates that are one group now."""
    same = candidates[:, :, None] == candidates[:, None]
    is_first = same.argmax(axis=2) == np.arange(candidates.shape[1])
    sums = np.minimum(np.einsum("nkj,nj->nk", same, probabilities), 1) * is_first
    order = np.argsort(-sums, axis=1, kind="stable")
    sums = np.take_along_axis(sums, order, axis=1)
    return np.where(sums > 0, np.take_along_axis(candidates, order, axis=1), np.int32(NO_GROUP)), sums


@dataclass(frozen=True)
class Merge:
    """Group `absorbed` joins group `kept`, which has the lower number and keeps it."""

    kept: int
    absorbed: int
    cost: float  # in log-likelihood


def coarse_groups(merges: Sequence[Merge], fitted: int, groups: int) -> Ints:
    """For each of the `fitted` groups, its number among the `groups` that are left after the first `merges`."""
    joined = np.arange(fitted)
    for merge in reversed(merges[: fitted - groups]):
        joined[merge.absorbed] = joined[merge.kept]
    return np.unique(joined, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Partitioning:
    """Memberships, and the order in which their groups join."""

    memberships: Memberships
    merges: list[Merge] = field(repr=False)

    @property
    def groups(self) -> int:
        """How many there are."""
        return self.memberships.groups

    @property
    def assignment(self) -> Ints:
        """Each node's group."""
        return self.memberships.assignment

    @property
    def probability(self) -> Floats:
        """Each node's, of its own group."""
        return self.memberships.probability

    @property
    def marginals(self) -> Floats:
        """Nodes × groups."""
        return self.memberships.table()

    def coarse(self, groups: int) -> Ints:
        """Each group's number once they have joined into this many `groups`, which are numbered by falling size."""
        coarse = coarse_groups(self.merges, self.groups, groups)
        return np.argsort(np.argsort(-np.bincount(coarse, self.memberships.sizes), kind="stable"))[coarse]


def level_above(levels: Sequence[Partitioning], groups: int) -> Partitioning:
    """The coarsest of the `levels`, which are finest first, that has at least this many `groups`."""
    finest, fewest = levels[0].groups, levels[0].groups - len(levels[0].merges)
    if not fewest <= groups <= finest:
        raise InputError(
            f"groups: this job found up to {finest}, so it has views of {fewest} to {finest}. "
            "For more, run a job with `groups`."
        )
    return next(level for level in reversed(levels) if level.groups >= groups)


class BlockWeights(NamedTuple):
    """The blocks that have edges, as parallel arrays. An undirected one stands once, with sender ≤ receiver."""

    label: Ints
    sender: Ints
    receiver: Ints
    edges: Ints
    median: Floats  # of the weights, in the user's units
    edge_labels: tuple[str, ...]
    directed: bool

    def matrices(self, groups: int) -> Floats:
        """The medians as labels × `groups` × `groups`, with NaN where there is no edge."""
        table = np.full((max(len(self.edge_labels), 1), groups, groups), np.nan)
        table[self.label, self.sender, self.receiver] = self.median
        return table if self.directed else np.fmax(table, table.swapaxes(1, 2))


@dataclass(frozen=True, eq=False)
class Fit(Partitioning):
    """A block model of one graph with one number of groups, and the groups that it gives the graph's nodes.

    Attributes
    ----------
    counts
        The edges between its groups.
    model
        The same as a Model, if it has at most MAX_GROUPS.
    evidence
        In nats, over one group.
    free_energy
        Bethe's, for each node.
    converged, sweeps
        Whether belief propagation settled, and how long it ran.
    parents
        For each group, the group of the next coarser level that holds most of its nodes. None on the coarsest.
    typical_weights
        Those of its blocks, unless the weights were ignored.
    stability
        The share of the nodes with edges that an independent fit puts in the matching group. None if time ran out.
    """

    counts: Counts = field(repr=False)
    model: Model | None = field(repr=False)
    evidence: float
    free_energy: float
    converged: bool
    sweeps: int
    parents: Ints | None = field(repr=False)
    typical_weights: BlockWeights | None = field(default=None, repr=False, kw_only=True)
    stability: float | None = field(default=None, kw_only=True)

    @property
    def shares(self) -> Floats:
        """Each group's share of the nodes, by the model."""
        return self.counts.sizes / self.counts.sizes.sum() if self.model is None else self.model.group_sizes

    @property
    def guessing(self) -> float:
        """The share of the nodes that one places correctly without their edges."""
        return guessing(self.shares, self.counts.sides)

    @property
    def groups_by_side(self) -> list[int] | None:
        """How many groups each side of a two-sided graph has."""
        return None if self.counts.sides is None else self.counts.on_side.sum(axis=1).tolist()

    @cached_property
    def expected_accuracy(self) -> float:
        """The mean probability of the nodes' own groups."""
        return float(self.probability.mean(dtype=float))
