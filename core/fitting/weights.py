"""Weights as a model sees them: each edge falls into one of a few classes, by how heavy it is for its two nodes.

The classes are edge labels, so every block has its own distribution of weights, of any shape. Only the order of the
weights counts, so neither their unit nor their scale does.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from core.fitting.ranking import Ranking, blocks_of_edges
from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints, distinct
from core.things.edges import MAX_LABELS
from core.things.errors import LimitError
from core.things.fit import BlockWeights
from core.things.graph import Graph
from core.things.weight_classes import WeightClass, class_starts, own_labels

BINS = 4
RARE_SIGN = 0.01  # of the edges. So few negative weights are the tail of the others, and no kind of their own


def has_signs(weight: Floats) -> bool:
    """Whether so much of `weight` is negative that it marks foes."""
    return bool(np.count_nonzero(weight < 0) >= RARE_SIGN * len(weight))


def in_classes(graph: Graph, assignment: Ints | None) -> Graph | None:
    """`graph` with a label for each class of weight of each of its own labels. None if no label has two.

    With an `assignment`, the nodes' sizes are those within its groups.
    """
    if _are_the_nodes_own(graph):
        return None
    most, classes, numbers = MAX_LABELS // graph.label_count, list[WeightClass](), []
    for name, ranking in zip(graph.edge_labels or [None], _rankings(graph, assignment), strict=True):
        shares = _shares(len(ranking) / graph.node_count, most)
        if not ranking.size_variance:
            cuts = np.unique(ranking.at_steps(shares))
            shares = cuts[(cuts > 0) & (cuts < len(ranking))] / len(ranking)
        numbers.append(len(classes) + ranking.classes(shares, bool(ranking.size_variance)))
        classes += _described(name, ranking, shares)
    if len(classes) == graph.label_count:
        return None
    names = (
        f"{'' if one.label is None else f'{one.label}, '}{100 * start:.5g}% to {100 * one.up_to:.5g}%"
        for start, one in zip(class_starts(classes), classes, strict=True)
    )
    return _labelled(graph, numbers, tuple(names), tuple(classes))


def in_given_classes(
    graph: Graph, names: tuple[str, ...], classes: tuple[WeightClass, ...], assignment: Ints | None
) -> Graph:
    """`graph` with a model's `classes` of weight, which have these `names`. Its own labels are in the model's order.

    Sizes within groups wait for an `assignment`.
    """
    numbers = []
    for label, ranking in enumerate(_rankings(graph, assignment)):
        own = np.flatnonzero(own_labels(classes)[0] == label)
        shares, sizes = np.array([classes[index].up_to for index in own[:-1]]), classes[own[0]].sizes
        numbers.append(own[0] + ranking.classes(shares, sizes != "none" and ranking.sizes == sizes))
    return _labelled(graph, numbers, names, classes)


def in_bins(graph: Graph, assignment: Ints | None) -> Graph:
    """`graph` with its labels crossed with up to four bins of weight, which are named by their ranges.

    With an `assignment`, the nodes' sizes are those within its groups.
    """
    assert graph.weight is not None
    ranking = Ranking(graph, slice(None), assignment)
    ordered, cuts = ranking.ordered, ranking.steps
    if len(cuts) > BINS + 1:
        bounds = np.quantile(ordered, np.arange(1, BINS) / BINS, method="lower")
        bounds = np.r_[bounds, [0] * has_signs(ordered)]  # no bin holds both signs
        cuts = np.unique(np.r_[0, cuts[np.searchsorted(cuts, np.searchsorted(ordered, bounds, "right"))], len(ordered)])
    names = tuple(
        f"{low:.15g}" if low == high else f"{low:.15g} to {high:.15g}"
        for low, high in zip(ordered[cuts[:-1]], ordered[cuts[1:] - 1], strict=True)
    )
    shares = cuts[1:-1] / len(ordered)
    bins = ranking.classes(shares, bool(ranking.size_variance))
    if graph.label is not None:
        return crossed(graph, bins, names)
    return _labelled(graph, [bins], names, tuple(_described(None, ranking, shares)) if len(names) > 1 else ())


def crossed(graph: Graph, classes: Ints, class_names: tuple[str, ...]) -> Graph:
    """`graph` with a label for each combination that occurs of its own and the edges' `classes`, by `class_names`."""
    label, names = classes, class_names
    if graph.label is not None:
        used, label = np.unique(graph.label.astype(np.int32) * len(names) + classes, return_inverse=True)
        if len(used) == graph.label_count:
            return graph
        if len(used) > MAX_LABELS:
            raise LimitError(
                f"Edge labels and weight classes make {len(used)} kinds of edge, over the limit of {MAX_LABELS}. "
                "Use one of them."
            )
        names = tuple(f"{graph.edge_labels[k // len(names)]}, {names[k % len(names)]}" for k in used)
    return replace(graph, edges=replace(graph.edges, label=label.astype(np.uint8)), edge_labels=names)


