"""What a graph's edges mean to a model. Every task asks `interpret`, and nothing else decides it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from core.fitting.degrees import has_edges
from core.fitting.hubs import Hubs
from core.fitting.weights import crossed, has_signs, in_bins, in_classes, in_given_classes
from core.kernels.layout import layout_of, remember
from core.kernels.triangles import closure
from core.things.arrays import Array, Floats, Ints
from core.things.edges import Edges, are_mutual
from core.things.errors import InputError
from core.things.graph import Graph
from core.things.model import Model
from core.things.weight_classes import class_scores, own_labels

Weights = Literal["auto", "ignore", "bins"]
WeightUse = Literal["used", "signs", "bins", "ignored", "none"]
MAX_KIND_CELLS = 1 << 23  # kinds of pair × groups²: each kind has its own matrix
STRENGTH_RANGE = 1e100  # either way from the median, so that float64 holds a strength's square


@dataclass(frozen=True)
class EdgeUse:
    """What the model used of each thing that the graph has."""

    direction: Literal["used", "ignored", "none"]
    labels: Literal["used", "ignored", "none"]
    weights: WeightUse
    hubs: Literal["own_rates", "none"]
    reciprocity: Literal["discounted", "none"]
    sides: Literal["used", "ignored", "none"]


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
    with_weights
        The graph with its own weights and labels, unless it has no weights or the caller asked to ignore them.
    hubs
        Those that have rates of their own, and so are no part of `graph`.
    """

    graph: Graph
    use: EdgeUse
    strength: Floats | None = None
    with_weights: Graph | None = None
    hubs: Hubs | None = None

    @property
    def linked(self) -> Array:
        """Whether each node has an edge that the model sees."""
        return has_edges(self.hubs.whole if self.hubs else self.graph)

    def with_hubs_in_groups(self) -> "Meaning":
        """The same with the hubs as nodes like any other."""
        return (
            replace(self, graph=self.hubs.whole, use=replace(self.use, hubs="none"), hubs=None) if self.hubs else self
        )


def interpret(
    graph: Graph,
    weights: Weights | Literal["strength"],
    model: Model | None = None,
    *,
    keep_hubs: bool = False,
    assignment: Ints | None = None,
) -> Meaning:
    """Decide what the edges mean.

    - A weight of zero is no edge, and a loop says nothing of groups.
    - Weights become edge labels: classes, bins, or else their signs if negative ones are not rare.
    - No group holds both sides of a two-sided graph, unless a given model has no sides, or the task is to classify.
    - An edge that only returns another is no new evidence. A directed model would count it as such, and find groups in
      noise. So where all edges are returned the graph is undirected, and where more are than groups could explain, a
      pair that is linked both ways counts once.
    - A hub that towers over all other nodes has rates of its own. See `hubs`.

    Parameters
    ----------
    graph
        As it was read.
    weights
        "auto" for classes, "bins", "ignore" for signs alone, or "strength" to keep them as they are.
    model
        If there is one, it says whether to use direction, labels, weights and sides, and the labels take its order.
    keep_hubs
        Whether every hub is a node like any other.
    assignment
        Groups that were found. The nodes' sizes are then those within them.
    """
    check_use(graph, weights, model)
    weight_use: WeightUse
    present = _without_what_is_absent(graph)
    used = with_sides(present, weights != "strength" and (model is None or model.sides is not None))
    if not (model and model.directed):
        used = _undirected_if_mutual(used, in_weight=True)
    if model and model.weight_classes:
        used = _as_the_model_asks(used, own_labels(model.weight_classes)[1], model.directed, keeps_weights=True)
        used, weight_use = in_given_classes(used, model.edge_labels, model.weight_classes, assignment), "used"
    else:
        used, weight_use = _labelled_by_weight(used, weights, model, assignment)
        if model:
            used = _as_the_model_asks(used, model.edge_labels, model.directed)
        elif weights != "strength":
            used = _undirected_if_mutual(used, in_weight=False)
    without_returns = None if weights == "strength" else _without_returns(used)
    used = without_returns or used
    hubs = None if keep_hubs else Hubs.of(used, model)
    used = hubs.rest if hubs else used
    use = EdgeUse(
        direction="none" if not graph.directed else "used" if used.directed else "ignored",
        labels="none" if not graph.edge_labels else "used" if used.own_labels else "ignored",
        weights="none" if graph.weight is None else weight_use,
        hubs="own_rates" if hubs else "none",
        reciprocity="discounted" if without_returns else "none",
        sides="none" if graph.side is None else "ignored" if used.side is None else "used",
    )
    with_weights = None if present.weight is None or weights == "ignore" else present
    return Meaning(used, use, _strength(used.weight) if weights == "strength" else None, with_weights, hubs)


