"""POST /v1/infer"""

from dataclasses import replace

from pydantic import Field

from core.fitting.meaning import check_use
from core.searching.memory import MOST_DENSE, sweep_memory, weights_memory
from core.tasks.infer import Method, check_mean_field, check_request, infer
from core.things.errors import InputError
from worker.jobs.grouping import GroupingRequest, GroupingResult, grouping_digest, grouping_outcome, plan_grouping
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work, size_of
from worker.jobs.models import ModelFields


class InferRequest(GroupingRequest):
    model: ModelFields | None = Field(
        default=None, description="By default learnt. A given one is held fixed, unless `learn` is true."
    )
    learn: bool | None = Field(default=None, description="Use `model` only as the start.")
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
    check_request(graph, request.groups, model, request.degree_corrected)
    effort = max((request.restarts or 1) / 4, 1) * max((request.max_sweeps or 1) / 1000, 1)
    plan = plan_grouping(request, submission, model.groups if model else request.groups, effort)
    if request.method == "mean_field":
        check_mean_field(request.groups)
    elif not model:
        return plan
    groups = model.groups if model else request.groups or min(request.max_groups or MOST_DENSE, MOST_DENSE)
    dense = sweep_memory(graph.edge_count, graph.node_count, groups)  # every node has a probability for every group
    dense += weights_memory(graph, request.weights)
    return replace(
        plan,
        memory=dense if model else max(dense, plan.memory),
        work=max(plan.work, size_of(graph) * groups * effort + groups**3),
        stored=graph.node_count * (16 + 4 * groups),
    )


def run(request: InferRequest, work: Work) -> Outcome:
    same = {"max_groups", "degree_corrected", "method", "weights", "restarts", "tolerance", "max_sweeps", "seed"}
    model, options = request.model.build() if request.model else None, request.model_dump(include=same)
    grouping = infer(
        work.network.graph,
        request.groups,
        model=model,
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
