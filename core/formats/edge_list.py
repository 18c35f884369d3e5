"""A table as a graph: a list of edges, or an adjacency matrix."""

import itertools
import re

import numpy as np
import polars as pl

from core.formats import words
from core.formats.adjacency import read_adjacency
from core.formats.columns import CONVINCING_ROWS, SAMPLE_ROWS, Column
from core.formats.cytoscape import with_ends_from_names
from core.formats.edge_table import EdgeTable
from core.formats.ends import choose_ends
from core.formats.headers import has_header, without_later_headers
from core.formats.neighbour_cells import with_a_row_for_each_target
from core.formats.neo4j import split_export
from core.formats.options import NO_COLUMN, ReadOptions
from core.formats.sided_ids import COLUMN_PREFIXES
from core.formats.table import Table
from core.formats.times import note_on_times
from core.things.arrays import Floats
from core.things.errors import InputError

# Gephi writes an edge's type in the user's language.
_DIRECTION = r"^(un|non?|não|nicht|nie|ne|не)?[ -]?(directed|orient|dirig|direcion|gericht|skierow|ориент|направл)\w*$"
_ANY_TYPE = rf"(?i){_DIRECTION}|^mutual$|^[有无無]向[的]?$"
_UNDIRECTED = r"(?i)^(un|no|não|nicht|nie|ne|не|mutual|[无無])"
_TOP_ROWS = 200
_EXTRAS = 4  # columns without a name, beside the ends, among which a weight and a label are looked for


def read_edge_list(table: Table, options: ReadOptions) -> EdgeTable:
    """What `table` says of a graph, with its columns chosen by `options`, by their names, or by what they hold."""
    if len(table) == 1 and len(table.columns) > 4 and table.names is None:
        raise InputError(
            "The whole file is one line, perhaps a header without edges. "
            "If it was sent with curl -d, which drops line ends, use --data-binary."
        )
    if len(table.columns) < 2:
        raise InputError(
            f"Line {table.lines[0]} has one cell, but an edge needs two, separated by a comma, tab, semicolon or space."
        )
    if matrix := read_adjacency(table, options):
        return matrix
    if table.names is None and has_header(table, options):
        table = table.with_header()
    table = without_later_headers(table)
    if not len(table):
        raise InputError(
            "The table has a header but no edges. "
            "If it was sent with curl -d, which drops line ends, use --data-binary."
        )
    table, declared = split_export(table.without_row_numbers())
    table = table if options.source else with_ends_from_names(table)
    parts = _parts(table, options)
    listed = table.columns[parts["source"]]
    is_open = options.format != "edgelist"
    if lists := is_open and with_a_row_for_each_target(table, parts["source"], parts["target"]):
        table = lists
    elif is_open and not options.source:
        _check_not_zeros_and_ones(table, parts)
    is_sif = table.names is None and [parts.get(part) for part in ("source", "label", "target")] == [0, 1, 2]
    edges = EdgeTable(
        "sif" if is_sif and table.format == "edgelist" else table.format,
        table.filled(parts["source"], "source"),
        table.filled(parts["target"], "target"),
        weight=_weights(table, parts["weight"]) if "weight" in parts else None,
        label=table.columns[parts["label"]] if "label" in parts else None,
        columns={part: table.name_of(index) for part, index in parts.items()},
        end_names=(table.names[parts["source"]], table.names[parts["target"]]) if table.names else (),
        notes=list(table.notes),
    )
    edges.notes.append("The columns have no header." if table.names is None else "The columns are named by a header.")
    if lists:
        edges.nodes = listed.drop_nulls().unique(maintain_order=True)
    if declared is not None:
        edges.one_way = True
        edges.nodes, edges.attributes = declared[0] if declared else None, declared[1:]
    _apply_comments(edges, table)
    unused = [index for index in range(len(table.columns)) if index not in parts.values()]
    if (typed := next(filter(lambda index: _holds_directions(table.columns[index]), unused[:20]), None)) is not None:
        types = table.columns[typed]
        one_way = ~types.str.contains(_UNDIRECTED)
        edges.one_way = one_way.fill_null(one_way.any()).to_numpy()
        unused.remove(typed)
    if unused:
        edges.notes.append(f"Not used: {', '.join(map(table.name_of, unused[:20]))}.")
    return edges


def _check_not_zeros_and_ones(table: Table, parts: dict[str, int]) -> None:
    """Rows in which 0 and 1 are paired in most ways are hardly the edges of two nodes."""
    ends = (table.columns[parts[end]].head(_TOP_ROWS).to_list() for end in ("source", "target"))
    pairs = set(zip(*ends, strict=True))
    if 3 <= len(pairs) <= 4 < len(table) and {str(end) for pair in pairs for end in pair} == {"0", "1"}:
        raise InputError(
            "The ends of the edges would be only 0 and 1. Set format=adjacency if the table is a matrix, "
            "or format=edgelist if it lists the edges of two nodes."
        )


