"""Tables of pairs of a graph's nodes. Their rows keep their order and their repeats."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.formats import words
from core.formats.content import parse_json, unpack
from core.formats.ends import MOST_COLUMNS, choose_ends
from core.formats.frames import columns_of, is_frame
from core.formats.headers import without_later_headers
from core.formats.ids import ABSENT, locate, spelled_as
from core.formats.json_graphs import EDGE_KEYS
from core.formats.json_tables import as_table
from core.formats.lookalikes import as_in_graph
from core.formats.node_values import _looked_up as looked_up
from core.formats.options import Limits
from core.formats.reading import TableReading
from core.formats.records import text_column
from core.formats.sided_ids import SidedIds
from core.formats.signs import detect
from core.formats.table import Table, read_table
from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.graph import NO_SIDE, Graph

SAMPLE_ROWS = 1000
_FORMS = 'A pair is two node ids, as in [["a", "b"], ["a", "c"]].'


class ReadPairs(NamedTuple):
    """A table of pairs, matched to a graph."""

    ends: Ints  # pairs × (source, target), as the graph's node numbers
    given: pl.DataFrame  # the source and the target, as the table has them
    reading: TableReading


def read_pairs(given: Any, ids: pl.Series, limits: Limits, sided: SidedIds | None) -> ReadPairs:
    """The pairs that are `given` as a file's bytes or as JSON, within `limits`, among `ids` that may be `sided`."""
    notes: list[str] = []
    if isinstance(given, bytes) and detect(data := unpack(given, limits, notes=notes)) != "json":
        table = read_table(data, limits)
    else:
        table = _from_json(parse_json(data, limits) if isinstance(given, bytes) else given, limits)
    limits.check("edges", len(table), f"It has {len(table):,} rows")
    return _matched(replace(table, notes=notes + table.notes), ids, sided)


def as_pairs(given: Any, graph: Graph) -> Ints:
    """Pairs × (source, target) as node numbers of `graph`, from the list, array or data frame of ids that is `given`."""
    sided = SidedIds.of(graph)
    if is_frame(given):
        ids = pl.int_range(graph.node_count, eager=True) if graph.ids is None else pl.Series(map(str, graph.ids))
        names = None if list(given.columns) == list(range(len(given.columns))) else list(map(str, given.columns))
        table = _table(columns_of(given), "data frame", names or [""] * len(given.columns))
        return _matched(table, ids, sided).ends if len(given) else np.empty((0, 2), np.int32)
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"It must be a list, an array or a data frame. {_FORMS}")
    rows = given.tolist() if isinstance(given, np.ndarray) else list(given)
    if not all(isinstance(row, tuple | list | np.ndarray) and len(row) == 2 for row in rows):
        raise InputError(_FORMS)
    keys = [key for row in rows for key in row]
    if sided and sided.prefixes and keys:
        columns = [pl.Series(map(str, keys[end::2])) for end in range(2)]
        keys = np.column_stack(_with_sides(columns, ["", ""], sided)).ravel().tolist()
    try:
        ends = looked_up(keys, graph.node_count, graph.ids)
    except TypeError:  # a list where an id should be
        raise InputError(_FORMS) from None
    if (ends == ABSENT).any():
        raise InputError(_unknown(keys[(place := int(ends.argmin()))], f"in pair {place // 2 + 1}", ends))
    return ends.reshape(-1, 2)


def _table(columns: list[pl.Series], kind: str, names: list[str] | None) -> Table:
    return Table(columns, pl.int_range(1, max(map(len, columns), default=0) + 1, eager=True), kind, names)


def _from_json(document: Any, limits: Limits) -> Table:
    if isinstance(document, dict):
        document = next((document[key] for key in ("pairs", *EDGE_KEYS) if key in document), document)
    if isinstance(document, list) and document and all(isinstance(row, dict) for row in document):
        names = list(document[0])[:MOST_COLUMNS]
        return _table([text_column([row.get(name) for row in document]) for name in names], "json", names)
    if table := as_table(document, limits):
        return table
    if isinstance(document, str):
        raise InputError(f"{document[:100]!r} is no table. To send a file with curl, put @ before its name.")
    raise InputError(f"It must be a table, or a list of pairs. {_FORMS}")


