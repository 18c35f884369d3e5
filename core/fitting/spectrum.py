"""The one spectral routine: where nodes stand, and how many groups rise above the noise.

The labels' adjacency matrices (and their transposes, if directed) stand side by side as B. With
τ = r² − 1 added to every degree, a singular value of D^−½ B D^−½ above 1/r is a negative eigenvalue of
the Bethe Hessian H(r) = (r² − 1) I − r A + D at r or at −r (Saade, Krzakala and Zdeborová 2014). So one
decomposition counts assortative and disassortative groups.

With a score w on each edge and t = w / r, the Hessian has 1 + Σ t² / (1 − t²) on its diagonal and −t / (1 − t²) off it.
"""

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.vq import kmeans2, vq

from core.fitting.label_weights import LabelWeights
from core.kernels.gather import Rows, chebyshev_step, gather
from core.kernels.layout import Layout, layout_of
from core.kernels.vector import aligned, padded, width_for
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.graph import Graph
from core.things.weight_classes import class_scores, own_labels

LABEL_VIEWS = 4
DIRECT_BELOW = 150  # nodes: a full decomposition is quicker
FAINTEST = 1.3  # the cλ² of the faintest group worth waiting for
MAX_GROWTH = 1e4  # between two orthogonalisations, in float32
CROWDED_STEPS = 12  # when every vector is above the noise, any basis of them is as good
SETTLED = 3e-3


class View(NamedTuple):
    """Which matrix stands for a graph."""

    labels: Literal["all", "pooled"] | int = "all"  # side by side, with the directions; as one kind of edge; or one
    scored: bool = False  # whether an entry is the score of its weight, and not 1
    weighed: LabelWeights | None = None  # with "pooled" and `scored`: the scores are those of the labels


EVERY_EDGE = View()


def views_of(graph: Graph) -> list[View]:
    """With labels or direction, `graph` also has views that are less noisy where some of those say nothing."""
    label_edges = _columns(graph) @ graph.label_edges
    commonest = np.argsort(-label_edges, kind="stable")[:LABEL_VIEWS].tolist() if len(label_edges) > 1 else []
    views = [EVERY_EDGE, *(View(label) for label in commonest if label_edges[label] > graph.node_count / 2)]
    scored = [view._replace(scored=True) for view in views if graph.weight_classes]
    pooled = [View("pooled")] if graph.directed or len(label_edges) > 1 else []
    return scored + views[:1] + pooled + views[1:]


