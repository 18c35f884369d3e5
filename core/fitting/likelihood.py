"""Between a block model and a graph: the couplings that a model gives, and the model that counts give."""

import math

import numpy as np

from core.fitting.beliefs import Couplings
from core.kernels.compiled import kernel
from core.kernels.layout import layout_of
from core.things.arrays import Floats, Ints
from core.things.graph import Graph
from core.things.model import Model

AFFINITY_FLOOR = 1e-7  # of the mean degree: a zero cannot be divided out of a product
MIN_ABSENCE = 1e-3  # of the probability that a pair has no edge
MIN_FRACTION = 0.02
REPEATED_KINDS, SAMPLED_PAIRS = 32, 1000
EMPTY = 1e-12
SLIVER = 1e-6  # of a node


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

    But which label an edge has varies fully, however sure its presence is. So where labels or weights carry most of
    what a dense graph says, it keeps the sparse terms. Those are exact for the labels, and cautious about presence.
    """
    node_count, factors, fraction = graph.node_count, rates(model), 1.0
    if counts_absence(graph) and not model.degree_corrected:
        present = (factors.sum(axis=0, keepdims=True) if graph.one_label_per_pair else factors) / node_count
        absent = np.maximum(1 - present, MIN_ABSENCE)
        factors, repulsion = factors / absent, -np.log(absent).sum(axis=0)
        edges = model.block_edges.sum(axis=0)
        fraction = max(float(absent[:, edges >= 0.05 * edges.max()].min()), MIN_FRACTION)
    else:
        repulsion = factors.sum(axis=0) / node_count
    log_priors = np.where(model.on_side, np.log(np.maximum(model.priors, EMPTY**2)), -np.inf)
    return Couplings(log_priors, np.log(factors), repulsion if graph.directed else repulsion / 2, fraction)


def counts_absence(graph: Graph) -> bool:
    """Whether a plain model of `graph` has the exact term for absent edges. See `couplings_of`.

    In a graph that lacks hardly a pair, a block's 1 − p is mostly its nodes' pairs with themselves.
    """
    if not graph.dense or (graph.one_label_per_pair and 1 - graph.density < 2 * max(MIN_ABSENCE, 1 / graph.node_count)):
        return False
    is_mostly_labels = bool(graph.weight_classes) or (graph.label_count > 1 and graph.density > 1 / 2)
    return not (is_mostly_labels and graph.one_label_per_pair)


def model_from(
    graph: Graph, group_sizes: Floats, edge_counts: Floats, degree_corrected: bool, sides: Ints | None
) -> Model:
    """The M-step of Decelle et al. (2011): n_a = mean ψ_a, and c_ab = e_ab / (N n_a n_b).

    `group_sizes` are n_a and `edge_counts` are e_ab, in `graph`. The model is `degree_corrected` or not with the same
    c_ab. `sides` are the groups', if the graph has two.

    Each group also holds a sliver of an average node, with all its edges. Otherwise the mean degree of a group that
    empties could vanish before its inner affinity does, and its degree-corrected rate would swamp all others.
    """
    sizes = np.maximum(group_sizes, EMPTY)
    sliver = SLIVER / graph.node_count
    average = edge_counts.sum(axis=(1, 2), keepdims=True) / graph.node_count
    room = np.outer(sizes + sliver, sizes + sliver)
    affinity = (edge_counts / graph.node_count + average * sliver * (sizes[:, None] + sizes + sliver)) / room
    affinity = np.minimum(affinity, graph.node_count) * (1 if sides is None else sides[:, None] != sides)
    kind = graph.edge_labels, graph.directed, degree_corrected
    return Model(sizes, affinity, *kind, sides=sides, weight_classes=graph.weight_classes)


def one_group(graph: Graph, degree_corrected: bool) -> tuple[Model, float]:
    """The model of `graph` without structure, `degree_corrected` or not, and its log-likelihood −N f₀.

    For a sparse, plain graph of M edges, f₀ = c/2 − (M/N) ln c (Decelle et al. 2011). A two-sided graph has a group
    for each side.
    """
    if graph.side is None:
        sizes, sides, counts = np.ones(1), None, graph.label_edges[:, None, None] * (1 if graph.directed else 2)
    else:
        sizes, sides = np.bincount(graph.side) / graph.node_count, np.arange(2, dtype=np.int8)
        counts = count_edges(graph, graph.side, 2)
    model = model_from(graph, sizes, counts, degree_corrected, sides)
    couplings, out, into = couplings_of(model, graph), sizes, sizes
    if degree_corrected and graph.edge_count:
        out, into = (sizes * degrees / model.mean_degree for degrees in (model.out_degrees, model.in_degrees))
    edges = (counts * couplings.log_factors).sum() / (1 if graph.directed else 2)
    own_pairs = graph.node_count * sizes @ couplings.repulsion.diagonal() if couplings.fraction < 1 else 0
    return model, float(edges - out @ couplings.repulsion @ into * graph.node_count**2 + own_pairs)


def likelihood_of_groups(graph: Graph, model: Model, assignment: Ints, counts: Floats) -> float:
    """ln P(`graph`, `assignment`) under `model`, from the blocks' edge `counts`. It is a lower bound on −N f."""
    couplings, members = couplings_of(model, graph), np.bincount(assignment, minlength=model.groups)
    out = into = members.astype(float)
    if model.degree_corrected:
        out, into = (counts.sum(axis=(0, ends)) / graph.mean_degree for ends in (2, 1))
    edges = (counts * couplings.log_factors).sum() / (1 if graph.directed else 2)
    return float(edges - out @ couplings.repulsion @ into + members @ couplings.log_priors.max(axis=0))


