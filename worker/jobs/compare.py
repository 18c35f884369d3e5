"""POST /v1/compare"""

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from core.fitting.meaning import Weights, check_use
from core.searching.memory import FEW_GROUPS, dense_memory, ladder_memory, most_shown, weights_memory
from core.tasks.compare_partitions import (
    MAX_PARTITIONS,
    Comparison,
    check_count,
    compare_partitions,
    scored_nodes,
)
from core.things.guide import Labelling
from worker.arrayfile import Bundle
from worker.jobs.digest import Digest, Listing, counted, decimal, yes_or_no
from worker.jobs.fields import GraphFields, JobRequest, Table, Upload
from worker.jobs.infer import TRIANGLES
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work, size_of
from worker.jobs.labels import add_labels, labels_in
from worker.jobs.parts import EdgeUse, Part

LISTED = 1000  # matches of a pair, and moved nodes
SHOWN = 50  # of those, in the report


class CompareRequest(JobRequest, GraphFields):
    partitions: list[Table] = Field(
        description=f"Up to {MAX_PARTITIONS}, each a table of node and label, JSON, or a node attribute's name. "
        "A finished job's address stands for its answer. In a form, give the field once for each."
    )
    degree_corrected: bool | None = Field(default=None, description="By default chosen from the degrees.")
    weights: Weights = Field(default="auto", description="`auto` uses them if they say anything of some partition.")


class ScoredPartition(Part):
    """The last three are null where the time limit came first."""

    name: str = Field(description="Its file, attribute or job.")
    groups: int
    unlabelled_nodes: int
    modularity: float
    evidence: float | None = Field(description="Its fit: in nats, over one group.")
    beyond_chance: bool | None = Field(description="Allows for its having been optimised on this graph.")
    beyond_chance_if_fixed: bool | None = Field(description="Holds only for labels made without a look at the edges.")


class Match(Part):
    """A group that has no match stands beside null."""

    first: str | None
    second: str | None
    first_size: int
    second_size: int
    shared: int


class PairAgreement(BaseModel):
    first: int = Field(description="A place in `partitions`.")
    second: int
    nmi: float
    ari: float
    moved_nodes: int = Field(description="Those that are not in matching groups.")
    matches: list[Match] = Field(description=f"Largest first, up to {LISTED:,}. matches.csv has all.")


class MovedNode(BaseModel):
    id: str
    groups: list[str] = Field(description="Its label in each partition.")


class CompareResult(BaseModel):
    partitions: list[ScoredPartition]
    best: int | None = Field(description="The place of the one with most evidence among those beyond chance.")
    agreements: list[PairAgreement] = Field(description="For each pair of partitions that the time allowed.")
    moved: list[MovedNode] = Field(
        description=f"Nodes that some partition has moved from the first's group, up to {LISTED:,}. moved.csv has all."
    )
    scored_nodes: int = Field(description="Those that every partition labels. All figures are of the graph among them.")
    degree_corrected: bool
    edges: EdgeUse
    converged: bool = Field(description="False if the time limit left partitions unjudged.")
    notes: list[str]


def _field(place: int) -> str:
    return f"partitions[{place}]"


def _name(given: object, place: int) -> str:
    name = given.name if isinstance(given, Upload) else given if isinstance(given, str) else None
    return name or f"partition {place}"


def _labellings(inputs: Bundle) -> list[Labelling]:
    return [labels for place in range(MAX_PARTITIONS) if (labels := labels_in(inputs, _field(place)))]


def plan(request: CompareRequest, submission: Submission) -> Plan:
    assert submission.network
    graph, count = submission.network.graph, len(request.partitions)
    check_use(graph, request.weights)
    check_count(request.partitions)
    inputs = Bundle(meta={"names": [_name(given, place) for place, given in enumerate(request.partitions)]})
    for place, given in enumerate(request.partitions):
        add_labels(inputs, _field(place), given, submission, most=graph.node_count)
    scored_nodes(graph, labellings := _labellings(inputs))
    groups = [len(labels.names) for labels in labellings]
    few = max((each * graph.side_count for each in groups if each <= FEW_GROUPS), default=1)
    memory = max(ladder_memory(graph), dense_memory(graph, few, most_shown(few)))
    tables = 40 * count * graph.node_count + 4 * count**2 * graph.node_count + 300 * (count - 1) * sum(groups)
    return Plan(
        memory + weights_memory(graph, request.weights) + tables, size_of(graph) * count * FEW_GROUPS, 0, inputs
    )


