"""A table as an adjacency matrix: a square of numbers, with names above it, beside it too, or not at all."""

import numpy as np
import polars as pl
from scipy import sparse

from core.formats import words
from core.formats.edge_table import EdgeTable
from core.formats.matrix import matrix_edges
from core.formats.table import Table
from core.things.errors import InputError

_NO_SQUARE = "An adjacency matrix must be a square of numbers, with the same node names above and beside it, or none."


def read_adjacency(table: Table, forced: bool) -> EdgeTable | None:
    """`table` as a matrix. Unless that is `forced`, None if it is likelier to be a list of edges."""
    width = len(table.columns)
    has_corner = width > 4 and table.first_row[0] is None
    if not forced and not has_corner and (len(table) > width + 3 or (width < 3 and len(table) > 1)):
        return None
    named = table if table.names is not None else table.with_header()
    edges = _with_names_on_both_sides(named) or _without_row_names(table, named, forced)
    if not edges and (forced or (has_corner and named.without_row_numbers() is named)):
        edges = _bipartite(named)
    if forced and not edges:
        raise InputError(_NO_SQUARE)
    if edges:
        edges.notes += table.notes
    return edges


def _matrix(table: Table, columns: list[int]) -> sparse.coo_array | None:
    """An empty cell is no edge."""
    numbers = [column for index in columns if (column := table.numbers(index)) is not None]
    if len(numbers) < len(columns) or not len(table):
        return None
    return sparse.coo_array(np.nan_to_num(np.column_stack(numbers), posinf=np.inf, neginf=-np.inf))


def _with_names_on_both_sides(table: Table) -> EdgeTable | None:
    """Where most of the header's names also run down a column, all must."""
    header = table.names or []
    worded = (index for index, column in enumerate(table.columns) if len(column) and not words.is_number(column[0]))
    beside = next(worded, 0) if table.columns[0].dtype == pl.String else 0
    ids = table.columns[beside].cast(pl.String)
    spelled = str if len({name.casefold() for name in header}) < len(header) else str.casefold
    above = {spelled(name): index for index, name in enumerate(header) if index != beside}
    down = [spelled(name or "") for name in ids]
    if len(above) > 1 and sorted(down) == sorted(above) and len(above) == len(header) - 1:
        if (matrix := _matrix(table, [above[name] for name in down])) is None:
            raise InputError(_NO_SQUARE)
        return matrix_edges("adjacency", matrix, ids)
    shared = above.keys() & down
    alike = len(shared) >= max(min(len(above), len(down)) // 2, 3) or (len(above) > 3 and 0 < len(shared) == len(down))
    if alike and not (header[beside] and all(map(words.is_number, shared))):
        odd = [name for name in (*above, *down) if name not in shared]
        fault = f"{odd[0][:40]!r} names only a row or only a column" if odd else "a name repeats"
        raise InputError(f"This looks like an adjacency matrix, but {fault}. Correct it, or set format=edgelist.")
    return None


def _without_row_names(table: Table, named: Table, forced: bool) -> EdgeTable | None:
    names, width = named.names or [], len(table.columns)
    if len(named) == len(set(names)) == width and (forced or (width > 3 and not words.look_like_names(list(names)))):
        ids, body = pl.Series(names), named
    elif table.names is None and len(table) == width:
        ids, body = pl.int_range(width, eager=True), table
    else:
        return None
    if (matrix := _matrix(body, list(range(width)))) is None:
        return None
    # A few rows of a few numbers are likelier to be edges.
    is_clear = forced or width > 3 or (width == 3 and (matrix.data == 1).all() and not matrix.diagonal().any())
    return matrix_edges("adjacency", matrix, ids) if is_clear else None


def _bipartite(table: Table) -> EdgeTable | None:
    ids, names = table.columns[0].cast(pl.String), table.names or []
    matrix = _matrix(table, list(range(1, len(names))))
    if matrix is None or ids.null_count() or not ids.is_unique().all():
        return None
    return matrix_edges("adjacency", matrix, ids, pl.Series(names[1:]))
