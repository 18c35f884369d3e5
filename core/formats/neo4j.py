"""Neo4j's CSV. APOC writes rows of nodes and rows of edges into one table; neo4j-admin has a file for each."""

import re
from dataclasses import replace

import polars as pl

from core.formats.table import Table
from core.things.errors import InputError

_PARTS = {"source": r"_start|.*:START_ID(\(.*\))?", "target": r"_end|.*:END_ID(\(.*\))?", "kind": "_type|.*:TYPE"}


def split_export(table: Table) -> tuple[Table, list[pl.Series] | None]:
    """The edges of `table`, and the ids and attributes of the nodes that it lists. None if it is not Neo4j's."""
    names = table.names or []
    places = {
        part: index
        for part, pattern in _PARTS.items()
        for index, name in enumerate(names)
        if re.fullmatch(pattern, name, re.IGNORECASE)
    }
    if not {"source", "target"} <= places.keys():
        return table, None
    part_at = {index: part for part, index in places.items()}
    # A property is headed `name:type`.
    names = [part_at.get(index, name.partition(":")[0]) for index, name in enumerate(names)]
    names = ["_id" if name.lower() == "_id" else name for name in names]
    notes = [*table.notes, "This is Neo4j's CSV. Its relationships' types are the column `kind`."]
    table, is_edge = replace(table, names=names, notes=notes), table.columns[places["source"]].is_not_null()
    if "_id" not in names or is_edge.all():
        return table, []
    if not is_edge.any():
        raise InputError("Neo4j's export has nodes, but no relationships.")
    key, nodes, edges = names.index("_id"), table.filtered(~is_edge), table.filtered(is_edge)
    if nodes.columns[key].null_count():
        raise InputError("A row of Neo4j's export has neither `_id` nor `_start`. Complete or remove it.")
    # A column belongs to the rows that fill it, wherever it stands.
    of_nodes = [key, *(index for index, column in enumerate(nodes.columns) if column.count() and index != key)]
    of_edges = [index for index, column in enumerate(edges.columns) if column.count() or index in part_at]
    edges = replace(edges, columns=[edges.columns[k] for k in of_edges], names=[names[k] for k in of_edges])
    return edges, [nodes.columns[index].alias(names[index]) for index in of_nodes]
