"""How much each edge label says of the groups, and which way, before any groups are known.

Label ℓ has c_ℓ edges for each node and the eigenvalue λ_ℓ. With a weight w_ℓ on its edges, a hint grows against the
noise by (Σ c w λ)² / Σ c w². That reaches the bound Σ c λ² only for w = λ, so faint groups show only under nearly the
right weights. Many are tried, and those under which a hint grows most give λ.
"""

import math
from typing import NamedTuple

import numpy as np

from core.kernels.hints import Hints, spread_hints
from core.kernels.layout import layout_of
from core.kernels.vector import aligned, padded, rows
from core.things.arrays import Floats
from core.things.control import Control
from core.things.graph import Graph

LANES = 8
ROUNDS = 6  # of so many weightings each. Two labels need only one
TRIED_LABELS = 5  # the commonest. The others get their weights once a hint has grown
RARE = 0.02  # edges for each node. Such a label adds less than 0.04 to cλ²
BETWEEN_LOOKS = 6  # sweeps
SWEEPS_PER_LOG = 8  # for each e-fold of the nodes: enough for a hint that grows by a tenth in each step
FOUND, BEYOND_DOUBT = 5.0, 25.0  # standard errors. Now and then a hint in noise passes the first


class LabelWeights(NamedTuple):
    """What the labels weigh, and the sweeps that it took for groups to show under that."""

    weights: tuple[float, ...]
    sweeps: int


def weigh_labels(graph: Graph, rng: np.random.Generator, control: Control) -> LabelWeights | None:
    """λ_ℓ for the labels of `graph`, up to a factor, from noise that `rng` draws. None if no hint grows in time."""
    tried = min(int(np.count_nonzero(graph.label_edges > RARE * graph.node_count)), TRIED_LABELS)
    if tried < 2:
        return None
    trial = _Trial(graph)
    commonest, directions = np.argsort(-graph.label_edges, kind="stable")[:tried], _spread_out(tried, rng)
    best, strongest = None, FOUND
    for start in range(0, len(directions), LANES):
        weights = np.zeros((graph.label_count, LANES))
        weights[commonest] = directions[start : start + LANES].T / np.sqrt(graph.label_edges[commonest, None])
        trial.start(rng)
        grown, strength = _grown(graph, trial, weights, control)
        if strength > strongest:
            best, strongest = grown, strength
        if strongest > BEYOND_DOUBT or control.expired():
            break
    return best


def _grown(graph: Graph, trial: "_Trial", weights: Floats, control: Control) -> tuple[LabelWeights, float]:
    """The weights of the lane whose hint grows most, and its strength. A lane that finds one takes λ from it."""
    patience, sweeps, strength = SWEEPS_PER_LOG * math.log(graph.node_count), 0, 0.0
    while True:
        errors, sweeps, earlier = trial.swept(weights), sweeps + BETWEEN_LOOKS, strength
        strengths = np.sqrt(np.maximum((errors**2).sum(axis=0) - graph.label_count, 0))
        strength = float(strengths.max())
        estimates = errors * (1 - 1 / np.maximum(errors**2, 1)) / np.sqrt(graph.label_edges)[:, None]
        weights = np.where(strengths > FOUND, estimates, weights)
        is_rising = strength > max(FOUND, 1.1 * earlier)
        if strength > BEYOND_DOUBT or sweeps > patience * (1 + is_rising) or control.expired():
            return LabelWeights(tuple(weights[:, strengths.argmax()].tolist()), sweeps), strength


def _spread_out(labels: int, rng: np.random.Generator) -> Floats:
    """Unit vectors, each as far as can be from the earlier ones and their opposites, which find the same groups."""
    points = rng.standard_normal((2000, labels))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    chosen = [np.full(labels, labels**-0.5)]
    while len(chosen) < LANES * (ROUNDS if labels > 2 else 1):
        chosen.append(points[np.abs(points @ np.transpose(chosen)).max(axis=1).argmin()])
    return np.array(chosen)


class _Trial:
    def __init__(self, graph: Graph) -> None:
        layout = layout_of(graph)
        slots, degrees = slice(layout.slot_count), np.diff(layout.offsets)
        is_first = layout.opposite[slots] > np.arange(layout.slot_count, dtype=np.int32)
        first = np.repeat(np.arange(graph.node_count, dtype=np.int32), degrees)[is_first]
        self._pairs = first, layout.neighbour[slots][is_first], layout.kind[is_first]
        self._labels = layout.kind_channels.reshape(len(layout.kind_channels), -1, graph.label_count).sum(axis=1)
        self._mean_degrees = layout.kind_slots / graph.node_count
        side = np.zeros(graph.node_count, int) if graph.side is None else layout.from_graph_order(graph.side)
        self._on_side = np.eye(graph.side_count, dtype=np.float32)[side]
        self._pull = self._on_side * (degrees / np.bincount(side, degrees)[side]).astype(np.float32)[:, None]
        self._messages, self._sums = aligned(layout.slot_count, LANES), aligned(graph.node_count, LANES)

    def start(self, rng: np.random.Generator) -> None:
        self._messages[:] = 0
        rng.standard_normal(out=self._sums, dtype=np.float32)

    def swept(self, weights: Floats) -> Floats:
        """Labels × lanes, after some sweeps under these `weights`: how alike an edge's ends are, in standard errors."""
        by_kind, spare = self._labels @ weights, aligned(*self._sums.shape)
        by_kind = padded(by_kind / np.sqrt(self._mean_degrees @ by_kind**2 + 1e-30), LANES)
        measures = aligned(*by_kind.shape), aligned(*by_kind.shape)
        for sweep in range(1, BETWEEN_LOOKS + 1):
            self._sums -= self._pull @ (self._on_side.T @ self._sums)  # the field of the absent edges
            spare[:] = 0
            hints = Hints(*map(rows, (self._messages, self._sums, spare, by_kind, *measures)))
            spread_hints(*self._pairs, hints, sweep == BETWEEN_LOOKS)
            self._sums, spare = spare, self._sums
        size = np.sqrt(np.einsum("nk,nk->k", self._sums, self._sums) / len(spare))
        if size.min() < 1e-2 or size.max() > 1e2:
            self._sums /= size + 1e-20
            self._messages /= size + 1e-20
        products, squares = (self._labels.T @ np.nan_to_num(values, posinf=0, neginf=0) for values in measures)
        return np.asarray(products / np.sqrt(squares + 1e-30))
