"""Short ways to say what tests of the readers often say."""

import re

import networkx as nx
import pytest

from core.api import InputError, ReadOptions, read_network
from core.formats.export import edge_frame

_FLAGS = {"true": True, "false": False}


def read(content, nodes=None, **options):
    return read_network(content.encode() if isinstance(content, str) else content, ReadOptions(**options), nodes)


def rows(content, **options):
    """The edges as tuples of their ends as text, their weight and their label."""
    network = read(content, **options)
    return edge_frame(network.graph, network.ids.cast(str)).rows()


def pairs(edges):
    return {frozenset(map(str, edge[:2])) for edge in edges}


def notes(content, **options):
    return " ".join(read(content, **options).reading.notes)


def lines(table, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in table)


def advice(message):
    """The sets of options that a refusal offers."""
    offers = re.findall(r"\b([a-z]+)=([\w-]+)(?: and ([a-z]+)=(\w+))?", message)
    return [{name: _FLAGS.get(value, value) for name, value in (offer[:2], offer[2:]) if name} for offer in offers]


def offered(content, **options):
    """The advice in the refusal of `content`."""
    with pytest.raises(InputError) as refusal:
        read(content, **options)
    return advice(str(refusal.value))


def sample_graph(seed=0, name=str, nodes=40, edges=160):
    graph = nx.gnm_random_graph(nodes, edges, seed)
    graph.remove_nodes_from(list(nx.isolates(graph)))
    return nx.relabel_nodes(graph, name)