def run(request: CompareRequest, work: Work) -> Outcome:
    labellings, options = _labellings(work.inputs), request.model_dump(include={"degree_corrected", "weights", "seed"})
    found = compare_partitions(work.network.graph, labellings, control=work.control, **options)
    moved = _moved(found, labellings, work.network.ids)
    notes = work.inputs.meta.get("notes", [])
    if left_out := work.network.graph.node_count - found.scored_nodes:
        notes = [*notes, f"{counted(left_out, 'node')} that not every partition labels, and their edges, are left out."]
    result = CompareResult(
        partitions=[
            ScoredPartition(name=name, **vars(one))
            for name, one in zip(work.inputs.meta["names"], found.partitions, strict=True)
        ],
        best=found.best,
        agreements=[
            PairAgreement(
                **{name: getattr(pair, name) for name in ("first", "second", "nmi", "ari")},
                moved_nodes=len(pair.moved),
                matches=list(map(Match.model_validate, pair.matches[:LISTED])),
            )
            for pair in found.agreements
        ],
        moved=[MovedNode(id=str(node), groups=groups) for node, *groups in moved.head(LISTED).rows()],
        scored_nodes=found.scored_nodes,
        degree_corrected=found.degree_corrected,
        edges=EdgeUse.model_validate(found.edge_use),
        converged=not work.control.cut_short,
        notes=notes,
    )
    return Outcome(result, tables={"moved": moved, "matches": _matches(found)})


def _moved(found: Comparison, labellings: list[Labelling], ids: pl.Series) -> pl.DataFrame:
    has_moved = np.zeros(len(ids), bool)
    for pair in found.agreements[: len(labellings) - 1]:  # those with the first
        has_moved[pair.moved] = True
    columns = [
        pl.Series(f"partition_{place}", names).gather(codes[has_moved])
        for place, (codes, names) in enumerate(labellings)
    ]
    return pl.DataFrame([ids.filter(has_moved).alias("node"), *columns])


def _matches(found: Comparison) -> pl.DataFrame:
    schema = {"first_partition": int, "second_partition": int, "first": str, "second": str}
    schema |= {"first_size": int, "second_size": int, "shared": int}
    rows = [(pair.first, pair.second, *match) for pair in found.agreements for match in pair.matches]
    return pl.DataFrame(rows, schema, orient="row")


def digest(result: CompareResult, _: CompareRequest) -> Digest:
    names = [one.name for one in result.partitions]
    if not result.converged:
        headline, explanation = "Not all were judged", "The time limit came first. Allow more time."
    elif result.best is None:
        headline = "No partition is beyond chance" if len(names) > 1 else "This partition is not beyond chance"
        explanation = (
            "A good fit could come from searching a random graph with the same degrees, and nothing here shows more. "
            "The graph may still have other groups."
        )
    else:
        headline = f"{names[result.best]} {'fits best' if len(names) > 1 else 'is beyond chance'}"
        explanation = (
            "No search of a random graph with the same degrees would find groups that fit as well. "
            "Evidence is how much better a partition explains the edges than one group does."
        )
    scores = [
        [one.name, f"{one.groups:,}", decimal(one.evidence, 0), decimal(one.modularity), yes_or_no(one.beyond_chance)]
        for one in result.partitions
    ]
    listings = [Listing("Each partition", ["Partition", "Groups", "Evidence", "Modularity", "Beyond chance"], scores)]
    if result.agreements:
        pairs = [
            [names[pair.first], names[pair.second], decimal(pair.nmi), decimal(pair.ari), f"{pair.moved_nodes:,}"]
            for pair in result.agreements
        ]
        matches = [
            [one.first, one.second, *(f"{size:,}" for size in (one.first_size, one.second_size, one.shared))]
            for one in result.agreements[0].matches[:SHOWN]
        ]
        moved = [[node.id, *node.groups] for node in result.moved[:SHOWN]]
        listings += [
            Listing("How they agree", ["First", "Second", "NMI", "Adjusted Rand index", "Moved nodes"], pairs),
            Listing(f"Matching groups, up to the largest {SHOWN}", [*names[:2], "Size", "Size", "Shared"], matches),
            *[Listing(f"Nodes that moved, up to the first {SHOWN}", ["Node", *names], moved)] * bool(moved),
        ]
    facts = [
        ("Scored nodes", f"{result.scored_nodes:,}"),
        ("Model", "degree-corrected" if result.degree_corrected else "plain"),
    ]
    return Digest(headline, explanation, facts, result.best is None, listings)


COMPARE = Kind(
    "compare",
    "Score partitions under one model, and match their groups",
    CompareRequest,
    CompareResult,
    plan,
    run,
    digest,
    {"graph": TRIANGLES, "partitions": [dict(zip("abcdef", groups, strict=True)) for groups in ("xxxyyy", "xxyyzz")]},
    tables={
        "moved": "The nodes that some partition has moved from the first's group, with their label in each.",
        "matches": "For each pair of partitions, which of their groups match.",
    },
)
