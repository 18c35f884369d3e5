"""What the other edges at an edge's two ends say of its weight, by Gaussian belief propagation.

The model is x_ij = s_i + s_j + ε_ij, where the node sizes s and the noise ε are normal and independent.
"""

import numpy as np

from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints

SWEEPS = 4


@kernel()
def predict_from_sizes(
    source: Ints, target: Ints, node_count: int, scores: Floats, noise: Floats, size_variance: float
) -> tuple[Floats, Floats]:
    """For each edge from `source` to `target`, the mean and the variance of s_i + s_j, given all the other `scores`.

    The ends are among `node_count` nodes. `noise` is the variance of each ε, and `size_variance` that of s.
    """
    nodes = np.zeros((node_count, 2))  # the precision of s, and that times its mean
    for node in range(node_count):
        nodes[node, 0] = 1 / size_variance
    shares = np.zeros((len(scores), 4), np.float32)  # each edge's share of those, at its two ends
    means, variances = np.empty(len(scores), np.float32), np.empty(len(scores), np.float32)
    for _ in range(SWEEPS):
        for edge in range(len(scores)):
            i, j, share = np.uint32(source[edge]), np.uint32(target[edge]), shares[edge]
            precision_i, weighted_i = nodes[i, 0] - share[0], nodes[i, 1] - share[1]
            precision_j, weighted_j = nodes[j, 0] - share[2], nodes[j, 1] - share[3]
            variance_i, variance_j = 1 / precision_i, 1 / precision_j
            mean_i, mean_j = weighted_i * variance_i, weighted_j * variance_j
            means[edge], variances[edge] = mean_i + mean_j, variance_i + variance_j
            share[0], share[2] = 1 / (noise[edge] + variance_j), 1 / (noise[edge] + variance_i)
            share[1], share[3] = share[0] * (scores[edge] - mean_j), share[2] * (scores[edge] - mean_i)
            nodes[i, 0], nodes[i, 1] = precision_i + share[0], weighted_i + share[1]
            nodes[j, 0], nodes[j, 1] = precision_j + share[2], weighted_j + share[3]
    return means, variances