@dataclass(frozen=True)
class Embedding:
    """Where the nodes stand: node i at `vectors[row_of[i]]`."""

    vectors: Floats  # a column for each dimension, by falling singular value
    row_of: Ints
    values: Floats  # the singular values, over the edge of the noise
    control: Control = field(default_factory=Control)  # once it expires, k-means makes do with a small sample

    @property
    def count(self) -> int:
        """How many singular values are above the noise: one for each group that shows."""
        return int(np.count_nonzero(self.values > 1))

    def cluster(self, groups: int, rng: np.random.Generator, dimensions: int | None = None) -> Ints:
        """Each node's group among `groups`, by k-means on the directions of the nodes' vectors.

        Without `dimensions` it uses one for each group, and starts from the centres that a pivoted QR
        picks (Damle, Minden and Ying). With them it starts from k-means++, drawn by `rng`.
        """
        points = np.ascontiguousarray(self.vectors[:, : dimensions or groups])
        lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
        points = points / (lengths[:, None] + 1e-30)
        chosen = slice(None, None, max(1, len(points) // (2000 + (0 if self.control.expired() else 100 * groups))))
        sample, lengths = points[chosen], lengths[chosen]
        if dimensions or groups > min(sample.shape):
            centres = _spread_centres(sample, groups, rng)
        else:
            trusted = sample * np.minimum(lengths, np.quantile(lengths, 0.8))[:, None]
            pivots = linalg.qr(trusted.T, mode="r", pivoting=True, check_finite=False)[1][:groups]
            left, _, right = np.linalg.svd(sample[pivots])
            centres = left @ right
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")
            for _ in range(2):
                centres = kmeans2(sample, centres.astype(np.float32), iter=4, minit="matrix", check_finite=False)[0]
                if self.control.overdue():
                    break
        return np.asarray(vq(points, centres, check_finite=False)[0].take(self.row_of))

    def cluster_sides(self, side: Ints, groups: int, rng: np.random.Generator, dimensions: int) -> Ints:
        """As `cluster` with `rng` and `dimensions`, into so many `groups` for the nodes of each `side`."""
        assignment = np.empty(len(side), np.int32)
        for nodes in map(np.flatnonzero, (side == 0, side == 1)):
            own = replace(self, vectors=self.vectors[self.row_of[nodes]], row_of=np.arange(len(nodes)))
            assignment[nodes] = own.cluster(min(groups, len(nodes)), rng, dimensions)
        return assignment


def _spread_centres(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++, for points on the unit sphere."""
    chosen = [int(rng.integers(len(points)))]
    distance = np.maximum(1 - points @ points[chosen[0]], 1e-9)
    for _ in range(1, count):
        cumulative = np.cumsum(distance, dtype=float)
        tries = np.searchsorted(cumulative, rng.random(4) * cumulative[-1])
        distances = np.minimum(distance, np.maximum(1 - points[tries] @ points.T, 1e-9))
        best = distances.sum(axis=1).argmin()
        chosen.append(tries[best])
        distance = distances[best]
    return points[chosen]


def embed(
    graph: Graph,
    least: int,
    most: int,
    rng: np.random.Generator,
    control: Control,
    *,
    view: View = EVERY_EDGE,
    trim: int = 0,
) -> Embedding:
    """The leading singular vectors of a graph.

    Parameters
    ----------
    graph
        With its labels and direction.
    least, most
        At least this many vectors, and all that are above the noise, up to about that many.
    rng, control
        For the first guess, and for stopping early. With no time at all, that guess is the answer.
    view
        Which channels stand side by side.
    trim
        Leaves out this many nodes of highest degree.
    """
    layout = layout_of(graph)
    if control.expired():
        return Embedding(_widened(np.empty((graph.node_count, 0)), 4, rng), layout.position, np.zeros(4), control)
    forward, backward = _side_by_side(graph, layout, view)
    row_degrees, column_degrees = np.diff(forward.offsets), np.diff(backward.offsets)
    branching = _branching(forward, column_degrees)
    is_symmetric, (forward, mass) = backward is forward, _as_hessian(forward, branching)
    backward, column_mass = (forward, mass) if is_symmetric else _as_hessian(backward, branching)
    row_scale, column_scale = 1 / mass, 1 / column_mass
    if trim:
        row_scale[np.argpartition(row_degrees, -trim)[-trim:]] = 0
        column_scale = row_scale if backward is forward else column_scale
    columns = 1 if is_symmetric else (1 + graph.directed) * len(_columns(graph))
    pairs = graph.node_count**2 if graph.side is None else 2 * np.bincount(graph.side).prod(dtype=float)
    density = layout.slot_count / pairs / columns
    noise = (1 if view.scored else max(1 - density, 1 / graph.node_count)) / branching

    if graph.node_count < DIRECT_BELOW:
        half = _matrix(forward, len(column_scale)).toarray() * np.sqrt(np.outer(row_scale, column_scale))
        values, vectors = np.linalg.eigh(half @ half.T)
        values, vectors = values[::-1], (vectors[:, ::-1] / np.sqrt(mass)[:, None]).astype(np.float32)
    else:
        operator = _Operator(forward, backward, row_scale, column_scale, mass)
        patience = np.log(3 * np.sqrt(graph.node_count)) / np.log(FAINTEST)
        patience = max(patience, view.weighed.sweeps) if view.weighed else patience
        values, vectors = _top_vectors(operator, noise, (least, most), patience, rng, control)
    values = np.sqrt(np.maximum(values, 0) / max(noise, 1e-12))
    if view.scored:
        vectors, values = _with_the_whole(graph, vectors, values, mass)
    return Embedding(vectors, layout.position, values, control)


def _with_the_whole(graph: Graph, vectors: Floats, values: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """Scores can cancel, so that no vector stands for the graph as a whole, or for a side. Put those first, once."""
    side = np.zeros(len(mass), int) if graph.side is None else layout_of(graph).from_graph_order(graph.side)
    whole = np.eye(graph.side_count, dtype=np.float32)[side] / np.sqrt(np.bincount(side, mass)).astype(np.float32)
    is_new = np.ones(len(values), bool)
    if not graph.weight_classes:  # whose scores have mean zero
        likeness = (((whole * mass[:, None]).T @ vectors) ** 2).sum(axis=0) * (values > 1)
        is_new[np.argsort(-likeness)[: round(min(float(likeness.sum()) + 0.25, graph.side_count))]] = False
    return np.hstack([whole, vectors[:, is_new]]), np.r_[[np.inf] * graph.side_count, values[is_new]]


def _as_hessian(rows: Rows, branching: float) -> tuple[Rows, Floats]:
    """The Hessian's entries off its diagonal over r, and its diagonal, both times r² − 1. For w = 1 those are 1 and
    r² − 1 + d."""
    if not len(rows.values):
        return rows, (np.diff(rows.offsets) + (branching - 1)).astype(np.float32)
    largest = np.float32(math.sqrt((1 + branching) / 2))  # keeps t clear of 1
    scores = rows.values.clip(-largest, largest)
    values = scores * np.float32(branching - 1) / (np.float32(branching) - scores**2)
    loads = gather(rows._replace(values=values * scores), padded(np.ones((rows.entries.max() + 1, 1)), 2))[:, 0]
    return rows._replace(values=values), loads + np.float32(branching - 1)


def _matrix(rows: Rows, columns: int) -> sparse.csr_array:
    entries = rows.entries[: rows.offsets[-1]]
    values = rows.values if len(rows.values) else np.ones(len(entries), np.int8)
    return sparse.csr_array((values, entries, rows.offsets), shape=(len(rows.offsets) - 1, columns))


def _columns(graph: Graph) -> Floats:
    """Columns of B × labels. The classes of weight of one label share a column."""
    labels = own_labels(graph.weight_classes)[0] if graph.weight_classes else np.arange(graph.label_count)
    return np.eye(labels.max() + 1, dtype=np.float32)[:, labels]


def _side_by_side(graph: Graph, layout: Layout, view: View) -> tuple[Rows, Rows]:
    """B and its transpose. A column of B is a neighbour on one channel; those without entries are left out."""
    plain, by_label = Rows(layout.offsets, layout.neighbour), _columns(graph)
    if view.weighed:
        by_kind = layout.kind_channels @ np.tile(view.weighed.weights, 1 + graph.directed)
        by_kind /= np.sqrt(by_kind**2 @ layout.kind_slots / layout.slot_count)
        plain = plain._replace(values=by_kind.astype(np.float32).take(layout.kind))
        return plain, plain
    if view.scored:
        scores = class_scores(graph.weight_classes)
        by_label = by_label * (scores / np.sqrt(scores**2 @ graph.label_edges / graph.edge_count))
    by_label = by_label if isinstance(view.labels, str) else by_label[[view.labels]]
    by_kind = (layout.kind_channels @ np.kron(np.eye(1 + graph.directed), by_label.T)).astype(np.float32)
    if view.labels == "pooled" or not len(layout.kind) or (view.labels == "all" and by_kind.shape[1] == 1):
        plain = plain._replace(values=by_kind[:, 0].take(layout.kind)) if view.scored else plain
        return plain, plain
    channels = sparse.csr_array(by_kind)[layout.kind]
    neighbour = np.repeat(layout.neighbour[: layout.slot_count].astype(np.int64), np.diff(channels.indptr))
    columns = channels.indices.astype(np.int64) * graph.node_count + neighbour
    used = np.zeros(channels.shape[1] * graph.node_count, bool)
    used[columns] = True
    numbers = np.cumsum(used, dtype=np.int32) - 1
    forward = Rows(channels.indptr[layout.offsets].astype(np.int32), numbers[columns])
    forward = forward._replace(values=channels.data) if view.scored else forward
    transposed = _matrix(forward, numbers[-1] + 1).tocsc()
    backward = Rows(transposed.indptr.astype(np.int32), transposed.indices.astype(np.int32))
    return forward, backward._replace(values=transposed.data) if view.scored else backward


def _branching(rows: Rows, column_degrees: Ints) -> float:
    """r², the growth of non-backtracking walks at each step, from those of three steps.

    For uncorrelated degrees it is ⟨d²⟩/⟨d⟩ − 1. Unlike that, it also holds for stars and bipartite graphs.
    """
    if not rows.offsets[-1]:
        return 2.0
    slots = np.arange(0, rows.offsets[-1], 1 + rows.offsets[-1] // 100_000, dtype=np.int32)
    row = np.searchsorted(rows.offsets, slots, "right") - 1
    onward = (rows.offsets[row + 1] - rows.offsets[row] - 1.0) * (column_degrees[rows.entries[slots]] - 1)
    return max(float(np.sqrt(onward.mean())), 1.2)


class _Operator(NamedTuple):
    """z ↦ row_scale B column_scale Bᵀ z, which is symmetric when rows are weighted by `mass`."""

    forward: Rows
    backward: Rows
    row_scale: Floats
    column_scale: Floats
    mass: Floats


def _top_vectors(
    operator: _Operator,
    noise: float,
    wanted: tuple[int, int],
    patience: float,
    rng: np.random.Generator,
    control: Control,
) -> tuple[Floats, Floats]:
    """Subspace iteration, with a Chebyshev filter that damps the noise bulk, whose edge is known.

    ARPACK would spend most of its time resolving the bulk itself.
    """
    node_count, (least, most) = len(operator.mass), wanted
    widest = min(width_for(max(most, least)), width_for(node_count) // 2)
    first = least + (most > least) if least > 1 else 4 if node_count > 300_000 else 8
    block, previous = _widened(np.empty((node_count, 0)), min(width_for(first), widest), rng), None
    values: Floats = np.zeros(block.shape[1])
    steps, top, edge = 0, 1.0, noise
    while True:
        if 0.8 * values[-1] > edge:  # the whole block is above the noise, so damp more
            edge, previous = 0.95 * values[-1], None
        growth = np.exp(np.arccosh(max(2 * top / edge - 1, 1.1)))
        degree = int(np.clip(np.log(MAX_GROWTH if steps else MAX_GROWTH**0.6) / np.log(growth), 1, 5))
        earlier, (values, block, previous) = values, _filtered(operator, block, previous, edge, degree, control)
        steps, top = steps + degree, min(1.0, 1.2 * values[0]) if steps else 1.0
        count, width = np.count_nonzero(values > noise), block.shape[1]
        if control.expired():
            return values, block
        is_crowded = count > 0.75 * width >= 12  # the faintest of many groups are the last to show
        if width < widest and (count == width or (is_crowded and steps >= CROWDED_STEPS)):
            block, previous, steps = _widened(block, min(width * (2 if width < 16 else 4), widest), rng), None, 0
            values, edge = np.zeros(block.shape[1]), noise
            continue
        settled = (values - earlier)[:count].max(initial=0) < SETTLED * noise * degree
        if (1 < least <= count and settled) or steps >= (CROWDED_STEPS if count > max(0.75 * width, 16) else patience):
            return values, block


def _widened(block: Floats, width: int, rng: np.random.Generator) -> Floats:
    wider = aligned(len(block), width)
    wider[:] = np.frombuffer(rng.bytes(wider.size), np.int8).reshape(wider.shape)
    wider[:, : block.shape[1]] = block
    return wider


def _filtered(
    operator: _Operator, current: Floats, previous: Floats | None, edge: float, degree: int, control: Control
) -> tuple[Floats, Floats, Floats]:
    """Take more steps of the Chebyshev recurrence that stays small on [0, edge], then turn to the Ritz vectors.

    The step before is turned with them, so the recurrence goes on: a restart would lose half of each gain.
    """
    forward, backward, row_scale, column_scale, mass = operator
    scale = row_scale * np.float32(4 / edge)
    middle, spare = aligned(len(column_scale), current.shape[1]), aligned(*current.shape)
    if previous is None:
        previous = np.negative(current, out=aligned(*current.shape))
    for _ in range(degree):
        gather(backward, current, column_scale, middle)
        chebyshev_step(forward, middle, scale, current, previous)
        previous, current = current, previous
        if control.expired():
            break
    gather(backward, current, np.sqrt(column_scale), middle)
    np.multiply(current, np.sqrt(mass)[:, None], out=spare)
    gram, energy = (spare.T @ spare).astype(float), (middle.T @ middle).astype(float)
    lengths = np.sqrt(gram.diagonal()) + 1e-30
    spread, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
    basis = axes / np.sqrt(np.maximum(spread, 1e-5)) / lengths[:, None]
    values, turn = np.linalg.eigh(basis.T @ energy @ basis)
    rotation = (basis @ turn[:, ::-1]).astype(np.float32)
    return values[::-1], np.matmul(current, rotation, out=spare), np.matmul(previous, rotation, out=current)
