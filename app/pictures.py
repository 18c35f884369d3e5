"""What the report draws of each node's answer. Its size does not grow with the graph."""

from typing import Any

import numpy as np
import polars as pl

from core.drawing import edges_between, positions, ring
from core.things.arrays import Floats, Ints, sums
from core.things.graph import Graph
from core.things.scores import plurality
from worker.answers import Answers

LISTED_NODES = 10_000
DRAWN_NODES, DRAWN_EDGES, DRAWN_GROUPS = 3000, 25_000, 256
MATRIX_SIDE = 200
VIEWS = 20  # beside the levels and the first dozen


class Pictures:
    def __init__(self, answers: Answers, graph: Graph | None) -> None:
        self._answers, self._graph, self._shown = answers, graph, answers.level
        self._count, self._groups = len(answers.ids), answers.groups
        self._listed = np.arange(0, self._count, -(-self._count // LISTED_NODES))
        self._rank = np.argsort(self._nested_order())
        # A node without edges has a group only by a guess. Its class may come from its features.
        degrees = None if answers.classes else answers.degrees
        self._placed = np.ones(self._count, bool) if degrees is None else degrees > 0
        self._drawn = graph is not None and self._count <= DRAWN_NODES and graph.edge_count <= DRAWN_EDGES

    def data(self) -> dict[str, Any]:
        nodes = {"id": self._answers.ids.gather(self._listed).cast(pl.String).to_list()}
        nodes |= {name: column.to_list() for name, column in self._answers.sides(self._listed).items()}
        counts = {level.groups for level in self._answers.levels}
        if self._shown.merges:
            counts |= {
                *np.geomspace(2, self._groups, VIEWS).round().astype(int).tolist(),
                *range(2, 13)[: self._groups - 1],
            }
        data: dict[str, Any] = {"nodes": nodes, "views": [self._view(count) for count in sorted(counts)]}
        if self._graph:
            degree = self._graph.degrees.sum(axis=1) if self._answers.degrees is None else self._answers.degrees
            nodes["degree"] = degree[self._listed].tolist()
            data["matrix"] = self._matrix(self._graph, degree)
            data["network"] = self._network(self._graph, degree) if self._drawn else None
        return data

    def _nested_order(self) -> Ints:
        """An order of the groups in which those that join stand together."""
        members = [[group] for group in range(self._groups)]
        for merge in self._shown.merges:
            members[merge.kept] += members[merge.absorbed]
            members[merge.absorbed] = []
        return np.concatenate([np.array(joined, int) for joined in members])

    def _view(self, groups: int) -> dict[str, Any]:
        """`coarse` is where most of each recommended group goes. A finer view has none."""
        answers = self._answers.viewed(None if groups == self._groups else groups)
        part, level = answers.part(self._listed), answers.level
        everyone = level.assignment if answers.coarse is None else answers.coarse.astype(np.int32)[level.assignment]
        if level is self._shown:
            coarse = np.arange(groups) if answers.coarse is None else answers.coarse
        else:
            coarse = plurality(self._shown.assignment, self._groups, everyone)
        view: dict[str, Any] = {
            "groups": groups,
            "coarse": coarse if groups <= self._groups else None,
            "sizes": np.bincount(
                (part.assignment if len(part) == self._count else everyone)[self._placed], None, groups
            ),
            "group": np.ascontiguousarray(part.assignment),
            "percent": np.round(100 * part.probability).astype(np.uint8),
        }
        if self._graph and not self._drawn and groups <= DRAWN_GROUPS:
            links = edges_between(self._graph, everyone, groups)
            order = sums(everyone[self._listed], self._rank[self._shown.assignment[self._listed]], groups)
            order /= np.maximum(np.bincount(everyone[self._listed], minlength=groups), 1)
            view |= {
                "links": links.astype(np.int64),
                "places": _rounded(_group_places(links, order.argsort().argsort())),
            }
        return view

    def _network(self, graph: Graph, degree: Ints) -> dict[str, Any]:
        """Edges within a group pull harder, so that groups can be told apart by eye."""
        group, rng = self._shown.assignment, np.random.default_rng(0)
        start = 0.7 * ring(self._groups)[self._rank[group]] + rng.normal(0, 0.15, (self._count, 2))
        pull = 2.5 / np.minimum(degree[graph.source], degree[graph.target]) ** 0.8
        places = positions(
            start, graph.source, graph.target, pull * np.where(group[graph.source] == group[graph.target], 1, 0.3)
        )
        return {"places": _rounded(places), "source": graph.source.tolist(), "target": graph.target.tolist()}

    def _matrix(self, graph: Graph, degree: Ints) -> dict[str, Any]:
        """Nodes stand by group, and within it by falling degree. In a large graph, many share a cell."""
        placed = np.flatnonzero(self._placed)
        side, group = min(len(placed), MATRIX_SIDE), self._shown.assignment[placed]
        rank: Ints = self._rank.astype(np.uint16 if self._groups <= 256 else np.int64)  # 16 bits sort in linear time
        key = rank[group] << 8 | (255 - 8 * np.log2(degree[placed] + 1)).astype(np.uint8)
        cell = np.zeros(self._count, np.int32)
        cell[placed[np.argsort(key, kind="stable")]] = np.arange(len(placed)) * side // len(placed)
        members = np.bincount(cell[placed])
        density = edges_between(graph, cell, side) / np.outer(members, members)
        order = np.argsort(self._rank)
        ends = np.cumsum(np.bincount(group, minlength=self._groups)[order])
        return {"density": density.astype(np.float32), "order": order, "ends": ends}


def _group_places(links: Floats, rank: Ints) -> Floats:
    between = (links + links.T) * (1 - np.eye(len(links)))
    source, target = np.nonzero(np.triu(between))
    ends = between.sum(axis=1)
    pull = between[source, target] / np.sqrt(ends[source] * ends[target])
    return positions(ring(len(links))[rank], source, target, pull)


def _rounded(places: Floats) -> list[list[float]]:
    rounded: list[list[float]] = np.round(places.astype(float), 2).tolist()
    return rounded
