"""Bounds on the bytes that a search takes at its peak, with its graph. benchmarks/scaling.py measures them."""

from core.fitting.label_weights import LANES
from core.things.graph import Graph

FEW_GROUPS = 16  # groups. Up to here a message holds them all, and beyond only where the ladder finds nothing
MOST_DENSE = 128
FEWEST_DENSE = 4
BASE_MEMORY = 300 << 20


def sweep_memory(edge_count: int, node_count: int, groups: int) -> int:
    """Of belief propagation with a probability for each of the `groups`, on `edge_count` and `node_count`."""
    return BASE_MEMORY + edge_count * (40 + 12 * groups) + node_count * (100 + 12 * groups)


def ladder_memory(graph: Graph) -> int:
    """Of the ladder and its levels on `graph`, for any number of groups. Each edge may be a block of its own."""
    channels = graph.label_count * (1 + graph.directed)
    return BASE_MEMORY + 260 * graph.edge_count + (500 + 64 * channels) * graph.node_count


def weights_memory(graph: Graph, weights: str) -> int:
    """What the `weights` of `graph` add: their ranks, and a second layout."""
    return 0 if graph.weight is None or weights == "ignore" else 80 * graph.edge_count + 200 * graph.node_count


def most_dense_groups(graph: Graph, max_memory: float) -> int:
    """The most groups for which a sweep over `graph` fits in `max_memory`, as a power of two. Never very few."""
    groups = MOST_DENSE
    while groups > FEWEST_DENSE and sweep_memory(graph.edge_count, graph.node_count, groups) > max_memory:
        groups //= 2
    return groups


def search_memory(graph: Graph, groups: int | None, max_groups: int | None, max_memory: float) -> int:
    """Of a search of `graph` for so many `groups`, or up to `max_groups`, which keeps to `max_memory` if it can."""
    most, dense = groups or max_groups or graph.node_count, most_dense_groups(graph, max_memory)
    fewest = LANES if graph.label_count > 1 else 1  # weighing the labels is a sweep of so many
    if groups and groups <= FEW_GROUPS:
        return sweep_memory(graph.edge_count, graph.node_count, max(groups, fewest))
    sweeps = sweep_memory(graph.edge_count, graph.node_count, max(min(most, dense), fewest))
    can_do_without = most <= min(FEW_GROUPS, dense) and ladder_memory(graph) > max_memory
    return sweeps if can_do_without else max(sweeps, ladder_memory(graph))
