"""What each group is: its size, its edges, its typical members and its marks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from core.judging.marks import Attribute, Mark, find_marks
from core.tasks.describe.ends import Ends, follow_edges
from core.things.arrays import Floats, Ints, distinct, sums
from core.things.graph import Graph
from core.things.scores import UNKNOWN

LISTED = 5  # linked groups, and typical members
MOST_MARKS = 20


@dataclass(frozen=True, eq=False)
class Members:
    """The nodes, and the groups that they are in."""

    ids: Any
    group: Ints  # a place in `names`, or UNKNOWN
    names: Sequence[Any]
    probability: Floats | None
    degrees: Ints | None
    side: Ints | None
    by_edges_alone: bool  # then the group of a node without edges is a guess


@dataclass(frozen=True)
class Link:
    """The edges between a group and another: their share of the first one's, and their number in each direction."""

    group: Any
    edges: int
    share: float
    weight_share: float | None
    outgoing: int | None
    incoming: int | None


@dataclass(frozen=True)
class LabelledEdges:
    """A group's edges of one label or sign."""

    label: str
    edges: int
    share_inside: float


@dataclass(frozen=True)
class Member:
    """A node, with the probability of its group."""

    id: Any
    probability: float | None
    degree: int | None


@dataclass(frozen=True)
class Portrait:
    """One group. docs/groups.md explains each field."""

    group: Any
    size: int
    side: int | None
    isolated_nodes: int | None
    certainty: float | None
    typical_members: list[Member]
    marks: list[Mark]
    mark_count: int
    edges: int | None = None
    edges_inside: int | None = None
    share_inside: float | None = None
    weight_share_inside: float | None = None
    linked_groups: list[Link] = field(default_factory=list)
    by_label: list[LabelledEdges] = field(default_factory=list)


@dataclass(frozen=True)
class Description:
    """The answer of `describe`: a Portrait of each of the `groups`, and how many `tests` of attributes were made."""

    groups: list[Portrait]
    tests: int
    notes: list[str]


def portray(members: Members, graph: Graph | None, attributes: Iterable[Attribute], shown: range) -> Description:
    """The `shown` groups of the `members`, by their `attributes`, and by their `graph` if it is at hand."""
    count, degrees = len(members.names), members.degrees
    if degrees is None and graph:
        edges = graph.edges.without_zeros()
        degrees = np.bincount(np.r_[edges.source, edges.target], minlength=graph.node_count)
    group = np.where(members.group == UNKNOWN, count, members.group).astype(np.int32)  # the unlabelled come last
    is_linked = np.ones(len(group), bool) if degrees is None else degrees > 0
    ends = follow_edges(graph, group, count + 1, shown) if graph else None
    tested = np.where(is_linked, members.group, UNKNOWN) if members.by_edges_alone else members.group
    marks = find_marks(attributes, tested, count, members.side, shown)

    sizes, linked = (np.bincount(nodes, minlength=count) for nodes in (group, group[is_linked]))
    sure = None if members.probability is None else sums(group[is_linked], members.probability[is_linked], count)
    sides = _sides(group, members.side, count)
    candidates = np.flatnonzero(is_linked & (group >= shown.start) & (group < shown.stop))
    typical = _typical(members, degrees, candidates, ends, shown)
    of_edges = _edge_fields(ends, graph, members.names, shown) if ends and graph else [{}] * len(shown)
    portraits = [
        Portrait(
            group=members.names[number],
            size=int(sizes[number]),
            side=sides[number],
            isolated_nodes=None if degrees is None else int(sizes[number] - linked[number]),
            certainty=None if sure is None else _share(sure[number], linked[number]),
            typical_members=typical[place],
            marks=marks.of_groups[place][:MOST_MARKS],
            mark_count=len(marks.of_groups[place]),
            **of_edges[place],
        )
        for place, number in enumerate(shown)
    ]
    notes = []
    if marks.untested:
        names = ", ".join(marks.untested[:20])
        notes.append(f"Not tested, as they name single nodes or cannot differ between groups: {names}.")
    if marks.tests and members.by_edges_alone and not is_linked.all():
        notes.append("Nodes without edges were left out of the tests of attributes, since their groups are guesses.")
    return Description(portraits, marks.tests, notes)


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


