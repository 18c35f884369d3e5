"""Tables of pairs of a graph's nodes. Their rows keep their order and their repeats."""

from collections.abc import Iterable, Sequence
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
from core.formats.kinds import is_role
from core.formats.lookalikes import as_in_graph
from core.formats.network import Network
from core.formats.node_values import looked_up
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


def read_pairs(given: Any, network: Network, limits: Limits) -> ReadPairs:
    """The pairs of nodes of `network` that are `given` as a file's bytes or as JSON, within `limits`."""
    notes: list[str] = []
    if isinstance(given, bytes) and detect(data := unpack(given, limits, notes=notes)) != "json":
        table = read_table(data, limits)
    else:
        table = _from_json(parse_json(data, limits) if isinstance(given, bytes) else given, limits)
    limits.check("edges", len(table), f"It has {len(table):,} rows")
    headers = [network.reading.columns.get(end, "") for end in ("source", "target")]
    return _matched(replace(table, notes=notes + table.notes), network.ids, SidedIds.of(network.graph), headers)


def as_pairs(given: Any, graph: Graph) -> Ints:
    """Pairs × (source, target) as node numbers of `graph`, from the `given` list, array or data frame of ids."""
    sided = SidedIds.of(graph)
    if is_frame(given):
        ids = pl.int_range(graph.node_count, eager=True) if graph.ids is None else pl.Series(map(str, graph.ids))
        if ids.is_duplicated().any():
            raise InputError("Two nodes of the graph have ids that are written alike. Send the pairs as a list.")
        table = _table(columns_of(given), "data frame", list(map(str, given.columns)))
        return _matched(table, ids, sided, graph.side_names).ends if len(given) else np.empty((0, 2), np.int32)
    rows = given.tolist() if isinstance(given, np.ndarray) else given
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InputError(f"It must be a list, an array or a data frame. {_FORMS}")
    rows = list(rows)
    if not all(isinstance(row, tuple | list | np.ndarray) and len(row) == 2 for row in rows):
        raise InputError(_FORMS)
    keys = [key for row in rows for key in row]
    if sided and sided.prefixes and keys:
        columns = [pl.Series(map(str, keys[end::2])) for end in range(2)]
        keys = np.column_stack(_with_sides(columns, ["", ""], sided)).ravel().tolist()
    try:
        ends = looked_up(keys, graph.node_count, graph.ids).astype(np.int32)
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
    if document == []:
        raise InputError("The list is empty. Send at least one pair, or leave it out.")
    if isinstance(document, str):
        raise InputError(f"{document[:100]!r} is no table. To send a file with curl, put @ before its name.")
    raise InputError(f"It must be a table, or a list of pairs. {_FORMS}")


def _matched(table: Table, ids: pl.Series, sided: SidedIds | None, headers: Sequence[str]) -> ReadPairs:
    """`headers` are those of the ends in the graph's own file."""
    if len(table.columns) < 2:
        raise InputError("It has one column, but a pair needs two, separated by a comma, tab, semicolon or space.")
    spellings = sided.spellings() if sided else ids
    is_bare = table.format == "json" and not words.named_ends([cell or "" for cell in table.first_row])
    if table.names is None and not is_bare and _has_header(table, spellings, headers):
        table = table.with_header()
    if table.format != "data frame" and not _has_nodes_like_headers(table, spellings):
        table = without_later_headers(table)
    table = table.without_row_numbers()
    if not len(table):
        raise InputError("The table has a header but no pairs.")
    places = _end_columns(table, spellings, headers)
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
        could_be_header = table.names is None and (ends[0] == ABSENT).all()
        advice = " If that line is a header, call the columns source and target." * bool(could_be_header)
        where = f"in pair {row + 1}" if table.format in ("json", "data frame") else f"on line {table.lines[row]}"
        raise InputError(_unknown(str(given[row, end]), where, ends) + advice)
    if unused := [table.name_of(index) for index in range(len(table.columns)) if index not in places]:
        notes.append(f"Not used: {', '.join(unused[:20])}.")
    header = "The columns have no header." if table.names is None else "The columns are named by a header."
    columns = {part: table.name_of(place) for part, place in parts.items()}
    reading = TableReading(table.format, columns, [f"It has {len(table):,} pair(s).", header, *notes])
    return ReadPairs(ends, given.cast(pl.String), reading)


def _node_count(cells: pl.Series, ids: pl.Series) -> int:
    """How many of the first `cells` are among the `ids`."""
    keys = as_in_graph(ids, spelled_as(ids, cells.head(SAMPLE_ROWS).drop_nulls()))[0]
    return int(np.count_nonzero(locate(ids, keys) != ABSENT))


def _has_header(table: Table, ids: pl.Series, headers: Sequence[str]) -> bool:
    """A row without nodes is no header for that alone: a pair of unknown nodes must not go unnoticed."""
    row = table.first_row[:MOST_COLUMNS]
    if row[0] is None:  # pandas leaves the corner empty
        return len(row) > 2
    names = [cell or "" for cell in row]
    nodes, is_named = _node_count(pl.Series(names), ids), bool(_named_ends(names, headers))
    if nodes or is_named:
        return is_named and nodes < 2
    if words.look_like_names(row) or all(map(is_role, names[:2])) or table.first_row_stands_out():
        return True
    if any(map(words.is_number, names[:2])):
        return False
    sample = ids.head(SAMPLE_ROWS).cast(pl.String)
    has_no_digits = sample.str.contains(r"\d").all() and not pl.Series(names[:2]).str.contains(r"\d").any()
    is_short = all(len(name) == 1 for name in names[:2]) and (sample.str.len_chars() > 1).all()
    return bool(has_no_digits or is_short)


def _has_nodes_like_headers(table: Table, ids: pl.Series) -> bool:
    """Then a row such as `a,b` or `from,to` can be a pair, which must not be dropped as a second header."""
    names = [name.lower() for name in (*(table.names or [])[:MOST_COLUMNS], "source", "from")]
    return ids.cast(pl.String).str.to_lowercase().is_in(names).any()


def _named_ends(names: list[str], headers: Sequence[str]) -> list[int]:
    """The places of the source and the target, if the `names` are the graph's own `headers` or the usual ones."""
    plain, own = list(map(words.plain, names)), list(map(words.plain, headers))
    if len(set(own) - {""}) == 2 and set(own) <= set(plain):
        return list(map(plain.index, own))
    return words.named_ends(names)


def _end_columns(table: Table, ids: pl.Series, headers: Sequence[str]) -> list[int]:
    """Those that are named as ends, or else the two that hold nodes."""
    if named := _named_ends((table.names or [])[:MOST_COLUMNS], headers):
        return named
    if len(table.columns) == 2:
        return [0, 1]
    shares = [_node_count(column, ids) / min(len(table), SAMPLE_ROWS) for column in table.columns[:MOST_COLUMNS]]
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
    count = int(np.count_nonzero(ends == ABSENT))
    others = f" (one of {count:,} such cells)" * (count > 1)
    return (
        f"{repr(key)[:100]} {where} is not a node of the graph{others}. "
        "Correct or remove it, or add it to the graph as a node without edges (`nodes`)."
    )
