"""The node attributes that mark a group out beyond chance.

A *family* is one attribute tested in one way: each group against the other nodes of its side. Every family gets an
equal part of LEVEL, and splits it equally among its tests (weighted Bonferroni). So chance gives any mark at all to at
most 1 answer in 20, an attribute with many values costs the others no more than one with two, and a group's marks do
not depend on the other groups' p.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from core.judging.rank_sum import midranks, rank_sum_p
from core.things.arrays import Array, Ints, distinct
from core.things.scores import UNKNOWN

LEVEL = 0.05


class Attribute(NamedTuple):
    """A value for each node. It may be categories, amounts, or either, as whole numbers can be."""

    name: str
    codes: Ints  # each node's place in `values`, or UNKNOWN
    values: Array  # distinct, and in order if they are amounts
    as_categories: bool
    as_amounts: bool


@dataclass(frozen=True)
class Mark:
    """How a group differs from the other nodes of its side.

    Attributes
    ----------
    attribute, kind, value
        A "category" is a `value` that is common in the group. Amounts are "higher" or "lower" there.
    nodes, count
        The members that have the attribute, and those of them that hold the `value`.
    share, share_elsewhere
        Of the nodes that have the attribute, those that hold the `value`.
    median, median_elsewhere, superiority
        Of an amount. The last is the chance that a member's exceeds another node's, with a tie as half.
    p, adjusted_p
        Of this test alone, and allowing for all that were made.
    side
        That on which it was tested, in a two-sided graph.
    """

    attribute: str
    kind: Literal["category", "higher", "lower"]
    nodes: int
    p: float
    adjusted_p: float
    value: Any = None
    count: int | None = None
    share: float | None = None
    share_elsewhere: float | None = None
    median: float | None = None
    median_elsewhere: float | None = None
    superiority: float | None = None
    side: int | None = None

    @property
    def effect(self) -> float:
        """From 0 to 1: the difference in shares, or its like for ranks (Cliff's δ)."""
        if self.superiority is not None:
            return abs(2 * self.superiority - 1)
        return (self.share or 0) - (self.share_elsewhere or 0)


class Marks(NamedTuple):
    """What the attributes say of some groups."""

    of_groups: list[list[Mark]]  # the strongest first
    tests: int  # of all groups
    untested: list[str]  # attributes in which no group could stand out


@dataclass(frozen=True, eq=False)
class _Sample:
    """The nodes of one side that have an attribute."""

    attribute: Attribute
    side: int | None
    group: Ints
    code: Ints
    values: Array
    groups: int

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.group, minlength=self.groups)

    @cached_property
    def holders(self) -> Ints:
        return np.bincount(self.code)

    @property
    def tests(self) -> tuple[int, int]:
        """As categories, and as amounts. A value that one node holds is its name, and no category."""
        groups = int(np.count_nonzero(self.sizes))
        if groups < 2 or len(self.values) < 2:
            return 0, 0
        shared = int(np.count_nonzero(self.holders > 1))
        return groups * shared * self.attribute.as_categories, groups * self.attribute.as_amounts

    def table(self, shown: range) -> sparse.csr_array:
        """The `shown` groups × values: how many members hold each."""
        chosen = (self.group >= shown.start) & (self.group < shown.stop)
        cells = self.group[chosen] - shown.start, self.code[chosen]
        return sparse.csr_array((np.ones(len(cells[0]), np.int64), cells), shape=(len(shown), len(self.values)))


def find_marks(attributes: Iterable[Attribute], group: Ints, groups: int, side: Ints | None, shown: range) -> Marks:
    """The marks of the `shown` ones of so many `groups`, among the `attributes`, which are held one at a time.

    Each node has a `group`, or UNKNOWN to leave it out, and perhaps a `side`.
    """
    families, tests, untested = 0, 0, list[str]()
    choices = []  # of each sample: its marks of either way. A group that has both kinds keeps the first
    for attribute in attributes:
        samples = list(_samples(attribute, group, groups, side))
        as_categories, as_amounts = (sum(sample.tests[way] for sample in samples) for way in (0, 1))
        families, tests = families + bool(as_categories) + bool(as_amounts), tests + as_categories + as_amounts
        untested += [] if as_categories or as_amounts else [attribute.name]
        for sample in samples:
            ways = [
                list(test(sample, shown, family)) if count else []
                for test, family, count in zip(
                    (_common_values, _shifts), (as_categories, as_amounts), sample.tests, strict=True
                )
            ]
            choices.append(ways[::-1] if all(ways) and _order_matters(sample) else ways)
    found: list[list[Mark]] = [[] for _ in shown]
    for ways in choices:  # so far adjusted within their families, which are only now all counted
        first, second = ([pair for pair in way if pair[1].adjusted_p * families <= LEVEL] for way in ways)
        marked = {place for place, _ in first}
        for place, mark in first + [pair for pair in second if pair[0] not in marked]:
            found[place].append(replace(mark, adjusted_p=mark.adjusted_p * families))
    return Marks([sorted(marks, key=lambda mark: (-mark.effect, mark.p)) for marks in found], tests, untested)


