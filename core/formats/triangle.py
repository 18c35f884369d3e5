"""Half a matrix whose lines are not padded, so that each has one cell more, or one fewer, than the line before."""

import numpy as np
import polars as pl

from core.formats import words
from core.formats.delimited import Text, note_on_separator
from core.formats.edge_table import EdgeTable
from core.formats.matrix import matrix_edges
from core.formats.notation import Notation
from core.formats.options import ReadOptions

FEWEST_LINES = 5  # whose lengths are in step by no accident


def read_triangle(text: Text, options: ReadOptions) -> EdgeTable | None:
    """`text` as such a matrix, perhaps with a name before each line. None if it is not, or `options` say otherwise."""
    if options.format not in (None, "adjacency") or len(text.widths) < FEWEST_LINES or max(text.widths.values()) > 1:
        return None
    rows = [line.strip().split(text.separator) for line in text.data.decode().split("\n") if line.strip()]
    if (steps := set(np.diff(list(map(len, rows))).tolist())) not in ({1}, {-1}):
        return None
    longest = max(rows, key=len)
    if len(set(longest)) == len(longest) and all(cell.isdigit() for cell in longest):
        return None  # the adjacency list of a complete graph
    names = [] if words.is_number(rows[0][0]) else [row.pop(0).strip('" ') for row in rows]
    notes, lengths = [note_on_separator(text.separator)], list(map(len, rows))
    cells = pl.Series([cell.strip() for row in rows for cell in row])
    values = Notation(options.decimal, text.separator, notes).numbers(cells, "the matrix")
    if min(lengths) > 1 or values.null_count():
        return None
    is_lower = steps == {1}
    rim = values.gather(np.cumsum(lengths) - (1 if is_lower else lengths)) if min(lengths) else values
    has_diagonal = min(lengths) == 1 and (bool(names) or rim.n_unique() == 1)
    size = max(lengths) + (not has_diagonal)
    matrix, gap = np.full((size, size), np.nan), int(not has_diagonal)
    matrix[np.tril_indices(size, -gap) if is_lower else np.triu_indices(size, gap)] = values.to_numpy()
    edges = matrix_edges("adjacency", matrix, pl.Series(names) if names else pl.int_range(size, eager=True))
    edges.one_way = False
    edges.notes += [*notes, f"It is half a matrix, {'with' if has_diagonal else 'without'} its diagonal."]
    return edges
