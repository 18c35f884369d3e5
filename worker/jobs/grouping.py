"""What `infer` and `cluster` share: their plan and their result."""

from typing import Any

from pydantic import BaseModel, Field

from core.fitting.meaning import Weights
from core.judging.grouping import Grouping
from core.things.graph import Graph
from worker.answers import Answers
from worker.jobs.fields import GraphFields, Groups, JobRequest, ScoredRequest
from worker.jobs.kind import Outcome, Plan, Submission, Work, size_of, sweep_memory
from worker.jobs.labels import Scored, add_labels, scored
from worker.jobs.models import FittedModel
from worker.jobs.parts import Candidate, EdgeUse, Merge, Verdict
from worker.settings import Settings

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


class LikelyGroup(BaseModel):
    group: int
    probability: float


class GroupedNode(BaseModel):
    id: str
    group: int
    marginals: list[float] | None = Field(description="For each group, if there are at most 256.")
    likeliest: list[LikelyGroup] | None = Field(default=None, description="In their place, if there are more.")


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
    return Plan(memory, work, graph.node_count * (12 + 4 * (groups or 2)))


def grouping_outcome(
    grouping: Grouping,
    work: Work,
    result: type[GroupingResult] = GroupingResult,
    model_given: bool = False,
    **extra: Any,
) -> Outcome:
    inputs, scores = work.inputs, Scored()
    if "truth" in inputs.arrays:
        scores = scored(inputs.arrays["truth"], inputs.meta["truth"], grouping.assignment, grouping.groups)
    notes = inputs.meta.get("notes", [])
    if work.control.cut_short:
        notes.append("The time limit was reached: this is the best answer so far.")
    if grouping.edge_use.universal_hubs == "ignored":
        notes.append("The edges of nodes that link to nearly all others were left out: they tell nothing of groups.")
    if grouping.edge_use.direction == "ignored" and not model_given:
        notes.append("Every edge runs both ways, so direction tells nothing, and the model is undirected.")
    if grouping.edge_use.reciprocity == "discounted":
        notes.append("More edges are returned than groups could explain, so a pair linked both ways counted once.")
    if grouping.stopped_at_max_groups:
        notes.append(f"The search stopped at {grouping.groups} groups, the most allowed. The graph may support more.")
    described = result(
        **dict(scores),
        **extra,
        groups=grouping.groups,
        model=FittedModel.of(grouping.model),
        converged=grouping.converged,
        sweeps=grouping.sweeps,
        free_energy=grouping.free_energy,
        estimated_overlap=grouping.estimated_overlap,
        detectability=Verdict.model_validate(grouping.detectability),
        edges=EdgeUse.model_validate(grouping.edge_use),
        candidates=list(map(Candidate.model_validate, grouping.candidates)),
        stopped_at_max_groups=grouping.stopped_at_max_groups,
        merges=list(map(Merge.model_validate, grouping.merges)),
        notes=notes,
        node_count=len(grouping.memberships),
    )
    return Outcome(described, Answers(work.network.ids, grouping.memberships, grouping.merges))