def _samples(attribute: Attribute, group: Ints, groups: int, side: Ints | None) -> Iterator[_Sample]:
    counted = (attribute.codes != UNKNOWN) & (group != UNKNOWN)
    sides: Sequence[int | None] = [None] if side is None else [0, 1]
    for number in sides:
        chosen = counted if side is None else counted & (side == number)
        if chosen.any():
            present, code = distinct(attribute.codes[chosen])
            yield _Sample(attribute, number, group[chosen], code, attribute.values[present], groups)


def _common_values(sample: _Sample, shown: range, tests: int) -> Iterator[tuple[int, Mark]]:
    """Fisher's exact test, one-sided: the hypergeometric chance of so many holders among the members, or more."""
    from scipy import stats  # slow to import, and seldom needed

    table, nodes = sample.table(shown).tocoo(), len(sample.code)
    cells = np.array(
        [table.row, table.col, table.data, sample.holders[table.col], sample.sizes[shown.start + table.row]]
    )
    count, holders, size = cells[2:]
    cells = cells[:, (holders > 1) & (count * nodes > holders * size)]
    # The tail is slow to sum, and no less than its first term.
    cells = cells[:, stats.hypergeom.logpmf(cells[2], nodes, *cells[3:]) <= np.log(LEVEL / tests)]
    tails = stats.hypergeom.sf(cells[2] - 1, nodes, *cells[3:]).tolist()
    for (place, code, count, holders, size), p in zip(cells.T.tolist(), tails, strict=True):
        if p * tests <= LEVEL:
            shares = count / size, (holders - count) / (nodes - size)
            value = str(sample.values[code])
            yield (
                place,
                Mark(sample.attribute.name, "category", size, p, p * tests, value, count, *shares, side=sample.side),
            )


def _shifts(sample: _Sample, shown: range, tests: int) -> Iterator[tuple[int, Mark]]:
    """The Wilcoxon–Mann–Whitney test, two-sided."""
    table, nodes, sizes = sample.table(shown), len(sample.code), sample.sizes[shown.start : shown.stop]
    rank_sums = table @ midranks(sample.holders)
    p, up_to = rank_sum_p(sample.holders, sizes, rank_sums), np.cumsum(sample.holders)
    for place in np.flatnonzero(p * tests <= LEVEL).tolist():
        row, size = slice(*table.indptr[place : place + 2]), int(sizes[place])
        own = np.repeat(table.indices[row], table.data[row])
        superiority = float(rank_sums[place] - size * (size + 1) / 2) / size / (nodes - size)
        yield (
            place,
            Mark(
                sample.attribute.name,
                "higher" if superiority > 0.5 else "lower",
                size,
                float(p[place]),
                float(p[place] * tests),
                median=float(np.median(sample.values[own])),
                median_elsewhere=float(sample.values[_middle_without(own, up_to)].mean()),
                superiority=superiority,
                side=sample.side,
            ),
        )


def _middle_without(own: Ints, up_to: Ints) -> Ints:
    """The two middle codes of all nodes but those with the sorted codes `own`. `up_to` counts the nodes up to each.

    The time follows the group's size, and not the graph's.
    """
    before = np.where(own > 0, up_to[own - 1], 0)
    others_before = before - np.searchsorted(own, own)  # with each member placed first among its ties
    others = up_to[-1] - len(own)
    middle = np.array([(others - 1) // 2, others // 2])
    return np.asarray(np.searchsorted(up_to, middle + np.searchsorted(others_before, middle, "right"), "right"))


def _order_matters(sample: _Sample) -> bool:
    """Whether whole numbers behave as amounts and not as codes.

    Nodes aged 40 and 41 share a group about as often as two aged 40. Those of departments 40 and 41 share one no more
    often than any two nodes.
    """
    table, holders, nodes = sample.table(range(sample.groups)), sample.holders, len(sample.code)
    equal = table.data @ (table.data - 1) / (holders @ (holders - 1))
    adjacent = (table[:, 1:] * table[:, :-1]).sum() / (holders[1:] @ holders[:-1])
    any_two = sample.sizes @ (sample.sizes - 1) / (nodes * (nodes - 1))
    return bool(adjacent > (equal + any_two) / 2)
