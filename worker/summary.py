"""What the API says of a stored graph, and of how files were read."""

from datetime import UTC, datetime

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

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


class GraphReading(Reading):
    cleanup: Cleanup

    @classmethod
    def of(cls, network: Network) -> "GraphReading":
        cleanup = Cleanup.model_validate(network.graph.cleanup, from_attributes=True)
        return cls(**dict(Reading.model_validate(network.reading, from_attributes=True)), cleanup=cleanup)


class TableReading(BaseModel):
    """How a table of nodes was read."""

    model_config = ConfigDict(from_attributes=True)

    format: str
    columns: dict[str, str]
    notes: list[str]


class JobReading(BaseModel):
    """How a job's files were read, by their fields. The notes on `nodes` are among the graph's."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, TableReading] = Field(init=False)

    graph: GraphReading


class GraphSummary(BaseModel):
    id: str
    name: str | None = Field(description="By default the file's. Null if it came without one.")
    owner: str | None = Field(default=None, description="Null on a server without tokens.")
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
        graph, reading = network.graph, GraphReading.of(network)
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
            cleanup=reading.cleanup,
            reading=Reading(**reading.model_dump(exclude={"cleanup"})),
        )