def typical_weights(graph: Graph, assignments: Sequence[Ints], directed: bool) -> Iterator[BlockWeights]:
    """The median weight in each block of `graph`, under each of the `assignments`.

    Unless `directed`, a block has the edges of both directions.
    """
    edges = graph.edges[np.argsort(graph.edges.weights_or_ones())]
    for assignment in assignments:
        shape = graph.label_count, int(assignment.max()) + 1, int(assignment.max()) + 1
        keys = blocks_of_edges(edges.source, edges.target, assignment, directed)
        keys, block = distinct(keys if edges.label is None else keys + edges.label * np.int64(shape[1] ** 2))
        counts, (label, sender, receiver) = np.bincount(block), np.unravel_index(keys, shape)
        medians = _medians(block.astype(np.int32, copy=False), edges.weights_or_ones(), counts)
        yield BlockWeights(label, sender, receiver, counts, medians, graph.edge_labels, directed)


@kernel()
def _medians(block: Ints, ordered: Floats, counts: Ints) -> Floats:
    """Of weights that are `ordered`, with each one's `block` and the blocks' `counts`."""
    medians, seen = np.zeros(len(counts)), np.zeros(len(counts), np.int64)
    for edge in range(len(block)):
        own = block[edge]
        for middle in ((counts[own] - 1) // 2, counts[own] // 2):
            medians[own] += ordered[edge] / 2 * (seen[own] == middle)
        seen[own] += 1
    return medians


def _are_the_nodes_own(graph: Graph) -> bool:
    """Whether one end alone sets each weight, as when a node's edges share out a sum of 1."""
    if graph.side is None and not graph.directed:
        return False
    edges = graph.edges if graph.side is None else graph.edges.turned(graph.side[graph.source] == 1)
    weight = edges.weights_or_ones()
    for end in (edges.source, edges.target):
        of_node = np.empty(graph.node_count)
        of_node[end] = weight
        if (of_node[end] == weight).all():
            return True
    return False


def _shares(edges_per_node: float, most: int) -> Floats:
    """Where the classes end: at the quartiles, and then ever further into the heavy tail, where many small groups are.

    A class has at least an edge for each node, or its rates would be mostly noise.
    """
    even = int(np.clip(edges_per_node, 2, BINS))
    if most < even:
        return np.arange(1, most) / most
    tails = itertools.takewhile(lambda tail: tail * edges_per_node >= 1, (BINS**-k for k in itertools.count(2)))
    return np.array([*np.arange(1, even) / even, *(1 - tail for tail in tails)][: most - 1])


def _rankings(graph: Graph, assignment: Ints | None) -> Iterator[Ranking]:
    for label in range(graph.label_count):
        yield Ranking(graph, slice(None) if graph.label is None else graph.label == label, assignment)


def _described(label: str | None, ranking: Ranking, shares: Floats) -> list[WeightClass]:
    ends = np.r_[0, shares, 1]
    typical = ranking.ordered[((ends[:-1] + ends[1:]) / 2 * len(ranking)).astype(int)]
    return [WeightClass(label, *pair, ranking.sizes) for pair in zip(ends[1:].tolist(), typical.tolist(), strict=True)]


def _labelled(graph: Graph, numbers: list[Ints], names: tuple[str, ...], classes: tuple[WeightClass, ...]) -> Graph:
    """`numbers` are the new labels of each old label's edges. They keep the edges' order."""
    label = np.empty(graph.edge_count, np.uint8)
    for own, new in enumerate(numbers):
        label[slice(None) if graph.label is None else graph.label == own] = new
    return replace(graph, edges=replace(graph.edges, label=label), edge_labels=names, weight_classes=classes)
