"""One NetworkX graph, written in each format by the libraries that people use."""

import gzip
import io
import json
import zipfile

import networkx as nx
import numpy as np
import scipy.io
from scipy import sparse


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(content):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("graph.dat", content)
            archive.writestr("__MACOSX/._graph.dat", "")

    return written(write)


def _edges(graph):
    return nx.to_pandas_edgelist(graph)


def _matrix(graph):
    return nx.to_scipy_sparse_array(graph)


EDGE_LISTS = {
    "csv": lambda graph: _edges(graph).to_csv(index=False).encode(),
    "tsv": lambda graph: _edges(graph).to_csv(index=False, sep="\t").encode(),
    "row numbers": lambda graph: _edges(graph).to_csv().encode(),
    "spaces": lambda graph: written(lambda file: nx.write_weighted_edgelist(graph, file)),
    "networkx": lambda graph: written(lambda file: nx.write_edgelist(graph, file)),
    "excel": lambda graph: written(lambda file: _edges(graph).to_excel(file, index=False)),
    "parquet": lambda graph: written(_edges(graph).to_parquet),
}
WITH_NODES = {
    "adjacency": lambda graph: nx.to_pandas_adjacency(graph).to_csv().encode(),
    "gml": lambda graph: written(lambda file: nx.write_gml(graph, file)),
    "graphml": lambda graph: written(lambda file: nx.write_graphml(graph, file)),
    "gexf": lambda graph: written(lambda file: nx.write_gexf(graph, file)),
    "pajek": lambda graph: written(lambda file: nx.write_pajek(graph, file)),
    "json": lambda graph: json.dumps(nx.node_link_data(graph)).encode(),
    "mtx": lambda graph: written(lambda file: scipy.io.mmwrite(file, _matrix(graph))),
    "npz": lambda graph: written(lambda file: sparse.save_npz(file, _matrix(graph))),
}
WRITERS = EDGE_LISTS | WITH_NODES
PACKINGS = (bytes, gzip.compress, zipped)


def random_graph(kind, seed):
    """Weighted, with a node that has no edges. A matrix file's nodes are its row numbers."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(12, 40))
    graph = nx.gnm_random_graph(count, 3 * count, seed, directed=seed % 2 == 1)
    graph.add_node(count)
    for *_, data in graph.edges(data=True):
        data["weight"] = int(rng.integers(1, 40)) / 4
    name = {"npz": str, "mtx": lambda node: str(node + 1)}.get(kind, "n{}".format if seed % 3 else "{:03}".format)
    return nx.relabel_nodes(graph, name)
