"""Where two sides use the same ids, a prefix keeps the nodes apart. A table may say the side in other ways."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from core.formats import words
from core.formats.ids import ABSENT, locate
from core.formats.table import Table
from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.graph import NO_SIDE, Graph

Prefixes = tuple[str, str]
COLUMN_PREFIXES, MATRIX_PREFIXES = ("left:", "right:"), ("row:", "column:")
_SIDE_OF = {word: side for side, line in enumerate(("0 0.0 left row", "1 1.0 right column")) for word in line.split()}


def told_apart(first: pl.Series, second: pl.Series, prefixes: Prefixes) -> tuple[pl.Series, pl.Series]:
    """The ids of the `first` and the `second` side: the very same, or with `prefixes` if the two share any."""
    if (locate(first.unique(), second.unique()) == ABSENT).all():
        return first, second
    return prefixes[0] + first.cast(pl.String), prefixes[1] + second.cast(pl.String)


def _side_by_prefix(ids: pl.Series, prefixes: Prefixes) -> Ints:
    side = np.full(len(ids), NO_SIDE, np.int8)
    for number, prefix in enumerate(prefixes):
        side[ids.str.starts_with(prefix).to_numpy()] = number
    return side


def as_text(ids: Any) -> pl.Series:
    """Any `ids`, as a file would have them."""
    return ids.cast(pl.String) if isinstance(ids, pl.Series) else pl.Series(map(str, ids), dtype=pl.String)


@dataclass(frozen=True, eq=False)
class SidedIds:
    """The nodes of a two-sided graph, as tables may refer to them."""

    ids: pl.Series
    side: Ints
    names: tuple[str, ...] = ()  # of the two sides' columns

    @classmethod
    def of(cls, graph: Graph) -> "SidedIds | None":
        """Those of `graph`, if it has two sides."""
        if graph.side is None:
            return None
        return cls(as_text(range(graph.node_count) if graph.ids is None else graph.ids), graph.side, graph.side_names)

    @classmethod
    def of_prefixed(cls, ids: Any) -> "SidedIds | None":
        """Those that `ids` alone show, as a result's do."""
        for prefixes in (COLUMN_PREFIXES, MATRIX_PREFIXES) if ids is not None else ():
            if any(str(node).startswith(prefixes) for node in ids[:1]):
                return cls(text := as_text(ids), _side_by_prefix(text, prefixes))
        return None

    @cached_property
    def prefixes(self) -> Prefixes | None:
        """Those that the graph's ids have. Nodes that a table added may lack them."""
        sided = self.side != NO_SIDE
        ids = self.ids.filter(sided).cast(pl.String)
        fitting = (
            prefixes
            for prefixes in (COLUMN_PREFIXES, MATRIX_PREFIXES)
            if 2 * np.count_nonzero(_side_by_prefix(ids, prefixes) == self.side[sided]) > len(ids)
        )
        return next(fitting, None)

    def spellings(self) -> pl.Series:
        """Every id that a table may have for a node."""
        if self.prefixes is None:
            return self.ids
        return pl.concat([self.ids, *map(self.ids.str.strip_prefix, self.prefixes)]).unique()

    def side_called(self, name: str | None) -> int:
        """The side whose column has this `name`, or NO_SIDE. A name such as `id` could head any nodes."""
        name, names = words.plain(name), list(map(words.plain, self.names))
        return names.index(name) if name and names.count(name) == 1 and not words.ID.fullmatch(name) else NO_SIDE

    def side_columns(self, names: Sequence[str | None]) -> list[int]:
        """The places of those of the `names` that are a side's."""
        return [index for index, name in enumerate(names) if self.side_called(name) != NO_SIDE]

    def matched(self, table: Table) -> tuple[Table, Ints]:
        """`table` with the graph's own ids in its first column and without a column of sides, and each row's side."""
        names, columns = list(table.names or []), list(table.columns)
        stated = np.full(len(table), self.side_called(names[0]), np.int8)
        for index, name in enumerate(names[1:], 1):
            if words.SIDE.fullmatch(words.plain(name)) and (said := self._said(columns[0], columns[index])) is not None:
                stated = np.where(said == NO_SIDE, stated, said)
                del names[index], columns[index]
                break
        columns[0], side = self.own_ids(columns[0], stated)
        return replace(table, columns=columns, names=names), side

    def matched_with_values(self, table: Table) -> Table:
        """As `matched`. But where the sides are all that `table` says of its nodes, they stay as its values."""
        matched = self.matched(table)[0]
        return matched if len(matched.columns) > 1 else replace(table, columns=[*matched.columns, *table.columns[1:]])

    def _said(self, keys: pl.Series, column: pl.Series) -> Ints | None:
        """The sides that `column` gives to `keys`. None if it is about something else, such as a party's side."""
        cells = column.cast(pl.String).str.to_lowercase().replace("na", None)
        position = locate(self.ids, keys)
        if len(strays := cells.filter(~cells.is_in(list(_SIDE_OF)))):
            if self.prefixes and 2 * len(strays) < len(cells) and (position == ABSENT).all():
                raise InputError(f"A `side` is 0 or 1, or left or right, and not {strays[0][:40]!r}. Correct it.")
            return None
        said = cells.replace_strict(_SIDE_OF, default=NO_SIDE, return_dtype=pl.Int8).to_numpy()
        known = self._side_of(position)
        disagrees = ((said != known) & (said != NO_SIDE) & (known != NO_SIDE)).any()
        return None if disagrees and cells.n_unique() > 1 and keys.is_unique().all() else said

    def _side_of(self, position: Ints) -> Ints:
        return np.where(position == ABSENT, np.int8(NO_SIDE), self.side[position])

    def own_ids(self, keys: pl.Series, stated: Ints) -> tuple[pl.Series, Ints]:
        """The graph's id for each of the `keys`, and its side, where that is `stated` or can be only one.

        A key that is no node gets the id that it would have.
        """
        text, prefixes = keys.cast(pl.String), self.prefixes or COLUMN_PREFIXES
        position = locate(self.ids, keys)
        own_side = self._side_of(position)
        is_own = (position != ABSENT) & ((stated == own_side) | (stated == NO_SIDE) | (own_side == NO_SIDE))
        if self.prefixes:
            own_side = np.where(own_side == NO_SIDE, _side_by_prefix(text, prefixes), own_side)
            is_own |= own_side != NO_SIDE
        on_first, on_second = (locate(self.ids, prefix + text) != ABSENT for prefix in prefixes)
        if (unclear := ~is_own & (stated == NO_SIDE) & on_first & on_second).any():
            raise InputError(self._on_both_sides(text[int(unclear.argmax())], prefixes))
        side = np.select(
            [is_own & (own_side != NO_SIDE), is_own | (stated != NO_SIDE), on_first, on_second],
            [own_side, stated, 0, 1],
            NO_SIDE,
        ).astype(np.int8)
        has_prefix = bool(self.prefixes) | (position != ABSENT) | np.where(side == 0, on_first, on_second)
        if not (lacks_prefix := ~is_own & (side != NO_SIDE) & has_prefix).any():
            return keys, side
        return (pl.Series(["", *prefixes]).gather(np.where(lacks_prefix, side + 1, 0)) + text).alias(keys.name), side

    def _on_both_sides(self, key: str, prefixes: Prefixes) -> str:
        headers = [name for name in self.names if self.side_called(name) != NO_SIDE]
        by_header = f" For one side's nodes, you can also head the ids {' or '.join(headers)}." if headers else ""
        return (
            f"{key[:40]!r} is a node on each side. Write {prefixes[0] + key[:40]!r} or {prefixes[1] + key[:40]!r}, "
            f"or send a table with a column `side` of 0 and 1.{by_header}"
        )
