"""What a sample shows the columns of a table to hold, alone and in pairs."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from core.formats import words
from core.formats.table import Table
from core.formats.times import are_times

SAMPLE_ROWS, TOP_ROWS = 20_000, 1000
SHARED = 0.25  # of two columns' ids, which both must have to draw on the same
CONVINCING_ROWS = 10  # numbers in fewer may coincide, or rise, by chance
TELLING_LOOPS = 3  # that chance must give, for their number to mean anything


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table, and what a sample shows it to hold."""

    table: Table
    index: int

    @cached_property
    def sample(self) -> pl.Series:
        """From the same rows in every column."""
        column, step = self.table.columns[self.index], len(self.table) // SAMPLE_ROWS
        return column.gather_every(step) if step > 1 else column

    @cached_property
    def cells(self) -> list[str | None]:
        """The sample as text, in which 2.0 is 2."""
        return _as_text(self.sample)

    @cached_property
    def top(self) -> list[str | None]:
        """The first of the `cells`, which often spare a look at the rest."""
        return _as_text(self.sample.head(TOP_ROWS // 10))

    @cached_property
    def counts(self) -> Counter[str | None]:
        """How often the sample has each value."""
        return Counter(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        """With a decimal point or comma, or without."""
        return all(map(words.is_number, filter(None, self.top)))

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return all(map(_is_whole, self.top)) and all(map(_is_whole, self.counts))

    @cached_property
    def is_time(self) -> bool:
        """By its name or by its cells."""
        is_named = words.TIME.fullmatch(words.plain(self.table.name_of(self.index)))
        return bool(is_named) or are_times(self.table.columns[self.index])

    @cached_property
    def rises(self) -> bool:
        """Whether it holds numbers that never fall, as a clock and a count of the rows do."""
        values = self.sample.cast(pl.Float64, strict=False).to_numpy()
        return len(values) >= CONVINCING_ROWS and values[0] < values[-1] and bool((np.diff(values) >= 0).all())

    @property
    def largest(self) -> float:
        """Of its numbers."""
        return float(np.nanmax(self.sample.cast(pl.Float64, strict=False).fill_null(0).to_numpy()))

    @property
    def names_rows(self) -> bool:
        """Whether no value comes twice."""
        is_distinct = len(self.counts) == len(self.cells) >= CONVINCING_ROWS
        return is_distinct and self.table.columns[self.index].head(TOP_ROWS).is_unique().all()

    def follows(self, keys: list[str | None], values: list[str | None] | None = None) -> bool:
        """Whether each of the `keys`, many of which repeat, always has the same cell here, or among the `values`."""
        distinct = len(set(keys))
        return 2 * distinct <= len(keys) and len(set(zip(keys, values or self.cells, strict=True))) == distinct


def _as_text(cells: pl.Series) -> list[str | None]:
    return cells.cast(pl.String).str.strip_suffix(".0").to_list()


def _is_whole(cell: str | None) -> bool:
    return cell is not None and cell.lstrip("-").isdigit()


@dataclass(frozen=True, eq=False)
class Pair:
    """Two columns that may be the ends of the edges."""

    first: Column
    second: Column

    @cached_property
    def shared(self) -> set[str | None]:
        """The values that both samples have."""
        return (self.first.counts.keys() & self.second.counts.keys()) - {None}

    @property
    def node_count(self) -> int:
        """The values that either sample has."""
        return len(self.first.counts) + len(self.second.counts) - len(self.shared)

    @property
    def overlap(self) -> float:
        """The share of those that both have."""
        return len(self.shared) / self.node_count

    @property
    def draws_on_same_ids(self) -> bool:
        """A sample shows less of the overlap than the whole table would."""
        return len(self.shared) > 1 and self.overlap >= SHARED * len(self.first.cells) / len(self.first.table)

    @property
    def is_copy(self) -> bool:
        """Whether the two samples are the same."""
        return self.first.cells == self.second.cells

    @property
    def repeats(self) -> bool:
        """Whether two rows have the same two cells."""
        return len(set(zip(self.first.cells, self.second.cells, strict=True))) < len(self.first.cells)

    @cached_property
    def loop_count(self) -> int:
        """The rows whose two cells are the same."""
        return sum(this == that for this, that in zip(self.first.cells, self.second.cells, strict=True))

    @cached_property
    def loops(self) -> Literal["avoided", "by chance", "unclear"]:
        """Edges avoid loops, but numbers that have nothing to do with each other are sometimes equal."""
        first, second = self.first, self.second
        expected = sum(first.counts[cell] * second.counts[cell] for cell in self.shared) / len(first.cells)
        found = self.loop_count
        if expected < TELLING_LOOPS:
            return "unclear"
        return "by chance" if found >= expected / TELLING_LOOPS else "unclear" if found else "avoided"

    @property
    def places(self) -> tuple[int, int]:
        """In the table."""
        return self.first.index, self.second.index

    def is_coarser_than(self, other: "Pair") -> bool:
        """Whether it holds a class of the nodes in `other`, or ids that some of them lack."""
        nodes, own = (pair.first.cells + pair.second.cells for pair in (other, self))
        is_apart = not {*self.places} & {*other.places}
        return is_apart and other.node_count > self.node_count and self.first.follows(nodes, own)
