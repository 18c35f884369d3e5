"""A graph that was read or made, and is not stored yet."""

import secrets
from dataclasses import dataclass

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
        return cls(network, GraphSummary.of(network, new_id(), name))

    def pack(self) -> Bundle:
        return pack_network(self.network)


def new_id() -> str:
    return secrets.token_hex(10)
