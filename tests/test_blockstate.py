"""Exact moves and joins, and the evidence, against the formulas worked out by brute force."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import betaln, gammaln, logsumexp, xlogy

from core.api import Control
from core.fitting.blockstate import BlockState, Setting
from core.kernels import blocks as kernels
from core.kernels import few, moves, prices
from core.kernels.layout import layout_of
from core.kernels.rates import SHAPES
from core.searching.evidence import evidence
from core.things.fit import NO_GROUP
from tests.graphs import blocks, karate, planted
from tests.scores import description_length

GROUPS = 7
KINDS = {"plain": prices.PLAIN, "given": prices.DEGREES_GIVEN, "coded": prices.DEGREES_CODED}


@pytest.fixture(params=itertools.product([False, True], [1, 3], ["dense", "hashed"]), ids=str)
def state(request, monkeypatch):
    """A random partition of a graph that is directed or not, with one label or three, in either kind of table."""
    directed, labels, table = request.param
    monkeypatch.setattr(kernels, "DENSE_CELLS", 0 if table == "hashed" else 1 << 22)
    graph = planted(60, [blocks(2, 9, 3)] * labels, 1, directed=directed)[0]
    assert graph.degrees.sum(axis=1).all()
    rng = np.random.default_rng(2)
    return BlockState.of(Setting(graph, True, rng, Control()), rng.permutation(60) % GROUPS, GROUPS)


def cost(graph, assignment, kind):
    sizes, total = np.bincount(assignment), 0.0
    ends = np.column_stack([np.bincount(assignment, side) for side in graph.degrees.T])
    for size, sides in zip(sizes[sizes > 0], ends[sizes > 0], strict=True):
        spare = size - 1 if kind == "coded" else 0
        total += (
            sides.sum() * math.log(size) if kind == "plain" else (gammaln(spare + sides + 1) - gammaln(spare + 1)).sum()
        )
        total -= gammaln(size + 1)
    pairs = np.column_stack([assignment[graph.source], assignment[graph.target]])
    if not graph.directed:
        pairs.sort(axis=1)
        total -= math.log(2) * np.count_nonzero(pairs[:, 0] == pairs[:, 1])
    rows = pairs if graph.label is None else np.column_stack([pairs, graph.label])
    return total - gammaln(np.unique(rows, axis=0, return_counts=True)[1] + 1).sum()


def counted(state):
    group_of = layout_of(state.setting.graph).from_graph_order(state.assignment)
    return group_of, kernels.count_blocks(state.setting.links, group_of, state.groups)


@pytest.mark.parametrize("kind", KINDS)
def test_a_move_costs_what_it_changes(state, kind):
    graph, assignment, (group_of, table) = state.setting.graph, state.assignment, counted(state)
    before = cost(graph, assignment, kind)
    assert prices.total_cost(table, KINDS[kind]) == pytest.approx(before)
    doubts = few.find_doubts(state.setting.links, table, prices.Pricing(KINDS[kind]), 0, group_of)
    candidates, gains = map(layout_of(graph).to_graph_order, (doubts.candidates, doubts.log_priors))
    assert (candidates[:, 1] != NO_GROUP).mean() > 0.8
    for node, rank in np.argwhere(candidates != NO_GROUP):
        moved = np.where(np.arange(60) == node, candidates[node, rank], assignment)
        assert gains[node, rank] == pytest.approx(before - cost(graph, moved, kind), abs=1e-4)


def test_moves_keep_the_table_true(state):
    group_of, table = counted(state)
    links, pricing = state.setting.links, prices.Pricing(prices.DEGREES_GIVEN)
    assert moves.move_nodes(links, table, pricing, 1.0, 0, moves.Mover.ready(table, group_of)) > 10
    again = kernels.count_blocks(links, group_of, GROUPS)
    np.testing.assert_array_equal(table.sizes, again.sizes)
    np.testing.assert_array_equal(table.ends, again.ends)
    if not len(table.keys):
        np.testing.assert_array_equal(table.cells, again.cells)


@pytest.mark.parametrize("aim", ["blocks", "likelihood"])
def test_each_join_is_the_cheapest(state, aim):
    graph, names = state.setting.graph, state.assignment
    for merge in state.merge_order(aim=aim):
        joins = {(a, b): np.where(names == b, a, names) for a, b in itertools.combinations(np.unique(names), 2)}
        prices = {pair: cost(graph, joined, "given") - cost(graph, names, "given") for pair, joined in joins.items()}
        sizes, pair = np.bincount(names), (merge.kept, merge.absorbed)
        losses = {(a, b): prices[a, b] + math.log(math.comb(sizes[a] + sizes[b], sizes[a])) for a, b in joins}
        criterion = prices if aim == "blocks" else losses
        assert criterion[pair] == pytest.approx(min(criterion.values()))
        assert merge.cost == pytest.approx(max(losses[pair], 0))
        names = joins[pair]
    assert not names.any()


def test_the_description_length_is_the_flat_models():
    graph, factions = karate()
    setting = Setting(graph, True, np.random.default_rng(0), Control())
    partitions = [factions, np.arange(34) % 5, np.zeros(34, int)]
    own = [BlockState.of(setting, groups, groups.max() + 1).description_length() for groups in partitions]
    assert np.diff(own) == pytest.approx(np.diff([description_length(graph, groups) for groups in partitions]))


def test_the_evidence_is_that_of_negative_binomial_counts(state):
    state = state.moved("blocks", [0], keep_all=True)
    graph, counts, within = state.setting.graph, state.counts(), np.eye(GROUPS, dtype=bool)
    out, into = (np.bincount(state.assignment, side) / side.sum() for side in graph.degrees.T[[0, -1]])
    shares = np.outer(out, into) * (1 if graph.directed else np.triu(2 - within))
    total = gammaln(counts.sizes + 1).sum() - gammaln(60 + GROUPS) + gammaln(GROUPS) + gammaln(GROUPS + 1)
    for matrix, label_edges in zip(counts.matrices(), graph.label_edges, strict=True):
        matrix = matrix if graph.directed else matrix / (1 + within)
        for family in (within, ~within & (shares > 0)):
            edges, exposures = matrix[family], shares[family] * label_edges

            def loss(log_mean, shape, edges=edges, exposures=exposures):
                return -stats.nbinom(shape, shape / (shape + np.exp(log_mean) * exposures)).logpmf(edges).sum()

            by_shape = [-minimize_scalar(loss, bounds=(-3, 3), args=(shape,)).fun for shape in SHAPES.ravel()]
            total += logsumexp(by_shape) - math.log(len(SHAPES)) - stats.poisson(exposures).logpmf(edges).sum()
        inner, outer = matrix.trace(), label_edges - matrix.trace()
        total += betaln(inner + 1, outer + 1) - xlogy(inner, inner / label_edges) - xlogy(outer, outer / label_edges)
    assert evidence(counts) == pytest.approx(total, abs=0.05)
