"""Where to draw a graph's nodes, and a picture of its adjacency matrix."""

import numpy as np

from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints
from core.things.graph import Graph

PAIR_BUDGET = 5e8  # nodes² × steps
OUTSKIRTS = 2.4  # standard deviations. Strays beyond are drawn in, or they would shrink the picture
SAMPLED_EDGES = 500_000


def positions(start: Floats, source: Ints, target: Ints, pull: Floats) -> Floats:
    """A force-directed layout (Fruchterman and Reingold 1991), turned so that its long side lies level.

    The nodes begin at `start`. Each edge draws its `source` and `target` together with its own `pull`.
    """
    count = len(start)
    place = np.ascontiguousarray(start.T * np.sqrt(count), np.float32)
    steps = int(np.clip(PAIR_BUDGET / count**2, 60, 400))
    _relax(place[0], place[1], source.astype(np.int32), target.astype(np.int32), pull.astype(np.float32), steps)
    centred = place.T - place.mean(axis=1)
    turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    reach = np.linalg.norm(turned / (turned.std(axis=0) + 1e-9), axis=1, keepdims=True)
    return np.asarray(turned * np.minimum(1, (OUTSKIRTS / (reach + 1e-9)) ** 0.8))


def ring(count: int) -> Floats:
    """`count` places round the unit circle."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles)])


@kernel()
def _relax(x: Floats, y: Floats, source: Ints, target: Ints, pull: Floats, steps: int) -> None:
    count = len(x)
    for step in range(steps):
        force_x, force_y = -0.6 * x, -0.9 * y  # keeps loose components near
        force_x, force_y = force_x.astype(np.float32), force_y.astype(np.float32)
        for other in range(count):
            other_x, other_y = x[other], y[other]
            for node in range(count):
                dx, dy = x[node] - other_x, y[node] - other_y
                push = np.float32(1) / (dx * dx + dy * dy + np.float32(0.01))
                force_x[node] += dx * push
                force_y[node] += dy * push
        for edge in range(len(source)):
            i, j = source[edge], target[edge]
            dx, dy = x[i] - x[j], y[i] - y[j]
            tension = pull[edge] * np.sqrt(dx * dx + dy * dy)
            force_x[i], force_y[i] = force_x[i] - dx * tension, force_y[i] - dy * tension
            force_x[j], force_y[j] = force_x[j] + dx * tension, force_y[j] + dy * tension
        reach = 0.15 * np.sqrt(count) * (1 - step / steps) ** 2
        scale = reach / np.maximum(np.hypot(force_x, force_y), 5 * reach + 1e-9)
        x += (force_x * scale).astype(np.float32)
        y += (force_y * scale).astype(np.float32)


def edges_between(graph: Graph, cell: Ints, cells: int) -> Floats:
    """The edges of `graph` between each two of the `cells`, given each node's `cell`. If large, from a sample."""
    step = 1 + graph.edge_count // SAMPLED_EDGES
    pairs = cell[graph.source[::step]].astype(np.int64) * cells + cell[graph.target[::step]]
    counts = np.bincount(pairs, minlength=cells**2).reshape(cells, cells) * float(step)
    return counts if graph.directed else counts + counts.T
