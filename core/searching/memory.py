"""Bounds on the bytes that a search takes at its peak, with its graph. benchmarks/limits.py sets them beside peaks.

They hold for the worst that a graph of the same size and kind can ask for. Rows are as wide as `width_for` makes them.
"""

from core.fitting.beliefs import KIND_BYTES
from core.fitting.degrees import Degrees
from core.fitting.label_weights import LANES
from core.fitting.meaning import MAX_KIND_CELLS, affordable_groups, pair_kinds
from core.fitting.spectrum import LABEL_VIEWS
from core.kernels.vector import width_for
from core.things.edges import MAX_LABELS
from core.things.graph import Graph
from core.things.model import MAX_GROUPS

FEW_GROUPS = 16  # groups. Up to here a message holds them all, and beyond only where the ladder finds nothing
MOST_DENSE = 128
FEWEST_DENSE = 4
BASE_MEMORY = 480 << 20  # the libraries, the compiled kernels, and tables whose size is capped
TABLES = 10  # of nodes × lanes: the spectrum, a start, the best run and the current one, a fit, and all that of a rival
CLASSES = 8  # that the weights of one label are cut into
BLOCK_BYTES = 300  # for a cell of a label: copies of its model and counts, and then a float in a list and in JSON


def sweep_memory(edge_count: int, node_count: int, groups: int) -> int:
    """Of belief propagation with a probability for each of the `groups`, on `edge_count` and `node_count`."""
    tables = TABLES * table_memory(node_count, groups)
    return BASE_MEMORY + 44 * edge_count + 100 * node_count + message_memory(edge_count, groups) + tables


def message_memory(edge_count: int, groups: int) -> int:
    """Two for each of `edge_count` edges, with 16 bits for each of the `groups`. A tight tolerance takes twice that."""
    return 4 * width_for(groups) * edge_count


def table_memory(node_count: int, groups: int) -> int:
    """Of a marginal over so many `groups` for each of `node_count` nodes."""
    return 4 * width_for(groups) * node_count


def model_memory(labels: int, groups: int) -> int:
    """Of the matrices for so many `labels` and `groups`, from a fit to a result. A larger model has none."""
    return BLOCK_BYTES * labels * min(groups, MAX_GROUPS) ** 2


def forecast_memory(labels: int, directed: bool, groups: int) -> int:
    """Of population dynamics for so many `groups`, with about 50 members each, and `labels`, `directed` or not."""
    members = 50 * groups
    tables = (labels * (1 + directed) + TABLES) * table_memory(members, groups)
    return BASE_MEMORY + (80 << 20) + tables + model_memory(labels * (1 + directed), groups)


def matrix_memory(graph: Graph, groups: int) -> int:
    """What a sweep of so many `groups` keeps for each kind of pair in `graph`, and the models of its labels."""
    cells = pair_kinds(graph) * _classes(graph) ** (1 + graph.directed) * width_for(groups) ** 2
    return KIND_BYTES * min(cells, MAX_KIND_CELLS) + model_memory(labels_of(graph), groups)


def dense_memory(graph: Graph, groups: int, shown: int | None = None) -> int:
    """Of fits to `graph` with a probability for each of the `groups`, from a spectrum that looks for `shown` ones."""
    edges, nodes, channels = graph.edge_count, graph.node_count, graph.label_count * (1 + graph.directed)
    groups = max(groups, LANES) if graph.label_count > 1 else groups  # weighing the labels is a sweep of so many
    lanes = max(shown or groups, 8)
    views = (1 if channels == 1 else 2 + min(graph.label_count, LABEL_VIEWS)) * (1 + (_classes(graph) > 1))
    kinds = 9 * edges * (channels > 1)
    fitting = sweep_memory(edges, nodes, groups) + matrix_memory(graph, groups)
    fitting += views * table_memory(nodes, lanes) - table_memory(nodes, groups)
    # Channels that stand side by side make a matrix of their own, with a column for each node on each channel.
    columns = min(channels * nodes, 2 * edges)
    spectrum = BASE_MEMORY + 44 * edges + 100 * nodes + (100 * edges + 9 * channels * nodes) * (channels > 1)
    spectrum += table_memory((4 + views) * nodes + columns, lanes) + 2 * table_memory(nodes, groups)
    return max(fitting, spectrum) + kinds


def ladder_memory(graph: Graph) -> int:
    """Of the ladder and its levels on `graph`, for any number of groups. Each edge may be a block of its own.

    A few groups that it finds are also fitted by EM.
    """
    channels = graph.label_count * (1 + graph.directed)
    by_blocks = BASE_MEMORY + 260 * graph.edge_count + (500 + 64 * channels) * graph.node_count
    return max(by_blocks, dense_memory(graph, min(FEW_GROUPS, affordable_groups(graph))) + _copy_memory(graph))


def weights_memory(graph: Graph, weights: str) -> int:
    """What the `weights` of `graph` add: their ranks, and a second layout."""
    return 0 if graph.weight is None or weights == "ignore" else 80 * graph.edge_count + 200 * graph.node_count


def most_dense_groups(graph: Graph, max_memory: float) -> int:
    """The most groups for which a sweep over `graph` fits in `max_memory`, as a power of two. Never very few."""
    groups, room = min(MOST_DENSE, affordable_groups(graph)), max_memory - _copy_memory(graph)
    while groups > FEWEST_DENSE and dense_memory(graph, groups) > room:
        groups //= 2
    return groups


def search_memory(graph: Graph, groups: int | None, max_groups: int | None, max_memory: float) -> int:
    """Of a search of `graph` for so many `groups`, or up to `max_groups`, which keeps to `max_memory` if it can."""
    most, dense = min(groups or max_groups or graph.node_count, graph.node_count), most_dense_groups(graph, max_memory)
    if groups and groups <= min(FEW_GROUPS, affordable_groups(graph)):
        return dense_memory(graph, groups, most_shown(groups)) + _copy_memory(graph)
    by_ladder = ladder_memory(graph) + model_memory(labels_of(graph), most)
    if groups and groups > dense:
        return by_ladder
    sweeps = dense_memory(graph, min(most, dense), groups and most_shown(groups)) + _copy_memory(graph)
    can_do_without = most <= min(FEW_GROUPS, dense) and ladder_memory(graph) > max_memory
    return sweeps if can_do_without else max(sweeps, by_ladder)


def most_shown(groups: int) -> int:
    """How many the spectrum looks for, where so many `groups` are to be fitted."""
    return min(3 * groups, groups + 16)


def labels_of(graph: Graph) -> int:
    """The most that a model of `graph` can have, with its classes of weight."""
    return min(graph.label_count * _classes(graph), MAX_LABELS)


def _classes(graph: Graph) -> int:
    return 1 if graph.weight is None or graph.weight_classes else CLASSES


def _copy_memory(graph: Graph) -> int:
    """Where there are hubs, a fit may be set against one to a rewired copy."""
    return 150 * graph.edge_count * Degrees(graph).uneven
