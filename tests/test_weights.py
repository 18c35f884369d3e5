"""Groups that show in the weights, and none that do not."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from core.api import InputError, cluster, compare, detectability, generate, infer, read_network
from core.fitting.likelihood import model_from, rates
from core.kernels.sizes import predict_from_sizes
from core.things.graph import Graph
from tests import weighted
from tests.calls import refusal, result, upload
from tests.graphs import dense_planted, planted, symmetric
from tests.scores import nmi
from tests.weighted import FAMILIES, of_matrix


def reweighed(graph, weight):
    return replace(graph, edges=replace(graph.edges, weight=np.asarray(weight, float)))


def as_csv(graph):
    return pl.DataFrame({"source": graph.source, "target": graph.target, "weight": graph.weight}).write_csv().encode()


@pytest.mark.parametrize("job", [infer, cluster])
@pytest.mark.parametrize("family", FAMILIES[:5])
def test_groups_in_the_weights_are_found(job, family):
    graph, truth = family(seed=1)
    found = job(graph)
    assert (found.groups, found.weights_mattered, found.edge_use.weights) == (truth.max() + 1, True, "used")
    assert nmi(truth, found.assignment) > (0.55 if family is weighted.weights_alone else 0.95)


def test_useless_weights_give_the_answer_without_them():
    graph, _ = weighted.useless_weights()
    found, without = infer(graph), infer(graph, weights="ignore")
    assert (found.weights_mattered, without.weights_mattered, found.edge_use.weights) == (False, None, "ignored")
    np.testing.assert_array_equal(found.assignment, without.assignment)


def test_weights_sharpen_the_groups_that_the_edges_show():
    graph, truth = planted(6000, symmetric(3, 6, 2), 1)
    together = truth[graph.source] == truth[graph.target]
    found = infer(reweighed(graph, np.random.default_rng(0).exponential(1 + together)))
    assert (found.groups, found.weights_mattered) == (3, True)
    assert found.certainty == pytest.approx(compare(truth, found).accuracy, abs=0.02)
    assert compare(truth, found).accuracy > compare(truth, infer(graph)).accuracy + 0.02


@pytest.mark.parametrize("weights", ["auto", "bins"])
@pytest.mark.parametrize("family", FAMILIES)
def test_noise_has_one_group(family, weights):
    runs = [infer(family(nodes, 1, seed)[0], weights=weights) for nodes in (40, 90) for seed in range(5)]
    assert sum(found.groups > 1 for found in runs) <= 1
    assert not any(found.weights_mattered for found in runs if found.groups == 1)


@pytest.mark.parametrize("present", [0.9, 0.99, 0.998, 1])
def test_a_nearly_complete_graph_has_one_group(present):
    """Its nodes' missing pairs with themselves all lie within groups."""
    assert [infer(dense_planted([nodes], [[present]], 1)[0]).groups for nodes in (30, 100, 400)] == [1, 1, 1]


SIZES_ALONE = {
    "a product without noise": lambda _, size: np.outer(size, size),
    "a sum": lambda rng, size: np.add.outer(size, size) * rng.lognormal(0, 0.3, (150, 150)),
    "a scale of signed noise": lambda rng, size: np.outer(size, size) * rng.standard_normal((150, 150)),
    "two sizes": lambda rng, size: rng.normal(20 + 5 * np.add.outer(1.0 * (size > 1), size > 1)),
}


@pytest.mark.parametrize("kind", SIZES_ALONE)
def test_sizes_alone_make_no_groups(kind):
    rng = np.random.default_rng(0)
    assert infer(of_matrix(SIZES_ALONE[kind](rng, rng.lognormal(size=150)), None)[0]).groups == 1


def test_weights_that_the_sender_sets_are_ignored():
    linked = np.random.default_rng(1).random((600, 600)) < 0.02
    found = infer(of_matrix(linked / linked.sum(axis=1, keepdims=True), None, directed=True)[0])
    assert (found.groups, found.weights_mattered) == (1, False)


@pytest.mark.parametrize("members", [10, 30, 75, 120])
def test_one_module_in_a_plain_background(members):
    truth = np.arange(150) < members
    found = infer(of_matrix(np.random.default_rng(0).normal(20 + 10 * np.outer(truth, truth)), None)[0])
    assert (found.groups, compare(truth.astype(int), found).accuracy) == (2, 1)


def test_a_full_rectangle():
    noise, rows, columns = np.random.default_rng(0).random((100, 60)) + 0.1, np.arange(100) < 30, np.arange(60) < 20
    assert infer(noise).groups_by_side == [1, 1]
    assert compare(np.r_[rows, columns + 2], infer(noise + np.outer(rows, columns))).accuracy == 1


