"""Cytoscape's table of edges. It has no columns for their ends, but calls each `source (interaction) target`."""

from dataclasses import replace

import polars as pl

from core.formats import words
from core.formats.table import Table

_EDGE_NAME = r"^(?<source>.+?) \((?<kind>[^()]+)\) (?<target>.+)$"


def with_ends_from_names(table: Table) -> Table:
    """`table` with columns for the three parts of such names after its own, if it is Cytoscape's and lacks ends."""
    names = table.names or []
    place = next((names.index(name) for name in ("shared name", "name") if name in names), None)
    if place is None or not {"SUID", "interaction", "shared name"} & {*names} or words.find(words.TARGET, names):
        return table
    parts = table.columns[place].cast(pl.String).str.extract_groups(_EDGE_NAME).struct.unnest()
    if 2 * parts["source"].null_count() >= len(table):
        return table
    note = f"This is Cytoscape's table of edges. Their source, kind and target were taken from `{names[place]}`."
    return replace(table, columns=[*table.columns, *parts], names=[*names, *parts.columns], notes=[*table.notes, note])
