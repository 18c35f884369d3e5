"""Hubs that tower over all other nodes, such as a newsletter or the ego of an ego network.

In a group, such a hub would have to link as that group does, and would drag its neighbours in. So each has a rate of
its own for every group: node i of group a is tied to hub h in the way k with probability p^h_ka, where k = 0 is no
tie. The likelihood is then that of the other edges, times Π_h p^h_(k_i a) for each node. A hub that links without
regard to groups has one p for all a, which cancels from every equation.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from core.kernels.gather import Rows, gather
from core.kernels.layout import layout_of
from core.kernels.vector import padded
from core.things.arrays import Floats, Ints, sums
from core.things.fit import Fit
from core.things.graph import Graph
from core.things.model import Model, on_side

TOWERING = 3  # times the degree of every node that is no hub
FEWEST_EDGES = 50  # of a hub. Fewer drag too few nodes to matter
UNIVERSAL = 0.9  # of the other nodes: a hub that links to so many towers over any sparse graph
MOST_HUBS = 64
LIGHT_TAIL = 1.8  # at most, between the degree at that rank and at ten times it. A power law has 3 and more
SURE = 4.0  # standard errors, for one hub or pair. Each e-fold of their number adds a quarter
LEVEL = 1e-3  # of the test that a hub's rates differ between groups
COPIES = 15


@dataclass(frozen=True, eq=False)
class Hubs:
    """The `nodes` of the graph `whole` that have rates of their own, and the `rest` of its edges."""

    nodes: Ints
    ties: Ints  # hubs × nodes: 0 for none, or the number of the pair's labels and directions
    whole: Graph
    rest: Graph

    @classmethod
    def of(cls, graph: Graph, model: Model | None) -> "Hubs | None":
        """Those of a sparse `graph`, if the rest of it holds together, and no given `model` expects them."""
        layout = layout_of(graph)
        positions = _towering(np.diff(layout.offsets))
        expected = max(model.out_degrees.max(), model.in_degrees.max()) if model else 0
        if graph.dense or not len(positions) or expected * TOWERING > np.diff(layout.offsets)[positions].min():
            return None
        is_hub = np.isin(layout.position, positions)
        is_kept = ~(is_hub[graph.source] | is_hub[graph.target])
        if graph.label is not None:  # a label that only hubs have keeps one edge, and so its place in the model
            for label in np.flatnonzero(np.bincount(graph.label, is_kept) == 0):
                is_kept[np.argmax(graph.label == label)] = True
        kept = graph.edges[is_kept]
        degrees = np.bincount(np.r_[kept.source, kept.target])
        if degrees @ (degrees - 1) <= degrees.sum():  # a walk dies out
            return None
        nodes, rest = np.flatnonzero(is_hub), graph.with_edges(kept, graph.edge_labels, graph.directed)
        return cls(nodes, np.array([_ties(graph, node) for node in nodes.tolist()]), graph, rest)

    def follow_edges(self) -> bool:
        """Whether the nodes that are tied to some hub are linked, or share neighbours, more or less than by chance."""
        rng, sure = np.random.default_rng(0), _sure_among(len(self.nodes))
        return any(_pattern(self.rest, ties == tie, rng) > sure for ties in self.ties for tie in _commonest(ties))

    def are_explained(self, marginals: Floats) -> bool:
        """Whether groups with these `marginals` account for the neighbours that any two hubs share."""
        sizes, sure = marginals.sum(axis=0, dtype=float), _sure_among(len(self.nodes) ** 2 / 2)
        tied = [(ties > 0, 1 - _rates(ties, marginals)[0]) for ties in self.ties]
        for (first, p), (second, q) in itertools.combinations(tied, 2):
            excess = np.count_nonzero(first & second) - sizes @ (p * q)
            if excess**2 > sure**2 * (sizes @ (p * q * (1 - p * q)) + len(self.nodes)):
                return False
        return True

    def heard(self, fit: Fit) -> Fit:
        """`fit`, which has a marginal ψ for each group, with ψ_a ← ψ_a Π_h p^h_(k a) for hubs whose rates differ.

        Such a hub gets the group that its neighbours would expect of a neighbour.
        """
        found = fit.memberships
        before, after = found.probabilities, found.probabilities.copy()
        sides = on_side(found.sides, found.groups)
        telling = [(hub, ties) for hub, ties in zip(self.nodes, self.ties, strict=True) if _tells(ties, before, sides)]
        for _, ties in telling:
            after *= _rates(ties, before).astype(np.float32)[ties]
            after /= after.sum(axis=1, keepdims=True)
        links = fit.counts.matrices().sum(axis=0)
        links = (links + links.T) / np.maximum((links + links.T).sum(axis=1, keepdims=True), 1e-30)
        for hub, ties in telling:
            after[hub] = (expected := after[ties > 0].mean(axis=0) @ links) / expected.sum()
        assignment = after.argmax(axis=1).astype(np.int32) if telling else found.assignment
        return replace(fit, memberships=replace(found, assignment=assignment, probabilities=after))


def _towering(degrees: Ints) -> Ints:
    """The most nodes that stand above a gap in these `degrees`, or far above a bulk that has no heavy tail."""
    if degrees.max() < min(FEWEST_EDGES, UNIVERSAL * (len(degrees) - 1)):
        return np.empty(0, int)
    count = min(10 * MOST_HUBS, len(degrees))
    top = np.argpartition(degrees, -count)[-count:]
    top = top[np.argsort(-degrees[top], kind="stable")]
    own, below = degrees[top[:-1]][:MOST_HUBS], degrees[top[1:]][:MOST_HUBS]
    if count > MOST_HUBS + 1 and below[-1] < LIGHT_TAIL * degrees[top[-1]]:
        below = below[-1]
    towers = (own >= np.maximum(TOWERING * below, FEWEST_EDGES)) | (own >= UNIVERSAL * (len(degrees) - 1))
    return top[: np.flatnonzero(towers).max(initial=-1) + 1]


def _sure_among(tests: float) -> float:
    return SURE + math.log(max(tests, 1)) / 4


def _ties(graph: Graph, hub: int) -> Ints:
    layout, ties = layout_of(graph), np.zeros(graph.node_count, np.int32)
    slots = slice(*layout.offsets[layout.position[hub] :][:2])
    ties[layout.neighbour[slots]] = 1 + (
        np.unique(layout.kind[slots], return_inverse=True)[1] if len(layout.kind) else 0
    )
    return layout.to_graph_order(ties).astype(np.min_scalar_type(ties.max()))


def _commonest(ties: Ints) -> Ints:
    return 1 + np.argsort(-np.bincount(ties)[1:], kind="stable")[:3]


def _pattern(graph: Graph, is_tied: Ints, rng: np.random.Generator) -> float:
    """Σ x_i x_j over the edges, or over the paths of two, in standard errors of the same with random signs of x."""
    layout = layout_of(graph)
    degrees, marks = np.diff(layout.offsets), layout.from_graph_order(is_tied).astype(float)
    side = np.zeros(len(marks), int) if graph.side is None else layout.from_graph_order(graph.side)
    marks -= (np.bincount(side, marks * degrees) / np.bincount(side, degrees))[side]
    signs = np.column_stack(
        [np.ones(len(marks), np.int8), rng.integers(2, size=(len(marks), COPIES), dtype=np.int8) * 2 - 1]
    )
    values = padded(signs * marks.astype(np.float32)[:, None], COPIES + 1)
    around = gather(Rows(layout.offsets, layout.neighbour), values)
    totals = np.array([np.einsum("nk,nk->k", one, around, dtype=float) for one in (values, around)])
    totals[1] -= degrees @ marks**2
    return float((np.abs(totals[:, 0]) / np.sqrt((totals[:, 1:] ** 2).mean(axis=1) + 1)).max())


def _moments(ties: Ints, marginals: Floats) -> tuple[Floats, Floats]:
    """The marginals' sums by kind of tie, and the inverse of their Gram matrix."""
    by_tie = np.column_stack([sums(ties.astype(np.int32), column, int(ties.max()) + 1) for column in marginals.T])
    return by_tie, np.linalg.pinv(marginals.T.astype(float) @ marginals, 1e-7, hermitian=True)


def _rates(ties: Ints, marginals: Floats) -> Floats:
    """p_ka. A tie of kind k has the probability Σ_a ψ_a p_ka, so least squares gives it, within its standard error."""
    by_tie, inverse = _moments(ties, marginals)
    shares = by_tie.sum(axis=1, keepdims=True) / len(ties)
    error = np.sqrt(shares * (1 - shares) * inverse.diagonal())
    rates = np.maximum(by_tie @ inverse, np.minimum(error, shares) + 1e-9)
    return np.asarray(rates / rates.sum(axis=0))


def _tells(ties: Ints, marginals: Floats, sides: Floats) -> bool:
    """Whether the marginals predict the ties better than the `sides` of the groups alone, by Pearson's χ²."""
    explained = []
    for table in (marginals, marginals @ sides.T.astype(np.float32)):
        by_tie, inverse = _moments(ties, table)
        explained.append(((by_tie @ inverse * by_tie).sum(axis=1) / np.maximum(by_tie.sum(axis=1), 1)).sum())
    freedom = (marginals.shape[1] - len(sides)) * int(ties.max())
    return bool(freedom and chdtrc(freedom, max(len(ties) * (explained[0] - explained[1]), 0)) < LEVEL)