def test_fewer_groups_than_there_are_still_use_the_weights():
    graph, truth = weighted.flows()
    for found in (infer(graph, 4), infer(graph, max_groups=4)):
        assert (found.groups, found.weights_mattered) == (4, True)
        assert nmi(truth, found.assignment) > 0.7


def test_bins_and_signs_that_say_nothing_have_not_mattered():
    graph, _ = weighted.useless_weights()
    signed = reweighed(graph, np.random.default_rng(0).choice([-1, 1], graph.edge_count))
    for found in (infer(graph, weights="bins"), infer(signed)):
        assert (found.groups, found.weights_mattered) == (3, False)


def test_bins_find_the_groups_of_flows_and_not_their_sizes():
    graph, truth = weighted.flows()
    found = infer(graph, weights="bins")
    assert (found.groups, len(found.model.edge_labels)) == (6, 4)
    assert nmi(truth, found.assignment) > 0.95


def test_sizes_make_no_groups_in_sparse_counts():
    graph, truth = planted(12_000, symmetric(3, 12, 0), 1)
    rng = np.random.default_rng(0)
    sizes, together = rng.lognormal(0, 1, 12_000), truth[graph.source] == truth[graph.target]
    means = sizes[graph.source] * sizes[graph.target] / 2
    assert infer(reweighed(graph, 1 + rng.poisson(means))).groups == 1
    found = infer(reweighed(graph, 1 + rng.poisson(means * (1 + 8 * together))))
    assert found.groups == 3
    assert compare(truth, found).accuracy > 0.9


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("sizes", [[10, 90], [10, 20, 30, 40], [5, 5, 10, 80], [6] * 40])
def test_modules_of_unlike_size_are_not_taken_for_sizes_of_nodes(sizes, noise):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    together = np.equal.outer(truth, truth)
    found = infer(of_matrix(np.random.default_rng(0).normal(0.2 + 0.5 * together, noise), truth)[0])
    assert found.groups == len(sizes)
    assert compare(truth, found).accuracy > 0.97


@pytest.mark.parametrize("family", [weighted.correlations, weighted.counts, weighted.weights_alone])
def test_the_unit_changes_no_group(family):
    graph, _ = family(150, 3)
    found = infer(graph)
    for scale in (1e-200, 0.1, 7, 1e200):
        scaled = infer(reweighed(graph, graph.weight * scale))
        np.testing.assert_array_equal(scaled.assignment, found.assignment)
        np.testing.assert_allclose(scaled.typical_weights.median, found.typical_weights.median * scale)


@pytest.mark.parametrize("weights", ["auto", "ignore", "bins"])
def test_three_negative_correlations_switch_nothing(weights):
    graph, _ = weighted.correlations()
    positive = graph.weight + 1
    with_three = np.where(positive <= np.sort(positive)[2], -0.01, positive)
    found, before = (infer(reweighed(graph, weight), weights=weights) for weight in (with_three, positive))
    assert found.edge_use == before.edge_use
    assert compare(found, before).accuracy > 0.98


def test_directed_flows_and_their_echo():
    graph, truth = weighted.flows(200, 4, directed=True)
    found = infer(graph)
    assert (found.groups, found.model.directed, compare(truth, found).accuracy) == (4, True, 1)
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((150, 150))
    echo = infer(of_matrix(np.exp(shared + shared.T + rng.normal(0, 0.3, shared.shape)), None, directed=True)[0])
    assert echo.groups == 1


def test_each_edge_label_has_its_own_units():
    (graph, truth), (other, _) = weighted.weights_alone(), weighted.useless_weights(groups=1, seed=3)
    both = graph.edges + replace(other.edges, weight=other.weight * 1e9)
    label = np.repeat(np.uint8([0, 1]), [graph.edge_count, other.edge_count])
    graph = graph.with_edges(replace(both, label=label), ("calls", "money"), False)
    found = infer(graph)
    assert (found.groups, found.edge_use.labels, found.typical_weights.edge_labels) == (3, "used", ("calls", "money"))
    assert nmi(truth, found.assignment) > 0.5
    assert compare(found, infer(graph, model=found.model)).accuracy > 0.97


