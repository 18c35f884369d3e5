"""Phases and predicted overlaps against computed values, and the generator against its model."""

import numpy as np
import pytest
from scipy import stats

from core.api import InputError, Model, compare, detectability, generate, infer, phase_diagram
from core.judging.threshold import critical_epsilons, threshold
from tests.calls import result
from tests.graphs import blocks, symmetric
from tests.reference import VARIED_MODELS


@pytest.mark.parametrize(
    ("groups", "mean_degree", "critical", "overlaps"),
    [(2, 3, 0.268, {0.10: 0.79, 0.15: 0.66, 0.20: 0.49}), (4, 16, 3 / 7, {0.30: 0.86, 0.35: 0.71, 0.40: 0.47})],
)
def test_symmetric_models(groups, mean_degree, critical, overlaps):
    for epsilon, overlap in overlaps.items():
        verdict = detectability(Model.symmetric(groups, mean_degree, epsilon))
        eigenvalue = (1 - epsilon) / (1 + (groups - 1) * epsilon)
        assert verdict.phase == "easy"
        assert verdict.predicted_overlap == pytest.approx(overlap, abs=0.01)
        assert verdict.eigenvalues == pytest.approx([eigenvalue] * (groups - 1))
        assert verdict.kesten_stigum == pytest.approx(mean_degree * eigenvalue**2)
        assert verdict.critical_epsilon == pytest.approx(critical, abs=5e-4)
    beyond = detectability(Model.symmetric(groups, mean_degree, critical + 0.02))
    assert (beyond.phase, beyond.predicted_overlap, beyond.best_overlap) == ("undetectable", 0, 0)


@pytest.mark.parametrize(
    ("mean_degree", "phase"), [(12, "undetectable"), (13, "undetectable"), (14.5, "hard"), (17, "easy")]
)
def test_planted_colouring(mean_degree, phase):
    model = Model.planted(5, 0, mean_degree * 5 / 4)
    verdict = detectability(model)
    assert verdict.phase == phase
    if phase == "hard":
        assert (verdict.predicted_overlap, verdict.best_overlap) == (0, pytest.approx(0.915, abs=0.015))
        assert infer(generate(model, 20_000)[0], model=model).detectability.phase == "hard"


@pytest.mark.parametrize("options", [{}, {"directed": True}, {"degree_corrected": True}])
@pytest.mark.parametrize("epsilon", [0.1, 0.9, 1.1, 20])
def test_the_critical_epsilon_is_on_the_models_own_side(epsilon, options):
    critical = critical_epsilons(Model.symmetric(3, 9, epsilon, **options)).own_side
    at_threshold = Model.symmetric(3, 9, critical, **options)
    assert (critical > 1) == (epsilon > 1)
    assert threshold(at_threshold, at_threshold.weight_moment).kesten_stigum == pytest.approx(1)


def test_the_critical_epsilon_of_a_colouring(embedded):
    """Three colours at c = 9 meet the bound at c_in = 3, c_out = 12. Five need c > 16 to meet it at all."""
    three, five = ({"groups": groups, "c_in": 0, "c_out": c_out} for groups, c_out in ((3, 13.5), (5, 15)))
    assert detectability(Model.planted(**three)).critical_epsilon == pytest.approx(4)
    assert result(embedded.http, "detectability", model=three)["critical_epsilon"] == pytest.approx(4)
    verdict = result(embedded.http, "detectability", model=five)
    assert (verdict["critical_epsilon"], verdict["critical_epsilon_disassortative"]) == (None, None)
    assert verdict["critical_epsilon_assortative"] == pytest.approx((12**0.5 - 1) / (12**0.5 + 4))
    points = phase_diagram(3, 9, [0.2, 8], 500, trials=1)
    assert [point.critical_epsilon for point in points] == pytest.approx([0.4, 4])


def test_a_dense_model_with_unequal_weights_is_predicted_by_a_sparser_one():
    model = Model.create([0.5, 0.5], [[110, 130], [22, 42]], directed=True, degree_corrected=True)
    graph, truth = generate(model, 20_000, seed=1)
    reached = compare(truth, infer(graph, model=model).assignment).overlap
    assert detectability(model).predicted_overlap == pytest.approx(reached, abs=0.015)


def test_labels_add_their_signals():
    model = Model.create([0.5, 0.5], {"a": symmetric(2, 3, 0.7), "b": symmetric(2, 2, -0.6)})
    assert detectability(model).kesten_stigum == pytest.approx(1.3)


def test_degree_alone_tells_something():
    verdict = detectability(Model.create([0.5, 0.5], np.outer([1, 3], [1, 3])))
    by_degree = np.maximum(*(stats.poisson(mean).pmf(np.arange(40)) for mean in (2, 6))).sum() - 1
    assert verdict.degrees_differ
    assert "degree alone" in verdict.explanation
    assert verdict.predicted_overlap == pytest.approx(by_degree, abs=0.01)


