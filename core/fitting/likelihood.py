"""Between a block model and a graph: the couplings that a model gives, and the model that counts give."""

import numpy as np

from core.fitting.beliefs import Couplings
from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints
from core.things.graph import Graph
from core.things.model import Model

AFFINITY_FLOOR = 1e-7  # of the mean degree: a zero cannot be divided out of a product
MIN_ABSENCE = 1e-3  # of the probability that a pair has no edge
MIN_FRACTION = 0.02
EMPTY = 1e-12


def rates(model: Model) -> Floats:
    """The affinity of `model` for nodes whose θ is their degree over the whole graph's mean, floored above zero."""
    mean_degree, affinity = model.mean_degree, model.affinity
    floor = AFFINITY_FLOOR * max(mean_degree, EMPTY)
    if model.degree_corrected:
        out, into = np.maximum(model.out_degrees, floor), np.maximum(model.in_degrees, floor)
        affinity = affinity * np.outer(mean_degree / out, mean_degree / into)
    return np.maximum(affinity, floor)


def couplings_of(model: Model, graph: Graph) -> Couplings:
    """What `model` asks of a sweep over `graph`.

    In a sparse graph an edge brings c_ab and every pair e^(−c_ab/N), as in Decelle et al. (2011).

    In a dense one an edge brings c_ab / (1 − p_ab) and every pair 1 − p_ab. An edge then varies by
    p(1 − p), not p, so a cavity message leaves out only the fraction 1 − p of it. Without that, EM would
    see a gain in any contrast between groups.
    """
    node_count, factors, fraction = graph.node_count, rates(model), 1.0
    if graph.dense and not model.degree_corrected:
        present = (factors.sum(axis=0, keepdims=True) if graph.one_label_per_pair else factors) / node_count
        absent = np.maximum(1 - present, MIN_ABSENCE)
        factors, repulsion = factors / absent, -np.log(absent).sum(axis=0)
        edges = model.block_edges.sum(axis=0)
        fraction = max(float(absent[:, edges >= 0.05 * edges.max()].min()), MIN_FRACTION)
    else:
        repulsion = factors.sum(axis=0) / node_count
    log_priors = np.log(np.maximum(model.group_sizes, EMPTY**2))[None]
    return Couplings(log_priors, np.log(factors), repulsion if graph.directed else repulsion / 2, fraction)


def model_from(graph: Graph, group_sizes: Floats, edge_counts: Floats, degree_corrected: bool) -> Model:
    """The M-step of Decelle et al. (2011): n_a = mean ψ_a, and c_ab = e_ab / (N n_a n_b).

    `group_sizes` are n_a and `edge_counts` are e_ab, in `graph`. The model is `degree_corrected` or not with the same
    c_ab. An emptied group links like an average node.
    """
    sizes = np.maximum(group_sizes, EMPTY)
    sliver = 1e-6 / graph.node_count
    average = edge_counts.sum(axis=(1, 2), keepdims=True) / graph.node_count
    affinity = (edge_counts / graph.node_count + sliver**2 * average) / (np.outer(sizes, sizes) + sliver**2)
    return Model(sizes, np.minimum(affinity, graph.node_count), graph.edge_labels, graph.directed, degree_corrected)


def one_group(graph: Graph, degree_corrected: bool) -> tuple[Model, float]:
    """The model of `graph` without structure, `degree_corrected` or not, and its log-likelihood −N f₀.

    For a sparse, plain graph of M edges, f₀ = c/2 − (M/N) ln c (Decelle et al. 2011).
    """
    counts = graph.label_edges[:, None, None] * (1 if graph.directed else 2)
    model = model_from(graph, np.ones(1), counts, degree_corrected)
    couplings = couplings_of(model, graph)
    return model, float(
        graph.label_edges @ couplings.log_factors.ravel() - couplings.repulsion[0, 0] * graph.node_count**2
    )


def parameter_count(graph: Graph, groups: int) -> int:
    """The affinities that `groups` groups have in `graph`, beyond those of one."""
    return graph.label_count * ((groups**2 if graph.directed else groups * (groups + 1) // 2) - 1)


def count_edges(graph: Graph, assignment: Ints, groups: int) -> Floats:
    """Labels × `groups` × `groups`: the edges of `graph` under a certain `assignment`. Undirected ones count twice."""
    label = np.empty(0, np.uint8) if graph.label is None else graph.label
    counts = np.zeros((graph.label_count, groups, groups), np.int64)
    _count_edges(graph.source, graph.target, label, assignment.astype(np.int32, copy=False), counts)
    return (counts if graph.directed else counts + counts.swapaxes(1, 2)).astype(float)


def model_of_assignment(graph: Graph, assignment: Ints, groups: int, degree_corrected: bool) -> Model:
    """`model_of_counts` for an `assignment` of the nodes of `graph` to `groups`, `degree_corrected` or not."""
    return model_of_counts(
        graph, np.bincount(assignment, minlength=groups), count_edges(graph, assignment, groups), degree_corrected
    )


def model_of_counts(graph: Graph, members: Ints, counts: Floats, degree_corrected: bool) -> Model:
    """The model of certain groups of `graph`, with these `members` and edge `counts`, `degree_corrected` or not.

    Each block gets at least a fraction of an edge, so that none is ruled out.
    """
    sizes = np.maximum(members, 0.5) / graph.node_count
    expected = counts.sum(axis=(1, 2), keepdims=True) * np.outer(sizes, sizes)
    return model_from(graph, sizes, np.maximum(counts, 0.5 * expected / (expected + 5)), degree_corrected)


@kernel(allocates=False)
def _count_edges(source: Ints, target: Ints, label: Ints, assignment: Ints, counts: Ints) -> None:
    for edge in range(len(source)):
        counts[label[edge] if len(label) else 0, assignment[source[edge]], assignment[target[edge]]] += 1
