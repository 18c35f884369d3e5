"""GML, through NetworkX."""

import re

from core.formats.content import check_brackets, reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Limits, ReadOptions
from core.formats.records import RecordGraph, attribute_types
from core.things.errors import InputError

# NetworkX reads igraph's 5e-05 as 5 and a key `e`, and knows NaN and Inf only in capitals. It refuses Gephi's unquoted
# Creator, most strings of several lines, and parallel edges with one `key`.
_RESPELLED = re.compile(
    r'(?m)#.*|("[^"]*")|\b(?:(directed|multigraph|key)(?=\s+\d)|(?<!\.)(\d++)(?=[eE][+-]?\d)|(NaN|Inf)\b'
    r'|Creator[ \t]++[^"\n\[\]]++$)'
)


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
        text = re.sub(r"\bgraph\s*\[", "graph [ directed 1 multigraph 1 ", text, count=1)
        try:
            parsed = nx.parse_gml(text, label=None)
        except nx.NetworkXError as error:
            if fault := re.search(r"node id .* is duplicated|edge #\d+ has undefined .*", str(error)):
                raise InputError(f"In the GML file, {fault[0][:100]}. Declare each node once.") from None
            raise
    graph, directed = RecordGraph(dict(parsed.nodes(data=True))), bool(parsed.graph.get("stated_directed"))
    for source, target, record in parsed.edges(data=True):
        record.pop("stated_key", None)
        graph.add_link(
            source, target, record, bool(record.pop("stated_directed", directed))
        )  # as in Gephi's mixed graphs
    for record in graph.nodes.values():
        record |= {flag: record.pop(f"stated_{flag}") for flag in ("key", "directed") if f"stated_{flag}" in record}
    graph.name_nodes_by("label", "name")
    graph.types = attribute_types(graph.nodes.values())
    return graph.edge_table("gml", options, limits)


def _respelled(match: re.Match[str]) -> str:
    string, flag, digits, word = match.groups("")
    if string:
        return re.sub(r"\r?\n", "&#10;", string) if "\n" in string else string
    return f"stated_{flag}" if flag else f"{digits}.0" if digits else word.upper()
