"""POST /v1/infer"""

from dataclasses import replace

from pydantic import Field

from core.fitting.beliefs import PACKED_TOLERANCE
from core.fitting.meaning import check_use
from core.searching.memory import (
    FEW_GROUPS,
    MOST_DENSE,
    dense_memory,
    forecast_memory,
    labels_of,
    ladder_memory,
    message_memory,
    most_dense_groups,
    search_memory,
    weights_memory,
)
from core.searching.score import Scorer
from core.tasks.infer import Method, check_guide, check_mean_field, check_request, guide_for, infer
from core.things.errors import InputError
from core.things.graph import Graph
from core.things.guide import Guide
from core.things.model import Model
from worker.arrayfile import Bundle
from worker.jobs.fields import Table
from worker.jobs.grouping import GroupingRequest, GroupingResult, grouping_digest, grouping_outcome, plan_grouping
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work, size_of
from worker.jobs.labels import add_labels, labels_in
from worker.jobs.models import ModelFields


class InferRequest(GroupingRequest):
    model: ModelFields | None = Field(
        default=None, description="By default learnt. A given one is held fixed, unless `learn` is true."
    )
    learn: bool | None = Field(default=None, description="Use `model` only as the start.")
    start: Table = Field(
        default=None,
        description="Labels to start from, in any form that `truth` takes. They fix the number of groups and their "
        "order, unless a `model` does. A finished job's address stands for its answer.",
    )
    known: Table = Field(
        default=None,
        description="Labels that hold for certain. The other nodes may join their groups, or form new ones.",
    )
    degree_corrected: bool | None = Field(
        default=None, description="By default chosen from the data, or as in `model`."
    )
    method: Method = "belief_propagation"
    restarts: int | None = Field(
        default=None, ge=1, le=1000, description="Starts for each fit. By default more on smaller graphs."
    )
    tolerance: float | None = Field(
        default=None, ge=1e-12, le=1, description="Of the marginals' root-mean-square change in a sweep."
    )
    max_sweeps: int | None = Field(default=None, ge=1, le=1_000_000)


def plan(request: InferRequest, submission: Submission) -> Plan:
    assert submission.network
    graph, model = submission.network.graph, request.model.build() if request.model else None
    if request.learn is False and not model:
        raise InputError(
            "learn=false holds a model fixed, but the request has no `model`. Send one, or leave `learn` out."
        )
    check_use(graph, request.weights, model)
    inputs = Bundle()
    for field in ("known", "start"):
        if (given := getattr(request, field)) is not None:
            add_labels(inputs, field, given, submission)
    guide = guide_for(graph, labels_in(inputs, "start"), labels_in(inputs, "known"), model)
    groups = check_guide(guide, request.groups, request.max_groups, model)
    check_request(graph, request.groups if model or request.start is None else None, model, request.degree_corrected)
    effort = max((request.restarts or 1) / 4, 1) * max((request.max_sweeps or 1) / 1000, 1)
    plan = plan_grouping(request, submission, model.groups if model else groups, effort, inputs)
    groups = model.groups if model else groups
    plan = replace(plan, memory=_memory(request, graph, groups, model, guide, plan.memory, submission))
    if request.method == "mean_field":
        check_mean_field(groups or (guide.groups if guide else None))
    elif not model:
        return plan
    groups = groups or min(request.max_groups or MOST_DENSE, MOST_DENSE)
    return replace(
        plan,
        work=max(plan.work, size_of(graph) * groups * effort + groups**3),
        stored=graph.node_count * (16 + 4 * groups),
    )


def _memory(
    request: InferRequest,
    graph: Graph,
    groups: int | None,
    model: Model | None,
    guide: Guide | None,
    blind: int,
    submission: Submission,
) -> int:
    """From that of a `blind` search for so many `groups`."""
    weights, limit = weights_memory(graph, request.weights), submission.settings.max_job_memory
    dense = most_dense_groups(graph, limit - weights)
    lanes, stages = min(groups or request.max_groups or graph.node_count, max(dense, FEW_GROUPS)), [blind - weights]
    if model or request.method == "mean_field":  # a probability for every group, however many
        lanes = groups or min(request.max_groups or MOST_DENSE, MOST_DENSE)
        stages.append(dense_memory(graph, lanes))
    if model or guide:  # those are set beside theory
        stages.append(forecast_memory(labels_of(graph), graph.directed, lanes))
    if guide or (model and ladder_memory(graph) + weights <= limit):
        stages.append(ladder_memory(graph))
        may_search = (guide and guide.known is not None) or (model and Scorer(graph, None).has_short_cycles)
        if may_search and (model or request.start is not None):  # blindly too, for any number of groups
            stages.append(search_memory(graph, None, None, limit - weights))
    unpacked = message_memory(graph.edge_count, lanes) * ((request.tolerance or 1) < PACKED_TOLERANCE)
    return weights + max(stages) + unpacked


def run(request: InferRequest, work: Work) -> Outcome:
    same = {"max_groups", "degree_corrected", "method", "weights", "restarts", "tolerance", "max_sweeps", "seed"}
    model, options = request.model.build() if request.model else None, request.model_dump(include=same)
    grouping = infer(
        work.network.graph,
        request.groups,
        model=model,
        start=labels_in(work.inputs, "start"),
        known=labels_in(work.inputs, "known"),
        learn_model=bool(request.learn),
        max_memory=work.max_memory,
        control=work.control,
        **options,
    )
    return grouping_outcome(grouping, work, model_given=model is not None)


TRIANGLES = {"edges": [["a", "b"], ["b", "c"], ["a", "c"], ["c", "d"], ["d", "e"], ["e", "f"], ["d", "f"]]}
INFER = Kind(
    "infer",
    "Find the groups in a graph",
    InferRequest,
    GroupingResult,
    plan,
    run,
    grouping_digest,
    {"graph": TRIANGLES, "groups": 2},
)
