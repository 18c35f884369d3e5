"""The peer of the speed targets: the spectral method of Saade, Krzakala and Zdeborová (2014), in plain SciPy."""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import eigsh


def bethe_hessian(matrix, groups):
    """Each node's group, from the lowest eigenvectors of (r² − 1)I + D − rA. `matrix` is A, as CSR."""
    degree = matrix.sum(axis=1)
    excess_degree = np.square(degree).sum() / degree.sum() - 1  # r²
    hessian = sparse.diags_array(degree + excess_degree - 1, format="csr") - np.sqrt(excess_degree) * matrix
    start = np.random.default_rng(0).standard_normal(len(degree))
    _, lowest = eigsh(hessian, groups, which="SA", tol=1e-3, v0=start)
    if groups == 2:
        return np.where(lowest[:, 1] > 0, 1, 0)
    lengths = np.linalg.norm(lowest, axis=1, keepdims=True)
    _, found = kmeans2(lowest / np.where(lengths > 0, lengths, 1), groups, minit="++", seed=0)
    return found
