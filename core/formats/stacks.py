"""Many columns as one. A call to polars costs as much as a thousand cells, which wide tables cannot afford."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from core.things.arrays import Array

STACKED_CELLS = 1 << 18


class Stack(NamedTuple):
    """Columns of one length, end to end."""

    places: list[int]  # in their table
    cells: pl.Series

    def by_column(self, values: pl.Series) -> Array:
        """`values`, of which each cell has one, with a row for each column."""
        return values.to_numpy().reshape(len(self.places), -1)


def stacks(columns: list[pl.Series], places: list[int]) -> Iterator[Stack]:
    """The `columns` at these `places`, which have one type. A long one stands alone."""
    step = max(STACKED_CELLS // max(len(columns[0]), 1), 1)
    for start in range(0, len(places), step):
        some = places[start : start + step]
        yield Stack(some, pl.concat([columns[place] for place in some], rechunk=len(some) > 1))
