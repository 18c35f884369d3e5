"""The relational classifier: each unknown node takes the weighted mean of its neighbours' probabilities."""

import numpy as np

from core.arrays import Floats, Ints
from core.classification.problem import Problem
from core.compiled import kernel, prange
from core.scores import UNKNOWN

RESIDUAL = 1e-6  # relative; a small graph is solved far more closely
MAX_STEPS = 20_000
_PIECES = 64


def relational(problem: Problem, labels: Ints, residual: float = RESIDUAL) -> tuple[Floats, bool, int]:
    """Solve (D − W) x = 0 on the unknown nodes by conjugate gradients, with D as the preconditioner.

    Direction is ignored. The unknown is the departure from the classes' shares, so a component with no known
    node keeps those shares. Returns the probabilities, whether the solve converged, and its steps.
    """
    graph, layout, shares = problem.graph, problem.graph.layout, problem.shares(labels)
    in_layout = graph.weight is None and not len(layout.kind)  # then the stored rows are the matrix
    if in_layout:
        offsets, index, weight, labels = layout.offsets, layout.neighbour, np.empty(0), layout.from_graph_order(labels)
        degree = np.diff(offsets).astype(float)
    else:
        matrix = graph.adjacency()
        matrix = abs(matrix + matrix.T if graph.directed else matrix)
        offsets, index, weight, degree = (
            matrix.indptr.astype(np.int32),
            matrix.indices.astype(np.int32),
            matrix.data,
            matrix.sum(axis=1),
        )
    known = labels != UNKNOWN
    inverse = np.divide(1, degree, out=np.zeros(len(degree)), where=~known & (degree > 0))
    residual = residual if len(index) > 100_000 else residual * 1e-4
    probabilities, converged, steps = np.empty((len(labels), problem.classes), np.float32), True, 0
    rest = np.ones(len(labels))
    for target in range(problem.classes - 1):
        solution, image = ((labels == target) - shares[target]) * known, np.empty(len(labels))
        _laplacian(offsets, index, weight, degree, inverse, solution, image)
        error = -image
        direction, goal = error * inverse, residual**2 * (error @ error)
        energy, size, step = float(error @ direction), float(error @ error), 0
        while size > goal and energy > 0 and step < MAX_STEPS and not problem.control.expired():
            curvature = _laplacian(offsets, index, weight, degree, inverse, direction, image)
            energy, size = _advance(energy, curvature, inverse, image, solution, error, direction)
            step += 1
        converged, steps = converged and bool(size <= goal), max(steps, step)
        solution += shares[target]
        rest -= solution
        probabilities[:, target] = solution
    probabilities[:, -1] = rest
    np.clip(probabilities, 0, 1, out=probabilities)
    return layout.to_graph_order(probabilities) if in_layout else probabilities, converged, steps


@kernel(parallel=True)
def _laplacian(
    offsets: Ints, index: Ints, weight: Floats, degree: Floats, inverse: Floats, vector: Floats, image: Floats
) -> float:
    """image ← (D − W) vector on the free nodes. Returns vector · image, summed in a fixed order."""
    count, sums = len(vector), np.empty(_PIECES)
    for turn in prange(_PIECES):
        piece, product = np.int64(turn) % 8 * 8 + np.int64(turn) // 8, 0.0
        for node in range(piece * count // _PIECES, (piece + 1) * count // _PIECES):
            value = degree[node] * vector[node]
            for slot in range(np.uint32(offsets[node]), np.uint32(offsets[node + 1])):
                value -= vector[np.uint32(index[slot])] * (weight[slot] if len(weight) else 1.0)
            image[node] = value = value if inverse[node] else 0.0
            product += value * vector[node]
        sums[piece] = product
    product = 0.0
    for part in sums:
        product += part
    return product


@kernel(allocates=False)
def _advance(
    energy: float, curvature: float, inverse: Floats, image: Floats, solution: Floats, error: Floats, direction: Floats
) -> tuple[float, float]:
    """One step of conjugate gradients, in two passes over memory where NumPy would take ten."""
    length, new_energy, size = energy / curvature, 0.0, 0.0
    for node in range(len(solution)):
        error[node] -= length * image[node]
        size += error[node] ** 2
        new_energy += error[node] ** 2 * inverse[node]
    for node in range(len(solution)):
        solution[node] += length * direction[node]
        direction[node] = error[node] * inverse[node] + new_energy / energy * direction[node]
    return new_energy, size
