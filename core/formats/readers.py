"""Hands a file to the reader of its format."""

from dataclasses import replace
from typing import Any

import polars as pl

from core.formats.adjacency import read_adjacency
from core.formats.array_graphs import read_array_graph
from core.formats.content import UnreadableError, parse_json, unpack
from core.formats.delimited import read_text
from core.formats.dot import read_dot
from core.formats.edge_list import read_edge_list
from core.formats.edge_table import EdgeTable
from core.formats.false_tables import check_not_false_table
from core.formats.gml import read_gml
from core.formats.json_graphs import read_json_graph
from core.formats.neighbour_cells import without_colons
from core.formats.neighbours import could_list_neighbours, read_neighbours
from core.formats.options import Limits, ReadOptions
from core.formats.pajek import read_pajek
from core.formats.signs import binary_format, detect
from core.formats.table import read_table, table_of
from core.formats.triangle import read_triangle
from core.formats.ucinet import read_dl
from core.formats.wide import read_wide_table
from core.formats.xml_graphs import read_xml_graph
from core.things.errors import InputError

_TABLES = ("edgelist", "adjacency", "adjlist", "sif")  # which have no sign at their start


def read_edges(given: Any, options: ReadOptions, limits: Limits) -> EdgeTable:
    """What the bytes or the parsed JSON that are `given` say of a graph, as `options` ask and within `limits`."""
    if not isinstance(given, bytes):
        return read_json_graph(given, options, limits)
    notes: list[str] = []
    data = unpack(given, limits, options.encoding, notes)
    try:
        edges = _read_file(data, options, limits)
    except UnreadableError:
        if options.format in (None, *_TABLES) or binary_format(data) or detect(data) == options.format:
            raise
        raise InputError(f"The file is not of format={options.format}. Leave `format` out.") from None
    return replace(edges, notes=notes + edges.notes)


def _read_file(data: bytes, options: ReadOptions, limits: Limits) -> EdgeTable:
    """Of a workbook or an array, `format` says only what the cells mean."""
    match kind := binary_format(data) or options.format or detect(data):
        case "json":
            return read_json_graph(parse_json(data, limits), options, limits)
        case "graphml" | "gexf" | "xgmml":
            return read_xml_graph(data, kind, options, limits)
        case "gml":
            return read_gml(data, options, limits)
        case "dot":
            return read_dot(data, options, limits)
        case "dl":
            return read_dl(data, limits)
        case "pajek":
            return read_pajek(data, limits)
        case "mtx" | "npz" | "mat":
            return read_array_graph(data, kind, options, limits)
        case "excel" | "parquet":
            return _read_sheet(data, options, limits)
        case _:
            return _read_delimited(data, options, limits)


def _read_sheet(data: bytes, options: ReadOptions, limits: Limits) -> EdgeTable:
    table = replace(read_table(data, limits, options.sheet), decimal=options.decimal)
    if table.names is None and len(table.columns) > 1:
        cells = pl.DataFrame(table.columns).write_csv(include_header=False, separator="\t")
        if lists := read_neighbours(read_text(cells.encode(), limits), options, limits):
            return replace(lists, notes=table.notes + lists.notes[1:])  # a sheet has no separator
    return read_edge_list(table, options)


def _read_delimited(data: bytes, options: ReadOptions, limits: Limits) -> EdgeTable:
    is_plain = options.format in (None, "adjacency") and options.header is None and options.decimal is None
    wide = read_wide_table(data, limits) if is_plain else None
    if wide and not could_list_neighbours(wide) and (matrix := read_adjacency(wide, options)):
        return matrix
    if options.format in (None, "adjlist") and not options.source and (lists := without_colons(data)):
        data, options = lists, replace(options, format="adjlist")
    text = read_text(data, limits)
    if options.format is None:
        check_not_false_table(data, text)
    if edges := read_triangle(text, options) or read_neighbours(text, options, limits):
        return edges
    return read_edge_list(replace(table_of(text, limits), decimal=options.decimal), options)