def _sides(group: Ints, side: Ints | None, count: int) -> Sequence[int | None]:
    """None for a group that holds both sides, as a class may."""
    if side is None:
        return [None] * count
    first, second = (np.bincount(group[side == number], minlength=count) > 0 for number in (0, 1))
    return [
        int(on_second) if on_first != on_second else None for on_first, on_second in zip(first, second, strict=True)
    ]


def _highest(place: Ints, score: Floats, places: int) -> list[list[int]]:
    """For each of the `places`, the rows with the highest `score` there. A few passes take less time than a sort."""
    score, highest = score.astype(float), list[list[int]]([] for _ in range(places))
    for _ in range(LISTED):
        best, first = np.full(places, -np.inf), np.full(places, len(score))
        np.maximum.at(best, place, score)
        rows = np.flatnonzero(score == best[place])
        np.minimum.at(first, place[rows], rows)
        for row in first[best > -np.inf].tolist():
            highest[place[row]].append(row)
            score[row] = -np.inf
    return highest


def _typical(
    members: Members, degrees: Ints | None, nodes: Ints, ends: Ends | None, shown: range
) -> list[list[Member]]:
    """The surest `nodes` to the nearest hundredth, and among those, the ones whose edges speak most for their group."""
    evidence = ends.typicality[nodes] if ends else np.zeros(len(nodes)) if degrees is None else degrees[nodes]
    score = evidence / (3 * np.abs(evidence).max(initial=0) or 1)  # within ±⅓, so it only breaks ties
    if members.probability is not None:
        score += np.round(100 * members.probability[nodes])

    def member(node: int) -> Member:
        probability = None if members.probability is None else float(members.probability[node])
        return Member(members.ids[node], probability, None if degrees is None else int(degrees[node]))

    highest = _highest(members.group[nodes] - shown.start, score, len(shown))
    return [list(map(member, nodes[rows].tolist())) for rows in highest]


def _edge_fields(ends: Ends, graph: Graph, names: Sequence[Any], shown: range) -> list[dict[str, Any]]:
    blocks, weighted, places = ends.blocks, graph.weight is not None, len(shown)
    place, is_inside = blocks.group - shown.start, blocks.group == blocks.other
    edges, weight = blocks.ends / (1 + is_inside), blocks.weight / (1 + is_inside)
    all_edges, all_weight, inside, weight_inside = (
        sums(place, values, places) for values in (edges, weight, edges * is_inside, weight * is_inside)
    )
    pairs, pair = distinct(place * (len(names) + 1) + blocks.other)
    pair_place, other = np.divmod(pairs, len(names) + 1)
    pair_edges, pair_weight, incoming = (sums(pair, values) for values in (edges, weight, edges * blocks.incoming))
    leads_out = (other != pair_place + shown.start) & (other < len(names))

    def link(row: int) -> Link:
        own, count = pair_place[row], int(pair_edges[row])
        weight_share = float(pair_weight[row] / all_weight[own]) if weighted else None
        directions = (count - int(incoming[row]), int(incoming[row])) if graph.directed else (None, None)
        return Link(names[other[row]], count, float(count / all_edges[own]), weight_share, *directions)

    fields: list[dict[str, Any]] = [
        {
            "edges": int(all_edges[own]),
            "edges_inside": int(inside[own]),
            "share_inside": _share(inside[own], all_edges[own]),
            "weight_share_inside": _share(weight_inside[own], all_weight[own]) if weighted else None,
            "linked_groups": list(map(link, rows)),
            "by_label": [],
        }
        for own, rows in enumerate(_highest(pair_place, np.where(leads_out, pair_weight, -np.inf), places))
    ]
    if ends.kinds:
        keys, row = distinct(place * len(ends.kinds) + blocks.kind)
        for key, count, within in zip(keys, sums(row, edges), sums(row, edges * is_inside), strict=True):
            own, kind = divmod(key, len(ends.kinds))
            fields[own]["by_label"].append(LabelledEdges(ends.kinds[kind], int(count), float(within / count)))
    return fields