def _parts(table: Table, options: ReadOptions) -> dict[str, int]:
    """Which column is the source, the target, the weight and the label."""
    asked = {"source": options.source, "target": options.target, "weight": options.weight, "label": options.label}
    parts = {part: table.index_of(name, part) for part, name in asked.items() if name and name != NO_COLUMN}

    def free() -> list[int]:
        return [index for index in range(len(table.columns)) if index not in parts.values()]

    def called(pattern: re.Pattern[str], part: str, among: list[int]) -> list[int]:
        names = {index: words.plain(table.names[index]) for index in among} if table.names else {}
        return sorted((index for index in names if pattern.fullmatch(names[index])), key=lambda k: names[k] != part)

    if not asked["weight"] and (weights := called(words.WEIGHT, "weight", free())):
        parts["weight"] = weights[0]
    labels = called(words.LABEL, "label", free())
    known = {part: index for part, index in parts.items() if part in ("source", "target")}
    ends = choose_ends(table, [index for index in free() if index not in labels], known)
    if ends[0] == ends[1]:
        raise InputError("`source` and `target` name the same column.")
    parts = {"source": ends[0], "target": ends[1]} | parts
    between = [index for index in free() if min(ends) < index < max(ends)]
    labels += called(words.KIND, "kind", free()) + called(words.RELATION, "", between)
    if not asked["label"] and labels:
        parts["label"] = labels[words.first_with_classes([table.columns[index] for index in labels])]
    for part, index in _unnamed_parts(table, free(), ends).items() if table.names is None else ():
        if not asked[part]:
            parts[part] = index
            table.notes.append(f"Column {index + 1} was taken for the {part}. Set {part}=none if it is something else.")
    if not asked["weight"] and "weight" not in parts and table.names:
        numeric = [index for index in free()[:_EXTRAS] if Column(table, index).is_numeric]
        if len(numeric) == 1 and _lists_every_pair(table, ends) and not Column(table, numeric[0]).is_time:
            parts["weight"] = numeric[0]
            name = table.name_of(numeric[0])
            table.notes.append(f"Every pair has a row, so {name} was taken for the weight. Set weight=none if not.")
    return parts


def _lists_every_pair(table: Table, ends: tuple[int, int]) -> bool:
    """As a matrix in long form does, or half of one. Without its values, it would be a complete graph."""
    source, target = (table.columns[index] for index in ends)
    if len(table) < CONVINCING_ROWS:
        return False
    samples = [column.gather_every(len(table) // SAMPLE_ROWS + 1) for column in (source, target)]
    if samples[0].n_unique() * samples[1].n_unique() > 2 * len(table):  # which spares a sparse graph the rest
        return False
    rows, columns = source.n_unique(), target.n_unique()
    nodes = pl.concat([source.cast(pl.String), target.cast(pl.String)]).n_unique()
    sizes = (rows * columns, nodes * (nodes - 1), nodes * (nodes - 1) // 2, nodes * (nodes + 1) // 2)
    is_full = min(rows, columns) > 2 and len(table) in sizes
    return is_full and pl.DataFrame({"source": source, "target": target}).n_unique() == len(table)


def _unnamed_parts(table: Table, free: list[int], ends: tuple[int, int]) -> dict[str, int]:
    """The first column of numbers is the weight and the first of text the label, unless they are something else."""
    parts: dict[str, int] = {}
    source, target = (Column(table, index) for index in ends)
    columns = [Column(table, index) for index in free[:_EXTRAS]]
    # A class of the source, followed by that of the target.
    of_nodes = [
        twins
        for twins in itertools.pairwise(columns)
        if len(twins[0].counts) > 1 and twins[0].follows(source.cells + target.cells, twins[0].cells + twins[1].cells)
    ]
    for column in columns:
        if any(column in twins for twins in of_nodes) or _holds_directions(table.columns[column.index]):
            continue
        is_before = column.index < min(ends)
        if column.is_time or (column.rises and (is_before or _pairs_repeat(source, target))):
            table.notes.append(note_on_times(f"column {column.index + 1}", f"weight={column.index + 1}"))
        elif not (is_before and column.is_whole):  # an edge's own number, or its layer's
            is_weight = column.is_numeric or table.numbers_share(column.index) > 0.5
            parts.setdefault("weight" if is_weight else "label", column.index)
    return parts


def _pairs_repeat(source: Column, target: Column) -> bool:
    """As those of a log do, and those of a list that is sorted by weight do not."""
    return len(set(zip(source.cells, target.cells, strict=True))) < 0.9 * len(source.cells)


def _weights(table: Table, index: int) -> Floats:
    column = table.filled(index, "weight")
    weight = table.notation.numbers(column, table.name_of(index)).to_numpy()
    if not np.isfinite(weight).all():
        row = int(np.isfinite(weight).argmin())
        raise InputError(
            f"The weight on line {table.lines[row]}, {str(column[row])[:40]!r}, is not a finite number. "
            "Correct it, or set weight=none."
        )
    return weight


def _holds_directions(column: pl.Series) -> bool:
    if column.dtype != pl.String or not column.head(100).str.contains(_ANY_TYPE).any():
        return False
    return column.unique().str.contains(_ANY_TYPE).all()


def _apply_comments(edges: EdgeTable, table: Table) -> None:
    """What the comments of SNAP and KONECT say about the graph."""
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
