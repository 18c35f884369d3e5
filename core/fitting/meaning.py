"""What a graph's edges mean to a model. Every task asks `interpret`, and nothing else decides it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from core.kernels.layout import layout_of
from core.kernels.triangles import closure
from core.things.arrays import Floats, Ints
from core.things.edges import MAX_LABELS, Edges, are_mutual
from core.things.errors import InputError, LimitError
from core.things.graph import Graph
from core.things.model import Model

Weights = Literal["ignore", "bins"]
WeightUse = Literal["signs", "bins", "ignored", "none"]
BINS = 4
UNIVERSAL = 0.9  # of the other nodes
MAX_KIND_CELLS = 1 << 23  # kinds of pair × groups²: each kind has its own matrix
STRENGTH_RANGE = 1e100  # either way from the median, so that float64 holds a strength's square


@dataclass(frozen=True)
class EdgeUse:
    """What the model used of each thing that the graph has."""

    direction: Literal["used", "ignored", "none"]
    labels: Literal["used", "ignored", "none"]
    weights: WeightUse
    universal_hubs: Literal["ignored", "none"]
    reciprocity: Literal["discounted", "none"]


@dataclass(frozen=True)
class Meaning:
    """A graph as one model sees it.

    Attributes
    ----------
    graph
        What to fit. A block model reads its ends, labels and direction, and never its weights or loops.
    use
        What to tell the user.
    strength
        If asked for: each edge's weight over the median size of a weight. It is negative between foes. None where the
        edges are all alike.
    """

    graph: Graph
    use: EdgeUse
    strength: Floats | None = None


def interpret(
    graph: Graph, weights: Weights | Literal["strength"], model: Model | None = None, *, keep_hubs: bool = False
) -> Meaning:
    """Decide what the edges mean.

    - A weight of zero is no edge, and a loop says nothing of groups.
    - Negative weights make an edge label of the sign, unless a given model has one matrix for all edges.
    - An edge that only returns another is no new evidence. A directed model would count it as such, and find groups in
      noise. So where all edges are returned the graph is undirected, and where more are than groups could explain, a
      pair that is linked both ways counts once.

    Parameters
    ----------
    graph
        As it was read.
    weights
        "ignore" their sizes, cut them into "bins" that become edge labels, or keep them as each edge's "strength".
    model
        If there is one, it says whether to use direction and labels, and the labels take its order.
    keep_hubs
        Whether to keep the edges of a node that links to nearly all others.
    """
    check_use(graph, weights, model)
    used = _without_what_is_absent(graph)
    if not (model and model.directed):
        used = _undirected_if_mutual(used, in_weight=True)
    used, weight_use = _labelled_by_weight(used, weights, model)
    if model:
        used = _as_the_model_asks(used, model)
    elif weights != "strength":
        used = _undirected_if_mutual(used, in_weight=False)
    without_returns = None if weights == "strength" else _without_returns(used)
    used = without_returns or used
    without_hubs = None if keep_hubs else _without_universal_hubs(used, model)
    used = without_hubs or used
    use = EdgeUse(
        direction="none" if not graph.directed else "used" if used.directed else "ignored",
        labels="none" if not graph.edge_labels else "used" if used.edge_labels else "ignored",
        weights="none" if graph.weight is None else weight_use,
        universal_hubs="ignored" if without_hubs else "none",
        reciprocity="discounted" if without_returns else "none",
    )
    return Meaning(used, use, _strength(used.weight) if weights == "strength" else None)


def check_use(graph: Graph, weights: str, model: Model | None = None) -> None:
    """Refuse, at no cost, `weights` or a `model` that `graph` cannot serve."""
    if weights == "bins" and graph.weight is None:
        raise InputError("weights=bins needs edge weights, and this graph has none. Name their column with `weight`.")
    if weights == "bins" and model and not model.edge_labels:
        raise InputError("weights=bins needs a model with an affinity for each bin. Leave out one of them.")
    if model and model.directed and not graph.directed:
        raise InputError("The model is directed but the graph is not. Upload the graph with directed=true.")


def has_foes(graph: Graph) -> bool:
    """Whether `graph` has a negative weight."""
    return graph.weight is not None and bool(graph.weight.min(initial=0) < 0)


def pair_kinds(graph: Graph) -> int:
    """How many combinations of labels and directions link a pair in `graph`."""
    return len(layout_of(graph).kind_slots)


def affordable_groups(graph: Graph) -> int:
    """The most groups for which every kind of pair in `graph` can have its own matrix."""
    return 1 << int(np.log2(max(MAX_KIND_CELLS / pair_kinds(graph), 4)) / 2)


def _without_what_is_absent(graph: Graph) -> Graph:
    """Stored format 1 holds edges of weight zero. And a label may have stood only on loops or on zeros."""
    if (edges := graph.edges.without_zeros()) is not graph.edges:
        graph = graph.with_edges(edges, graph.edge_labels, graph.directed)
    if graph.label is None or not graph.edge_count or graph.label_edges.all():
        return graph
    present, label = np.unique(graph.label, return_inverse=True)
    names = tuple(graph.edge_labels[index] for index in present)
    return graph.with_edges(replace(graph.edges, label=label), names, graph.directed)


def _undirected_if_mutual(graph: Graph, *, in_weight: bool) -> Graph:
    edges = graph.edges if in_weight else replace(graph.edges, weight=None)
    return graph.with_edges(edges, graph.edge_labels, False) if graph.directed and are_mutual(edges) else graph


def _without_returns(graph: Graph) -> Graph | None:
    """Of each pair that is linked both ways keep one direction, by the toss of a coin, if such pairs are too many.

    In a block model an edge is returned about as often as a path of two edges is closed, or as the degrees alone make
    it, (Σ k_out k_in)² / M³. Twice that is taken to be too often.
    """
    if not graph.directed:
        return None
    layout, labels = layout_of(graph), graph.label_count
    is_mutual = layout.kind_channels[:, :labels].any(axis=1) & layout.kind_channels[:, labels:].any(axis=1)
    returned, edge_count = float(layout.kind_slots @ is_mutual), graph.edge_count
    if not returned:
        return None
    paths, closed, _ = closure(graph)
    through = float(layout.degrees[:, 0].astype(float) @ layout.degrees[:, 1])
    by_chance = edge_count * closed / max(paths, 1) + (through / edge_count) ** 2
    if returned <= 2 * by_chance + 3 * math.sqrt(2 * by_chance + 1):
        return None
    low, high, upward = (
        np.minimum(graph.source, graph.target),
        np.maximum(graph.source, graph.target),
        graph.source < graph.target,
    )
    pair = np.cumsum(np.r_[False, (low[1:] != low[:-1]) | (high[1:] != high[:-1])])
    both_ways = (np.bincount(pair, upward) > 0) & (np.bincount(pair, ~upward) > 0)
    keeps_upward = np.random.default_rng(0).random(len(both_ways)) < 0.5
    return graph.with_edges(graph.edges[~both_ways[pair] | (upward == keeps_upward[pair])], graph.edge_labels, True)


def _labelled_by_weight(graph: Graph, weights: str, model: Model | None) -> tuple[Graph, WeightUse]:
    if graph.weight is None or not graph.edge_count or (model and not model.edge_labels):
        return graph, "ignored"
    use: WeightUse
    if weights == "bins":
        use, (classes, class_names) = "bins", _bins(graph.weight)
    elif has_foes(graph):
        use, classes = "signs", (graph.weight > 0).astype(np.uint8)
        class_names = ("negative", "positive") if classes.any() else ("negative",)
    else:
        return graph, "ignored"
    label, names = _crossed(graph.label, graph.edge_labels, classes, class_names)
    if names == graph.edge_labels:
        return graph, use
    return graph.with_edges(replace(graph.edges, label=label), names, graph.directed), use


def _bins(weight: Floats) -> tuple[Ints, tuple[str, ...]]:
    bounds = np.quantile(weight, np.arange(1, BINS) / BINS, method="lower")
    if len(distinct := np.unique(weight)) <= BINS:
        bounds = distinct
    signs = distinct[distinct < 0][-1:]  # no bin holds both signs
    tops = np.unique(np.r_[bounds, signs, distinct[-1]])
    bottoms = distinct[np.r_[0, np.searchsorted(distinct, tops[:-1], "right")]]
    names = (
        f"{low:.15g}" if low == high else f"{low:.15g} to {high:.15g}" for low, high in zip(bottoms, tops, strict=True)
    )
    return np.searchsorted(tops, weight).astype(np.uint8), tuple(names)


def _crossed(
    label: Ints | None, names: tuple[str, ...], classes: Ints, class_names: tuple[str, ...]
) -> tuple[Ints, tuple[str, ...]]:
    """A label for each combination of label and class of weight that occurs."""
    if label is None:
        return classes, class_names
    used, crossed = np.unique(label.astype(np.int32) * len(class_names) + classes, return_inverse=True)
    if len(used) == len(names):
        return label, names
    if len(used) > MAX_LABELS:
        raise LimitError(
            f"Edge labels and weight classes make {len(used)} kinds of edge, over the limit of {MAX_LABELS}. "
            "Use one of them."
        )
    return crossed.astype(np.uint8), tuple(
        f"{names[k // len(class_names)]}, {class_names[k % len(class_names)]}" for k in used
    )


def _as_the_model_asks(graph: Graph, model: Model) -> Graph:
    if (graph.edge_labels, graph.directed) == (model.edge_labels, model.directed):
        return graph
    label = _in_model_order(graph, model) if model.edge_labels else None
    return graph.with_edges(Edges(graph.source, graph.target, label=label), model.edge_labels, model.directed)


def _in_model_order(graph: Graph, model: Model) -> Ints:
    names = graph.edge_labels
    if graph.label is None:
        raise InputError("The model has an affinity for each edge label, but the graph has no labels. Give one matrix.")
    if missing := [name for name in names if name not in model.edge_labels]:
        raise InputError(
            f"The model has no affinity for the edge label {missing[0]!r}. The graph's labels are {list(names)}."
        )
    return np.array([model.edge_labels.index(name) for name in names], np.uint8)[graph.label]


def _without_universal_hubs(graph: Graph, model: Model | None) -> Graph | None:
    """A node that links to nearly all others, as the ego of an ego network does, says nothing of their groups.

    A sparse model cannot produce it, and would spend its groups on trying. So its edges are left out, provided
    that the rest of the graph still holds together.
    """
    many = UNIVERSAL * (graph.node_count - 1)
    expected = model and max(model.out_degrees.max(), model.in_degrees.max()) > many / 2
    if graph.dense or graph.edge_labels or expected or layout_of(graph).degrees.max() < many:
        return None
    universal = graph.degrees >= many
    kept = graph.edges[~(universal[graph.source, 0] | universal[graph.target, -1])]
    degrees = np.bincount(np.r_[kept.source, kept.target])
    branches = degrees @ (degrees - 1) > degrees.sum()
    return graph.with_edges(kept, (), graph.directed) if branches else None


def _strength(weight: Floats | None) -> Floats | None:
    """The weights' unit must change no answer. The median sets the scale, since a few huge weights would own a mean."""
    if weight is None or not len(weight) or 0 < weight.min() == weight.max():
        return None
    size = np.abs(weight)
    with np.errstate(over="ignore", under="ignore"):
        size /= np.quantile(size, 0.5, method="lower")
    return np.asarray(np.copysign(np.clip(size, 1 / STRENGTH_RANGE, STRENGTH_RANGE), weight))