def test_weights_have_levels():
    fine = np.arange(240) // 20
    means = np.equal.outer(fine, fine) + np.equal.outer(fine // 4, fine // 4) * 1.0
    levels = infer(of_matrix(np.random.default_rng(0).normal(5 + means, 0.5), fine)[0]).levels
    by_count = {level.groups: level for level in levels}
    assert compare(fine, by_count[12]).accuracy == compare(fine // 4, by_count[3]).accuracy == 1


@pytest.mark.parametrize("family", [weighted.flows, weighted.counts, weighted.weights_alone])
def test_a_model_of_weights_goes_round(family):
    graph, _ = family(groups=3)
    found = infer(graph)
    assert compare(found, infer(graph, model=found.model)).accuracy > 0.98
    drawn, truth = generate(found.model, graph.node_count)
    np.testing.assert_allclose(np.unique(drawn.weight), [one.typical for one in found.model.weight_classes], 1e-5)
    reached = compare(truth, infer(drawn, model=found.model)).overlap
    assert reached == pytest.approx(detectability(found.model).predicted_overlap, abs=0.05)
    with pytest.raises(InputError, match="one of weights"):
        infer(graph.without_weights(), model=found.model)


def test_no_group_is_empty():
    for groups in (2, 5, 12):
        assert infer(weighted.flows(60, 1)[0], groups, weights="bins").memberships.sizes.all()


def test_a_group_that_empties_has_the_rates_of_an_average_node():
    """A huge rate would lift all others into the sweep's range, and so raise the likelihood."""
    graph = weighted.counts(60, 1)[0]
    counts = np.array([[[2.0 * graph.edge_count, 1e-12], [1e-12, 1e-20]]])
    model = model_from(graph, np.array([1, 1e-10]), counts, True, None)
    np.testing.assert_allclose(rates(model), graph.mean_degree, rtol=0.05)


def test_the_prediction_of_a_weight_is_that_of_a_gaussian_without_it():
    source, target = np.int32([0, 0, 0, 1, 4]), np.int32([1, 2, 3, 4, 5])  # a tree, on which it is exact
    scores, noise = np.float32([0.3, -1, 2, 0.5, 1]), np.float32([1, 0.5, 2, 1, 1])
    ends = np.eye(6)[source] + np.eye(6)[target]
    precision = np.linalg.inv(0.7 * ends @ ends.T + np.diag(noise))
    means, variances = predict_from_sizes(source, target, 6, scores, noise, 0.7)
    np.testing.assert_allclose(means, scores - precision @ scores / precision.diagonal(), atol=1e-5)
    np.testing.assert_allclose(variances, 1 / precision.diagonal() - noise, atol=1e-5)


def test_the_reply_has_medians_and_a_model_that_can_be_sent_back(embedded):
    http, (graph, _) = embedded.http, weighted.counts(120, 3)
    stored = upload(http, as_csv(graph))["id"]
    found = result(http, "infer", graph=stored)
    assert (found["groups"], found["weights_mattered"], found["edges"]["weights"]) == (3, True, "used")
    group = np.array([node["group"] for node in sorted(found["nodes"], key=lambda node: int(node["id"]))])
    ends = np.sort([group[graph.source], group[graph.target]], axis=0).T
    medians = [[np.median(graph.weight[(ends == sorted((a, b))).all(axis=1)]) for b in range(3)] for a in range(3)]
    assert found["typical_weights"] == found["levels"][-1]["typical_weights"] == medians

    model = found["model"] | {"affinity": dict(reversed(found["model"]["affinity"].items()))}
    again = result(http, "infer", graph=stored, model=model)
    assert [node["group"] for node in again["nodes"]] == [node["group"] for node in found["nodes"]]
    assert result(http, "detectability", model=model)["phase"] == "easy"
    drawn = result(http, "generate", model=model, node_count=200)["graph"]
    assert pl.read_csv(io.BytesIO(http.get(f"/v1/graphs/{drawn}/edges.csv").content)).columns[2:] == ["weight"]
    assert result(http, "infer", graph=drawn, truth="group")["accuracy"] > 0.98
    broken = model | {"weight_classes": model["weight_classes"][:-1]}
    assert "one matrix for each name" in refusal(http.post("/v1/infer", json={"graph": stored, "model": broken}))


@pytest.mark.parametrize(
    "name",
    [
        "similarity-matrix",
        "correlations-positive",
        "correlations-signed",
        "repeats-as-counts",
        "complete-noise",
        "ratings",
        "incidence-r",
    ],
)
def test_the_published_cases(shared, name):
    folder = shared.SHARED / "data" / "cases"
    expected = pl.read_csv(folder / "expected.csv").filter(file=f"{name}.csv")["groups"].item()
    graph = read_network((folder / f"{name}.csv").read_bytes()).graph
    assert infer(graph).groups == cluster(graph).groups == expected


def test_contacts_show_their_classes_and_roles(shared):
    scores = []
    for name in ("primary-school", "hospital-ward", "uk-faculty"):
        network, truth = shared.real_graph(name)
        scores.append(nmi(truth[truth >= 0], infer(network.graph).assignment[truth >= 0]))
    assert np.mean(scores) > 0.73


def test_weights_that_are_all_alike_are_no_weights():
    graph, _ = planted(500, symmetric(2, 8, 4), 0)
    alike = Graph.from_edges(500, graph.source, graph.target, weight=np.full(graph.edge_count, 2.5))
    np.testing.assert_array_equal(infer(alike).assignment, infer(graph).assignment)
