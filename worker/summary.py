"""What the API says of a stored graph."""

from datetime import UTC, datetime

import numpy as np
from pydantic import BaseModel, Field

from core.formats.network import Network


class Cleanup(BaseModel):
    self_loops: int = Field(description="Rows from a node to itself. They are kept, but no model uses them.")
    repeated_edges: int = Field(description="Rows that were joined to another.")
    zero_weights: int = Field(default=0, description="Rows, or sums of rows, that were left out for weighing zero.")


class Reading(BaseModel):
    """How a file was read."""

    format: str
    columns: dict[str, str]
    direction: str
    notes: list[str]


class GraphSummary(BaseModel):
    id: str
    name: str | None = Field(description="The uploaded file's name.")
    created_at: datetime
    node_count: int
    edge_count: int = Field(description="Distinct pairs without loops: ordered if directed, and once for each label.")
    directed: bool
    edge_labels: list[str]
    weighted: bool = Field(description="Counts of repeated rows are weights too.")
    sides: list[int] | None = Field(default=None, description="The nodes on each side, if the graph has two.")
    node_attributes: list[str] = Field(description="Names that `truth` and `known` can take.")
    cleanup: Cleanup
    reading: Reading

    @classmethod
    def of(cls, network: Network, graph_id: str, name: str | None) -> "GraphSummary":
        graph, cleanup, reading = network.graph, network.graph.cleanup, network.reading
        return cls(
            id=graph_id,
            name=name,
            created_at=datetime.now(UTC),
            node_count=graph.node_count,
            edge_count=graph.edge_count,
            directed=graph.directed,
            edge_labels=list(graph.edge_labels),
            weighted=graph.weight is not None,
            sides=None if graph.side is None else [int(np.count_nonzero(graph.side == side)) for side in (0, 1)],
            node_attributes=network.nodes.columns[1:],
            cleanup=Cleanup(
                self_loops=cleanup.self_loops, repeated_edges=cleanup.repeated_edges, zero_weights=cleanup.zero_weights
            ),
            reading=Reading(
                format=reading.format, columns=reading.columns, direction=reading.direction, notes=reading.notes
            ),
        )
