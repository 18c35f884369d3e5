"""POST /v1/generate"""

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from core.formats.network import Network
from core.formats.options import Limits
from core.formats.reading import Reading
from core.searching.memory import BASE_MEMORY, model_memory
from core.tasks.generate import generate
from core.things.model import Model
from core.things.sampling import check_size, expected_edges
from worker.jobs.digest import Digest, counted
from worker.jobs.fields import JobRequest, NodeCount
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work
from worker.jobs.models import ModelFields
from worker.new_graph import NewGraph


class GenerateRequest(JobRequest):
    model: ModelFields
    node_count: NodeCount


class GenerateResult(BaseModel):
    graph: str = Field(description="The stored graph's id. Its nodes have the attribute `group`.")
    node_count: int
    edge_count: int


def checked_edges(model: Model, node_count: int, limits: Limits) -> int:
    """How many edges to expect, unless such a graph cannot exist or is too large."""
    check_size(model, node_count)
    edges = expected_edges(model, node_count)
    limits.check("nodes", node_count, f"The graph would have {node_count:,} nodes")
    limits.check("edges", edges, f"The graph would have about {edges:,} edges")
    return edges


def generation_memory(model: Model, edges: int, node_count: int) -> int:
    graph = edges * (160 if model.directed or model.edge_labels else 70) + 80 * node_count
    return BASE_MEMORY + graph + model_memory(len(model.affinity), model.groups)


def plan(request: GenerateRequest, submission: Submission) -> Plan:
    model, nodes = request.model.build(), request.node_count
    edges = checked_edges(model, nodes, submission.settings.limits)
    return Plan(
        generation_memory(model, edges, nodes), edges + nodes + 300 * model.affinity.size, 24 * edges + 24 * nodes
    )


def run(request: GenerateRequest, work: Work) -> Outcome:
    graph, planted = generate(request.model.build(), request.node_count, seed=request.seed, control=work.control)
    nodes = pl.DataFrame({"node": np.arange(graph.node_count, dtype=np.int32), "group": planted})
    reading = Reading("generated", {}, f"{'Directed' if graph.directed else 'Undirected'}, as the model says.", [])
    made = NewGraph.of(Network(graph, nodes, np.empty(0, np.int32), reading), None)
    return Outcome(
        GenerateResult(graph=made.summary.id, node_count=graph.node_count, edge_count=graph.edge_count), graph=made
    )


def digest(result: GenerateResult, _: GenerateRequest) -> Digest:
    return Digest(
        f"A graph of {counted(result.node_count, 'node')} and {counted(result.edge_count, 'edge')}",
        f"It is stored as {result.graph}. Send truth=group with a job to score against its planted groups.",
    )


_EXAMPLE = {"model": {"groups": 2, "mean_degree": 3, "epsilon": 0.15}, "node_count": 10_000}
GENERATE = Kind(
    "generate",
    "Sample a graph from a model, and store it",
    GenerateRequest,
    GenerateResult,
    plan,
    run,
    digest,
    _EXAMPLE,
)
