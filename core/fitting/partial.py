"""Labels on some of the nodes: a first guess at the others, and memberships that keep to those that are certain."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from core.fitting.likelihood import count_edges, model_of_counts
from core.things.arrays import Ints
from core.things.edges import Edges
from core.things.fit import NO_GROUP, Memberships
from core.things.graph import Graph
from core.things.guide import Guide
from core.things.model import Model, on_side
from core.things.scores import UNKNOWN, confusion, fullest_rows

ENOUGH_EDGES = 5  # in a block, to tell its rate roughly


def nearest_labels(edges: Edges, labels: Ints) -> tuple[Ints, Ints]:
    """For each node, that of the `labels` which is nearest along the `edges`, or UNKNOWN, and the steps to it."""
    if (labels != UNKNOWN).all():
        return labels, np.zeros(len(labels), np.int32)
    is_needed = (labels[edges.source] == UNKNOWN) | (labels[edges.target] == UNKNOWN)
    ends = edges.source[is_needed], edges.target[is_needed]
    adjacency = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(len(labels),) * 2)
    options = {"directed": False, "unweighted": True, "min_only": True, "return_predecessors": True}
    steps, _, origin = dijkstra(adjacency, indices=np.flatnonzero(labels != UNKNOWN), **options)
    is_reached = np.isfinite(steps)
    return np.where(is_reached, labels[origin * is_reached], UNKNOWN), np.where(is_reached, steps, 0).astype(np.int32)


def completed(graph: Graph, labels: Ints, groups: int, sides: Ints | None) -> Ints:
    """A group for every node of `graph`, from the `labels` of some, among so many `groups` with these `sides`.

    A node takes the nearest label. If that is an odd number of steps away, it takes the group which that label links
    to most, so that groups which keep apart are guessed as well as communities are. In a dense graph all labels are
    about as near, so the nodes are dealt out in turn, for their edges to sort later.
    """
    if graph.dense:
        side = np.zeros(graph.node_count, int) if graph.side is None else graph.side
        dealt = np.empty(graph.node_count, np.int32)
        for number, own in enumerate(on_side(sides, groups)):
            dealt[side == number] = np.resize(np.flatnonzero(own), np.count_nonzero(side == number))
        return np.where(labels == UNKNOWN, dealt, labels).astype(np.int32)
    nearest, steps = nearest_labels(graph.edges, labels)
    guess = np.where(steps % 2, _partners(graph, labels, groups, sides)[nearest], nearest)
    sizes = 1 + np.bincount(labels[labels != UNKNOWN], minlength=groups)
    largest = (on_side(sides, groups) * sizes).argmax(axis=1)
    return np.where(nearest == UNKNOWN, largest[0 if graph.side is None else graph.side], guess).astype(np.int32)


def _partners(graph: Graph, labels: Ints, groups: int, sides: Ints | None) -> Ints:
    """For each group, the one with most of its labelled neighbours. Without those itself, or one on the other side."""
    partners = np.arange(groups)
    if sides is not None:
        for own, other in zip(on_side(sides, groups), on_side(sides, groups)[::-1], strict=True):
            partners[own] = np.resize(np.flatnonzero(other), own.sum())
    ends = labels[graph.source], labels[graph.target]
    first, second = (end[np.minimum(*ends) != UNKNOWN] for end in ends)
    if not len(first):
        return partners
    table = confusion(np.r_[first, second], np.r_[second, first], groups)
    return np.where(np.bincount(table.col, minlength=groups), fullest_rows(table), partners)


def first_model(graph: Graph, guide: Guide, assignment: Ints, degree_corrected: bool) -> Model:
    """Of an `assignment` of the nodes of `graph` to the groups of `guide`, `degree_corrected` or not.

    Where it only completes the guide's labels, its guesses blur the blocks. So the edges between labelled nodes stand
    for all, as far as there are enough of them.
    """
    groups, labels = guide.groups, guide.labels
    members, counts = np.bincount(assignment, minlength=groups), count_edges(graph, assignment, groups)
    if labels.min() == UNKNOWN:
        labelled = np.bincount(labels + 1, minlength=groups + 1)[1:]
        sure = count_edges(graph, labels + 1, groups + 1)[:, 1:, 1:]
        share = np.outer(*[labelled / np.maximum(members, 1)] * 2)  # of each block's pairs
        blurred = ENOUGH_EDGES * counts.size / counts.sum()  # the weight of the guesses, in the same units
        counts = (sure + blurred * counts) / (share + blurred)
    return model_of_counts(graph, members, counts, degree_corrected, guide.sides)


def with_pins(found: Memberships, pins: Ints) -> Memberships:
    """What was `found`, with every node that has one of the `pins` in that group for certain."""
    nodes = np.flatnonzero(pins != UNKNOWN)
    probabilities, candidates = found.probabilities.copy(), None
    probabilities[nodes] = 0
    probabilities[nodes, pins[nodes] if found.candidates is None else 0] = 1
    if found.candidates is not None:
        candidates = found.candidates.copy()
        candidates[nodes], candidates[nodes, 0] = NO_GROUP, pins[nodes]
    assignment = np.where(pins == UNKNOWN, found.assignment, pins).astype(np.int32)
    return replace(found, assignment=assignment, probabilities=probabilities, candidates=candidates)
