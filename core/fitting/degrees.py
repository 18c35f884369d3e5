"""What a graph's degrees explain by themselves. Groups count as structure only beyond that."""

import statistics
from functools import cached_property

import numpy as np

from core.kernels.compiled import kernel
from core.kernels.layout import layout_of
from core.things.arrays import Array, Floats, Ints
from core.things.control import Control
from core.things.edges import Edges
from core.things.graph import Graph
from core.things.model import Model

MAX_CLASSES = 200
SWAPS_PER_EDGE = 6
SWAPS_BETWEEN_LOOKS = 1 << 19


class Degrees:
    """The degrees of a `graph`, and the likelihood that they give."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._degrees = graph, layout_of(graph).degrees  # in any order
        self._gains: dict[bytes, float] = {}
        self._density = (
            min(graph.mean_degree / graph.node_count, 0.99) if graph.dense and graph.one_label_per_pair else 0
        )

    @cached_property
    def _histogram(self) -> tuple[Floats, Ints]:
        """The distinct degrees, or pairs of out- and in-degree, and how many nodes have each."""
        degrees = self._degrees.astype(np.int64)
        keys, counts = np.unique(degrees[:, 0] << 32 | degrees[:, -1], return_counts=True)
        return np.column_stack(np.divmod(keys, 1 << 32))[:, : degrees.shape[1]].astype(float), counts

    @cached_property
    def uneven(self) -> bool:
        """Whether they vary more than in a graph whose nodes are all alike, by three standard errors."""
        graph = self._graph
        if graph.side is None:
            return self._is_overdispersed(self._degrees, graph.mean_degree, self._density)
        by_side = [degrees.sum(axis=1) for degrees in self._by_side]
        density = min(graph.density, 0.99) if self._density else 0
        return any(self._is_overdispersed(degrees, float(degrees.mean()), density) for degrees in by_side)

    @cached_property
    def _by_side(self) -> list[Floats]:
        if self._graph.side is None:
            return [self._degrees]
        side = layout_of(self._graph).from_graph_order(self._graph.side)
        return [self._degrees[side == 0], self._degrees[side == 1]]

    def uneven_within(self, assignment: Ints) -> bool:
        """Whether they do so even within the groups of `assignment`."""
        if not self.uneven:
            return False
        degrees, sizes = self._graph.degrees, np.maximum(np.bincount(assignment), 1)
        means = np.column_stack([np.bincount(assignment, side) / sizes for side in degrees.T])
        return self._is_overdispersed(degrees - means[assignment], self._graph.mean_degree, self._density)

    @staticmethod
    def _is_overdispersed(degrees: Floats, mean: float, density: float) -> bool:
        return bool(degrees.var() / (mean * (1 - density)) - 1 > 3 * np.sqrt(2 / degrees.size))

    @cached_property
    def weight_moment(self) -> float:
        """⟨θ²⟩ of the weights behind the degrees, which is the mean excess degree over the mean degree.

        Of two sides, the geometric mean.
        """
        totals = [degrees.sum(axis=1, dtype=float) for degrees in self._by_side]
        return statistics.geometric_mean(
            max(total @ (total - 1) * len(total) / total.sum() ** 2, 1) for total in totals
        )

    @cached_property
    def gain(self) -> float:
        """The log-likelihood won by letting each node's expected degree come from any distribution."""
        roots, spacing = np.sqrt(self._histogram[0]), 1.0
        while len(cells := np.unique(np.round(roots / spacing), axis=0)) > MAX_CLASSES:
            spacing *= 1.5
        return self._mixture_gain((cells * spacing) ** 2 + 0.1, np.full(len(cells), 1 / len(cells)), 30)

    def gain_of_groups(self, model: Model) -> float:
        """The part of a plain `model`'s gain that comes only from its groups' differing degrees."""
        means = np.column_stack([model.out_degrees, model.in_degrees])[:, : self._degrees.shape[1]]
        if self.uneven and (key := means.tobytes()) not in self._gains:
            self._gains[key] = self._mixture_gain(means, np.maximum(model.group_sizes, 1e-12), 8)
        return self._gains.get(means.tobytes(), 0.0)

    def _mixture_gain(self, means: Floats, shares: Floats, steps: int) -> float:
        degrees, counts = self._histogram
        for _ in range(steps):
            logs = self._log_probability(means)
            membership = np.exp(logs - logs.max(axis=1, keepdims=True)) * shares
            membership *= (counts / membership.sum(axis=1))[:, None]
            sizes = membership.sum(axis=0) + 1e-12
            means, shares = membership.T @ degrees / sizes[:, None], sizes / sizes.sum()
        mixture = np.logaddexp.reduce(self._log_probability(means) + np.log(shares), axis=1)
        alike = self._log_probability(np.full((1, degrees.shape[1]), self._graph.mean_degree))[:, 0]
        return max(float(counts @ (mixture - alike)), 0.0)

    def _log_probability(self, means: Floats) -> Floats:
        """Poisson, or binomial in a dense graph, less the terms that do not depend on the means."""
        degrees, node_count = self._histogram[0], self._graph.node_count
        log_absent = np.log(np.maximum(1 - means / node_count, 1e-9)) if self._density else -means / node_count
        log_odds = np.log(np.maximum(means, 1e-9)) - (log_absent if self._density else 0)
        return np.asarray(degrees @ log_odds.T + node_count * log_absent.sum(axis=1))

    @cached_property
    def crowding(self) -> float:
        """About how much likelihood hubs give away because two nodes cannot be linked twice.

        The degree-corrected model expects several edges between two hubs. Finding at most one looks
        like structure, though the degrees alone force it.
        """
        first, last = self._by_side[0], self._by_side[-1]
        if self._graph.side is None:
            return _crowding(first[:, 0], first[:, -1]) / (1 if self._graph.directed else 2)
        return _crowding(first[:, 0], last[:, -1]) + self._graph.directed * _crowding(last[:, 0], first[:, -1])


