"""Two nodes are linked at most once, but the degree-corrected model expects λ_ij = θ_i θ_j ω_ab edges, however many.

Where hubs have λ near 1 or above, groups that merely sort the nodes by degree make up for that, and pass for structure.
They gain nothing once the model expects f(λ) edges, with an f that levels off at 1.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from core.things.arrays import Floats, Ints
from core.things.graph import Graph

BANDS_PER_OCTAVE = 3  # of degree. The nodes of one band and one group share a θ
STEPS = 20
# The usual three: Chung and Lu's, that of Poisson edges whose repeats are dropped, and the logistic.
LEVELLINGS: tuple[Callable[[Floats], Floats], ...] = (
    lambda rate: np.minimum(rate, 1),
    lambda rate: -np.expm1(-rate),
    lambda rate: rate / (1 + rate),
)


def gain_of_levelling(graph: Graph, assignment: Ints) -> float:
    """The log-likelihood that the best f gains over f(λ) = λ, for the groups in `assignment` on `graph`.

    It is Σ m ln(μ_f / μ) − (μ_f − μ) over pairs of cells, with m edges where μ are expected.
    """
    band = (BANDS_PER_OCTAVE * np.log2(graph.degrees.sum(axis=1) + 1)).astype(np.int64)
    keys = assignment * (bands := int(band.max()) + 1) + band
    sizes = np.bincount(keys)
    cell, present = (np.cumsum(sizes > 0) - 1)[keys], np.flatnonzero(sizes)
    count, nodes = len(present), sizes[present].astype(float)
    listed = np.bincount(cell[graph.source] * count + cell[graph.target], minlength=count**2).reshape(count, count)
    edges = (listed if graph.directed else listed + listed.T).astype(float)
    pairs, member = np.outer(nodes, nodes) - np.diag(nodes), np.eye(int(assignment.max()) + 1)[present // bands]
    linear, *levelled = (_likelihood(edges, pairs, member, f) for f in (lambda rate: rate, *LEVELLINGS))
    return max(max(levelled) - linear, 0) / (1 if graph.directed else 2)


def _likelihood(edges: Floats, pairs: Floats, member: Floats, f: Callable[[Floats], Floats]) -> float:
    """Scale θ_out, θ_in and ω by turns, until the cells' degrees and the blocks' edges are as expected."""
    rate, tiny = np.full(edges.shape, edges.sum() / pairs.sum()), 1e-12
    out, into, blocks = edges.sum(axis=1), edges.sum(axis=0), member.T @ edges @ member
    for _ in range(STEPS):
        rate *= (out / ((pairs * f(rate)).sum(axis=1) + tiny))[:, None]
        rate *= into / ((pairs * f(rate)).sum(axis=0) + tiny)
        rate *= member @ (blocks / (member.T @ (pairs * f(rate)) @ member + tiny)) @ member.T
    expected = pairs * f(rate)
    return float((xlogy(edges, expected + tiny) - expected).sum())
