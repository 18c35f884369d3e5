"""A `nodes` table, which adds attributes, and nodes without edges."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.formats.content import unpack
from core.formats.ids import ABSENT, locate, number_nodes
from core.formats.node_table import read_node_table
from core.formats.options import Limits
from core.formats.sided_ids import SidedIds
from core.things.arrays import Ints
from core.things.edges import Edges
from core.things.errors import InputError, blame
from core.things.graph import NO_SIDE


class AddedNodes(NamedTuple):
    """A graph's nodes once those of a table have joined them."""

    frame: pl.DataFrame  # all ids and attributes
    renumbered: Ints  # the earlier nodes' numbers among them
    listed: Ints  # the table's
    side: Ints | None
    names: list[str]  # of the table's attributes
    notes: list[str]

    def types(self, earlier: dict[str, str]) -> dict[str, str]:
        """Those of the `earlier` types whose attributes the table has not replaced."""
        replaced = set(self.names)
        return {name: kind for name, kind in earlier.items() if name not in replaced}


def add_nodes(
    given: Any, frame: pl.DataFrame, sided: SidedIds | None, edges: Edges, encoding: str | None, limits: Limits
) -> AddedNodes:
    """Add the table that is `given` in an `encoding` and within `limits`, to the nodes in `frame`.

    They may be `sided`, and have these `edges`.
    """
    has_edge, notes = np.zeros(len(frame), bool), list[str]()
    has_edge[edges.source] = has_edge[edges.target] = True
    linked = frame["node"].filter(has_edge) if has_edge.any() else frame["node"]
    with blame("nodes"):
        given = unpack(given, limits, encoding, notes) if isinstance(given, bytes) else given
        table = read_node_table(given, linked, limits, sided)
        table, stated = sided.matched(table) if sided else (table, None)
        declared = table.columns[0]
        notes += [f"The ids are in {table.name_of(0)}.", *table.notes]
        if len(apart := declared.filter(locate(linked, declared) == ABSENT)):
            if len(apart) == len(declared) >= max(len(linked) // 2, 10):
                raise InputError(
                    f"None of its ids, such as {str(declared[0])[:40]!r}, is among the edges', "
                    f"such as {str(linked[0])[:40]!r}. Ids must match exactly."
                )
            notes.append(f"It has {len(apart):,} without an edge, such as {str(apart[0])[:40]!r}.")
    ids, (renumbered, listed) = number_nodes([frame["node"], declared], limits)
    columns = [column.alias(table.name_of(index)) for index, column in enumerate(table.columns[1:], 1)]
    earlier, attributes = spread(frame.get_columns()[1:], renumbered, ids), spread(columns, listed, ids)
    names, side = [column.name for column in attributes], None
    had = set(frame.columns)
    if replaced := [name for name in names if name in had]:
        notes.append(f"It replaces the attributes {', '.join(replaced[:20])}.")
    if sided and stated is not None:
        side = np.full(len(ids), NO_SIDE, np.int8)
        side[renumbered], side[listed] = sided.side, stated
    frame = ids.to_frame().with_columns(earlier).with_columns(attributes)
    return AddedNodes(frame, renumbered, listed, side, names, [f"nodes: {note}" for note in notes])


def spread(attributes: list[pl.Series], position: Ints, ids: pl.Series) -> list[pl.Series]:
    """`attributes` of the nodes at `position`, in the order of all `ids`. Their names differ, and none is "node"."""
    if not attributes:
        return []
    row = np.full(len(ids), -1)
    row[position] = np.arange(len(position))
    rows, repeats = pl.Series(row).replace(-1, None), np.flatnonzero(row[position] != np.arange(len(position)))
    named: dict[str, pl.Series] = {}
    for column in attributes:
        name = column.name
        while name in named or name in ("node", "*") or name.startswith("^"):  # polars takes the last two for patterns
            name = f"_{name}"
        named[name] = column
    given = pl.DataFrame(named)
    result = given.gather(rows)
    if not (first := given[repeats]).equals(last := result[position[repeats]]):
        for column, one, other in zip(attributes, first, last, strict=True):
            if not one.equals(other):
                node = ids[int(position[repeats[one.ne_missing(other).arg_max()]])]
                raise InputError(
                    f"Node {str(node)!r} is listed twice, with different values of {column.name!r}. Keep one."
                )
    return result.get_columns()
