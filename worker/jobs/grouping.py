"""What `infer` and `cluster` share: their plan and their result."""

from typing import Any

from pydantic import BaseModel, Field

from core.fitting.meaning import EdgeUse, Weights
from core.fitting.merging import Merge
from core.judging.grouping import Grouping
from core.judging.verdict import Verdict
from core.searching.selection import Candidate
from core.things.graph import Graph
from worker.jobs.fields import GraphFields, Groups, JobRequest, ScoredRequest
from worker.jobs.kind import Outcome, Plan, Submission, Work, size_of, sweep_memory
from worker.jobs.labels import Scored, add_labels, scored
from worker.jobs.models import FittedModel
from worker.settings import Settings
from worker.stored import Answers

LIKELY_GROUPS = 32  # what a search is expected to cost
FEWEST_GROUPS = 4  # a search that has room for fewer is refused


class SearchRequest(JobRequest, GraphFields):
    groups: Groups | None = Field(default=None, description="By default chosen from the data.")
    max_groups: Groups = Field(
        default=100, description="The most that may be chosen. It is lowered to what fits in memory."
    )
    weights: Weights = Field(
        default="ignore", description="`bins` turns weights into edge labels by quantile. Signs are always used."
    )


class GroupingRequest(ScoredRequest, SearchRequest):
    pass


class GroupedNode(BaseModel):
    id: str
    group: int
    marginals: list[float]


class GroupingResult(Scored):
    groups: int
    model: FittedModel
    converged: bool
    sweeps: int
    free_energy: float
    estimated_overlap: float = Field(description="The overlap that the marginals expect. It needs no truth.")
    detectability: Verdict
    edges: EdgeUse = Field(description="What was used of the edges, and what was ignored.")
    candidates: list[Candidate] = Field(
        description="Each number of groups tried. Scores are in nats over one plain group."
    )
    stopped_at_max_groups: bool
    merges: list[Merge] = Field(description="The order in which groups join into coarser views.")
    notes: list[str]
    node_count: int
    nodes: list[GroupedNode] | None = Field(
        default=None, description="Up to 10,000 nodes. For more, follow the job's links."
    )


def most_groups(graph: Graph, wanted: int, settings: Settings) -> int:
    """As many of `wanted` as fit in memory."""
    fitting = (
        q
        for q in range(wanted, 0, -1)
        if sweep_memory(graph.edge_count, graph.node_count, q) <= settings.max_job_memory
    )
    return max(next(fitting, 0), min(wanted, FEWEST_GROUPS))


def plan_grouping(request: GroupingRequest, submission: Submission, groups: int | None, effort: float = 1) -> Plan:
    assert submission.network
    plan = plan_search(request, submission, groups, effort)
    if request.truth is not None:
        add_labels(plan.inputs, "truth", request.truth, submission.network, submission.settings.limits)
    return plan


def plan_search(request: SearchRequest, submission: Submission, groups: int | None, effort: float = 1) -> Plan:
    assert submission.network
    graph = submission.network.graph
    if groups is None:
        request.max_groups = most_groups(graph, request.max_groups, submission.settings)
    memory = sweep_memory(graph.edge_count, graph.node_count, groups or request.max_groups)
    work = size_of(graph) * (max(groups, 16) if groups else 3 * LIKELY_GROUPS) * effort + (groups or 0) ** 3
    return Plan(memory, work, graph.node_count * (9 + 4 * (groups or 2)))


def grouping_outcome(
    grouping: Grouping, work: Work, result: type[GroupingResult] = GroupingResult, **extra: Any
) -> Outcome:
    inputs, scores = work.inputs, Scored()
    if "truth" in inputs.arrays:
        scores = scored(inputs.arrays["truth"], inputs.meta["truth"], grouping.assignment, grouping.groups)
    notes = inputs.meta.get("notes", [])
    if work.control.cut_short:
        notes.append("The time limit was reached: this is the best answer so far.")
    if grouping.edge_use.universal_hubs == "ignored":
        notes.append("The edges of nodes that link to nearly all others were left out: they tell nothing of groups.")
    if grouping.stopped_at_max_groups:
        notes.append(f"The search stopped at {grouping.groups} groups, the most allowed. The graph may support more.")
    same = (
        "groups",
        "converged",
        "sweeps",
        "free_energy",
        "estimated_overlap",
        "detectability",
        "candidates",
        "stopped_at_max_groups",
        "merges",
    )
    fields: dict[str, Any] = {name: getattr(grouping, name) for name in same} | {"node_count": len(grouping.marginals)}
    described = result(
        **dict(scores), **fields, **extra, model=FittedModel.of(grouping.model), edges=grouping.edge_use, notes=notes
    )
    return Outcome(described, Answers(work.network.ids, grouping.marginals, grouping.assignment, grouping.merges))