def gain_of_repeats(graph: Graph, model: Model, marginals: Floats) -> float:
    """What the Bethe free energy of `model` gains in error from the pairs of `graph` that have several edges.

    Such a pair, linked both ways or by two labels, is a short loop. It brings the product ⟨c c′⟩ over its ends' groups,
    and nothing charges the model for the repeats that it expects. So even in noise, where the `marginals` say nothing,
    any contrast gains ln ⟨c c′⟩ / ⟨c⟩⟨c′⟩ on each. That is measured on a sample of pairs, for the commonest kinds.
    """
    layout = layout_of(graph)
    pairs = np.where(layout.kind_channels.sum(axis=1) > 1, layout.kind_slots / 2, 0)
    kinds = np.argsort(-pairs, kind="stable")[: min(np.count_nonzero(pairs), REPEATED_KINDS)]
    if not len(kinds):
        return 0.0
    first, second = marginals[np.random.default_rng(0).integers(len(marginals), size=(2, SAMPLED_PAIRS))].astype(float)
    factors = rates(model) / model.mean_degree
    factors = np.concatenate([factors, factors.swapaxes(1, 2)]) if graph.directed else factors
    gain = 0.0
    for kind in kinds:
        own = factors[layout.kind_channels[kind] > 0]
        together, apart = ((first @ own.prod(axis=0)) * second).sum(axis=1), ((first @ own) * second).sum(axis=2)
        gain += pairs[kind] * math.log(together.mean() / apart.prod(axis=0).mean())
    return float(gain * pairs.sum() / pairs[kinds].sum())


def parameter_count(graph: Graph, groups: int) -> int:
    """The affinities that `groups` groups have in `graph`, beyond those of one. Two sides share them evenly."""
    if graph.side is not None:
        return graph.label_count * (1 + graph.directed) * (groups**2 // 4 - 1)
    return graph.label_count * ((groups**2 if graph.directed else groups * (groups + 1) // 2) - 1)


def count_edges(graph: Graph, assignment: Ints, groups: int) -> Floats:
    """Labels × `groups` × `groups`: the edges of `graph` under a certain `assignment`. Undirected ones count twice."""
    label = np.empty(0, np.uint8) if graph.label is None else graph.label
    counts = np.zeros((graph.label_count, groups, groups), np.int64)
    _count_edges(graph.source, graph.target, label, assignment.astype(np.int32, copy=False), counts)
    return (counts if graph.directed else counts + counts.swapaxes(1, 2)).astype(float)


def model_of_assignment(graph: Graph, assignment: Ints, groups: int, degree_corrected: bool) -> Model:
    """`model_of_counts` for an `assignment` of the nodes of `graph` to `groups`, `degree_corrected` or not."""
    members, counts = np.bincount(assignment, minlength=groups), count_edges(graph, assignment, groups)
    return model_of_counts(graph, members, counts, degree_corrected, graph.group_sides(assignment, groups))


def model_of_counts(
    graph: Graph, members: Ints, counts: Floats, degree_corrected: bool, sides: Ints | None = None
) -> Model:
    """The model of certain groups of `graph`, with these `members` and edge `counts`, `degree_corrected` or not.

    Each block gets at least a fraction of an edge, so that none is ruled out. `sides` are the groups'.
    """
    sizes = np.maximum(members, 0.5) / graph.node_count
    expected = counts.sum(axis=(1, 2), keepdims=True) * np.outer(sizes, sizes)
    return model_from(graph, sizes, np.maximum(counts, 0.5 * expected / (expected + 5)), degree_corrected, sides)


@kernel(allocates=False)
def _count_edges(source: Ints, target: Ints, label: Ints, assignment: Ints, counts: Ints) -> None:
    for edge in range(len(source)):
        counts[label[edge] if len(label) else 0, assignment[source[edge]], assignment[target[edge]]] += 1
