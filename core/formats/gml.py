"""GML, through NetworkX."""

import re

from core.formats.content import check_brackets, reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Limits, ReadOptions
from core.formats.records import RecordGraph, attribute_types

# NetworkX reads igraph's 5e-05 as 5 and a key `e`, and knows NaN and Inf only in capitals.
_RESPELLED = re.compile(r'"[^"]*"|\b(?:(directed|multigraph)(?=\s+\d)|(?<!\.)(\d++)(?=[eE][+-]?\d)|(NaN|Inf)\b)')


def read_gml(data: bytes, options: ReadOptions, limits: Limits) -> EdgeTable:
    """The graph in `data`, within `limits`, with the edge attributes that `options` name.

    It is parsed as a directed multigraph, whatever it says: published files repeat edges without saying so, and
    NetworkX forgets which end of an undirected edge came first.
    """
    import networkx as nx  # slow to import, and seldom needed

    limits.check("markup_bytes", len(data), f"The GML file has {len(data):,} bytes")
    check_brackets(data, limits, rb'"[^"]*"')
    with reading("GML file"):
        text = _RESPELLED.sub(_respelled, data.decode())
        parsed = nx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ directed 1 multigraph 1 ", text, count=1), label=None)
    graph, directed = RecordGraph(dict(parsed.nodes(data=True))), bool(parsed.graph.get("stated_directed"))
    for source, target, record in parsed.edges(data=True):
        graph.add_link(source, target, record, directed)
    graph.name_nodes_by("label", "name")
    graph.types = attribute_types(graph.nodes.values())
    return graph.edge_table("gml", options, limits)


def _respelled(match: re.Match[str]) -> str:
    flag, digits, word = match.groups()
    return f"stated_{flag}" if flag else f"{digits}.0" if digits else word.upper() if word else match[0]
