"""What a caller says of the groups beforehand: labels to start from, and labels that are certain."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.graph import NO_SIDE
from core.things.scores import UNKNOWN, confusion, matching


class Labelling(NamedTuple):
    """Each node's class or UNKNOWN, and the classes' names. A class may have no node."""

    codes: Ints
    names: list[Any]

    def without_gaps(self) -> "Labelling":
        """Without the classes that have no node."""
        is_used = np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:] > 0
        number = np.append(np.cumsum(is_used) - 1, UNKNOWN).astype(np.int32)
        return Labelling(number[self.codes], list(itertools.compress(self.names, is_used)))

    def by_side(self, side: Ints) -> "Labelling":
        """No group holds both sides, so a class that is on both becomes two. `side` is each node's."""
        labelled = self.codes != UNKNOWN
        keys, codes = np.unique(2 * self.codes[labelled].astype(np.int64) + (side[labelled] == 1), return_inverse=True)
        is_split = np.bincount(keys // 2)[keys // 2] > 1
        if not is_split.any():
            return self
        split = np.full(len(self.codes), UNKNOWN, np.int32)
        split[labelled] = codes
        names = [self.names[key // 2] for key in keys]
        return Labelling(
            split, [f"{names[k]} (side {key % 2})" if is_split[k] else names[k] for k, key in enumerate(keys)]
        )


class Fitted(Labelling):
    """One that is an earlier answer, and so was made with a look at the edges."""


@dataclass(frozen=True, eq=False)
class Guide:
    """Both kinds of label, as the numbers of groups.

    Attributes
    ----------
    names
        For each group, its label. None for a group that has none.
    start, known
        Each node's group, or UNKNOWN.
    sides
        Each group's side, in a two-sided graph.
    is_fitted
        Whether the known labels are an earlier answer.
    """

    names: list[Any]
    start: Ints | None
    known: Ints | None
    sides: Ints | None
    is_fitted: bool = False

    @classmethod
    def of(cls, start: Labelling | None, known: Labelling | None, side: Ints | None) -> "Guide | None":
        """From the labels to `start` from and those that are `known`. `side` is each node's, if it counts."""
        is_fitted = isinstance(known, Fitted)
        start, known = (labels and _on_one_side_each(labels, side) for labels in (start, known))
        first = start or known
        if first is None:
            return None
        guide = cls(
            list(first.names), start and start.codes, None if start else first.codes, _sides_of(first, side), is_fitted
        )
        return guide._with_known(known, _sides_of(known, side)) if start and known else guide

    @property
    def groups(self) -> int:
        """How many there are."""
        return len(self.names)

    @property
    def labels(self) -> Ints:
        """Each node's group, by either kind of label."""
        if self.start is None or self.known is None:
            return np.asarray(self.known if self.start is None else self.start)
        return np.where(self.known == UNKNOWN, self.start, self.known)

    @property
    def lacks_a_side(self) -> bool:
        """Whether the graph has a side on which nothing is labelled."""
        return self.sides is not None and not np.ptp(self.sides)

    def mirrored(self) -> "Guide":
        """If it `lacks_a_side`, with a group there for each of its own."""
        if self.sides is None or not self.lacks_a_side:
            return self
        return self.renumbered(np.arange(self.groups), 2 * self.groups, np.r_[self.sides, 1 - self.sides])

    def renumbered(self, numbers: Ints, groups: int, sides: Ints | None) -> "Guide":
        """With its group a as number `numbers[a]` among so many `groups`, which have these `sides`."""
        names, table = (
            dict(zip(numbers.tolist(), self.names, strict=True)),
            np.append(numbers, UNKNOWN).astype(np.int32),
        )
        start, known = (None if codes is None else table[codes] for codes in (self.start, self.known))
        return Guide([names.get(group) for group in range(groups)], start, known, sides, self.is_fitted)

    def without_start(self) -> "Guide | None":
        """The known classes alone, if there are any."""
        if self.known is None:
            return None
        known, present = Labelling(self.known, list(range(self.groups))).without_gaps()
        sides = None if self.sides is None else self.sides[present]
        return Guide([self.names[group] for group in present], None, known, sides, self.is_fitted)

    def _with_known(self, known: Labelling, known_sides: Ints | None) -> "Guide":
        """A known class is the group of its name. Or else it is paired with the group in which most of it starts."""
        assert self.start is not None
        guide, place = self.mirrored(), {str(name): group for group, name in enumerate(self.names)}
        sides = np.zeros(guide.groups, int) if guide.sides is None else guide.sides
        wanted = np.zeros(len(known.names), int) if known_sides is None else known_sides
        numbers = np.array([place.get(str(name), UNKNOWN) for name in known.names])
        numbers[sides[numbers] != wanted] = UNKNOWN
        is_open = (
            (known.codes != UNKNOWN) & (numbers[known.codes] == UNKNOWN) & ~np.isin(self.start, [*numbers, UNKNOWN])
        )
        if is_open.any():
            paired = matching(confusion(known.codes[is_open], self.start[is_open], guide.groups))
            numbers[: len(paired)] = np.maximum(numbers[: len(paired)], paired)
        for left in np.flatnonzero(numbers == UNKNOWN):
            if not len(spare := np.setdiff1d(np.flatnonzero(sides == wanted[left]), numbers)):
                raise InputError(
                    f"`start` has no group left for the class {str(known.names[left])[:40]!r} of `known`. "
                    "Give `start` a group for each class, or leave it out."
                )
            numbers[left] = spare[0]
        names = dict(enumerate(guide.names)) | dict(zip(numbers.tolist(), known.names, strict=True))
        return replace(
            guide, names=list(names.values()), known=np.append(numbers, UNKNOWN).astype(np.int32)[known.codes]
        )


def names_of_groups(groups: int, labels: Sequence[Any] | None) -> list[Any]:
    """For an answer with so many `groups` that stands for labels: its own `labels` if it has them, or its numbers."""
    if labels is None:
        return list(range(groups))
    return [f"new {group}" if label is None else label for group, label in enumerate(labels)]


def _on_one_side_each(labels: Labelling, side: Ints | None) -> Labelling:
    """A node of unknown side has no edges, and counts to the first side. It must not split a class of the second."""
    codes = labels.codes.astype(np.int32)
    if side is None:
        return Labelling(codes, labels.names)
    codes[(side == NO_SIDE) & ~np.isin(codes, codes[side == 0]) & np.isin(codes, codes[side == 1])] = UNKNOWN
    return Labelling(codes, labels.names).by_side(side)


def _sides_of(labels: Labelling, side: Ints | None) -> Ints | None:
    if side is None:
        return None
    labelled = labels.codes != UNKNOWN
    is_second = side[labelled] == 1
    sides = np.full(len(labels.names), is_second.all(), np.int8)  # a class without nodes adds no side
    sides[labels.codes[labelled]] = is_second
    return sides
