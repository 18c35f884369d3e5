"""Which of a graph's direction, labels, weights and hubs a block model uses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.things.arrays import Ints
from core.things.errors import InputError, LimitError
from core.things.graph import MAX_LABELS, Graph
from core.things.model import Model

Weights = Literal["ignore", "bins"]
BINS = 4
UNIVERSAL = 0.9  # of the other nodes
MAX_KIND_CELLS = 1 << 23  # kinds of pair × groups²: each kind has its own matrix


@dataclass(frozen=True)
class EdgeUse:
    direction: Literal["used", "ignored", "none"]
    labels: Literal["used", "ignored", "none"]
    weights: Literal["signs", "bins", "ignored", "none"]
    universal_hubs: Literal["ignored", "none"]


def prepare(graph: Graph, weights: Weights, model: Model | None = None) -> tuple[Graph, EdgeUse]:
    """The graph as the model sees it, with its labels in the model's order, and what was used."""
    check_use(graph, weights, model)
    directed = model.directed if model else graph.directed
    label, names = graph.label, graph.edge_labels
    weight_use: Literal["signs", "bins", "ignored", "none"] = "none" if graph.weight is None else "ignored"
    if model and not model.edge_labels:
        label, names = None, ()
    elif graph.weight is not None and (weights == "bins" or graph.weight.min(initial=0) < 0):
        classes, class_names = (
            _bins(graph) if weights == "bins" else ((graph.weight >= 0).astype(np.uint8), ("negative", "positive"))
        )
        label, names = _crossed(label, names, classes, class_names)
        weight_use = "bins" if weights == "bins" else "signs"
    if model and model.edge_labels:
        label, names = _in_model_order(label, names, model)
    unchanged = names == graph.edge_labels and directed == graph.directed
    used = graph if unchanged else graph.relabelled(label, names, directed)
    without_hubs = _without_universal_hubs(used, model)
    use = EdgeUse(
        "none" if not graph.directed else "used" if directed else "ignored",
        "none" if not graph.edge_labels else "used" if names else "ignored",
        weight_use,
        "ignored" if without_hubs else "none",
    )
    return without_hubs or used, use


def _without_universal_hubs(graph: Graph, model: Model | None) -> Graph | None:
    """A node that links to nearly all others, as the ego of an ego network does, says nothing of their groups.

    A sparse model cannot produce it, and would spend its groups on trying. So its edges are left out, provided
    that the rest of the graph still holds together.
    """
    layout, many = graph.layout, UNIVERSAL * (graph.node_count - 1)
    expected = model and max(model.out_degrees.max(), model.in_degrees.max()) > many / 2
    if layout.dense or graph.edge_labels or expected or layout.degrees.max() < many:
        return None
    universal = layout.to_graph_order(layout.degrees >= many)
    kept = ~(universal[graph.source, 0] | universal[graph.target, -1])
    source, target = graph.source[kept], graph.target[kept]
    degrees = np.bincount(np.r_[source, target])
    branches = degrees @ (degrees - 1) > degrees.sum()
    return Graph.from_edges(graph.node_count, source, target, directed=graph.directed) if branches else None


def check_use(graph: Graph, weights: Weights, model: Model | None = None) -> None:
    if weights == "bins" and graph.weight is None:
        raise InputError("weights=bins needs edge weights, and this graph has none. Name their column with `weight`.")
    if weights == "bins" and model and not model.edge_labels:
        raise InputError("weights=bins needs a model with an affinity for each bin. Leave out one of them.")
    if model and model.directed and not graph.directed:
        raise InputError("The model is directed but the graph is not. Upload the graph with directed=true.")


def affordable_groups(graph: Graph) -> int:
    """The most groups for which every combination of labels on a pair can have its own matrix."""
    return 1 << int(np.log2(max(MAX_KIND_CELLS / len(graph.layout.kind_slots), 4)) / 2)


def _bins(graph: Graph) -> tuple[Ints, tuple[str, ...]]:
    assert graph.weight is not None
    weight = graph.weight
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


def _in_model_order(label: Ints | None, names: tuple[str, ...], model: Model) -> tuple[Ints, tuple[str, ...]]:
    if label is None:
        raise InputError("The model has an affinity for each edge label, but the graph has no labels. Give one matrix.")
    if missing := [name for name in names if name not in model.edge_labels]:
        raise InputError(
            f"The model has no affinity for the edge label {missing[0]!r}. The graph's labels are {list(names)}."
        )
    return np.array([model.edge_labels.index(name) for name in names], np.uint8)[label], model.edge_labels
