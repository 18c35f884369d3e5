"""What `infer` and `cluster` share: their plan and their result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from core.fitting.degrees import node_degrees
from core.fitting.meaning import Weights
from core.judging.grouping import Grouping
from core.searching.memory import FEW_GROUPS, search_memory, weights_memory
from core.things.fit import Fit
from core.things.scores import UNKNOWN, estimated_overlap
from worker.answers import Answers
from worker.arrayfile import Bundle
from worker.jobs.digest import NO_ANSWER_HEADLINES, Digest, conclusion_of, counted, decimal, percent, yes_or_no
from worker.jobs.fields import GraphFields, Groups, JobRequest, ScoredRequest
from worker.jobs.kind import Outcome, Plan, Submission, Work, size_of
from worker.jobs.labels import Agreement, Scored, add_labels, labels_in, scored
from worker.jobs.models import FittedModel, LargeModel, TypicalWeights, sent_model, sent_weights
from worker.jobs.parts import Candidate, EdgeUse, Merge, Verdict

SEARCH_WORK = 96  # what a search costs, as a fit of this many groups does
LEVEL_BYTES = 36  # for each node


class SearchRequest(JobRequest, GraphFields):
    groups: Groups | None = Field(default=None, description="By default chosen from the data.")
    max_groups: Groups | None = Field(
        default=None, description="The most that any level may have. By default as many as the graph supports."
    )
    weights: Weights = Field(
        default="auto",
        description="`auto` fits them with the edges, where they say anything. `bins` makes edge labels of up to four "
        "ranges of them. `ignore` keeps only their signs.",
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
    probability: float = Field(description="Of its own group.")
    degree: int | None = Field(description="Its edges, in and out. Null in jobs of release 0.1.")
    likeliest: list[LikelyGroup] | None = Field(default=None, description="In their place, if there are more.")
    side: int | None = Field(default=None, description="0 or 1. Only in a two-sided graph.")
    label: str | None = Field(default=None, description="Its group's in `start` or `known`, unless that is its number.")


class Level(Agreement):
    """A natural number of groups. `?groups=` gives its nodes."""

    groups: int
    groups_by_side: list[int] | None = None
    evidence: float = Field(description="In nats, over one group. The finest level has about the most.")
    modularity: float
    free_energy: float
    estimated_overlap: float
    stability: float | None = None
    converged: bool
    parents: list[int] | None = Field(
        description="For each group, the group of the next level that holds most of its nodes. Null on the last."
    )
    model: FittedModel | LargeModel
    typical_weights: TypicalWeights | None = None


class GroupingResult(Scored):
    groups: int = Field(description="Of the recommended level, which the other fields describe.")
    groups_by_side: list[int] | None = Field(default=None, description="On side 0 and on side 1 of a two-sided graph.")
    group_labels: list[str | None] | None = Field(
        default=None, description="With `start` or `known`: each group's label there, or null for a new group."
    )
    levels: list[Level] = Field(default=[], description="Finest first. Jobs of release 0.1 have none.")
    model: FittedModel | LargeModel
    converged: bool
    fits_model: bool | None = Field(
        default=None,
        description="With a `model` that was held: whether the fit is as good as it promises. If not, `converged` is "
        "false too. Null where the groups do not beat chance.",
    )
    sweeps: int
    free_energy: float
    estimated_overlap: float = Field(description="The overlap that the marginals expect. It needs no truth.")
    certainty: float | None = Field(default=None, description="The mean `probability` of the nodes that have edges.")
    stability: float | None = Field(
        default=None,
        description="The share of the nodes with edges that an independent fit would put in the matching group. "
        "Null if the time ran out.",
    )
    isolated_nodes: int | None = Field(default=None, description="Those without edges, whose groups are only guessed.")
    detectability: Verdict
    edges: EdgeUse = Field(description="What was used of the edges, and what was ignored.")
    weights_mattered: bool | None = Field(
        default=None,
        description="Whether they say anything of the groups. Null without weights, or if told to ignore them.",
    )
    typical_weights: TypicalWeights | None = Field(
        default=None, description="Each block's median weight, in the graph's own units. Null where it has no edge."
    )
    candidates: list[Candidate] = Field(
        description="Each number of groups tried. A score is the evidence in nats, over one plain group."
    )
    stopped_at_max_groups: bool
    merges: list[Merge] = Field(description="The order in which groups join into coarser views.")
    notes: list[str]
    node_count: int
    nodes: list[GroupedNode] | None = Field(
        default=None, description="Up to 10,000 nodes. For more, follow the job's links."
    )


def plan_grouping(
    request: GroupingRequest, submission: Submission, groups: int | None, effort: float, inputs: Bundle
) -> Plan:
    if request.truth is not None:
        add_labels(inputs, "truth", request.truth, submission)
    return replace(plan_search(request, submission, groups, effort), inputs=inputs)


def plan_search(request: SearchRequest, submission: Submission, groups: int | None, effort: float = 1) -> Plan:
    assert submission.network
    graph = submission.network.graph
    extra = weights_memory(graph, request.weights)
    memory = extra + search_memory(graph, groups, request.max_groups, submission.settings.max_job_memory - extra)
    work = size_of(graph) * (min(max(groups, FEW_GROUPS), SEARCH_WORK) if groups else SEARCH_WORK) * effort
    return Plan(memory, work, graph.node_count * (12 + min(4 + 4 * (groups or 2), LEVEL_BYTES)))


def _level(fit: Fit, scores: Scored) -> Level:
    return Level(
        **{name: getattr(scores, name) for name in Agreement.model_fields},
        groups=fit.groups,
        evidence=fit.evidence,
        modularity=fit.counts.modularity,
        free_energy=fit.free_energy,
        estimated_overlap=estimated_overlap(fit.expected_accuracy, fit.guessing),
        stability=fit.stability,
        converged=fit.converged,
        parents=None if fit.parents is None else fit.parents.tolist(),
        model=sent_model(fit),
        groups_by_side=fit.groups_by_side,
        typical_weights=sent_weights(fit),
    )


def _notes(grouping: Grouping, cut_short: bool, model_given: bool) -> Iterator[str]:
    use = grouping.edge_use
    if cut_short:
        yield "The time limit was reached: this is the best answer so far."
    if (isolated := grouping.isolated_nodes) and grouping.groups > len(grouping.counts.on_side):
        yield (
            f"{isolated:,} {'node has' if isolated == 1 else 'nodes have'} no edge. Nothing shows the group of "
            "such a node, so it is given the likeliest, and left out of the certainty and the stability."
        )
    if use.hubs == "own_rates":
        yield "A hub that towers over all other nodes was not held to its group's rates: it has its own for each group."
    if use.direction == "ignored" and not model_given:
        yield "Every edge runs both ways, so direction tells nothing, and the model is undirected."
    if use.reciprocity == "discounted":
        yield "More edges or weights are returned than groups could explain, so a pair linked both ways counted once."
    if use.weights == "ignored" and grouping.weights_mattered is False and not (model_given or cut_short):
        yield "The weights were tried, and say too little of groups. This is the answer without them."
    if any(one.sizes != "none" for one in grouping.counts.weight_classes):
        yield "Some nodes have heavier edges than others, so each weight was set against the sizes of its two nodes."
    if by_side := grouping.groups_by_side:
        yield "No group holds both sides: side 0 has {:,} of the groups, and side 1 has {:,}.".format(*by_side)
    if grouping.group_labels and (empty := int(np.count_nonzero(grouping.memberships.sizes == 0))):
        yield f"{empty:,} of the {grouping.groups:,} groups ended without a node. They keep their numbers."
    if grouping.fits_model is False:
        yield "The fit is worse than the given model promises, so it does not count as converged."
    if grouping.stopped_at_max_groups:
        yield f"The search stopped at {grouping.levels[0].groups} groups, the most allowed. The graph may support more."


def grouping_outcome(
    grouping: Grouping,
    work: Work,
    result: type[GroupingResult] = GroupingResult,
    model_given: bool = False,
    **extra: Any,
) -> Outcome:
    inputs, scores = work.inputs, [Scored()] * len(grouping.levels)
    if truth := labels_in(inputs, "truth"):
        if known := labels_in(inputs, "known"):
            truth = truth._replace(codes=np.where(known.codes == UNKNOWN, truth.codes, UNKNOWN))
        if grouping.groups_by_side and (side := work.network.graph.side) is not None:
            truth = truth.by_side(side)
        scores = [scored(*truth, level.assignment, level.groups) for level in grouping.levels]
    levels = list(map(_level, grouping.levels, scores))
    shown = [level.groups for level in levels].index(grouping.groups)
    levels[shown].estimated_overlap = grouping.estimated_overlap  # which is zero for groups that are chance's
    described = result(
        **dict(scores[shown]),
        **extra,
        groups=grouping.groups,
        levels=levels,
        groups_by_side=grouping.groups_by_side,
        model=levels[shown].model,
        weights_mattered=grouping.weights_mattered,
        typical_weights=levels[shown].typical_weights,
        converged=grouping.converged,
        fits_model=grouping.fits_model,
        group_labels=grouping.group_labels,
        sweeps=grouping.sweeps,
        free_energy=grouping.free_energy,
        estimated_overlap=grouping.estimated_overlap,
        certainty=grouping.certainty,
        stability=grouping.stability,
        isolated_nodes=grouping.isolated_nodes,
        detectability=Verdict.model_validate(grouping.detectability),
        edges=EdgeUse.model_validate(grouping.edge_use),
        candidates=list(map(Candidate.model_validate, grouping.candidates)),
        stopped_at_max_groups=grouping.stopped_at_max_groups,
        merges=[Merge(merge.kept, merge.absorbed, merge.cost) for merge in grouping.merges],
        notes=[*inputs.meta.get("notes", []), *_notes(grouping, work.control.cut_short, model_given)],
        node_count=len(grouping.memberships),
    )
    network = work.network
    degrees, side = node_degrees(network.graph), network.graph.side
    labels = None if grouping.group_labels == list(map(str, range(grouping.groups))) else grouping.group_labels
    answers = Answers(network.ids, degrees, [*grouping.levels], grouping.groups, side=side, group_labels=labels)
    return Outcome(described, answers)


def grouping_digest(result: GroupingResult, _: GroupingRequest) -> Digest:
    verdict, by_side = result.detectability, result.groups_by_side
    conclusion, are_several = conclusion_of(verdict.conclusion, verdict.phase), result.groups > len(by_side or [1])
    if conclusion == "groups":
        headline = f"{counted(result.groups, 'group')} found"
    elif conclusion == "none_found" and are_several:
        headline = f"These {result.groups:,} groups are no better than chance"
    else:
        headline = NO_ANSWER_HEADLINES[conclusion]
    uses = result.edges.model_dump(exclude={"universal_hubs", "sides"})
    facts = [
        ("Stability", percent(result.stability) if are_several else None),
        ("Estimated overlap", decimal(result.estimated_overlap)),
        ("Overlap with truth", decimal(result.overlap)),
        ("Accuracy", percent(result.accuracy)),
        ("NMI", decimal(result.nmi)),
        ("Adjusted Rand index", decimal(result.ari)),
        ("Levels", " · ".join(f"{level.groups:,}" for level in result.levels) if len(result.levels) > 1 else None),
        ("Groups on each side", "{:,} + {:,}".format(*by_side) if by_side else None),
        ("Model", "degree-corrected" if result.model.degree_corrected else "plain"),
        ("Converged", yes_or_no(result.converged)),
        *((f"Edge {part}", use) for part, use in uses.items() if use != "none"),
    ]
    return Digest(headline, verdict.explanation, facts, doubtful=conclusion != "groups")
