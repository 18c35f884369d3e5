"""A table as a graph: a list of edges, or an adjacency matrix."""

import re

import numpy as np
import polars as pl

from core.formats import words
from core.formats.adjacency import read_adjacency
from core.formats.edge_table import EdgeTable
from core.formats.options import NO_COLUMN, ReadOptions
from core.formats.sided_ids import COLUMN_PREFIXES
from core.formats.table import Table, as_numbers
from core.things.arrays import Floats
from core.things.errors import InputError


def read_edge_list(table: Table, options: ReadOptions) -> EdgeTable:
    """What `table` says of a graph, with its columns chosen by `options`, by their names, or by their places."""
    if len(table) == 1 and len(table.columns) > 4 and table.names is None:
        raise InputError(
            "The whole file is one line. If it was sent with curl -d, which drops line ends, use --data-binary."
        )
    if len(table.columns) < 2:
        raise InputError(
            f"Line {table.lines[0]} has one cell, but an edge needs two, separated by a comma, tab, semicolon or space."
        )
    if matrix := read_adjacency(table, options):
        return matrix
    if table.names is None and _has_header(table, options):
        table = table.with_header()
    if not len(table):
        raise InputError(
            "The table has a header but no edges. "
            "If it was sent with curl -d, which drops line ends, use --data-binary."
        )
    table = table.without_row_numbers()
    parts = _parts(table, options)
    source, target = table.filled(parts["source"], "source"), table.filled(parts["target"], "target")
    edges = EdgeTable(
        table.format,
        source,
        target,
        columns={part: table.name_of(index) for part, index in parts.items()},
        end_names=(table.names[parts["source"]], table.names[parts["target"]]) if table.names else (),
        notes=list(table.notes),
    )
    edges.notes.append("The columns have no header." if table.names is None else "The columns are named by a header.")
    if "weight" in parts:
        edges.weight = _weights(table, parts["weight"])
    if "label" in parts:
        edges.label = table.columns[parts["label"]]
    if ignored := [table.name_of(index) for index in range(len(table.columns)) if index not in parts.values()]:
        edges.notes.append(f"Not used: {', '.join(ignored[:20])}.")
    _apply_declarations(edges, table)
    return edges


def _has_header(table: Table, options: ReadOptions) -> bool:
    if options.header is not None:
        return options.header
    row = table.first_row
    if any(
        name and not name.isdigit() and name != NO_COLUMN
        for name in (options.source, options.target, options.weight, options.label)
    ):
        return True
    if row[0] is None or all(map(words.is_number, row[:2])):
        # pandas names the columns of a bare array 0, 1, … beside an empty corner.
        return row[0] is None and len(row) > 2
    ends = pl.concat([column[1:] for column in table.columns[:2]])
    if (
        words.find(words.SOURCE, names := [cell or "" for cell in row]) is not None
        and words.find(words.TARGET, names) is not None
    ):
        return True
    if ends.is_in(names[:2]).any():
        return False
    numbered_ends = [
        all(map(words.is_number, column[1:200])) and not words.is_number(column[0]) for column in table.columns
    ]
    if words.look_like_names(row) or (len(table) > 1 and (all(numbered_ends[:2]) or any(numbered_ends[2:]))):
        return True
    if len(table) >= 8:
        if _heads_two_series(table):
            return True
        once = ends.is_unique().to_numpy()
        if (once[: len(table) - 1] & once[len(table) - 1 :]).mean() < 0.01:
            raise InputError(
                f"Line {table.lines[0]} ({names[0][:40]!r}, {names[1][:40]!r}) could be a header or an edge: "
                "neither name "
                "occurs again. Say which with header=true or header=false."
            )
    return False


def _heads_two_series(table: Table) -> bool:
    """Whether two words stand over a series of ids each, such as u1, u2, … and i1, i2, …."""
    if any(re.search(r"\d", cell or "") for cell in table.first_row[:2]):
        return False
    first, second = (column[1:].head(200).str.extract(r"^(\D*)\d+$").unique().to_list() for column in table.columns[:2])
    return len(first) == len(second) == 1 and first != second and None not in first + second