def check_use(graph: Graph, weights: str, model: Model | None = None) -> None:
    """Refuse, at no cost, `weights` or a `model` that `graph` cannot serve."""
    if weights == "bins" and graph.weight is None:
        raise InputError("weights=bins needs edge weights, and this graph has none. Name their column with `weight`.")
    if weights == "bins" and model and not model.edge_labels:
        raise InputError("weights=bins needs a model with an affinity for each bin. Leave out one of them.")
    if model and model.weight_classes and (graph.weight is None or weights == "ignore"):
        raise InputError(
            "The model is one of weights, so the graph needs weights that are not ignored. "
            "For the edges alone, fit a model with weights=ignore."
        )
    if model and model.sides is not None and graph.side is None:
        raise InputError("The model has two sides but the graph has none. Upload the graph with bipartite=true.")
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


def with_sides(graph: Graph, are_used: bool) -> Graph:
    """`graph` without its sides unless they `are_used`. A node of unknown side, with no edges, counts to the first."""
    if graph.side is None or (are_used and graph.side.min() >= 0):
        return graph
    changed = replace(graph, side=np.maximum(graph.side, 0)) if are_used else graph.without_sides()
    remember(changed, layout_of(graph))
    return changed


def _undirected_if_mutual(graph: Graph, *, in_weight: bool) -> Graph:
    edges = graph.edges if in_weight else replace(graph.edges, weight=None)
    return graph.with_edges(edges, graph.edge_labels, False) if graph.directed and are_mutual(edges) else graph


def _without_returns(graph: Graph) -> Graph | None:
    """Of each pair that is linked both ways keep one direction, by the toss of a coin, if such pairs are too many.

    In a block model an edge is returned about as often as a path of two edges is closed, or as the degrees alone make
    it, (Σ k_out k_in)² / M³. Twice that is taken to be too often. Weights that echo each other are no new evidence
    either.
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
    if returned <= 2 * by_chance + 3 * math.sqrt(2 * by_chance + 1) and not _weights_echo(graph):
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


def _weights_echo(graph: Graph) -> bool:
    """Whether the weights of a pair's two directions are correlated, by three standard errors."""
    if not graph.weight_classes:
        return False
    layout = layout_of(graph)
    products = np.prod(layout.kind_channels.reshape(-1, 2, graph.label_count) @ class_scores(graph.weight_classes), 1)
    pairs = layout.kind_slots / 2
    return bool(abs(pairs @ products) > 3 * np.sqrt(pairs @ products**2))


def _labelled_by_weight(
    graph: Graph, weights: str, model: Model | None, assignment: Ints | None
) -> tuple[Graph, WeightUse]:
    weight = graph.weight
    if weight is None or not graph.edge_count or (model and not model.edge_labels):
        return graph, "ignored"
    if weights == "bins":
        return in_bins(graph, assignment), "bins"
    if weights == "auto" and not model and np.ptp(np.abs(weight)) and (classed := in_classes(graph, assignment)):
        return classed, "used"
    wants_signs = weights == "strength" or has_signs(weight)
    if model:  # it was fitted with the signs if the graph's own labels are not its labels
        wants_signs = not graph.edge_labels or not set(graph.edge_labels) <= set(model.edge_labels)
    if not (wants_signs and has_foes(graph)):
        return graph, "ignored"
    is_positive = (weight > 0).astype(np.uint8)
    return crossed(graph, is_positive, ("negative", "positive") if is_positive.any() else ("negative",)), "signs"


def _as_the_model_asks(graph: Graph, names: tuple[str, ...], directed: bool, *, keeps_weights: bool = False) -> Graph:
    """With these labels and this direction. Unless it `keeps_weights`, rows that are joined must not cancel out."""
    if (graph.edge_labels, graph.directed) == (names, directed):
        return graph
    label, weight = _in_order(graph, names) if names else None, graph.weight if keeps_weights else None
    return graph.with_edges(Edges(graph.source, graph.target, weight, label), names, directed)


def _in_order(graph: Graph, wanted: tuple[str, ...]) -> Ints:
    names = graph.edge_labels
    if graph.label is None:
        raise InputError("The model has an affinity for each edge label, but the graph has no labels. Give one matrix.")
    if missing := [name for name in names if name not in wanted]:
        raise InputError(
            f"The model has no affinity for the edge label {missing[0]!r}. The graph's labels are {list(names)}. "
            "A model that was fitted with weights=bins needs that option again."
        )
    return np.array([wanted.index(name) for name in names], np.uint8)[graph.label]


def _strength(weight: Floats | None) -> Floats | None:
    """The weights' unit must change no answer. The median sets the scale, since a few huge weights would own a mean."""
    if weight is None or not len(weight) or 0 < weight.min() == weight.max():
        return None
    size = np.abs(weight)
    with np.errstate(over="ignore", under="ignore"):
        size /= np.quantile(size, 0.5, method="lower")
    return np.asarray(np.copysign(np.clip(size, 1 / STRENGTH_RANGE, STRENGTH_RANGE), weight))
