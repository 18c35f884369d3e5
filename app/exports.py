"""Answers as JSON and as GraphML, for a reply or for a command's file."""

from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl

from core.formats.attributes import typed
from core.formats.export import node_frame, with_new_column, write_graphml
from core.formats.network import Network
from worker.answers import Answers


def as_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def graphml_of(network: Network, answers: Answers | None, loops: bool) -> Iterator[bytes]:
    """The graph with its nodes' attributes and answers."""
    nodes = node_frame(network.graph, typed(network.nodes, network.attribute_types))
    for column in pl.concat(answers.frames()).drop("node", "side", strict=False) if answers else ():  # `nodes` has them
        # Gephi shows `label` as a node's name.
        nodes = with_new_column(nodes, column.alias("predicted_label") if column.name == "label" else column)
    return write_graphml(network.graph, nodes, loops)
