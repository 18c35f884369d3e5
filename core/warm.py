"""Compile the kernels, or load them from the disk cache, so that no job waits for that."""

import functools
from contextlib import suppress
from dataclasses import replace

import numpy as np
from filelock import Timeout

from core.api import Model, classify, generate, infer, read_network
from core.drawing import positions, ring
from core.fitting.beliefs import Beliefs, Marginals
from core.fitting.blockstate import BlockState, Setting
from core.fitting.degrees import rewired
from core.fitting.label_weights import weigh_labels
from core.fitting.likelihood import couplings_of
from core.fitting.meaning import interpret
from core.fitting.ranking import Ranking
from core.fitting.weights import typical_weights
from core.kernels.blocks import links_of
from core.kernels.compiled import cache_lock
from core.kernels.gather import Rows, gather
from core.kernels.layout import layout_of
from core.kernels.triangles import closure
from core.kernels.vector import aligned
from core.searching.evidence import evidence
from core.tasks.links.blocks import one_group, rates
from core.tasks.links.features import features_of
from core.tasks.links.ties import Ties
from core.tasks.links.walks import nearest
from core.things.control import Control
from core.things.graph import Graph

WIDTHS = (256, 128, 64, 32, 16, 8, 4, 2)


def warm_up() -> None:
    """Processes that start together share the work: each takes what no other has, and then loads the rest."""
    graph = generate(Model.symmetric(2, 4, 0.1), 40)[0]
    steps = {f"width{width}": functools.partial(_sweeps, width) for width in WIDTHS} | {"others": _others}
    steps = {"moves": _moves, "joins": _joins, "doubts": _doubts, "weights": _weights, "links": _links} | steps
    for patience in (0, -1):
        for name in list(steps):
            with suppress(Timeout), cache_lock(name, patience):
                steps.pop(name)(graph)
    infer(graph, 2, restarts=1)


def _sweeps(width: int, graph: Graph) -> None:
    layout = layout_of(graph)
    gather(Rows(layout.offsets, layout.neighbour), aligned(graph.node_count, width))
    for packed in (False, True):
        beliefs = Beliefs(graph, width, packed=packed)
        beliefs.couple(couplings_of(Model.symmetric(width, 4, 0.5), graph))
        beliefs.start(Marginals(np.eye(width), np.zeros(graph.node_count, int)))
        beliefs.sweep()


def _halves(graph: Graph) -> BlockState:
    return BlockState.of(Setting(graph, True, np.random.default_rng(0), Control()), np.arange(graph.node_count) % 2, 2)


def _moves(graph: Graph) -> None:
    state = BlockState.by_modularity(_halves(graph).setting).split(5).moved("communities", [1])
    state.description_length()


def _joins(graph: Graph) -> None:
    evidence(_halves(graph).counts())
    _halves(graph).joined_to("blocks", 1)


def _doubts(graph: Graph) -> None:
    _halves(graph).propagated("blocks", 1, 1)


def _weights(graph: Graph) -> None:
    weighted = replace(graph, edges=replace(graph.edges, weight=1.0 + graph.source))
    Ranking(weighted, slice(None)).classes(np.array([0.5]), beyond_sizes=True)
    links_of(interpret(weighted, "auto").graph)
    next(typical_weights(weighted, [np.zeros(graph.node_count, np.int32)], directed=False))


def _links(graph: Graph) -> None:
    """Not the whole task, which would import scikit-learn."""
    ties = Ties(graph, weighted=False)
    features_of(ties, [], ties.links, rates(one_group(ties), ties, ties.links, ties.has(ties.links))[None])
    nearest(ties.neighbours, ties.links.source, 1, 16)


def _others(graph: Graph) -> None:
    closure(graph)
    labelled = graph.with_edges(replace(graph.edges, label=(graph.source % 2).astype(np.uint8)), ("a", "b"), False)
    weigh_labels(labelled, np.random.default_rng(0), Control())
    rewired(graph, np.random.default_rng(0))
    classify(graph, np.arange(graph.node_count) % 3 - 1, method="relational")
    positions(ring(graph.node_count), graph.source, graph.target, np.ones(graph.edge_count))
    read_network(b"source,target\na,b\n")
