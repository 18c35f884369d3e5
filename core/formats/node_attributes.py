"""The attributes that a Python caller has for nodes, as columns in the order of a graph's."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from core.formats import words
from core.formats.frames import columns_of, is_frame
from core.formats.ids import ABSENT, locate
from core.formats.sided_ids import SidedIds
from core.things.errors import InputError
from core.things.graph import Graph

Columns = Iterator[tuple[str, pl.Series]]
_FORMS = "It must be a data frame, a dict from each attribute's name to its values, or one from node to attributes."


class NodeColumns:
    """Matches rows to the nodes of a graph. Rows of other nodes are left out."""

    def __init__(self, graph: Graph) -> None:
        self._ids = _as_text(range(graph.node_count) if graph.ids is None else graph.ids)
        self._sided = SidedIds.of(graph)

    def read(self, given: Any) -> Columns:
        """Each attribute that is `given` in a frame or a dict, with its name."""
        if is_frame(given):
            return self._of_frame(given)
        if not isinstance(given, Mapping):
            raise InputError(_FORMS)
        are_records = all(isinstance(values, Mapping) for values in given.values())
        if are_records and given and self._count(given) > self._count({key for one in given.values() for key in one}):
            return self.of_records(given)
        return ((str(name), self._of_values(values)) for name, values in given.items())

    def of_records(self, records: Mapping[Any, Mapping[Any, Any]]) -> Columns:
        """From `records`: a dict of attributes for each node."""
        rows, values = self.rows(records), list(records.values())
        for name in dict.fromkeys(name for record in values for name in record):
            yield str(name), _column([record.get(name) for record in values]).gather(rows)

    def rows(self, keys: Iterable[Any], header: str | None = None) -> pl.Series:
        """For each node, its place among the `keys`, or null. Their `header` may name their side."""
        if (keys := _as_text(keys)).equals(self._ids):
            return pl.int_range(len(keys), eager=True)
        if self._sided:
            keys = self._sided.own_ids(keys, np.full(len(keys), self._sided.side_called(header), np.int8))[0]
        nodes = locate(self._ids, keys)
        places = np.flatnonzero(nodes != ABSENT)
        if len(keys) and not len(places):
            raise InputError(f"None of its ids, such as {keys[0]!r}, is a node of the graph, such as {self._ids[0]!r}.")
        rows = np.full(len(self._ids), ABSENT)
        rows[nodes[places]] = places
        if len(twice := places[rows[nodes[places]] != places]):
            raise InputError(f"Node {keys[int(twice[0])]!r} is listed twice. Keep one.")
        return pl.Series(rows).replace(ABSENT, None)

    def _count(self, keys: Iterable[Any]) -> int:
        """How many of the `keys` name nodes."""
        spellings = self._sided.spellings() if self._sided else self._ids
        return int(np.count_nonzero(locate(spellings, _as_text(keys)) != ABSENT))

    def _of_frame(self, frame: Any) -> Columns:
        """Its ids are in a column `node` or `id`, in a first column of text that names nodes, or else in its index."""
        columns, names = columns_of(frame), list(map(str, frame.columns))
        key = words.find(words.ID, names)
        if key is not None and hasattr(frame, "index") and not self._count(columns[key]):
            key = None
        if key is None and names and self._is_key(columns[0], names[0]):
            key = 0
        rows = self._unkeyed_rows(frame) if key is None else self.rows(columns.pop(key), names.pop(key))
        return ((name, column.gather(rows)) for name, column in zip(names, columns, strict=True))

    def _is_key(self, column: pl.Series, name: str) -> bool:
        heads_nodes = words.NODE.fullmatch(words.plain(name)) or (self._sided and self._sided.side_columns([name]))
        could_be = column.dtype == pl.String or heads_nodes
        return bool(could_be) and 2 * self._count(column.unique()) > min(len(column), len(self._ids))

    def _of_values(self, values: Any) -> pl.Series:
        if isinstance(values, Mapping):
            return _column(values.values()).gather(self.rows(values))
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise InputError(_FORMS)
        column = columns_of(values.to_frame())[0] if hasattr(values, "to_frame") else _column(values)
        return column.gather(self._unkeyed_rows(values))

    def _unkeyed_rows(self, given: Any) -> pl.Series:
        """By pandas' index, unless that is a mere count of the rows. Else in the order of the nodes."""
        nodes = len(self._ids)
        if hasattr(given, "iloc"):
            counts_rows = given.index.dtype.kind in "iu" and np.array_equal(given.index, np.arange(len(given)))
            if not counts_rows or self._count(given.index) == len(given):
                return self.rows(given.index, given.index.name and str(given.index.name))
        if len(given) != nodes:
            raise InputError(f"It has {len(given):,} rows, but the graph has {nodes:,} nodes. Add a column `node`.")
        return pl.int_range(nodes, eager=True)


def _as_text(keys: Iterable[Any]) -> pl.Series:
    if isinstance(keys, pl.Series):
        return keys.cast(pl.String).fill_null("")
    return pl.Series(map(str, keys), dtype=pl.String)


def _column(values: Iterable[Any]) -> pl.Series:
    """Numbers if all that are there are numbers, and else text. Lists and other objects are missing."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return pl.Series(values)
    cells = [value.item() if isinstance(value, np.generic) else value for value in values]
    cells = [cell if isinstance(cell, str | Real) and cell == cell else None for cell in cells]
    if any(isinstance(cell, str | bool) for cell in cells):
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
