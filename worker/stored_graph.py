"""A network as a bundle of arrays. The names here are the stored format's, and do not follow core's.

Format 1 has no loops, no sides and no types of attributes. It also holds a layout, which is not read.
"""

import polars as pl

from core.formats.network import Network
from core.formats.reading import Reading
from core.things.arrays import Array
from core.things.edges import Edges
from core.things.graph import Cleanup, Graph
from worker.arrayfile import Bundle, pack_frame, unpack_frame


def pack_network(network: Network) -> Bundle:
    graph, cleanup, reading = network.graph, network.graph.cleanup, network.reading
    arrays = _pack_edges(graph.edges, "") | _pack_edges(graph.loops, "loop_")
    arrays |= {"side": graph.side, "nodes": pack_frame(network.nodes), "listed": network.listed}
    meta = {
        "directed": graph.directed,
        "edge_labels": graph.edge_labels,
        "side_names": graph.side_names,
        "attribute_types": network.attribute_types,
        "cleanup": {
            "self_loops": cleanup.self_loops,
            "repeated_edges": cleanup.repeated_edges,
            "zero_weights": cleanup.zero_weights,
        },
        "reading": {
            "format": reading.format,
            "columns": reading.columns,
            "direction": reading.direction,
            "notes": reading.notes,
        },
    }
    return Bundle({name: array for name, array in arrays.items() if array is not None}, meta)


def unpack_network(bundle: Bundle) -> Network:
    arrays, meta = bundle.arrays, bundle.meta
    nodes: pl.DataFrame = unpack_frame(arrays["nodes"])
    edges, cleanup, reading = _unpack_edges(arrays, ""), meta["cleanup"], meta["reading"]
    if bundle.version == 1:  # its direction shows only in its layout's two columns of degrees
        loops, directed = edges[:0], arrays["degrees"].shape[1] == 2
    else:
        loops, directed = _unpack_edges(arrays, "loop_"), meta["directed"]
    graph = Graph(
        len(nodes),
        edges,
        loops,
        directed,
        tuple(meta["edge_labels"]),
        None,
        nodes["node"],
        Cleanup(cleanup["self_loops"], cleanup["repeated_edges"], cleanup.get("zero_weights", 0)),
    )
    # Earlier releases stored the sides that a file declared, whatever its edges did.
    graph = graph.with_sides_if_crossed(arrays.get("side"), tuple(meta.get("side_names", ())))
    read = Reading(reading["format"], reading["columns"], reading["direction"], reading["notes"])
    types = meta.get("attribute_types", dict.fromkeys(nodes.columns[1:], "string"))
    return Network(graph, nodes, arrays["listed"], read, types)


def _pack_edges(edges: Edges, prefix: str) -> dict[str, Array | None]:
    columns = {"source": edges.source, "target": edges.target, "weight": edges.weight, "label": edges.label}
    return {prefix + name: column for name, column in columns.items()}


def _unpack_edges(arrays: dict[str, Array], prefix: str) -> Edges:
    source, target = arrays[f"{prefix}source"], arrays[f"{prefix}target"]
    return Edges(source, target, arrays.get(f"{prefix}weight"), arrays.get(f"{prefix}label"))
