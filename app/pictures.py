"""What the report draws of each node's answer. Its size does not grow with the graph."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.drawing import edges_between, positions, ring
from core.things.arrays import Floats, Ints
from core.things.graph import Graph
from worker.answers import Answers

LISTED_NODES = 10_000
DRAWN_NODES, DRAWN_EDGES = 3000, 25_000
MATRIX_SIDE = 200


class Pictures:
    def __init__(self, answers: Answers, graph: Graph | None) -> None:
        self._answers, self._graph = answers, graph
        found = answers.memberships
        self._count, self._groups, self._sizes, self._assignment = (
            len(found),
            found.groups,
            found.sizes,
            found.assignment,
        )
        self._listed = np.arange(0, self._count, -(-self._count // LISTED_NODES))
        self._rank = np.argsort(self._nested_order())
        self._links = None if graph is None else edges_between(graph, found.assignment, self._groups)
        self._degree = None if graph is None else graph.degrees.sum(axis=1)
        self._drawn = graph is not None and self._count <= DRAWN_NODES and graph.edge_count <= DRAWN_EDGES

    def data(self) -> dict[str, Any]:
        nodes = {"id": self._answers.ids.gather(self._listed).cast(pl.String).to_list()}
        levels = np.geomspace(1, self._groups, 30).round().astype(int).tolist() if self._answers.merges else []
        counts = sorted({*levels, *range(2, min(len(self._answers.merges) + 1, 12) + 1), self._groups} - {1} or {1})
        data: dict[str, Any] = {"nodes": nodes, "views": [self._view(count) for count in counts]}
        if self._graph and self._degree is not None:
            nodes["degree"] = self._degree[self._listed].astype(int).tolist()
            data["matrix"] = self._matrix(self._graph, self._degree)
            data["network"] = self._network(self._graph) if self._drawn else None
        return data

    def _nested_order(self) -> Ints:
        """An order of the groups in which those of every coarser view stand together."""
        members = [[group] for group in range(self._groups)]
        for merge in self._answers.merges:
            members[merge.kept] += members[merge.absorbed]
            members[merge.absorbed] = []
        return np.concatenate([np.array(joined, int) for joined in members])

    def _view(self, groups: int) -> dict[str, Any]:
        answers = self._answers.viewed(groups if groups < self._groups else None)
        coarse = np.arange(groups) if answers.coarse is None else answers.coarse
        joining = sparse.csr_array((np.ones(self._groups), (np.arange(self._groups), coarse)))
        part = answers.part(self._listed)
        assignment, certainty = part.assignment, part.probability
        whole = len(self._listed) == self._count
        view = {
            "groups": groups,
            "coarse": coarse,
            "sizes": np.bincount(assignment, minlength=groups) if whole else (self._sizes @ joining).astype(int),
            "group": assignment,
            "percent": np.round(100 * certainty).astype(np.uint8),
        }
        if self._links is not None:
            links = np.ascontiguousarray(joining.T @ self._links @ joining)
            view["links"] = links.astype(np.int64)
            if not self._drawn:
                view["places"] = _rounded(
                    self._group_places(links, np.argsort(np.argsort(self._rank @ joining / joining.sum(axis=0))))
                )
        return view

    @staticmethod
    def _group_places(links: Floats, rank: Ints) -> Floats:
        between = (links + links.T) * (1 - np.eye(len(links)))
        source, target = np.nonzero(np.triu(between))
        ends = between.sum(axis=1)
        return positions(
            ring(len(links))[rank], source, target, between[source, target] / np.sqrt(ends[source] * ends[target])
        )

    def _network(self, graph: Graph) -> dict[str, Any]:
        """Edges within a group pull harder, so that groups can be told apart by eye."""
        group, rng = self._assignment, np.random.default_rng(0)
        start = 0.7 * ring(self._groups)[self._rank[group]] + rng.normal(0, 0.15, (self._count, 2))
        degree = graph.degrees.sum(axis=1)
        pull = 2.5 / np.minimum(degree[graph.source], degree[graph.target]) ** 0.8
        places = positions(
            start, graph.source, graph.target, pull * np.where(group[graph.source] == group[graph.target], 1, 0.3)
        )
        return {"places": _rounded(places), "source": graph.source.tolist(), "target": graph.target.tolist()}

    def _matrix(self, graph: Graph, degree: Ints) -> dict[str, Any]:
        """Nodes stand by group, and within it by falling degree. In a large graph, many share a cell."""
        side = min(self._count, MATRIX_SIDE)
        rank: Ints = self._rank.astype(np.uint16 if self._groups <= 256 else np.int64)  # 16 bits sort in linear time
        key = rank[self._assignment] << 8 | (255 - 8 * np.log2(degree + 1)).astype(np.uint8)
        cell = np.empty(self._count, np.int32)
        cell[np.argsort(key, kind="stable")] = np.arange(self._count) * side // self._count
        members = np.bincount(cell)
        density = edges_between(graph, cell, side) / np.outer(members, members)
        order = np.argsort(self._rank)
        return {"density": density.astype(np.float32), "order": order, "ends": np.cumsum(self._sizes[order])}


def _rounded(places: Floats) -> list[list[float]]:
    rounded: list[list[float]] = np.round(places.astype(float), 2).tolist()
    return rounded
