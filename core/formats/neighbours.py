"""A node on each line, followed by its neighbours: adjacency lists, and SIF, which has a relation before them."""

import csv
import io
from typing import Literal

import polars as pl

from core.formats import words
from core.formats.content import reading
from core.formats.delimited import Text, first_lines, note_on_separator
from core.formats.edge_table import EdgeTable
from core.formats.notation import NO_VALUE
from core.formats.options import Limits, ReadOptions
from core.formats.table import Table
from core.things.edges import MAX_LABELS
from core.things.errors import InputError

SAMPLE_LINES, TOP_LINES, MORE_LINES = 200, 10, 20_000
CONVINCING_LINES = 10
RAGGED = 4  # different lengths of line, which no table with a few optional cells has
NEARLY_ALL, MOST = 0.9, 0.5
_CELLS = pl.col("cells").list
_Kind = Literal["adjlist", "sif"]


def read_neighbours(text: Text, options: ReadOptions, limits: Limits) -> EdgeTable | None:
    """`text` as lists of neighbours, within `limits`. None unless `options` or its cells say that it is that."""
    asked = options.format if options.format == "adjlist" or options.format == "sif" else None
    if not asked and (options.format or options.source or options.target):
        return None
    separator = text.separator if max(text.widths) > 1 else " "
    if not asked and options.header is None and _has_a_line_for_each_node(text, separator):
        asked = "adjlist"
    if not (kind := asked or _likely_kind(text, separator)):
        return None
    cell_count = text.data.count(separator.encode())
    limits.check("unpacked_bytes", 16 * cell_count, f"The file's {cell_count:,} cells take 16 bytes each")
    rows = _rows(text.data, separator)
    rows = _without_padding(rows) if _is_padded(text) else rows
    above = int(options.header) if options.header is not None else _lines_above(rows, kind)
    header, rows = rows[above - 1].to_list() if above else [], rows[above:]
    if not asked and not (len(rows) and (_is_sif(rows) if kind == "sif" else _is_adjacency_list(rows, header))):
        return None
    first = 2 if kind == "sif" else 1
    pairs = (
        rows.to_frame("cells")
        .select(source=_CELLS.first(), label=_CELLS.get(1, null_on_oob=True), target=_CELLS.slice(first))
        .filter(pl.col("target").list.len() > 0)
        .explode("target")
    )
    layout = "a node, a relation and its targets" if kind == "sif" else "a node and its neighbours"
    notes = [note_on_separator(separator), f"Each line is {layout}. If the lines are edges, set format=edgelist."]
    notes += [f"{above} line(s) at the top were taken for a header or a title."] * bool(above)
    label = pairs["label"] if kind == "sif" else None
    nodes = rows.list.first().unique(maintain_order=True)
    return EdgeTable(kind, pairs["source"], pairs["target"], label=label, nodes=nodes, notes=notes)


def _rows(data: bytes, separator: str) -> pl.Series:
    """The filled cells of each line that has any."""
    with reading("table"):
        if b'"' in data:
            lines = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator)
            rows = pl.Series(list(lines), dtype=pl.List(pl.String))
        else:
            rows = pl.Series([data.decode()]).str.split("\n").explode().str.split(separator)
    rows = rows.list.eval(pl.element().str.strip_chars()).list.filter(pl.element() != "")
    return rows.filter(rows.list.len() > 0)


def _is_padded(text: Text) -> bool:
    """Whether the lines are equally wide, and most end in a gap."""
    if len(text.widths) > 1 or text.width <= 3:
        return False
    lasts = [line.rpartition(text.separator)[2] for line in text.lines[:SAMPLE_LINES]]
    return sum(not cell or cell in NO_VALUE for cell in lasts) >= MOST * len(lasts)


def _without_padding(rows: pl.Series) -> pl.Series:
    """R fills short lines with NA. pandas leaves gaps, which make floats of the numbers above and below them."""
    gaps = [word for word in NO_VALUE if word not in rows.list.first()]
    rows = rows.list.filter(~pl.element().is_in(gaps))
    return rows.list.eval(pl.element().str.replace(r"^(\d+)\.0$", "$1"))


def _has_a_line_for_each_node(text: Text, separator: str) -> bool:
    """A short file is too little for statistics. But its lines differ in length, and every cell begins just one."""
    if text.line_count > SAMPLE_LINES:
        return False
    rows = [line.strip(" ").split(separator) for line in text.lines]
    longest, heads = max(map(len, rows), default=0), {row[0] for row in rows}
    is_ragged = longest > 2 and sum(len(row) < longest for row in rows) > 1  # one short line may be cut off
    return is_ragged and len(heads) == len(rows) and all(len(heads & {*row}) == len(row) for row in rows)


