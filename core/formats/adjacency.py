"""A table as an adjacency matrix: numbers, with names above them, beside them too, or not at all."""

import unicodedata
from dataclasses import replace

import numpy as np
import polars as pl

from core.formats import words
from core.formats.edge_table import EdgeTable
from core.formats.ends import FEW_VALUES
from core.formats.matrix import CONVINCING_ENTRIES, edge_rows, matrix_edges, without_gaps
from core.formats.notation import MISSING
from core.formats.options import NO_COLUMN, ReadOptions
from core.formats.rectangle import EDGE_COLUMNS, has_row_names, is_rectangle, row_and_column_names, with_column_names
from core.formats.table import TOP, Table, unread_cells
from core.things.arrays import Floats
from core.things.errors import InputError

_MARKS = dict.fromkeys(("true", "yes", "x", "✓"), "1") | dict.fromkeys(("false", "no"), "0")


def read_adjacency(table: Table, options: ReadOptions) -> EdgeTable | None:
    """`table` as a matrix. None if it is likelier to be a list of edges, and `options` do not say otherwise."""
    width, forced, edges = len(table.columns), options.format == "adjacency", None
    if options.format == "edgelist" or options.source is not None or (not forced and width < 3 and len(table) > 1):
        return None
    table = _with_marks_as_numbers(replace(table, notes=[*table.notes]))  # a trial that fails leaves no notes
    if forced or len(table) <= width + 3 or (width > 4 and table.first_row[0] is None):
        named = table if table.names is not None else table.with_header()
        could_be_edge = table.names is None and width <= EDGE_COLUMNS and words.is_number(table.first_row[0])
        edges = _with_names_on_both_sides(named, options.bipartite) if forced or not could_be_edge else None
        edges = edges or _without_row_names(table, named, forced)
    if not edges:
        named = with_column_names(table, options.header)
        names_a_column = {options.target, options.weight, options.label} - {None, NO_COLUMN}
        if forced or (not names_a_column and is_rectangle(named)):
            edges = _rectangle(named, options.bipartite, forced)
    if edges:
        edges.notes += table.notes
    return edges


def _with_marks_as_numbers(table: Table) -> Table:
    """A matrix of TRUE and FALSE, or of crosses, is one of 1 and 0."""

    def are_marks(cells: pl.Series) -> bool:
        return cells.dtype == pl.String and all(cell.lower() in _MARKS for cell in cells.head(TOP).drop_nulls())

    body = [column.slice(1) for column in table.columns[1:]]
    if not (body and all(map(are_marks, body)) and any(column.head(TOP).count() for column in body)):
        return table
    top = int(table.names is None and not are_marks(pl.Series(table.first_row[1:], dtype=pl.String)))
    columns = [
        column[:top].append(cells.str.to_lowercase().replace(_MARKS)) if are_marks(cells := column[top:]) else column
        for column in table.columns
    ]
    return replace(table, columns=columns, notes=[*table.notes, "A cell that is true, or has a mark, is an edge."])


def _matrix(table: Table, columns: list[int]) -> Floats | None:
    """With NaN in its empty cells. Those of text are read together, since a matrix writes its numbers one way."""
    texts = [index for index in columns if table.columns[index].dtype == pl.String]
    if not len(table):
        return None
    numbers = {index: table.columns[index].cast(pl.Float64).to_numpy() for index in set(columns) - set(texts)}
    if texts:
        cells = pl.concat([table.columns[index] for index in texts])
        if len(unread_cells(cells, values := table.notation.numbers(cells, "the matrix"))):
            return None
        numbers |= zip(texts, values.to_numpy().reshape(len(texts), -1), strict=True)
    return np.array([numbers[index] for index in columns]).T


