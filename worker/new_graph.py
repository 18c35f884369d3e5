"""A graph that was read or made, and is not stored yet."""

import secrets
from dataclasses import dataclass, replace

from core.formats.network import Network
from worker.arrayfile import Bundle
from worker.stored_graph import pack_network
from worker.summary import GraphSummary


@dataclass(frozen=True)
class NewGraph:
    network: Network
    summary: GraphSummary

    @classmethod
    def of(cls, network: Network, name: str | None) -> "NewGraph":
        if name is None and network.reading.format == "generated":
            name = f"Generated, {network.graph.node_count:,} nodes"
        return cls(network, GraphSummary.of(network, new_id(), name))

    def named(self, name: str | None) -> "NewGraph":
        """Without a `name`, it keeps the one that it has."""
        return replace(self, summary=self.summary.model_copy(update={"name": name})) if name else self

    def pack(self) -> Bundle:
        return pack_network(self.network)


def new_id() -> str:
    return secrets.token_hex(10)
