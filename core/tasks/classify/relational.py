"""The relational classifier: each unknown node takes the weighted mean of its neighbours' probabilities."""

import numpy as np

from core.kernels.compiled import kernel, prange
from core.kernels.layout import LOOKAHEAD, layout_of
from core.kernels.vector import prefetch
from core.tasks.classify.problem import Problem
from core.things.arrays import Floats, Ints
from core.things.scores import UNKNOWN

RESIDUAL = 1e-6  # relative; a small graph is solved far more closely
MAX_STEPS = 20_000
_PIECES = 64  # fixed, so that sums do not depend on the threads


def relational(problem: Problem, labels: Ints, residual: float = RESIDUAL) -> tuple[Floats, bool, int]:
    """x_i = Σ_j w_ij x_j / Σ_j w_ij on the nodes of `problem` whose `labels` are unknown (Stanford's CS224W, 2019).

    That is (D − W) x = 0, which conjugate gradients solve, with D as the preconditioner. They stop when the nodes'
    distance from their neighbours' means has shrunk to `residual`, so a heavy edge does not decide for the rest.

    Direction is ignored. The unknown is the departure from the classes' shares, so a component with no known
    node keeps those shares. Returns the probabilities, whether the solve converged, and its steps.
    """
    graph, layout, shares, given = problem.graph, layout_of(problem.graph), problem.shares(labels), labels
    in_layout = problem.strength is None and not len(layout.kind)  # then the layout's rows are the matrix
    if in_layout:
        entries, labels = (layout.offsets, layout.neighbour, np.empty(0)), layout.from_graph_order(labels)
        degree = np.diff(layout.offsets).astype(float)
    else:
        matrix = problem.ties()
        matrix = matrix + matrix.T if graph.directed else matrix
        entries = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
        degree = matrix.sum(axis=1)
    known = labels != UNKNOWN
    inverse = np.divide(1, degree, out=np.zeros(len(degree)), where=~known & (degree > 0))
    residual = residual if len(entries[1]) > 100_000 else residual * 1e-4
    probabilities, converged, steps = np.empty((len(labels), problem.classes), np.float32), True, 0
    rest, solved = np.ones(len(labels)), 0
    while (target := solved) < problem.classes - 1 and not problem.control.expired():
        solution, image = ((labels == target) - shares[target]) * known, np.empty(len(labels))
        _laplacian(entries, degree, inverse, solution, image)
        error = -image
        direction, goal = error * inverse, residual**2 * np.square(error * inverse).sum()
        energy, size, step = float(error @ direction), float(direction @ direction), 0
        while size > goal and energy > 0 and step < MAX_STEPS and not problem.control.expired():
            length, earlier = energy / _laplacian(entries, degree, inverse, direction, image).sum(), energy
            energy, size = _descend(length, inverse, image, error).sum(axis=1)
            _turn(length, energy / earlier, inverse, error, solution, direction)
            step += 1
        converged, steps = converged and bool(size <= goal), max(steps, step)
        solution += shares[target]
        rest -= solution
        probabilities[:, target], solved = solution, solved + 1
    probabilities[:, -1] = rest
    probabilities = layout.to_graph_order(probabilities) if in_layout else probabilities
    if solved < problem.classes - 1:  # the classes that had no time share what is left
        guess, converged = problem.first_guess(given)[:, solved:], False
        probabilities[:, solved:] = guess * (probabilities[:, -1] / guess.sum(axis=1))[:, None]
    np.clip(probabilities, 0, 1, out=probabilities)
    if problem.control.cut_short:  # a solve that was stopped has overshot here and there
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities, converged, steps


@kernel(parallel=True)
def _laplacian(
    entries: tuple[Ints, Ints, Floats], degree: Floats, inverse: Floats, vector: Floats, image: Floats
) -> Floats:
    """image ← (D − W) vector on the free nodes. Returns vector · image, in pieces."""
    offsets, index, weight = entries
    count, sums, end = len(vector), np.empty(_PIECES), np.uint32(len(index) - 1)
    for turn in prange(_PIECES):
        piece, product = np.int64(turn) % 8 * 8 + np.int64(turn) // 8, 0.0
        for node in range(piece * count // _PIECES, (piece + 1) * count // _PIECES):
            value = degree[node] * vector[node]
            for slot in range(np.uint32(offsets[node]), np.uint32(offsets[node + 1])):
                prefetch(vector, index[min(slot + np.uint32(LOOKAHEAD), end)], False)
                value -= vector[np.uint32(index[slot])] * (weight[slot] if len(weight) else 1.0)
            image[node] = value = value if inverse[node] else 0.0
            product += value * vector[node]
        sums[piece] = product
    return sums


@kernel(parallel=True)
def _descend(length: float, inverse: Floats, image: Floats, error: Floats) -> Floats:
    """error ← error − length × image. Returns error · D⁻¹ error and |D⁻¹ error|², in pieces."""
    count, sums = len(error), np.empty((2, _PIECES))
    for piece in prange(_PIECES):
        energy = size = 0.0
        for node in range(np.int64(piece) * count // _PIECES, (np.int64(piece) + 1) * count // _PIECES):
            error[node] = value = error[node] - length * image[node]
            energy, size = energy + value * value * inverse[node], size + (value * inverse[node]) ** 2
        sums[0, piece], sums[1, piece] = energy, size
    return sums


@kernel(parallel=True)
def _turn(length: float, kept: float, inverse: Floats, error: Floats, solution: Floats, direction: Floats) -> None:
    """The rest of a step, in one pass over memory where NumPy would take five."""
    for node in prange(len(solution)):
        solution[node] += length * direction[node]
        direction[node] = error[node] * inverse[node] + kept * direction[node]