def _required_matrix(table: Table, columns: list[int]) -> Floats:
    if not (columns and len(table)):
        raise InputError("The matrix has names but no numbers.")
    if (matrix := _matrix(table, columns)) is not None:
        return matrix
    index = next((index for index in columns if table.numbers(index) is None), None)
    if index is None:
        raise InputError("The columns of the matrix write their numbers in different ways. Write them all alike.")
    column, name = table.columns[index], table.name_of(index)
    row = unread_cells(column, table.notation.numbers(column, name))[0]
    raise InputError(
        f"A matrix holds only numbers, but for the names above and before them, and line {table.lines[row]} has "
        f"{column[row][:40]!r} in {name}. Correct that, or set format=edgelist if the table lists edges."
    )


def _with_names_on_both_sides(table: Table, bipartite: bool | None) -> EdgeTable | None:
    """Where most of the header's names also run down a column, all must, unless they are numbers or of two sides."""
    header = table.names or []
    beside = _place_of_row_names(table)
    ids = table.columns[beside].cast(pl.String)
    spelled = str if len(set(map(_folded, header))) < len(header) else _folded
    above = {spelled(name): index for index, name in enumerate(header) if index != beside}
    down = [spelled(name or "") for name in ids]
    if len(above) > 1 and sorted(down) == sorted(above) and len(above) == len(header) - 1:
        return matrix_edges("adjacency", _required_matrix(table, [above[name] for name in down]), ids)
    is_shifted = len(down) == len(above) > 3 and not bipartite and not all(map(words.is_number, down))
    if is_shifted and (down[:-1] == list(above)[1:] or down[1:] == list(above)[:-1]):
        return _without_diagonal(table, ids, list(above.values()), is_lower=down[0] in above)
    shared = above.keys() & down
    alike = len(shared) >= max(min(len(above), len(down)) // 2, 3) or (len(above) > 3 and 0 < len(shared) == len(down))
    is_counted = all(map(words.is_number, shared)) and (header[beside] or len(above) != len(down))
    if alike and not is_counted and not bipartite:
        odd = [name for name in (*above, *down) if name not in shared]
        fault = f"{odd[0][:40]!r} names only a row or only a column" if odd else "a name repeats"
        raise InputError(
            f"This looks like an adjacency matrix, but {fault}. Correct it, or set bipartite=true if its rows and "
            "columns name different things, or format=edgelist if it lists edges."
        )
    return None


def _place_of_row_names(table: Table) -> int:
    """The first column of words. Where nodes have numbers, it is the only column that none of those heads."""
    top, header = table.first_row if len(table) else [], table.names or []
    worded = (index for index, cell in enumerate(top) if cell and cell not in MISSING and not words.is_number(cell))
    unnumbered = [index for index, name in enumerate(header) if not words.is_number(name)]
    return next(worded, unnumbered[0] if len(unnumbered) == 1 and len(header) > EDGE_COLUMNS else 0)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _without_diagonal(table: Table, rows: pl.Series, places: list[int], *, is_lower: bool) -> EdgeTable:
    """Half a matrix, as R prints distances: the first node has no row and the last no column, or the reverse."""
    border = ((1, 0), (0, 1)) if is_lower else ((0, 1), (1, 0))
    matrix = np.pad(_required_matrix(table, places), border, constant_values=np.nan)
    ids = [table.name_of(places[0]), *rows] if is_lower else [*rows, table.name_of(places[-1])]
    return matrix_edges("adjacency", matrix, pl.Series(ids))


def _without_row_names(table: Table, named: Table, forced: bool) -> EdgeTable | None:
    names, width = named.names or [], len(table.columns)
    are_weights = all(map(words.is_number, names)) and not all(name.isdigit() for name in names)
    name_parts = words.look_like_names(list(names)) and not words.are_a_series(names)  # R's V1, V2, V3, … do not
    could_be_ids = not are_weights and (forced or (width > 3 and not name_parts))
    if len(named) == len(set(names)) == width and could_be_ids and not has_row_names(named):
        ids, body = pl.Series(names), named
    elif table.names is None and len(table) == width:
        ids, body = pl.int_range(width, eager=True), table
    else:
        return None
    if (matrix := _matrix(body, list(range(width)))) is None:
        return None
    # A few rows of a few numbers are likelier to be edges.
    cells = without_gaps(matrix)
    is_clear = forced or width > 3 or (width == 3 and np.isin(cells, (0, 1)).all() and not cells.diagonal().any())
    return matrix_edges("adjacency", matrix, ids) if is_clear else None


def _rectangle(table: Table, bipartite: bool | None, forced: bool) -> EdgeTable:
    """Two sides. But the rows of a square that R or pandas has merely numbered stand as its columns do."""
    rows, columns = row_and_column_names(table)
    first = len(table.columns) - len(columns)
    matrix = _required_matrix(table, list(range(first, len(table.columns))))
    if table.names is None and not bipartite and _lacks_last_column(matrix):
        return matrix_edges("adjacency", np.c_[matrix, np.full(len(rows), np.nan)], rows)
    if (
        len(rows) == len(columns)
        and not bipartite
        and (table.names is None or table.without_row_numbers() is not table)
    ):
        return matrix_edges("adjacency", matrix, columns if table.names else rows)
    matrix = without_gaps(matrix)
    if not bipartite:
        _check_whole(table, matrix, rows, columns)
        _check_no_totals(matrix)
    if table.names is None and not (bipartite or forced):
        _check_not_transposed_edges(matrix)
    edges = matrix_edges("adjacency", matrix, rows, columns)
    edges.end_names = (table.names[0], "") if first and table.names else ()
    return edges


def _lacks_last_column(matrix: Floats) -> bool:
    """Where no edge is an empty cell, a last column without edges leaves no trace but an empty diagonal."""
    is_one_short = matrix.shape[1] == len(matrix) - 1 >= CONVINCING_ENTRIES
    return is_one_short and bool(np.isnan(matrix).any()) and not without_gaps(matrix.diagonal()).any()


def _check_not_transposed_edges(matrix: Floats) -> None:
    """As numpy.savetxt writes an edge_index."""
    if len(matrix) <= 3 and (rows := edge_rows(matrix)) is not None and len(np.unique(rows[:, :2])) > FEW_VALUES:
        raise InputError(
            f"These {len(matrix)} rows could hold an edge in each column. If so, write an edge on each line instead. "
            "If they are a two-sided matrix, set format=adjacency."
        )


def _check_no_totals(matrix: Floats) -> None:
    for what, lines in (("row", matrix), ("column", matrix.T)):
        if np.count_nonzero(lines[:-1]) >= CONVINCING_ENTRIES and np.allclose(
            lines[:-1].sum(axis=0), lines[-1], rtol=1e-3, atol=0
        ):
            raise InputError(
                f"The last {what} of the matrix is the sum of the others. "
                "Remove it, or set bipartite=true if it is a node."
            )


def _check_whole(table: Table, matrix: Floats, rows: pl.Series, columns: pl.Series) -> None:
    """What is left of a matrix that was cut short is a rectangle too."""
    last = table.columns[-1]
    if last.null_count() == 1 and last[-1] is None and not any(column[:-1].null_count() for column in table.columns):
        raise InputError(
            f"The row on line {table.lines[-1]} is short. The file may be cut short. If not, set bipartite=true."
        )
    square = matrix[:, : len(matrix)]
    is_top = len(square) < matrix.shape[1] and rows.cast(pl.String).equals(columns.cast(pl.String).head(len(rows)))
    if is_top and np.count_nonzero(np.triu(square, 1)) >= CONVINCING_ENTRIES and np.allclose(square, square.T, atol=0):
        raise InputError(
            f"These are the first {len(rows):,} rows of a symmetric matrix of {len(columns):,}, so the file may be cut "
            "short. Send it whole, or set bipartite=true if its rows and columns name different things."
        )
