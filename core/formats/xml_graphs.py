"""GraphML, GEXF and XGMML.

NetworkX's readers lose defaults, nested graphs and the kinds of edges, and refuse much that Gephi and Neo4j write.
"""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from core.formats.content import SET_ENCODING, reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Format, Limits, ReadOptions
from core.formats.records import Record, RecordGraph
from core.things.errors import InputError

_NAMES = {"graphml": "GraphML", "gexf": "GEXF", "xgmml": "XGMML"}
_TYPES = {
    name: kind
    for kind, names in {
        "long": "long int integer short byte biginteger",
        "double": "double float real bigdecimal",
        "boolean": "boolean",
    }.items()
    for name in names.split()
}
_ONE_WAY = {"true": True, "1": True, "directed": True, "false": False, "0": False, "undirected": False, "mutual": False}


def read_xml_graph(data: bytes, kind: Format, options: ReadOptions, limits: Limits) -> EdgeTable:
    """The graph in `data`, a file of this `kind`, within `limits`, with the edge attributes that `options` name."""
    limits.check("markup_bytes", len(data), f"The {_NAMES[kind]} file has {len(data):,} bytes")
    with reading(f"{_NAMES[kind]} file"):
        root = _parsed(data.lstrip(), limits)
    graphs = [root] if root.tag == "graph" else root.findall("graph")
    if not graphs:
        raise InputError(f"The {_NAMES[kind]} file has no graph.")
    if graphs[0].find(".//hyperedge") is not None:
        raise InputError("The graph has hyperedges. Send a table of hyperedge and member, with bipartite=true.")
    graph = (
        _graphml(root, graphs[0], limits)
        if kind == "graphml"
        else _gexf(graphs[0], limits)
        if kind == "gexf"
        else _xgmml(graphs[0])
    )
    if len(graphs) > 1:
        graph.notes.append(f"Only the first of the file's {len(graphs):,} graphs was read.")
    return graph.edge_table(kind, options, limits)


def _parsed(data: bytes, limits: Limits) -> Element:
    """The root, with the tags' namespaces left off."""
    depth, events = 0, ElementTree.iterparse(io.BytesIO(data), events=("start", "end"))
    try:
        for event, element in events:
            depth += 1 if event == "start" else -1
            if depth > limits.nesting:
                limits.check("nesting", depth, f"XML elements are nested {depth} deep")
            if event == "end":
                element.tag = element.tag.rpartition("}")[2]
    except DefusedXmlException:
        raise InputError("The XML declares entities, which are never expanded. Remove its DOCTYPE.") from None
    except InputError:
        raise
    except (LookupError, ValueError):
        raise InputError(f"The XML is in an encoding that must be named. {SET_ENCODING}") from None
    except ElementTree.ParseError:
        data.decode()  # the likelier cause, which has its own message
        raise
    root: Element = element
    return root


def _one_way(default: bool, *stated: str | None) -> bool:
    return next((_ONE_WAY[word.lower()] for word in stated if word and word.lower() in _ONE_WAY), default)


def _own(element: Element, *names: str) -> Record:
    return {name: element.attrib[name] for name in names if name in element.attrib}


def _check_defaults(graph: Element, defaults: dict[str, Record], limits: Limits) -> None:
    size = sum(8 * len(record) * sum(1 for _ in graph.iter(tag)) for tag, record in defaults.items() if record)
    limits.check("markup_bytes", size, f"Written out for each node and edge, the defaults take {size:,} bytes")


def _graphml(root: Element, top: Element, limits: Limits) -> RecordGraph:
    graph, names, defaults = RecordGraph(), {}, {"node": Record(), "edge": Record()}
    for key in root.findall("key"):
        names[key.get("id")] = name = key.get("attr.name") or key.get("id", "")
        for tag in defaults.keys() & {key.get("for")} if key.get("for", "all") != "all" else defaults:
            if default := (key.findtext("default") or "").strip():
                defaults[tag][name] = default
            if tag == "node":
                graph.types[name] = _TYPES.get(key.get("attr.type", "").lower(), "string")
    _check_defaults(top, defaults, limits)

    def record_of(element: Element) -> Record:
        record = defaults[element.tag] | _own(element, "label")  # Gephi's kind of edge, and Neo4j's type
        for data in element.findall("data"):
            if len(data):
                record |= _drawn(data)
            elif data.text:
                name = names.get(data.get("key"), data.get("key", ""))  # Neo4j declares no keys
                if name == "label" and record.get(name, data.text) != data.text and name in element.attrib:
                    record["kind"] = record[name]
                record[name] = data.text
        return record

    for level, directed in _levels(top, False):
        for node in level.findall("node"):
            graph.nodes.setdefault(node.get("id"), {}).update(record_of(node))
        for edge in level.findall("edge"):
            one_way = _one_way(directed, edge.get("directed"), edge.get("type"))
            graph.add_link(edge.get("source"), edge.get("target"), record_of(edge), one_way)
        if level is not top and not graph.notes:
            graph.notes.append("The nodes and edges of nested graphs belong to the one graph.")
    # igraph numbers the nodes n0, n1, …, and keeps their names under this key.
    if "name" in (names.get("v_name"), names.get("name")) and list(graph.nodes) == [
        f"n{number}" for number in range(len(graph.nodes))
    ]:
        graph.name_nodes_by("name")
    return graph


