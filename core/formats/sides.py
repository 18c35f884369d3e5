"""Whether a graph has two sides: as the caller asks, as its source declares, or as its edges show."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from core.formats.colouring import CONVINCING_CYCLES, Colouring
from core.formats.edge_table import EdgeTable
from core.formats.ends import FEW_VALUES
from core.formats.ids import number_nodes
from core.formats.kinds import kinds_named
from core.formats.options import Limits
from core.formats.sided_ids import COLUMN_PREFIXES, MATRIX_PREFIXES, told_apart
from core.things.arrays import Ints
from core.things.edges import Edges
from core.things.errors import InputError
from core.things.graph import NO_SIDE, crosses

MARKERS = ("bipartite", "type", "side")  # the node attributes of NetworkX, of igraph, and of Cavity's own downloads
NOTICED = (
    "The graph was found to have two sides: every edge joins them, in too many cycles for chance. "
    "Set bipartite=false to do without."
)
FEWEST_LOOPS = 3  # one or two may be roots, such as the head of a firm who is listed as their own manager
CHANCE_FACTOR = 3  # a count within this factor of what chance gives is taken to be chance's
SHORTER, FEWEST_APART = 0.1, 10  # the share and the number of the highest ids that only one column has


def with_ends_apart(edges: EdgeTable, bipartite: bool | None, limits: Limits) -> EdgeTable:
    """`edges` with their two columns, or rows and columns, as two sets of nodes, if `bipartite` or the header says.

    `limits` bound the ids.
    """
    if edges.first_side is not None or bipartite is False:
        return edges
    if bipartite and edges.is_matrix and edges.nodes is not None:
        rows, columns = told_apart(edges.nodes, edges.nodes, MATRIX_PREFIXES)
        return replace(
            edges, target=edges.target + len(rows), nodes=pl.concat([rows, columns]), first_side=rows, one_way=None
        )
    if edges.nodes is not None or not (bipartite or (edges.end_names and kinds_named(*edges.end_names) == "two")):
        return edges
    (sources, (source,)), (targets, (target,)) = (number_nodes([ends], limits) for ends in (edges.source, edges.target))
    first, second = told_apart(sources, targets, COLUMN_PREFIXES)
    if not bipartite:
        edges.notes.append(
            "{} and {} name different things, so they are two sides. ".format(*edges.end_names)
            + "Set bipartite=false if they are one set of nodes."
        )
    if first is not sources:
        edges.notes.append("Both sides use the same ids, so ids begin with {} and {}.".format(*COLUMN_PREFIXES))
    nodes = pl.concat([first.cast(pl.String), second.cast(pl.String)])
    source_places, target_places = pl.Series(source), pl.Series(target + len(first))
    return replace(edges, source=source_places, target=target_places, nodes=nodes, first_side=first, is_numbered=True)


def notes_on_shared_numbers(rows: Edges, node_count: int, end_names: tuple[str, ...]) -> list[str]:
    """Columns of numbers with unlike `end_names` may count two kinds of thing, which `rows` would merge.

    Then a row has the same number twice by mere chance, Σᵢ outᵢ·inᵢ / m times in m rows. Among one kind of thing,
    loops are mostly absent or else abound. So as many as chance gives are refused, and any other case gets a note.
    Columns without names must also look like ratings to be refused, since a random graph has such loops too.
    """
    is_unnamed = all(len(name) < 2 for name in end_names)
    if not is_unnamed and kinds_named(*end_names) != "unknown":
        return []
    looped = rows.source[rows.source == rows.target]
    has_loops = len(np.unique(looped)) >= FEWEST_LOOPS
    if is_unnamed and not has_loops:
        return []
    out, into = (np.bincount(ends, minlength=node_count) for ends in (rows.source, rows.target))
    if not (by_chance := (out * into).sum() / len(rows)):
        return []
    columns = " and ".join(end_names) or "the two columns"
    is_chance = has_loops and by_chance / CHANCE_FACTOR <= len(looped) <= by_chance * CHANCE_FACTOR
    if is_chance and (not is_unnamed or _look_like_ratings(rows)):
        raise InputError(
            f"The numbers in {columns} may count different things. Set bipartite=true if they do, "
            "or bipartite=false if a number means the same node in both."
        )
    note = f"A number was taken for the same node in {columns}. Set bipartite=true if they count different things."
    return [note] if (is_chance and not end_names) or not is_unnamed else []


def _look_like_ratings(rows: Edges) -> bool:
    """They have a few different weights, and one column's numbers end well before the other's."""
    shorter, longer = sorted((int(rows.source.max()), int(rows.target.max())))
    ends_before = longer - shorter >= max(SHORTER * longer, FEWEST_APART)
    return ends_before and rows.weight is not None and len(np.unique(rows.weight)) <= FEW_VALUES


def marked_sides(attributes: Iterable[pl.Series]) -> dict[str, Ints]:
    """The sides that each of the MARKERS among the nodes' `attributes` gives, if it has two values.

    Side 0 has the value that sorts first, as 0, false and left do.
    """
    by_name, marked = {column.name.casefold(): column for column in attributes}, {}
    for name in (name for name in MARKERS if name in by_name):
        marks = by_name[name].cast(pl.String).str.to_lowercase().replace(["false", "true"], ["0", "1"])
        if marks.drop_nulls().n_unique() == 2:
            marked[name] = (marks.rank("dense").cast(pl.Int8) - 1).fill_null(NO_SIDE).to_numpy(writable=True)
    return marked


def find_sides(
    rows: Edges,
    node_count: int,
    bipartite: bool | None,
    declared: Iterable[Ints] = (),
    ids: Any = None,
    order: Ints | None = None,
) -> tuple[Ints | None, list[str]]:
    """Each node's side, or None if there are no two, and notes on how that was decided.

    Parameters
    ----------
    rows, node_count
        The graph, before its rows are joined.
    bipartite
        What the caller asks for. By default the edges alone give sides only where that is no accident.
    declared
        Sides that the source may mean. The first that every edge crosses holds.
    ids
        The nodes' names, for a refusal.
    order
        As for `Colouring.sides`.
    """
    if bipartite is False:
        return None, []
    rows = rows.without_zeros()
    if (side := next((side for side in declared if crosses(side, rows)), None)) is not None:
        return side, []
    colouring = Colouring.of(rows, node_count)
    if colouring.clash is None:
        if bipartite:
            return colouring.sides(order), ["The two sides were told from the edges."]
        if colouring.cycles >= CONVINCING_CYCLES:
            return colouring.sides(order), [NOTICED]
    elif bipartite:
        ends = (int(ends[colouring.clash]) for ends in (rows.source, rows.target))
        first, second = (str(end if ids is None else ids[end])[:40] for end in ends)
        raise InputError(
            f"bipartite=true, but the graph has no two sides: the edge between {first!r} and {second!r} closes a cycle "
            "of odd length. Leave `bipartite` out. Or, if an edge's two ends name different things, send a table of "
            "the edges alone."
        )
    return None, []
