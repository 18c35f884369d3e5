"""The Kesten–Stigum bound: whether a hint of the groups grows as it spreads through the graph."""

from typing import NamedTuple

import numpy as np

from core.things.arrays import Floats
from core.things.control import Control
from core.things.model import Model


class Threshold(NamedTuple):
    """Where a model stands against the bound."""

    kesten_stigum: float  # cλ²
    eigenvalues: list[float]  # of T, by falling size; sizes only, if directed


def threshold(model: Model, weight_moment: float, control: Control | None = None) -> Threshold:
    """Whether ψ = n is an unstable fixed point of `model`, as it is when cλ² > 1 (Decelle et al. 2011).

    In general that is the top eigenvalue of Σ_k c_k T_k ⊗ T_k over labels and directions k. T is the correlation
    between the groups at an edge's two ends. Where groups have one mean degree it has the eigenvalues of
    n_a (c_ab/c − 1). c is the mean excess degree, which is c⟨θ²⟩ with degree correction; `weight_moment` is ⟨θ²⟩.
    With two sides, T is the correlation beyond them, and c the geometric mean of theirs.

    With many groups and labels it takes seconds, and gives a lower bound if `control` is overdue.
    """
    sides = len(on_side := model.on_side)
    if model.groups == sides:
        return Threshold(0.0, [])
    edges = model.block_edges
    channels = np.concatenate([edges, edges.swapaxes(1, 2)]) if model.directed else edges
    degrees = model.out_degrees + model.in_degrees
    means = model.priors @ degrees
    by_side = means if model.degree_corrected else model.priors @ degrees**2 / means
    excess = weight_moment * by_side.prod() ** (1 / sides) / (model.group_sizes @ degrees)
    links = (on_side.T @ on_side[::-1]).astype(float)
    scaled = _correlations(channels, links) * np.sqrt(excess * channels.sum(axis=(1, 2)))[:, None, None]
    pooled = np.linalg.eigvals(_correlations(edges.sum(axis=0, keepdims=True), links)[0])
    values = np.abs(pooled) if model.directed else pooled.real
    return Threshold(
        _growth(scaled, control or Control()), values[np.argsort(-np.abs(values), kind="stable")][:-sides].tolist()
    )


def _correlations(edges: Floats, links: Floats) -> Floats:
    """`links` says which groups can link at all."""
    joint = edges / np.maximum(edges.sum(axis=(1, 2), keepdims=True), 1e-300)
    out, into = joint.sum(axis=2, keepdims=True), joint.sum(axis=1, keepdims=True)
    independent = out * into * links / np.maximum(links @ into.swapaxes(1, 2), 1e-300)
    return np.asarray((joint - independent) / np.sqrt(np.maximum(out * into, 1e-300)))


def _growth(matrices: Floats, control: Control) -> float:
    """The top eigenvalue of X ↦ Σ T X Tᵀ, by the power method. The map is symmetric, so its norm is that."""
    if len(matrices) == 1:
        return float(np.linalg.norm(matrices[0], 2) ** 2)
    covariance, growth = np.eye(matrices.shape[1]) / np.sqrt(matrices.shape[1]), 0.0
    for _ in range(200):
        covariance = (matrices @ covariance @ matrices.swapaxes(1, 2)).sum(axis=0)
        earlier, growth = growth, float(np.linalg.norm(covariance))
        if abs(growth - earlier) <= 1e-7 * growth or control.overdue():
            break
        covariance /= growth
    return growth


def degrees_differ(model: Model) -> bool:
    """Whether under `model` a node's number of edges, of some label or direction, says something of its group."""
    return _differ(model, np.concatenate([model.affinity @ model.group_sizes, model.group_sizes @ model.affinity]))


def weights_differ(model: Model) -> bool:
    """Whether `model` corrects for degree, and the weights that a sweep reads from the degrees differ by group."""
    return model.degree_corrected and _differ(model, np.array([model.out_degrees, model.in_degrees]))


def _differ(model: Model, degrees: Floats) -> bool:
    spreads = [np.ptp(degrees[:, present], axis=1) for present in model.on_side & (model.group_sizes > 1e-9)]
    return bool(np.max(spreads) > 1e-3 * model.mean_degree)


class CriticalEpsilons(NamedTuple):
    """The ε = c_out / c_in at which a symmetric model meets the bound. None where there is no such ε."""

    own_side: float | None
    assortative: float | None  # below it the model is past the bound
    disassortative: float | None  # and above this


def critical_epsilons(model: Model) -> CriticalEpsilons:
    """Where `model` would meet the bound at its mean degree. Its own side is the disassortative one if c_out > c_in.

    They solve |c_in − c_out| = q√c (Decelle et al. 2011): ε = (√c − 1) / (√c + q − 1) and (√c + 1) / (√c − q + 1).
    The second needs c > (q − 1)², the degree at which a colouring meets the bound.
    """
    if model.groups == 1 or len(model.affinity) > 1 or model.sides is not None or not model.is_symmetric:
        return CriticalEpsilons(None, None, None)
    root, others = float(np.sqrt(model.mean_degree * model.weight_moment * (1 + model.directed))), model.groups - 1
    assortative = (root - 1) / (root + others) if root >= 1 else None
    disassortative = (root + 1) / (root - others) if root > others + 1e-9 else None
    c_in, c_out = model.affinity[0, 0, :2]
    return CriticalEpsilons(disassortative if c_out > c_in else assortative, assortative, disassortative)
