"""Tables with a row for each node: `nodes`, `truth`, `known` and `features`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.formats import words
from core.formats.content import detect, parse_json, unpack
from core.formats.ids import ABSENT, locate
from core.formats.options import Limits
from core.formats.records import attribute_columns, id_column, text_column
from core.formats.sided_ids import SidedIds
from core.formats.table import Table, read_table
from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.scores import UNKNOWN

_NO_NUMBER = ["NA", "NaN", "nan", ""]


def read_matched_table(given: Any, ids: pl.Series, limits: Limits, sided: SidedIds | None) -> Table:
    """As `read_node_table`. If the graph is `sided`, the ids become its own, however the table tells their sides."""
    table = read_node_table(given, ids, limits, sided)
    return sided.matched_with_values(table) if sided else table


def read_node_table(given: Any, ids: pl.Series, limits: Limits, sided: SidedIds | None = None) -> Table:
    """The table that is `given` as a file's bytes or as JSON, within `limits`.

    JSON is ids, records, rows, or a map from id to a value, a row or a record.
    The result has names, and the ids in its first column. The graph's `ids`, and how they are `sided`, help to tell
    a header.
    """
    if isinstance(given, bytes):
        data = unpack(given, limits)
        if detect(data) != "json":
            return _keyed(read_table(data, limits), sided.spellings() if sided else ids, sided)
        given = parse_json(data, limits)
    if not isinstance(given, dict | list) or not given:
        raise InputError('The table is empty. Send a file, or JSON such as {"node": "label"}.')
    key = None
    if isinstance(given, dict):
        keys, values = list(given), list(given.values())
    else:
        usual = ("id", "node", *(sided.names if sided else ()), "name")
        key = next((key for key in usual if all(isinstance(row, dict) and key in row for row in given)), None)
        keys = [row[key] if key else row[0] if isinstance(row, list) and row else row for row in given]
        values = [
            {k: v for k, v in row.items() if k != key} if key else row[1:] if isinstance(row, list) else {}
            for row in given
        ]
    if any(isinstance(value, dict | list) for value in values):
        records = [
            v if isinstance(v, dict) else {f"column {k}": x for k, x in enumerate(v if isinstance(v, list) else [v], 2)}
            for v in values
        ]
        columns = attribute_columns(records, limits)
    else:
        columns = [text_column(values, "label")]
    return Table(
        [id_column(keys, "Entry"), *columns],
        pl.int_range(1, len(keys) + 1, eager=True),
        "json",
        [key or "node", *(c.name for c in columns)],
    )


def _keyed(table: Table, ids: pl.Series, sided: SidedIds | None) -> Table:
    def is_node(cells: pl.Series) -> Any:
        return locate(ids, cells.drop_nulls()) != ABSENT

    if table.names is None:
        row = table.first_row
        unlike_rest = (
            table.first_row_stands_out()
            or words.look_like_names(row)
            or words.look_like_names(row[:1])
            or (sided and sided.side_columns(row))
            or (
                len(row) > 1
                and len(table) > 1
                and not any(cell in column[1:] for cell, column in zip(row[1:], table.columns[1:], strict=True) if cell)
            )
        )
        named_id = bool(words.ID.fullmatch(words.plain(row[0]))) and row[0] in table.columns[0][1:]
        if named_id or (unlike_rest and not words.is_number(row[0]) and not is_node(table.columns[0][:1]).any()):
            table = table.with_header()
    if not len(table):
        raise InputError("The table has a header but no rows.")
    shorter = table.without_row_numbers()
    if (
        shorter.names
        and shorter is not table
        and (
            words.find(words.NODE, shorter.names) == 0
            or (sided and sided.side_columns(shorter.names[:1]))
            or is_node(shorter.columns[0]).sum() > is_node(table.columns[0]).sum()
        )
    ):
        table = shorter
    names = list(map(table.name_of, range(len(table.columns))))
    named = words.find(words.ID, names) or 0
    first = (
        named
        if named
        and (
            words.CLASS.fullmatch(words.plain(names[0]))
            or is_node(table.columns[named]).sum() > is_node(table.columns[0]).sum()
        )
        else 0
    )
    if sided and words.find(words.ID, names) is None and (of_a_side := sided.side_columns(names)):
        # A side's name may also head an attribute of the other side's nodes, whose values repeat.
        first = max([*of_a_side, 0], key=lambda index: is_node(table.columns[index].unique()).sum())
    order = [first, *(index for index in range(len(names)) if index != first)]
    table = replace(table, columns=[table.columns[index] for index in order], names=[names[index] for index in order])
    table.filled(0, "node id")
    return table


class Labels(NamedTuple):
    """Classes, matched to the nodes of a graph."""

    codes: Ints  # for each node, its position in `classes`, or UNKNOWN
    classes: list[str]
    unmatched: pl.Series  # ids that are not in the graph
    notes: list[str]


def labels_from_table(table: Table, ids: pl.Series) -> Labels:
    """The label column of `table`, for the nodes with these `ids`."""
    names = (table.names or [])[1:]
    column = 0 if len(names) == 1 else words.find(words.LABEL, names)
    column = words.find(words.CLASS, names) if column is None else column
    if column is None:
        found = f"{len(names)} columns ({', '.join(names[:8])}) beside its ids" if names else "only a column of ids"
        raise InputError(
            f"The table has {found}. Send two columns, node and label, or name the one that is meant `label`."
        )
    rows = pl.DataFrame(
        {"id": table.columns[0], "label": _without_missing(table.columns[column + 1]), "line": table.lines}
    ).drop_nulls()
    if rows["id"].n_unique() < len(rows):
        rows = rows.unique(["id", "label"], keep="first", maintain_order=True)
        if len(clash := rows.filter(~pl.col("id").is_first_distinct())):
            raise InputError(
                f"Node {str(clash['id'][0])!r} gets a second, different label on line {clash['line'][0]}. Keep one."
            )
    position = locate(ids, rows["id"])
    matched = position != ABSENT
    if not matched.any():
        theirs, ours = (
            ", ".join(repr(str(cell)[:30]) for cell in column.head(3)) for column in (table.columns[0], ids)
        )
        raise InputError(
            f"It labels no node of the graph. Its ids are {theirs}, …; the graph's are {ours}, …. "
            "Ids must match exactly."
        )
    found_labels = labels_from_column(rows["label"].filter(matched))
    codes = np.full(len(ids), UNKNOWN, np.int32)
    codes[position[matched]] = found_labels.codes
    return found_labels._replace(codes=codes, unmatched=rows["id"].filter(~matched).cast(pl.String))


def labels_from_column(column: pl.Series) -> Labels:
    """A `column` with a label for each node. Classes stand in order: by value if all are numbers, else as text."""
    column, notes = words.one_spelling(_without_missing(column))
    classes = column.unique().drop_nulls().cast(pl.String).sort()
    if not len(classes):
        raise InputError("It labels no node of the graph: all its values are empty.")
    if not (numbers := classes.cast(pl.Float64, strict=False)).null_count():
        classes = classes.gather(numbers.arg_sort())
    codes = column.cast(pl.String).cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(UNKNOWN)
    return Labels(codes.to_numpy(writable=True), classes.to_list(), pl.Series(dtype=pl.String), notes)


def _without_missing(column: pl.Series) -> pl.Series:
    """An empty cell is no label. Nor is NA among numbers; among words it may be North America."""
    if column.dtype != pl.String:
        return column.fill_nan(None) if column.dtype.is_float() else column
    distinct = column.unique()
    if not any(word in _NO_NUMBER for word in distinct):
        return column
    numeric = not distinct.filter(~distinct.is_in(_NO_NUMBER)).cast(pl.Float64, strict=False).null_count()
    return column.replace(_NO_NUMBER if numeric else [""], None)