def _crowding(out_degrees: Floats, in_degrees: Floats) -> float:
    bands = []
    for degrees in (out_degrees, in_degrees):
        band = (4 * np.log2(degrees + 1)).astype(int)
        nodes = np.bincount(band)
        bands.append((np.bincount(band, degrees) / np.maximum(nodes, 1), nodes))
    (out, senders), (into, receivers) = bands
    expected = np.outer(out, into) / max(float(out_degrees.sum(dtype=float)), 1)
    return float(senders @ np.where(expected > 0.3, expected - np.log1p(expected), 0) @ receivers)


def has_edges(graph: Graph) -> Array:
    """Whether each node of `graph` has one."""
    layout = layout_of(graph)
    return layout.to_graph_order(np.diff(layout.offsets) > 0)


def node_degrees(graph: Graph) -> Ints:
    """The edges at each node of `graph`, in and out together."""
    if graph.weight is None:  # then no edge weighs zero, and the layout has counted them
        layout = layout_of(graph)
        return layout.to_graph_order(layout.degrees.astype(np.int32).sum(axis=1, dtype=np.int32))
    edges = graph.edges.without_zeros()
    out, into = (np.bincount(ends, minlength=graph.node_count) for ends in (edges.source, edges.target))
    return (out + into).astype(np.int32)


def rewired(graph: Graph, rng: np.random.Generator, control: Control | None = None) -> Graph:
    """A random graph with the degrees of `graph`, by swapping the ends of edges as `rng` says. Labels are shuffled.

    It raises OutOfTime if `control` expires.
    """
    control = control or Control()
    label = None if graph.label is None else rng.permutation(graph.label)
    edges = Edges(graph.source.astype(np.int64), graph.target.astype(np.int64), label=label)
    if graph.side is None:
        _swap_ends(edges.source, edges.target, graph.directed, rng, control)
    else:  # from side 0 to side 1, so that swaps keep the sides
        is_back = graph.side[edges.source] == 1
        edges = edges.turned(is_back)
        for chosen in (is_back, ~is_back) if graph.directed else (np.ones_like(is_back),):
            if chosen.any():
                swapped = edges.target[chosen]
                _swap_ends(edges.source[chosen], swapped, True, rng, control)
                edges.target[chosen] = swapped
        edges = edges.turned(is_back)
    return graph.with_edges(edges, graph.edge_labels, graph.directed)


@kernel(allocates=False)
def _cell(u: int, v: int, directed: bool, mask: int) -> int:
    if not directed and u > v:
        u, v = v, u
    mixed = np.uint64(u << 32 | v) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64((mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(24)) & mask)


def _swap_ends(source: Ints, target: Ints, directed: bool, rng: np.random.Generator, control: Control) -> None:
    """Pairs are counted in a hash table without keys. A collision only refuses a swap that was allowed."""
    linked = np.zeros(1 << int(np.log2(len(source)) + 7), np.uint8)
    _count_pairs(source, target, directed, linked)
    for left in range(SWAPS_PER_EDGE * len(source), 0, -SWAPS_BETWEEN_LOOKS):
        _try_swaps(source, target, directed, linked, min(left, SWAPS_BETWEEN_LOOKS), rng)
        control.check()


@kernel(allocates=False)
def _count_pairs(source: Ints, target: Ints, directed: bool, linked: Ints) -> None:
    for edge in range(len(source)):
        linked[_cell(source[edge], target[edge], directed, len(linked) - 1)] += 1


@kernel()
def _try_swaps(source: Ints, target: Ints, directed: bool, linked: Ints, swaps: int, rng: np.random.Generator) -> None:
    count, mask = len(source), len(linked) - 1
    for _ in range(swaps):
        first, second = int(rng.random() * count), int(rng.random() * count)
        if not directed and rng.random() < 0.5:
            source[second], target[second] = target[second], source[second]
        a, b, c, d = source[first], target[first], source[second], target[second]
        one, other = _cell(a, d, directed, mask), _cell(c, b, directed, mask)
        if a != d and c != b and one != other and not linked[one] and not linked[other]:
            linked[_cell(a, b, directed, mask)] -= 1
            linked[_cell(c, d, directed, mask)] -= 1
            linked[one] = linked[other] = 1
            target[first], target[second] = d, b
