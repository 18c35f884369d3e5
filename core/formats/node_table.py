"""Tables with a row for each node: `nodes`, `truth`, `known` and `features`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.formats import words
from core.formats.content import parse_json, unpack
from core.formats.headers import without_later_headers
from core.formats.ids import ABSENT, locate, spelled_as
from core.formats.lookalikes import as_in_graph, unescaped
from core.formats.notation import MISSING, NO_VALUE, SPREADSHEET_ERRORS
from core.formats.options import Limits
from core.formats.records import attribute_columns, id_column, text_column
from core.formats.sided_ids import SidedIds
from core.formats.signs import detect
from core.formats.stacks import stacks
from core.formats.table import Table, read_table
from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.scores import UNKNOWN

KEY_COLUMNS = 20  # among which the ids are looked for
_NO_LABEL = ["", *NO_VALUE, *SPREADSHEET_ERRORS]
_NO_NUMBER = ["", *MISSING, *SPREADSHEET_ERRORS]
_PERHAPS_NO_LABEL = ["none", "unknown", "missing", "unlabeled", "unlabelled", "-", ".", "-1"]
_REGIONS = ["AF", "AN", "AS", "EU", "OC", "SA", "APAC", "EMEA", "LATAM", "MENA", "ROW"]
_ALL_EMPTY = "It labels no node of the graph: all its values are empty."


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
    notes: list[str] = []
    spellings = sided.spellings() if sided else ids
    if isinstance(given, bytes) and detect(data := unpack(given, limits, notes=notes)) != "json":
        table = _keyed(read_table(data, limits, keyed=True), spellings, sided)
    else:
        table = _from_json(parse_json(data, limits) if isinstance(given, bytes) else given, limits, sided)
    if (keys := spelled_as(ids, table.columns[0])) is not table.columns[0]:
        notes.append("Its ids are whole numbers, and were matched however they are written.")
    keys, matched = as_in_graph(spellings, keys)
    return replace(table, columns=[keys, *table.columns[1:]], notes=table.notes + notes + matched)


def _from_json(given: Any, limits: Limits, sided: SidedIds | None) -> Table:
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
        return locate(ids, spelled_as(ids, cells.drop_nulls())) != ABSENT

    if table.names is None:
        row = table.first_row
        unlike_rest = (
            table.first_row_stands_out()
            or words.look_like_names(row)
            or words.look_like_names(row[:1])
            or (sided and sided.side_columns(row))
            or (len(row) > 1 and len(table) > 1 and not _first_values_recur(table))
        )
        named_id = bool(words.ID.fullmatch(words.plain(row[0]))) and row[0] in table.columns[0][1:]
        if named_id or (unlike_rest and not words.is_number(row[0]) and not is_node(table.columns[0][:1]).any()):
            table = without_later_headers(table.with_header())
    if not len(table):
        raise InputError("The table has a header but no rows.")
    shorter = table.without_row_numbers()
    if (
        shorter.names
        and shorter is not table
        and (
            words.find(words.NODE, shorter.names) == 0
            or (sided and sided.side_columns(shorter.names[:1]))
            or is_node(shorter.columns[0].unique()).sum() >= is_node(table.columns[0]).sum()
        )
    ):
        table = shorter
    names = list(map(table.name_of, range(len(table.columns))))
    first = _key_column(table, names, is_node)
    if sided and words.find(words.ID, names) is None and (of_a_side := sided.side_columns(names)):
        # A side's name may also head an attribute of the other side's nodes, whose values repeat.
        first = max([*of_a_side, 0], key=lambda index: is_node(table.columns[index].unique()).sum())
    is_index = table.format == "parquet" and not (table.names or [])[0]  # which only counts the rows, if it is no key
    order = [first, *(index for index in range(is_index, len(names)) if index != first)]
    table = replace(table, columns=[table.columns[index] for index in order], names=[names[index] for index in order])
    table.filled(0, "node id")
    return table


def _first_values_recur(table: Table) -> bool:
    """Whether a cell of the first row, beside its id, comes again in its column."""
    for stack in stacks(table.columns, list(range(1, len(table.columns)))):
        tops = stack.cells.gather(np.arange(0, len(stack.cells), len(table)).repeat(len(table)))
        if stack.by_column((stack.cells == tops).fill_null(False))[:, 1:].any():
            return True
    return False


def _key_column(table: Table, names: list[str], is_node: Callable[[pl.Series], Any]) -> int:
    """The first column, unless one that is called `id` or `node` names more nodes, or another names far more."""

    def nodes_in(index: int) -> int:
        return int(is_node(table.columns[index].unique()).sum())

    if named := words.find(words.ID, names):
        counts_rows = table.names is not None and words.is_unnamed(table.names[0])
        if words.CLASS.fullmatch(words.plain(names[0])) or nodes_in(named) + counts_rows > nodes_in(0):
            return named
    if named == 0 or len(names) == 1 or 2 * (own := nodes_in(0)) > len(table):
        return 0
    best = max([*range(min(len(names), KEY_COLUMNS)), len(names) - 1], key=nodes_in)
    return best if nodes_in(best) > max(2 * own, len(table) / 2) else 0


class Labels(NamedTuple):
    """Classes, matched to the nodes of a graph."""

    codes: Ints  # for each node, its position in `classes`, or UNKNOWN
    classes: list[str]
    unmatched: pl.Series  # ids that are not in the graph
    notes: list[str]
    columns: dict[str, str]  # which of a table's held the ids and the labels
    is_answer: bool = False  # whether Cavity made them


def labels_from_table(table: Table, ids: pl.Series) -> Labels:
    """The label column of `table`, for the nodes with these `ids`."""
    if answer := _as_answer(table):
        return labels_from_table(answer, ids)._replace(is_answer=True)
    names = (table.names or [])[1:]
    column = 0 if len(names) == 1 else words.find(words.LABEL, names)
    column = words.find(words.CLASS, names) if column is None else column
    if column is None and len(fitting := [k for k, cells in enumerate(table.columns[1:]) if _are_classes(cells)]) == 1:
        column = fitting[0]
    if column is None:
        found = f"{len(names)} columns ({', '.join(names[:8])}) beside its ids" if names else "only a column of ids"
        raise InputError(
            f"The table has {found}. Send two columns, node and label, or name the one that is meant `label`."
        )
    cells, notes = _tidied(table.columns[column + 1])
    rows = pl.DataFrame({"id": table.columns[0], "label": cells, "line": table.lines}).drop_nulls()
    if not len(rows):
        raise InputError(_ALL_EMPTY)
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
    labels = _coded(rows["label"].filter(matched), table.notes + notes)
    codes = np.full(len(ids), UNKNOWN, np.int32)
    codes[position[matched]] = labels.codes
    if unused := [name for place, name in enumerate(names) if place != column]:
        labels.notes.append(f"Not used: {', '.join(unused[:20])}.")
    columns = {"node": table.name_of(0), "label": names[column]}
    return labels._replace(codes=codes, unmatched=rows["id"].filter(~matched).cast(pl.String), columns=columns)


def _as_answer(table: Table) -> Table | None:
    """The ids and groups of a table that Cavity wrote. Groups go by their labels, if the job was given any."""
    names = table.names or []
    if names[:2] not in (["node", "group"], ["node", "label"]) or not {"probability", "degree"} <= set(names):
        return None
    groups = table.columns[1].cast(pl.String)
    if "label" in names:
        labels = table.columns[names.index("label")].cast(pl.String).replace("", None)
        groups = unescaped(labels).fill_null("new " + groups)
    return replace(table, columns=[table.columns[0], groups], names=names[:2])


def _are_classes(cells: pl.Series) -> bool:
    """They differ and repeat, as neither names nor a constant remark do."""
    return words.holds_classes(cells.drop_nulls().n_unique(), cells.count(), len(cells))


def labels_from_column(column: pl.Series) -> Labels:
    """A `column` with a label for each node."""
    return _coded(*_tidied(column))._replace(columns={"label": column.name})


def _coded(column: pl.Series, notes: list[str]) -> Labels:
    """Classes stand in order: by value if all are numbers, else as text."""
    classes = column.unique().drop_nulls().cast(pl.String).sort()
    if not len(classes):
        raise InputError(_ALL_EMPTY)
    if not (numbers := classes.cast(pl.Float64, strict=False)).null_count():
        classes = classes.gather(numbers.arg_sort())
    codes = column.cast(pl.String).cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(UNKNOWN)
    return Labels(codes.to_numpy(writable=True), classes.to_list(), pl.Series(dtype=pl.String), notes, {})


def _tidied(column: pl.Series) -> tuple[pl.Series, list[str]]:
    """Labels in one spelling, without what R, pandas and Excel write for none. Among regions, NA is North America."""
    if column.dtype != pl.String:
        return column.fill_nan(None) if column.dtype.is_float() else column, []
    distinct, notes = column.unique().drop_nulls(), list[str]()
    are_numbers = not distinct.filter(~distinct.is_in(_NO_NUMBER)).cast(pl.Float64, strict=False).null_count()
    gaps = [word for word in (_NO_NUMBER if are_numbers else _NO_LABEL) if word in distinct]
    classes = distinct.filter(~distinct.is_in(gaps))
    if "NA" in gaps and len(classes) and 2 * classes.is_in(_REGIONS).sum() > len(classes):
        gaps.remove("NA")
        notes.append("Among these regions, NA was taken for a class. Leave a cell empty where the label is unknown.")
    if written := [word for word in gaps if word]:
        notes.append(f"Taken for no label: {', '.join(written)}, in {column.is_in(written).sum():,} cell(s).")
    if len(doubtful := classes.filter(classes.str.to_lowercase().is_in(_PERHAPS_NO_LABEL))):
        notes.append(f"{doubtful.sort()[0]!r} was taken for a class. Leave a cell empty where the label is unknown.")
    column, joined = words.one_spelling(column.replace(gaps, None) if gaps else column)
    return column, notes + joined
