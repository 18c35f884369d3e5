"""Between a block model and a graph: the couplings that a model gives, and the model that counts give."""

import numpy as np

from core.fitting.beliefs import Couplings
from core.kernels.compiled import kernel
from core.kernels.layout import Layout
from core.things.arrays import Floats, Ints
from core.things.model import Model

AFFINITY_FLOOR = 1e-7  # of the mean degree: a zero cannot be divided out of a product
MIN_ABSENCE = 1e-3  # of the probability that a pair has no edge
MIN_FRACTION = 0.02
EMPTY = 1e-12


def rates(model: Model) -> Floats:
    """The affinity for nodes whose θ is their degree over the whole graph's mean, floored above zero."""
    mean_degree, affinity = model.mean_degree, model.affinity
    floor = AFFINITY_FLOOR * max(mean_degree, EMPTY)
    if model.degree_corrected:
        out, into = np.maximum(model.out_degrees, floor), np.maximum(model.in_degrees, floor)
        affinity = affinity * np.outer(mean_degree / out, mean_degree / into)
    return np.maximum(affinity, floor)


def couplings_of(model: Model, layout: Layout) -> Couplings:
    """In a sparse graph an edge brings c_ab and every pair e^(−c_ab/N).

    In a dense one an edge brings c_ab / (1 − p_ab) and every pair 1 − p_ab. An edge then varies by
    p(1 − p), not p, so a cavity message leaves out only the fraction 1 − p of it. Without that, EM would
    see a gain in any contrast between groups.
    """
    node_count, factors, fraction = layout.node_count, rates(model), 1.0
    if layout.dense and not model.degree_corrected:
        present = (factors.sum(axis=0, keepdims=True) if layout.one_label_per_pair else factors) / node_count
        absent = np.maximum(1 - present, MIN_ABSENCE)
        factors, repulsion = factors / absent, -np.log(absent).sum(axis=0)
        edges = model.block_edges.sum(axis=0)
        fraction = max(float(absent[:, edges >= 0.05 * edges.max()].min()), MIN_FRACTION)
    else:
        repulsion = factors.sum(axis=0) / node_count
    log_priors = np.log(np.maximum(model.group_sizes, EMPTY**2))[None]
    return Couplings(log_priors, np.log(factors), repulsion if layout.directed else repulsion / 2, fraction)


def model_from(layout: Layout, group_sizes: Floats, edge_counts: Floats, degree_corrected: bool) -> Model:
    """The M-step: c_ab = edges between a and b / (N n_a n_b). An emptied group links like an average node."""
    sizes = np.maximum(group_sizes, EMPTY)
    sliver = 1e-6 / layout.node_count
    average = edge_counts.sum(axis=(1, 2), keepdims=True) / layout.node_count
    affinity = (edge_counts / layout.node_count + sliver**2 * average) / (np.outer(sizes, sizes) + sliver**2)
    return Model(sizes, np.minimum(affinity, layout.node_count), (), layout.directed, degree_corrected)


def one_group(layout: Layout, degree_corrected: bool) -> tuple[Model, float]:
    """The model without structure, and its log-likelihood −N f₀."""
    counts = layout.label_edges[:, None, None] * (1 if layout.directed else 2)
    model = model_from(layout, np.ones(1), counts, degree_corrected)
    couplings = couplings_of(model, layout)
    return model, float(
        layout.label_edges @ couplings.log_factors.ravel() - couplings.repulsion[0, 0] * layout.node_count**2
    )


def parameter_count(layout: Layout, groups: int) -> int:
    """The affinities that `groups` groups have beyond those of one."""
    return layout.label_count * ((groups**2 if layout.directed else groups * (groups + 1) // 2) - 1)


def count_edges(layout: Layout, assignment: Ints, groups: int) -> Floats:
    """Edges by label and pair of groups, for groups that are certain."""
    by_kind = _count_slots(
        layout.offsets, layout.neighbour, layout.kind, assignment.astype(np.uint8), len(layout.kind_slots), groups
    )
    return np.tensordot(layout.kind_channels[:, : layout.label_count].T, by_kind, 1)


def model_of_assignment(layout: Layout, assignment: Ints, groups: int, degree_corrected: bool) -> Model:
    return model_of_counts(
        layout, np.bincount(assignment, minlength=groups), count_edges(layout, assignment, groups), degree_corrected
    )


def model_of_counts(layout: Layout, members: Ints, counts: Floats, degree_corrected: bool) -> Model:
    """The model of groups that are certain, with a fraction of an edge in each block so that none is ruled out."""
    sizes = np.maximum(members, 0.5) / layout.node_count
    expected = counts.sum(axis=(1, 2), keepdims=True) * np.outer(sizes, sizes)
    return model_from(layout, sizes, np.maximum(counts, 0.5 * expected / (expected + 5)), degree_corrected)


@kernel()
def _count_slots(offsets: Ints, neighbour: Ints, kind: Ints, assignment: Ints, kinds: int, groups: int) -> Floats:
    counts = np.zeros((kinds, groups, groups), np.int64)
    for node in range(len(assignment)):
        own = assignment[node]
        for slot in range(offsets[node], offsets[node + 1]):
            counts[kind[slot] if len(kind) else 0, own, assignment[neighbour[slot]]] += 1
    return counts.astype(np.float64)