@pytest.mark.parametrize("name", VARIED_MODELS)
def test_the_prediction_is_what_inference_reaches(name):
    model = VARIED_MODELS[name]
    graph, truth = generate(model, 200_000, seed=1)
    reached = compare(truth, infer(graph, model=model).assignment).overlap
    assert detectability(model).predicted_overlap == pytest.approx(reached, abs=0.015)


@pytest.mark.parametrize("name", ["unequal", "colouring", "directed flow", "labelled and unequal", "heavy and unequal"])
def test_generated_blocks_follow_the_model(name):
    model, nodes = VARIED_MODELS[name], 60_000
    graph, truth = generate(model, nodes, seed=2)
    np.testing.assert_allclose(np.bincount(truth) / nodes, model.group_sizes, atol=1 / nodes)
    assert stats.pearsonr(np.arange(nodes), truth).pvalue > 0.001

    counts, expected = np.zeros(model.affinity.shape), model.block_edges * nodes
    np.add.at(counts, (0 if graph.label is None else graph.label, truth[graph.source], truth[graph.target]), 1)
    if not model.directed:
        counts, expected = np.triu(counts + np.tril(counts, -1).swapaxes(1, 2)), np.triu(expected)
        expected *= 1 - np.eye(model.groups) / 2
    possible = expected > 0
    assert not counts[~possible].any()
    assert stats.chi2(possible.sum()).sf(((counts - expected)[possible] ** 2 / expected[possible]).sum()) > 0.001


@pytest.mark.parametrize("corrected", [False, True])
def test_generated_degrees_follow_the_model(corrected):
    nodes, degrees = 50_000, np.arange(14)
    graph, _ = generate(Model.symmetric(2, 6, 0.3, degree_corrected=corrected), nodes, seed=3)
    weights = stats.truncpareto(2, 100).ppf((np.arange(5000) + 0.5) / 5000) if corrected else np.ones(1)
    shares = stats.poisson(6 * weights[:, None] / weights.mean()).pmf(degrees).mean(axis=0)
    seen = np.bincount(np.minimum(np.bincount(np.r_[graph.source, graph.target], minlength=nodes), len(degrees)))
    assert stats.chisquare(seen, nodes * np.r_[shares, 1 - shares.sum()]).pvalue > 0.001


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("affinity", [blocks(2, 600, 100), {"a": blocks(2, 200, 30), "b": blocks(2, 50, 150)}])
def test_a_dense_degree_corrected_graph_has_its_models_edges(affinity, directed):
    model = Model.create([0.5, 0.5], affinity, degree_corrected=True, degree_exponent=2.2, directed=directed)
    graph, truth = generate(model, 1000, seed=4)
    counts = np.zeros(model.affinity.shape)
    np.add.at(counts, (0 if graph.label is None else graph.label, truth[graph.source], truth[graph.target]), 1)
    np.testing.assert_allclose(counts if directed else counts + counts.swapaxes(1, 2), model.block_edges * 1000, 0.03)
    assert len(np.unique(graph.source * 1000 + graph.target)) == graph.edge_count, "one label for each pair"


def test_a_dense_graphs_degrees_are_in_proportion_to_the_weights():
    """Here the likeliest pair has a probability of 0.9, so none is cut off at 1."""
    weights = stats.truncpareto(0.2, 100).ppf((np.arange(2000) + 0.5) / 2000)
    weights /= weights.mean()
    mean_degree = 2000 * 0.9 / weights.max() ** 2
    model = Model.planted(1, mean_degree, mean_degree, degree_corrected=True, degree_exponent=1.2)
    degrees = np.sort(generate(model, 2000, seed=5)[0].degrees.ravel())
    assert degrees[-200:].mean() == pytest.approx(mean_degree * weights[-200:].mean(), rel=0.02)


def test_a_probability_of_one_gives_every_edge_and_more_is_refused():
    for corrected in (False, True):
        assert generate(Model.planted(2, 20, 0, degree_corrected=corrected), 20)[0].edge_count == 2 * 45
    with pytest.raises(InputError, match="above 1"):
        generate(Model.planted(2, 21, 0), 20)


def test_a_phase_diagram_tells_very_distinct_groups_apart():
    assert phase_diagram(6, [16], [0.01], 5000, trials=5)[0].overlap > 0.99


def test_a_phase_diagram_follows_the_prediction():
    below, above = phase_diagram(2, [3], [0.1, 0.4], 20_000)
    assert (below.phase, above.phase) == ("easy", "undetectable")
    assert (below.overlap, above.overlap) == pytest.approx((0.79, 0), abs=0.025)
    assert above.free_energy == pytest.approx(1.5 - 1.5 * np.log(3), abs=0.02)
