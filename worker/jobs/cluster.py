"""POST /v1/cluster"""

from dataclasses import replace

from pydantic import Field

from core.fitting.meaning import check_use
from core.judging.grouping import check_groups
from core.searching.memory import dense_memory, most_shown, weights_memory
from core.tasks.cluster import Method, check_spectral, cluster
from worker.arrayfile import Bundle
from worker.jobs.digest import Digest, recovery_facts
from worker.jobs.grouping import GroupingRequest, GroupingResult, grouping_digest, grouping_outcome, plan_grouping
from worker.jobs.infer import TRIANGLES
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work
from worker.jobs.parts import Recovery


class ClusterRequest(GroupingRequest):
    method: Method = Field(default="iac", description="`spectral` stops before the refinement.")


class ClusterResult(GroupingResult):
    recovery: Recovery | None = Field(description="Null for one group, and for more than 256.")


def plan(request: ClusterRequest, submission: Submission) -> Plan:
    assert submission.network
    check_use(submission.network.graph, request.weights)
    check_groups(submission.network.graph, request.groups)
    graph, plan = submission.network.graph, plan_grouping(request, submission, request.groups, 0.5, Bundle())
    if request.method == "spectral":
        check_spectral(graph, request.groups)
    if request.method == "spectral" and request.groups:
        dense = dense_memory(graph, request.groups, most_shown(request.groups))
        return replace(plan, memory=dense + weights_memory(graph, request.weights))
    return plan


def run(request: ClusterRequest, work: Work) -> Outcome:
    options = request.model_dump(include={"groups", "max_groups", "method", "weights", "seed"})
    grouping = cluster(work.network.graph, max_memory=work.max_memory, control=work.control, **options)
    return grouping_outcome(grouping, work, ClusterResult, recovery=grouping.recovery)


def digest(result: ClusterResult, request: ClusterRequest) -> Digest:
    shared = grouping_digest(result, request)
    return replace(shared, facts=[*shared.facts, *recovery_facts(result.recovery)])


CLUSTER = Kind(
    "cluster",
    "Cluster a graph by instance-adaptive clustering",
    ClusterRequest,
    ClusterResult,
    plan,
    run,
    digest,
    {"graph": TRIANGLES, "groups": 2},
)
