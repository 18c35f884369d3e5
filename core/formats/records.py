"""Nodes and edges as records with attributes, which is how JSON, GML, DOT and the XML formats list them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from core.formats import words
from core.formats.edge_table import EdgeTable
from core.formats.notation import Notation
from core.formats.options import NO_COLUMN, Limits, ReadOptions
from core.things.errors import InputError

Record = dict[str, Any]
SCALARS = (str, int, float, bool)
LABEL_RIVALS = 10  # attributes, each of which takes a pass over the edges
_TYPE_NAMES = {
    frozenset(types): name
    for types, name in (([bool], "boolean"), ([int], "long"), ([float], "double"), ([int, float], "double"))
}


@dataclass
class RecordGraph:
    """What a reader has collected. An edge may name a node that is not declared."""

    nodes: dict[Any, Record] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # of the nodes' attributes, as GraphML calls them
    notes: list[str] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    one_way: list[bool] = field(default_factory=list)

    def add_link(self, source: Any, target: Any, record: Record, one_way: bool) -> None:
        """An edge from `source` to `target` with the attributes in `record`, which is `one_way` or undirected."""
        self.sources.append(source)
        self.targets.append(target)
        self.records.append(record)
        self.one_way.append(one_way)

    def name_nodes_by(self, *attributes: str) -> None:
        """Where ids are mere serial numbers, the first of the `attributes` that tells all nodes apart replaces them."""
        for attribute in attributes:
            names = {node: record.get(attribute) for node, record in self.nodes.items()}
            distinct = {str(name) for name in names.values() if type(name) in (str, int, float) and name != ""}
            if names and len(distinct) == len(names):
                self.sources, self.targets = (
                    [names.get(end, end) for end in ends] for ends in (self.sources, self.targets)
                )
                self.nodes = {names[node]: {"id": node, **record} for node, record in self.nodes.items()}
                self.notes.append(f"The nodes are called by their `{attribute}`.")
                return
            if distinct:
                self.notes.append(f"The nodes are not called by their `{attribute}`, since it repeats or is missing.")

    def edge_table(self, kind: str, options: ReadOptions, limits: Limits) -> EdgeTable:
        """As a file of this `kind`, with the edge attributes that `options` name, within `limits`."""
        edges = EdgeTable(
            kind,
            id_column(self.sources, "Edge"),
            id_column(self.targets, "Edge"),
            one_way=np.array(self.one_way, bool),
            nodes=id_column(list(self.nodes), "Node"),
            attributes=attribute_columns(list(self.nodes.values()), limits),
            attribute_types=self.types,
            notes=self.notes,
        )
        add_edge_attributes(edges, self.records, options)
        return edges


def shown(value: Any) -> str:
    """A parsed `value` as JSON writes it, for a message."""
    return json.dumps(value, ensure_ascii=False, default=str)[:40]


def text_column(values: Iterable[Any], name: str = "") -> pl.Series:
    """A column with this `name`, of the `values` that are scalars as text. Anything else is missing."""
    return pl.Series(name, [str(value) if isinstance(value, SCALARS) else None for value in values], pl.String)


def id_column(values: Sequence[Any], what: str) -> pl.Series:
    """`values` as node ids. `what` names one of them in a refusal."""
    if not set(map(type, values)) <= {str, int, float} or "" in values:
        index = next(k for k, value in enumerate(values) if type(value) not in (str, int, float) or value == "")
        fault = "lacks" if values[index] is None else f"has {shown(values[index])} for"
        raise InputError(f"{what} {index + 1} {fault} a node id. An id is text or a number, and not empty.")
    return pl.Series([str(value) for value in values], dtype=pl.String)


def attribute_columns(records: Sequence[Record], limits: Limits, skip: str = "") -> list[pl.Series]:
    """A column for each scalar field of the `records` but `skip`, within `limits`."""
    names = list(
        dict.fromkeys(
            name for record in records for name, value in record.items() if isinstance(value, SCALARS) and name != skip
        )
    )
    limits.check(
        "markup_bytes",
        8 * len(names) * len(records),
        f"The nodes' attributes make {len(names) * len(records):,} cells of 8 bytes",
    )
    cells: dict[str, list[Any]] = {name: [None] * len(records) for name in names}
    for row, record in enumerate(records):  # most records may lack most fields
        for name, value in record.items():
            if isinstance(value, SCALARS) and name != skip:
                cells[name][row] = str(value)
    return [pl.Series(str(name), cells.pop(name), pl.String) for name in names]


def attribute_types(records: Iterable[Record]) -> dict[str, str]:
    """What GraphML calls the type of each field of the parsed `records`."""
    found: dict[str, set[type]] = {}
    for record in records:
        for name, value in record.items():
            if isinstance(value, SCALARS):
                found.setdefault(name, set()).add(type(value))
    return {name: _TYPE_NAMES.get(frozenset(types), "string") for name, types in found.items()}


def add_edge_attributes(
    edges: EdgeTable, records: Sequence[Record], options: ReadOptions, used: Iterable[str] = ()
) -> None:
    """Give `edges` the weights and labels in their `records`, as `options` name them. Some are `used` already."""
    names = [str(name) for name in dict.fromkeys(name for record in records for name in record)]
    for part, asked in (("weight", options.weight), ("label", options.label)):
        if asked not in (None, NO_COLUMN, *names):
            raise InputError(
                f"{part}={asked} names no edge attribute. The edges have {', '.join(names[:12]) or 'none'}."
            )

    def column(name: str) -> pl.Series:
        return text_column((record.get(name) for record in records), name)

    weights = [options.weight] if options.weight else _fitting(names, "weight")[:1]
    for name in set(weights) - {NO_COLUMN}:
        cells = column(name)
        if count := cells.null_count():
            edges.notes.append(f"{count:,} edge(s) have no `{name}`, and got a weight of 1.")
        weight = Notation(options.decimal, notes=edges.notes).numbers(cells.fill_null("1"), name)
        if (bad := ~weight.is_finite().fill_null(False)).any():
            raise InputError(
                f"Edge {(bad.arg_max() or 0) + 1} has a weight that is not a finite number. "
                "Correct it, or set weight=none."
            )
        edges.columns["weight"], edges.weight = name, weight.to_numpy()
    labels = [options.label] if options.label else _fitting(names, "label")[:LABEL_RIVALS]
    if labels and options.label != NO_COLUMN:
        columns = list(map(column, labels))
        edges.label = columns[words.first_with_classes(columns)]
        edges.columns["label"] = edges.label.name
    if ignored := [name for name in names if name not in (*edges.columns.values(), *used, "id")]:
        edges.notes.append(f"Edge attributes that are not used: {', '.join(ignored[:20])}.")


def _fitting(names: list[str], part: str) -> list[str]:
    """Those that could be the `part` of an edge, the likeliest first."""
    patterns = [words.WEIGHT] if part == "weight" else [words.LABEL, words.RELATION]
    fitting = [name for pattern in patterns for name in names if pattern.fullmatch(words.plain(name))]
    return sorted(fitting, key=lambda name: name != part)
