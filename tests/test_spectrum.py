"""The spectral routine against dense decompositions and planted graphs."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from core.api import Control, compare
from core.fitting import spectrum
from core.fitting.spectrum import View, embed
from tests.graphs import blocks, planted, symmetric


def embedded(graph, least=1, most=16, **options):
    return embed(graph, least, most, np.random.default_rng(0), Control(), **options)


def bethe_hessian_count(graph):
    """The negative eigenvalues of H(r) and H(−r), by dense linear algebra."""
    adjacency = (graph.adjacency() != 0).toarray().astype(float)
    degree = adjacency.sum(axis=1)
    r = np.sqrt(degree @ degree / degree.sum() - 1)
    hessians = (np.diag(r * r - 1 + degree) - sign * r * adjacency for sign in (1, -1))
    return sum(int((np.linalg.eigvalsh(hessian) < 0).sum()) for hessian in hessians)


@pytest.mark.parametrize("nodes", [600, 1500])
@pytest.mark.parametrize(("groups", "signal"), [(2, 4), (3, 4), (2, -4), (4, 5)])
def test_it_counts_the_bethe_hessians_negative_eigenvalues(nodes, groups, signal):
    graph, _ = planted(nodes, symmetric(groups, 8, signal), 1)
    values = embedded(graph).values
    # The two estimate r in different ways, so they may disagree on a value at the very edge of the noise.
    assert np.count_nonzero(values > 1.01) == bethe_hessian_count(graph) == groups


@pytest.mark.parametrize("options", [{}, {"heavy": True}, {"directed": True}], ids=str)
def test_the_filter_finds_what_a_full_decomposition_does(options, monkeypatch):
    graph, _ = planted(800, blocks(4, 30, 2), 2, **options)
    iterated = embedded(graph)
    monkeypatch.setattr(spectrum, "DIRECT_BELOW", 1000)
    exact = embedded(graph)
    assert iterated.count == exact.count == 4
    np.testing.assert_allclose(iterated.values[:4], exact.values[:4], rtol=1e-3)
    assert subspace_angles(iterated.vectors[:, :4], exact.vectors[:, :4]).max() < 0.02


@pytest.mark.parametrize("heavy", [False, True])
def test_noise_shows_one_group_and_its_bulk_ends_at_the_edge(heavy, monkeypatch):
    assert embedded(planted(20_000, [[6]], 3, heavy=heavy)[0]).count == 1
    monkeypatch.setattr(spectrum, "DIRECT_BELOW", 2000)  # the filter leaves the bulk unresolved
    assert 0.9 < embedded(planted(1500, [[6]], 3, heavy=heavy)[0]).values[1] <= 1


def test_the_block_widens_to_hold_all_that_shows_but_no_more_than_asked():
    graph, truth = planted(6000, blocks(40, 600, 2), 4)
    embedding = embedded(graph, most=100)
    assert embedding.count == 40
    assert compare(truth, embedding.cluster(40, np.random.default_rng(0))).accuracy > 0.99
    assert embedded(graph, most=8).vectors.shape[1] == 8


def test_each_view_sees_its_own_channels():
    graph, truth = planted(4000, [blocks(2, 11, 1), blocks(2, 1, 11), blocks(2, 5, 5)], 5)
    counts = {view: embedded(graph, view=View(view)).count for view in ("all", "pooled", 0, 1, 2)}
    assert counts == {"all": 2, "pooled": 1, 0: 2, 1: 2, 2: 1}
    assert compare(truth, embedded(graph).cluster(2, np.random.default_rng(0))).accuracy > 0.99


def test_trimmed_hubs_have_no_place():
    graph, _ = planted(120, blocks(2, 16, 2), 6, heavy=True)
    embedding, degree = embedded(graph, trim=3), graph.degrees[:, 0]
    lengths = np.linalg.norm(embedding.vectors[embedding.row_of, :2], axis=1)
    assert sorted(degree[(lengths < 1e-9) & (degree > 0)]) == sorted(degree)[-3:]