def _likely_kind(text: Text, separator: str) -> _Kind | None:
    """A quick look at the first lines, which spares a list of edges all further work."""
    if max(text.widths) < 3 and separator == text.separator:
        return None
    rows = [[cell.strip() for cell in line.split(separator) if cell.strip()] for line in text.lines[:SAMPLE_LINES]]
    rows = [row for row in rows if row]
    if _is_padded(text):
        rows = _without_padding(pl.Series(rows)).to_list()
    if any(words.named_ends([cell.strip('"') for cell in row[:20]]) for row in rows[:TOP_LINES]):
        return None
    rows = rows[min(TOP_LINES, len(rows) // 4) :]
    widths, seconds = {len(row) for row in rows}, [row[1] for row in rows if len(row) > 1]
    if max(widths, default=0) < 3:
        return None
    if 2 not in widths and widths != {3} and _could_be_relations(seconds, rows):
        return "sif"
    if sum(len(set(row[1:])) == len(row) - 1 for row in rows) < NEARLY_ALL * len(rows):
        return None
    if any(words.is_number(cell) and not cell.isdigit() for row in rows[:TOP_LINES] for cell in row[2:5]):
        return None
    for count in (SAMPLE_LINES, MORE_LINES):
        heads = [head for line in first_lines(text.data, count) if (head := line.partition(separator)[0])]
        if len(set(heads)) < (NEARLY_ALL if len(widths) > 1 else 1) * len(heads):
            return None
    return "adjlist"


def _could_be_relations(cells: list[str], rows: list[list[str]]) -> bool:
    """They are few, and neither numbers nor nodes."""
    are_few = len(set(cells)) <= min(max(len(cells) // 2, 2), MAX_LABELS)
    are_nodes = any({*cells} & {row[0], *row[2:]} for row in rows)
    return are_few and not are_nodes and not all(map(words.is_number, cells))


def _cells(rows: pl.Series, start: int, count: int | None = None) -> pl.Series:
    return rows.list.slice(start, count).explode().drop_nulls()


def _share_among(cells: pl.Series, ids: pl.Series) -> float:
    return int(cells.is_in(ids.unique().implode()).sum()) / max(len(cells), 1)


def _lines_above(rows: pl.Series, kind: _Kind) -> int:
    """A title or a header shares no cell with the other lines, and does not look like them."""
    cells = _cells(rows, 0)
    top = rows.head(TOP_LINES).to_list()
    recurring = cells.filter(cells.is_in([cell for row in top for cell in row]))
    recurring_cells, usual = (
        set(recurring.filter(recurring.is_duplicated())),
        _cells(rows[len(top) // 2 :].head(99), 0, 1),
    )
    above = 0
    for number, row in enumerate(top[:-1], 1):
        if recurring_cells & set(row):
            break
        is_unlike = any(
            usual.str.contains(trait).all() and not pl.Series(row[:1]).str.contains(trait).any()
            for trait in (r"\d", r"^\d+$", r"^\S+$", r"^\p{Lu}", r"^\P{Lu}+$")
        )
        if is_unlike or words.look_like_names(row) or (kind == "adjlist" and _heads_a_series(row, usual)):
            above = number
    return above


def _heads_a_series(row: list[str], ids: pl.Series) -> bool:
    """As `pupil, friend1, friend2` does, and `n1, n2, n3` does not."""
    return (
        len(row) > 2
        and words.are_a_series(row[1:])
        and not any(words.are_a_series([row[1], id]) for id in [row[0], *ids])
    )


def _is_sif(rows: pl.Series) -> bool:
    """Relations are no nodes, and later targets are nodes as the first ones are."""
    ids, later, lengths = pl.concat([_cells(rows, 0, 1), _cells(rows, 2, 1)]), _cells(rows, 3), rows.list.len()
    if (lengths == 2).any() or _share_among(_cells(rows, 1, 1).unique(), ids):
        return False
    if lengths.n_unique() >= RAGGED or not len(later):
        return True
    if all(map(words.is_number, later.head(SAMPLE_LINES))):  # then they may be weights
        return lengths.n_unique() > 1 and all(map(words.is_number, ids.head(SAMPLE_LINES)))
    are_nodes = _share_among(_cells(rows, 0, 1), _cells(rows, 2)) >= MOST
    return lengths.n_unique() > 1 or (are_nodes and _share_among(later, ids) >= MOST)


def _is_adjacency_list(rows: pl.Series, header: list[str]) -> bool:
    """The cells after the second draw on the same ids as the first two. Where they may be more columns, it refuses."""
    lengths, heads, seconds, later = rows.list.len(), _cells(rows, 0, 1), _cells(rows, 1, 1), _cells(rows, 2)
    ids, (shortest, longest) = pl.concat([heads, seconds]), lengths.sort()[[0, -1]]
    is_numeric = all(map(words.is_number, later.head(SAMPLE_LINES)))
    places = [_cells(rows, place, 1) for place in range(2, min(shortest, TOP_LINES))]
    if is_numeric and any(cells.n_unique() < MOST * min(seconds.n_unique(), len(cells)) for cells in [later, *places]):
        return False  # weights or counts
    if lengths.n_unique() >= RAGGED and (_share_among(later, ids) >= MOST or not header):
        return True
    if len({all(map(words.is_number, cells.head(SAMPLE_LINES))) for cells in [seconds, *places]}) > 1:
        return False  # columns of names and of numbers
    if any(_share_among(cells, ids) < MOST for cells in [later, *places]):
        return False
    are_nodes = _share_among(heads, pl.concat([seconds, later])) >= MOST  # and no numbers of the edges
    could_be_weights = is_numeric and shortest > 1 and longest == 3
    if is_numeric and (shortest == longest >= len(rows) or (could_be_weights and len(rows) < CONVINCING_LINES)):
        return False
    if len(header) > 2 and words.are_a_series(header[1:]) and (are_nodes or longest > 3):
        return True
    if are_nodes and not (could_be_weights or header):
        return True
    if are_nodes or (longest > 3 and not is_numeric):
        are_counted = (heads.cast(pl.Int64, strict=False).diff()[1:] == 1).fill_null(False).all()
        after_numbers = ", or after row numbers source=2 and target=3" * are_counted
        raise InputError(
            "Each line could be a node and its neighbours, or an edge with more columns. "
            f"Set format=adjlist, or name the ends of the edges, as in source=1 and target=2{after_numbers}."
        )
    return False


def could_list_neighbours(numbers: Table) -> bool:
    """Whether the last row of a table of `numbers` has distinct whole ones, as ids are and a matrix's cells are not."""
    cells = [column[-1] for column in numbers.columns[1:] if column[-1] is not None]
    return len(set(cells)) == len(cells) and all(cell % 1 == 0 for cell in cells)