def _matched(table: Table, ids: pl.Series, sided: SidedIds | None) -> ReadPairs:
    if len(table.columns) < 2:
        raise InputError("It has one column, but a pair needs two, separated by a comma, tab, semicolon or space.")
    spellings = sided.spellings() if sided else ids
    if table.names is None and _has_header(table, spellings):
        table = table.with_header()
    table = without_later_headers(table).without_row_numbers()
    if not len(table):
        raise InputError("The table has a header but no pairs.")
    places = _end_columns(table, spellings, sided)
    parts = dict(zip(("source", "target"), places, strict=True))
    given = pl.DataFrame({part: table.filled(place, part) for part, place in parts.items()})
    keys, notes = [], list(table.notes)
    for column in given:
        own, matched = as_in_graph(spellings, spelled_as(spellings, column))
        keys.append(own)
        notes += matched
    if sided and sided.prefixes:
        keys = _with_sides(keys, list(map(table.name_of, places)), sided)
    ends = np.column_stack([locate(ids, column) for column in keys])
    if (ends == ABSENT).any():
        row, end = divmod(int(ends.argmin()), 2)
        raise InputError(_unknown(str(given[row, end]), f"on line {table.lines[row]}", ends))
    if unused := [table.name_of(index) for index in range(len(table.columns)) if index not in places]:
        notes.append(f"Not used: {', '.join(unused[:20])}.")
    header = "The columns have no header." if table.names is None else "The columns are named by a header."
    columns = {part: table.name_of(place) for part, place in parts.items()}
    reading = TableReading(table.format, columns, [f"It has {len(table):,} pair(s).", header, *notes])
    return ReadPairs(ends, given.cast(pl.String), reading)


def _node_share(cells: pl.Series, ids: pl.Series) -> float:
    """The share of the first `cells` that are among the `ids`."""
    top = cells.head(SAMPLE_ROWS).drop_nulls()
    keys = as_in_graph(ids, spelled_as(ids, top))[0]
    return np.count_nonzero(locate(ids, keys) != ABSENT) / max(min(len(cells), SAMPLE_ROWS), 1)


def _has_header(table: Table, ids: pl.Series) -> bool:
    """A first row with no node is a header, unless it could be a pair of unknown nodes, which must not go unnoticed."""
    row = table.first_row[:MOST_COLUMNS]
    names = [cell or "" for cell in row]
    if row[0] is None:
        return len(row) > 2  # pandas leaves the corner empty
    if _node_share(pl.Series(names), ids) * len(names) >= 1:
        return bool(words.named_ends(names)) and _node_share(pl.Series(names), ids) * len(names) < 2
    if words.named_ends(names) or words.look_like_names(row):
        return True
    shapes = ids.head(SAMPLE_ROWS).cast(pl.String).str.replace_all(r"\d+", "0")
    own = pl.Series(names[:2]).str.replace_all(r"\d+", "0")
    return len(table) > 1 and not any(map(words.is_number, row[:2])) and not own.is_in(shapes.implode()).any()


def _end_columns(table: Table, ids: pl.Series, sided: SidedIds | None) -> list[int]:
    """Those that are named as ends or as the sides, or else the first two that hold nodes."""
    names = (table.names or [])[:MOST_COLUMNS]
    if len(named := words.named_ends(names)) == 2:
        return named
    if sided and len(named := sided.side_columns(names)) == 2:
        return named
    if len(table.columns) == 2:
        return [0, 1]
    shares = [_node_share(column, ids) for column in table.columns[:MOST_COLUMNS]]
    fitting = [index for index, share in enumerate(shares) if share > 0.5]
    if len(fitting) <= 2:
        return sorted(np.argsort(np.negative(shares), kind="stable")[:2].tolist())
    return [fitting[place] for place in _among_numbers(table, fitting)]


def _among_numbers(table: Table, fitting: list[int]) -> tuple[int, int]:
    """Row numbers, weights and marks of 0 and 1 may all be ids too. The reader of edges tells ends from those."""
    names = table.names and [table.names[index] for index in fitting]
    fewer = replace(table, columns=[table.columns[index] for index in fitting], names=names)
    try:
        return choose_ends(fewer, list(range(len(fitting))), {})
    except InputError:
        shown = ", ".join(map(table.name_of, fitting))
        raise InputError(f"Several columns could hold the pairs: {shown}. Head two `source` and `target`.") from None


def _with_sides(columns: list[pl.Series], names: list[str], sided: SidedIds) -> list[pl.Series]:
    """Where both sides use the same ids, a bare one is on the side of its column, or opposite a prefixed partner."""
    assert sided.prefixes
    texts = [column.cast(pl.String) for column in columns]
    first = int(sided.side_called(names[0]) == 1 or sided.side_called(names[1]) == 0)
    said = [np.where((place := locate(sided.ids, text)) == ABSENT, NO_SIDE, sided.side[place]) for text in texts]
    stated = [np.where(said[1 - end] == NO_SIDE, first ^ end, 1 - said[1 - end]).astype(np.int8) for end in range(2)]
    return [sided.own_ids(text, side)[0] for text, side in zip(texts, stated, strict=True)]


def _unknown(key: Any, where: str, ends: Ints) -> str:
    count = np.count_nonzero(ends == ABSENT)
    others = f", nor are {count - 1:,} more of its ids" * (count > 1)
    return (
        f"{repr(key)[:100]} {where} is not a node of the graph{others}. "
        "Correct or remove it, or add it to the graph as a node without edges (`nodes`)."
    )