def _parts(table: Table, options: ReadOptions) -> dict[str, int]:
    """Which column is the source, the target, the weight and the label."""
    asked = {"source": options.source, "target": options.target, "weight": options.weight, "label": options.label}
    parts = {part: table.index_of(name, part) for part, name in asked.items() if name and name != NO_COLUMN}
    names = table.names or []
    for part, pattern in (
        ("source", words.SOURCE),
        ("target", words.TARGET),
        ("weight", words.WEIGHT),
        ("label", words.LABEL),
    ):
        free = ["" if index in parts.values() else name for index, name in enumerate(names)]
        found = next((k for k, name in enumerate(free) if words.plain(name) == part), words.find(pattern, free))
        if asked[part] is None and found is not None:
            parts[part] = found
    spare = [index for index in range(len(table.columns)) if index not in parts.values()]
    if (
        len(spare) > 2
        and names
        and words.plain(names[spare[0]]) in ("id", "edgeid", "index")
        and table.columns[spare[0]].is_unique().all()
    ):
        spare.pop(0)
    if names:  # a time is the last column to be taken for an end
        spare.sort(key=lambda index: bool(words.TIME.fullmatch(words.plain(names[index]))))
    for part in ("source", "target"):
        if part not in parts:
            if not spare:
                raise InputError(
                    f"No column is left for the {part} of an edge. Name the two ends with `source` and `target`."
                )
            parts[part] = spare.pop(0)
    if parts["source"] == parts["target"]:
        raise InputError("`source` and `target` name the same column.")
    for index in [] if names else spare[:2]:
        part = "weight" if words.is_number(table.columns[index][0]) else "label"
        if asked[part] is None:
            parts.setdefault(part, index)
    return parts


def _weights(table: Table, index: int) -> Floats:
    column = table.filled(index, "weight")
    weight = as_numbers(column, table.name_of(index)).to_numpy()
    if not np.isfinite(weight).all():
        row = int(np.isfinite(weight).argmin())
        raise InputError(
            f"The weight on line {table.lines[row]}, {str(column[row])[:40]!r}, is not a finite number. "
            "Correct it, or set weight=none."
        )
    return weight


def _apply_declarations(edges: EdgeTable, table: Table) -> None:
    """What Gephi's Type column, and the comments of SNAP and KONECT, say about the graph."""
    comments = "\n".join(table.comments).lower()
    if re.search(r"\bundirected\b|\A%\s*(sym|bip)\b", comments):
        edges.one_way = False
    elif re.search(r"\bdirected\b|\A%\s*asym\b", comments):
        edges.one_way = True
    if re.match(r"%\s*bip\b", comments):
        edges.source, edges.target = COLUMN_PREFIXES[0] + edges.source, COLUMN_PREFIXES[1] + edges.target
        edges.first_side = edges.source.unique()
        edges.notes.append(
            "The two sides of a bipartite KONECT file are numbered apart, so ids begin with left: and right:."
        )
    stated = re.search(r"nodes: ?\d+\s+edges: ?(\d{1,15})|\A%\s*(?:a?sym|bip).*\n%\s*(\d{1,15})", comments)
    if stated and len(table) < (count := int(stated[1] or stated[2])) != 2 * len(table):
        raise InputError(
            f"The file's comment promises {count:,} edges but it has {len(table):,}. It is cut short; "
            "if on purpose, remove that comment."
        )
    kind = words.find(re.compile("type"), table.names or [])
    if kind is not None:
        types = table.columns[kind].cast(pl.String).str.to_lowercase()
        if types.is_in(["directed", "undirected"]).all() and types.null_count() < len(types):
            edges.one_way = (types != "undirected").fill_null((types == "directed").any()).to_numpy()
