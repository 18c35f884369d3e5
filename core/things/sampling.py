"""Sample a graph from a block model, in time linear in its edges."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.edges import Edges
from core.things.errors import InputError
from core.things.graph import Graph
from core.things.model import Model, even_quantiles
from core.things.weight_classes import WeightClass, own_labels

LIKELY = 0.5  # pairs with a higher probability are few enough to be listed


def sample(model: Model, node_count: int, rng: np.random.Generator, control: Control) -> tuple[Graph, Ints] | None:
    """A graph of `node_count` nodes from `model`, and each node's planted group, of which its number says nothing.

    A pair has at most one label, unless its labels' probabilities add up to more than 1. With degree
    correction, a pair's probability is in proportion to its nodes' weights, up to 1.
    `rng` makes the draws. None if `control` expires first.
    """
    bounds = np.round(np.r_[0, np.cumsum(model.group_sizes)] * node_count).astype(int)
    members = np.split(rng.permutation(node_count).astype(np.int32), bounds[1:-1])
    planted = np.empty(node_count, np.int32)
    weights = [
        model.weights(even_quantiles(len(nodes))) if model.degree_corrected and len(nodes) else np.empty(0)
        for nodes in members
    ]
    blocks = [(planted[:0], planted[:0], np.empty(0, np.uint8))]
    for a, senders in enumerate(members):
        planted[senders] = a
        control.report("drawing edges", 0.5 * a / model.groups)
        for b in range(0 if model.directed else a, model.groups):
            if control.expired():
                return None
            for probability, labels in _layers(model.affinity[:, a, b] / node_count):
                if probability * len(senders) * len(members[b]) < 1e-9:
                    continue
                if model.degree_corrected:
                    left, right = _weighted_pairs(weights[a], weights[b], probability, rng)
                    if len(labels) > 1:  # a pair that was drawn twice must not get two labels
                        left, right = np.divmod(np.unique(left * len(members[b]) + right), len(members[b]))
                else:
                    left, right = _pairs(len(senders), len(members[b]), probability, rng)
                if a == b:
                    keep = left != right if model.directed else left < right
                    left, right = left[keep], right[keep]
                label = rng.choice(len(labels), len(left), p=labels) if model.edge_labels else np.empty(0, int)
                blocks.append((senders[left], members[b][right], label.astype(np.uint8)))
    control.report("ordering the graph", 0.5)
    if control.expired():
        return None
    source, target, label = (np.concatenate(column) for column in zip(*blocks, strict=True))
    del blocks
    labelled = label if model.edge_labels else None
    drawn = Graph.from_edges(
        node_count, source, target, label=labelled, edge_labels=model.edge_labels, directed=model.directed
    )
    # The model's graphs are simple, so a pair that was drawn twice has no count, and there are no loops.
    edges = drawn.without_weights().edges
    side = None if model.sides is None else model.sides[planted]
    graph = Graph(node_count, edges, edges[:0], model.directed, model.edge_labels, side)
    return _with_weights(graph, model.weight_classes) if model.weight_classes else graph, planted


def _with_weights(graph: Graph, classes: tuple[WeightClass, ...]) -> Graph:
    """Give each edge the typical weight of its class. Of two classes that share one, the heavier gets a little more."""
    assert graph.label is not None
    (labels, names), weights = own_labels(classes), [one.typical for one in classes]
    for index in range(1, len(classes)):
        if labels[index] == labels[index - 1]:
            weights[index] = max(weights[index], weights[index - 1] + 1e-6 * abs(weights[index - 1]))
    own = labels.astype(np.uint8)[graph.label]
    source, target = graph.source, graph.target
    is_new = np.r_[True, (source[1:] != source[:-1]) | (target[1:] != target[:-1]) | (own[1:] != own[:-1])]
    edges = Edges(source, target, np.take(weights, graph.label), own if names else None)[is_new[: len(own)]]
    return replace(graph, edges=edges, loops=edges[:0], edge_labels=names)


def check_size(model: Model, node_count: int) -> None:
    """Refuse a `node_count` at which no graph can follow `model`."""
    if node_count < model.groups:
        raise InputError(f"node_count is {node_count}, fewer than the model's {model.groups} groups.")
    model.check_probabilities(node_count)


def expected_edges(model: Model, node_count: int) -> int:
    """The mean number of edges that `model` gives on `node_count` nodes."""
    return int(model.mean_degree * node_count / (1 if model.directed else 2))


def _layers(probabilities: Floats) -> Iterator[tuple[float, Floats]]:
    """Independent draws for each pair: the chance of an edge, and then of each label."""
    total = float(probabilities.sum())
    if total <= 1 + 1e-9:
        yield total, probabilities / total if total else np.eye(len(probabilities))[0]
    else:
        yield from zip(probabilities.tolist(), np.eye(len(probabilities)), strict=True)


def _pairs(rows: int, columns: int, probability: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Cells of a rows × columns block, each taken with this probability."""
    cells = rows * columns
    # The gaps between taken cells are geometric. Eight standard deviations more are sure to pass the end.
    draws = int(cells * probability + 8 * np.sqrt(cells * probability) + 20)
    gaps = rng.standard_exponential(draws) / -np.log1p(-min(probability, 1 - 1e-16))
    taken = np.cumsum(np.minimum(gaps, cells).astype(np.int64) + 1) - 1
    return np.divmod(taken[: np.searchsorted(taken, cells)], columns)


def _weighted_pairs(rows: Floats, columns: Floats, mean: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Cells of a block whose rows and columns have these rising weights, each taken with p = min(1, s θ_i θ_j).

    Each row's likely cells, which are its last, get one draw each. The others are drawn a Poisson number of times at
    the rate −ln(1 − p), which takes them with probability p, and some of them twice.
    """
    rows = rows * _scale_for(rows, columns, mean)
    unlikely = np.searchsorted(columns, LIKELY / rows)  # in each row
    likely = len(columns) - unlikely
    left = np.repeat(np.arange(len(rows)), likely)
    right = np.arange(len(left)) - np.repeat(np.cumsum(likely) - len(columns), likely)
    taken = rng.random(len(left)) < rows[left] * columns[right]

    highest = min(rows[-1] * columns[-1], LIKELY)
    surplus = -np.log1p(-highest) / highest  # no rate is a larger multiple of its p
    senders = np.repeat(np.arange(len(rows)), rng.poisson(surplus * rows * len(columns) * (unlikely > 0)))
    receivers = np.repeat(np.arange(len(columns)), rng.multinomial(len(senders), columns / len(columns)))
    rng.shuffle(receivers)
    chance = np.minimum(rows[senders] * columns[receivers], LIKELY)
    kept = (receivers < unlikely[senders]) & (rng.random(len(chance)) * surplus * chance < -np.log1p(-chance))
    return np.concatenate([left[taken], senders[kept]]), np.concatenate([right[taken], receivers[kept]])


def _scale_for(rows: Floats, columns: Floats, mean: float) -> float:
    """The s at which min(1, s θ_i θ_j) has this `mean`: what two hubs cannot take goes to the other pairs."""
    if mean * rows[-1] * columns[-1] <= 1:
        return mean
    sums = np.r_[0, np.cumsum(columns)]

    def excess(scale: float) -> float:
        below_one = np.searchsorted(columns, 1 / (scale * rows))
        return float(np.mean(scale * rows * sums[below_one] + len(columns) - below_one)) / len(columns) - min(mean, 1)

    return float(brentq(excess, mean / 2, 2 / (rows[0] * columns[0]), rtol=1e-9))
