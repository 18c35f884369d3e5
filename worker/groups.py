"""What each group of a stored job is, as it is sent."""

from itertools import starmap
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from core.tasks.describe.columns import as_attribute, typed_columns
from core.tasks.describe.portraits import Members, portray
from worker.jobs.parts import Part
from worker.store import Store

WITHOUT_GRAPH = (
    "The job's graph was deleted or is not shared with you, so edges, linked groups and marks are left out, and "
    "typical members are chosen by probability and degree alone."
)
GroupName = Annotated[int | str, Field(description="Its number, or in a classification the class's name.")]


class LinkedGroup(Part):
    group: GroupName
    edges: int
    share: float = Field(description="Of the described group's edges.")
    weight_share: float | None = Field(description="Of their weights' magnitudes. Null without weights.")
    outgoing: int | None = Field(description="From the described group. Null unless the graph is directed.")
    incoming: int | None


class LabelledEdges(Part):
    label: str
    edges: int
    share_inside: float


class TypicalMember(Part):
    id: Annotated[str, BeforeValidator(str)]
    probability: float
    degree: int | None


class Mark(Part):
    """How a group differs from the other nodes of its side. Nodes that lack the attribute are left out."""

    attribute: str
    kind: Literal["category", "higher", "lower"]
    value: str | None = Field(description="The category that is common in the group.")
    count: int | None = Field(description="The members that hold it.")
    nodes: int = Field(description="The members that have the attribute.")
    share: float | None
    share_elsewhere: float | None
    median: float | None = Field(description="Of an amount that is higher or lower in the group.")
    median_elsewhere: float | None
    superiority: float | None = Field(description="The chance that a member's exceeds another node's. A tie is half.")
    p: float
    adjusted_p: float = Field(description="For all groups, attributes and values that were tested. At most 0.05.")
    side: int | None = Field(description="That on which it was tested, in a two-sided graph.")


class Group(Part):
    group: GroupName
    label: str | None = Field(default=None, description="Its label in the job's `start` or `known`.")
    size: int
    side: int | None = Field(description="In a two-sided graph, if all its members are on one.")
    isolated_nodes: int | None = Field(description="Its members without edges.")
    certainty: float | None = Field(description="The mean `probability` of its members that have edges.")
    edges: int | None = Field(description="Those with an end in the group. Null without the graph.")
    edges_inside: int | None = Field(description="Those with both.")
    share_inside: float | None
    weight_share_inside: float | None = Field(description="Of the weights' magnitudes. Null without weights.")
    by_label: list[LabelledEdges] = Field(description="Where edges have labels or signs.")
    linked_groups: list[LinkedGroup] = Field(description="Up to five, with the most weight or edges first.")
    typical_members: list[TypicalMember] = Field(description="Up to five.")
    marks: list[Mark] = Field(description="Up to 20, with the largest difference first.")
    mark_count: int


class Groups(Part):
    groups: list[Group]
    tests: int = Field(description="Of attributes, in all groups and not only this page's.")
    notes: list[str]


def describe_groups(
    store: Store, job_id: str, graph_id: str | None, groups: int | None, offset: int, limit: int
) -> dict[str, Any]:
    """A page of `Groups`, and their `total`. The caller has checked who may read the job and the graph."""
    answers = store.answers(job_id).viewed(groups)
    network = store.network(graph_id) if graph_id and store.path("graphs", graph_id).exists() else None
    group, probability = answers.placed()
    names = answers.classes or range(answers.groups)
    members = Members(answers.ids, group, names, probability, answers.degrees, answers.side, answers.classes is None)
    attributes = starmap(as_attribute, typed_columns(network) if network else ())
    shown = range(answers.groups)[offset : offset + limit]
    page = Groups.model_validate(portray(members, network.graph if network else None, attributes, shown))
    for described, label in zip(page.groups, (answers.labels or [])[offset:], strict=False):
        described.label = label
    page.notes += [] if network else [WITHOUT_GRAPH]
    return page.model_dump() | {"total": answers.groups}