def _levels(graph: Element, directed: bool) -> Iterator[tuple[Element, bool]]:
    """`graph` and those within it, and whether the edges of each are directed by default."""
    directed = _one_way(directed, graph.get("edgedefault"))
    yield graph, directed
    for inner in graph.findall("*/graph"):
        yield from _levels(inner, directed)


def _drawn(data: Element) -> Record:
    """yEd keeps labels and places within its drawings."""
    record: Record = {}
    for part in data.iter():
        if part.tag == "Geometry":
            record = _own(part, "x", "y") | record
        elif part.tag == "Shape" and "type" in part.attrib:
            record.setdefault("shape_type", part.get("type"))
        elif part.tag in ("NodeLabel", "EdgeLabel") and (part.text or "").strip():
            record.setdefault("label", part.text)
    return record


def _gexf(top: Element, limits: Limits) -> RecordGraph:
    graph, defaults = RecordGraph(types={"label": "string"}), {"node": Record(), "edge": Record()}
    titles: dict[tuple[str, str | None], str] = {}
    for group in top.findall("attributes"):
        tag = "edge" if group.get("class") == "edge" else "node"
        for attribute in group.findall("attribute"):
            titles[tag, attribute.get("id")] = title = attribute.get("title") or attribute.get("id", "")
            if default := attribute.findtext("default"):
                defaults[tag][title] = default
            if tag == "node":
                graph.types[title] = _TYPES.get(attribute.get("type", "").lower(), "string")
    _check_defaults(top, defaults, limits)
    changing: set[str] = set()

    def record_of(element: Element, *own: str) -> Record:
        record: Record = {}
        for value in (value for values in element.findall("attvalues") for value in values):
            key = value.get("for", value.get("id", ""))
            title = titles.get((element.tag, key), key)
            if title in record:
                changing.add(title)
            record[title] = value.get("value")
        return defaults[element.tag] | _own(element, *own) | record

    for node in top.iter("node"):
        graph.nodes.setdefault(node.get("id"), {}).update(record_of(node, "label", "pid", "start", "end"))
    directed = _one_way(False, top.get("defaultedgetype"))
    for edge in top.iter("edge"):
        record = record_of(edge, "weight", "label", "kind", "start", "end")
        graph.add_link(edge.get("source"), edge.get("target"), record, _one_way(directed, edge.get("type")))
    if top.get("mode") == "dynamic":
        graph.notes.append("The graph changes over time. Its nodes and edges of all times were taken together.")
    if changing:
        graph.notes.append(f"Of values that change, the last was kept: {', '.join(sorted(changing)[:20])}.")
    return graph


def _xgmml(top: Element) -> RecordGraph:
    graph, directed = RecordGraph(types={"label": "string"}), _one_way(False, top.get("directed"))

    def record_of(element: Element, *own: str) -> Record:
        values = {att.get("name", ""): att.get("value") for att in element.findall("att")}
        return _own(element, *own) | values

    for node in top.iter("node"):
        if name := node.get("id", node.get("label")):  # a group repeats its members by reference
            graph.nodes.setdefault(name, {}).update(record_of(node, "label"))
            for att in node.findall("att"):
                stated = att.get("{http://www.cytoscape.org}type", att.get("type", ""))
                graph.types[att.get("name", "")] = _TYPES.get(stated.lower(), "string")
    for edge in top.iter("edge"):
        if "source" in edge.attrib:
            one_way = _one_way(directed, edge.get("{http://www.cytoscape.org}directed"))
            graph.add_link(edge.get("source"), edge.get("target"), record_of(edge, "weight", "label"), one_way)
    graph.name_nodes_by("label", "name")
    return graph
