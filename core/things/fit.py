"""Which group each node is in, how surely, and under which model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from core.things.arrays import Floats, Ints
from core.things.errors import InputError
from core.things.model import Model

FULL_TABLE_GROUPS = 256  # up to here, every node has a probability for every group
LIKELIEST_FEW = 4
NO_GROUP = -1  # fills a row of candidates that has fewer than its length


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
        Where groups are many: the groups that the row's probabilities belong to, the likeliest first.
    """

    groups: int
    assignment: Ints = field(repr=False)
    probabilities: Floats = field(repr=False)
    candidates: Ints | None = field(default=None, repr=False)

    @classmethod
    def of_table(cls, marginals: Floats, assignment: Ints) -> "Memberships":
        """From nodes × groups `marginals` and an `assignment`. Of a wide table, only the likeliest few are kept."""
        groups = marginals.shape[1]
        if groups <= FULL_TABLE_GROUPS:
            return cls(groups, assignment, marginals)
        return cls(groups, assignment, *_likeliest_few(marginals, np.broadcast_to(np.arange(groups), marginals.shape)))

    def __len__(self) -> int:
        return len(self.assignment)

    def __getitem__(self, nodes: slice | Ints) -> "Memberships":
        candidates = None if self.candidates is None else self.candidates[nodes]
        return Memberships(self.groups, self.assignment[nodes], self.probabilities[nodes], candidates)

    @property
    def sizes(self) -> Ints:
        """The number of nodes in each group."""
        return np.bincount(self.assignment, minlength=self.groups)

    @property
    def probability(self) -> Floats:
        """Each node's, of its own group."""
        if self.candidates is None:
            return self.probabilities[np.arange(len(self)), self.assignment]
        return np.asarray((self.probabilities * (self.candidates == self.assignment[:, None])).sum(axis=1))

    def table(self) -> Floats:
        """Nodes × groups. Where only the likeliest few are kept, the others get zero."""
        if self.candidates is None:
            return self.probabilities
        return _summed(self.probabilities, self.candidates, self.groups)

    def joined(self, coarse: Ints) -> "Memberships":
        """Once each group a is part of the group `coarse[a]`. Each node goes to its likeliest of those."""
        groups = int(coarse.max()) + 1
        table: Floats
        if self.candidates is None:
            table = self.probabilities @ np.eye(groups, dtype=np.float32)[coarse]
        elif groups <= FULL_TABLE_GROUPS:
            table = _summed(self.probabilities, coarse[self.candidates], groups)
        else:
            renamed = coarse[self.candidates]
            same = renamed[:, :, None] == renamed[:, None]
            first = same.argmax(axis=2) == np.arange(renamed.shape[1])
            pooled = np.minimum(np.einsum("nkj,nj->nk", same, self.probabilities), 1) * first
            probabilities, candidates = _likeliest_few(pooled, renamed)
            return Memberships(groups, candidates[:, 0].copy(), probabilities, candidates)
        table = np.minimum(table, 1)
        return Memberships(groups, table.argmax(axis=1).astype(np.int32), table)


def _likeliest_few(probabilities: Floats, groups: Ints) -> tuple[Floats, Ints]:
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :LIKELIEST_FEW]
    probabilities, groups = np.take_along_axis(probabilities, order, 1), np.take_along_axis(groups, order, 1)
    return probabilities, np.where(probabilities > 0, groups, NO_GROUP).astype(np.int32)


def _summed(probabilities: Floats, columns: Ints, groups: int) -> Floats:
    table, nodes = np.zeros((len(columns), groups), np.float32), np.arange(len(columns))
    for rank in range(columns.shape[1]):
        table[nodes, columns[:, rank]] += probabilities[:, rank]  # NO_GROUP comes with a probability of zero
    return table


@dataclass(frozen=True)
class Merge:
    """Group `absorbed` joins group `kept`, which has the lower number and keeps it."""

    kept: int
    absorbed: int
    cost: float  # in log-likelihood


def coarse_groups(merges: Sequence[Merge], groups: int) -> Ints:
    """For each fitted group, its number among the `groups` that are left after the first `merges`."""
    joined = np.arange(len(merges) + 1)
    for merge in reversed(merges[: len(joined) - groups]):
        joined[merge.absorbed] = joined[merge.kept]
    return np.unique(joined, return_inverse=True)[1]


def coarse_view(merges: Sequence[Merge], sizes: Ints, groups: int) -> Ints:
    """As `coarse_groups`, but numbered by falling size. `sizes` are those of the fitted groups."""
    if not 1 <= groups <= len(sizes):
        raise InputError(
            f"groups: this job found {len(sizes)}, so it has views of 1 to {len(sizes)}. "
            "For more, run a job with `groups`."
        )
    coarse = coarse_groups(merges, groups)
    return np.argsort(np.argsort(-np.bincount(coarse, sizes), kind="stable"))[coarse]


@dataclass(frozen=True, eq=False)
class Fit:
    """A block model of one graph, and the groups that it gives the graph's nodes.

    Attributes
    ----------
    model
        Its groups are numbered as the memberships' are.
    memberships
        Each node's group and probabilities.
    merges
        The order in which the groups join into coarser views.
    free_energy
        Bethe's, for each node.
    converged, sweeps
        Whether the run settled, and how long it was.
    """

    model: Model = field(repr=False)
    memberships: Memberships
    merges: list[Merge] = field(repr=False)
    free_energy: float
    converged: bool
    sweeps: int

    @property
    def groups(self) -> int:
        """How many there are."""
        return self.memberships.groups

    @property
    def assignment(self) -> Ints:
        """Each node's group."""
        return self.memberships.assignment

    @property
    def marginals(self) -> Floats:
        """Nodes × groups."""
        return self.memberships.table()

    def coarser(self, groups: int) -> Floats:
        """The marginals once groups have been joined until `groups` are left."""
        return self.memberships.joined(coarse_view(self.merges, self.memberships.sizes, groups)).table()
