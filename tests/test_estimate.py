"""`classify`'s estimate of its own accuracy, against the accuracy that it really has on the unknown nodes."""

import numpy as np
import pytest

from core.api import InputError, classify
from tests.calls import CLUBS, KARATE, result
from tests.graphs import blocks, planted
from tests.known import DRAWS, at_random, noisy_features, of_each_class


def runs(draw, seeds, affinity, *, nodes=800, noise=None, method="auto", **options):
    """The accuracy, the estimate and the interval's ends, each for every seed."""
    figures = []
    for seed in seeds:
        graph, truth = planted(nodes, affinity, seed, **options)
        known = draw(truth, graph.degrees.sum(axis=1), np.random.default_rng([seed, 3]))
        features = noise and noisy_features(truth, noise, seed)
        found = classify(graph, known, features, method=method, estimate=True, classes=len(affinity))
        accuracy = (found.assignment == truth)[known < 0].mean()
        figures.append((accuracy, found.estimated_accuracy, *found.estimated_accuracy_interval))
    return np.transpose(figures)


@pytest.mark.parametrize("method", ["auto", "diffusion", "relational", "iterative", "belief_propagation"])
def test_the_interval_holds_and_is_not_wide(method):
    options = {"method": method, "sizes": [0.5, 0.3, 0.2]}
    parts = {name: runs(draw, range(4), blocks(3, 13, 2), **options) for name, draw in DRAWS.items()}
    accuracy, _, low, high = np.hstack(list(parts.values()))
    assert np.count_nonzero((accuracy < low) | (high < accuracy)) <= 3, "of 24"
    # From 15 known nodes only the interval can be trusted.
    accuracy, estimate, _, _ = np.hstack([part for name, part in parts.items() if not name.startswith("5 ")])
    assert abs(np.mean(estimate - accuracy)) < 0.04
    _, _, low, high = parts["half of the nodes"]  # for 400 known and 400 unknown, sampling alone needs about 0.1
    assert np.mean(high - low) < 0.14


def test_known_hubs_do_not_flatter_the_estimate():
    """Hubs are easy to label. The share of these known nodes that the folds get right is 14 points too high."""
    accuracy, estimate, _, _ = runs(
        at_random(60, by_degree=True), range(6), blocks(2, 6, 1.5), nodes=2000, heavy=True, method="belief_propagation"
    )
    assert abs(np.mean(estimate - accuracy)) < 0.04


def test_equal_numbers_of_each_class_do_not_stand_for_their_sizes():
    """The feature tells the common class without fail, and cannot tell the two rare ones apart."""
    rng = np.random.default_rng(4)
    truth = rng.choice(3, 4000, p=[0.8, 0.1, 0.1])
    features = (truth == 0)[:, None] + rng.normal(0, 0.1, (4000, 1))
    known = of_each_class(60)(truth, None, rng)
    found = classify(planted(4000, [[5]], 5)[0], known, features)
    assert found.estimated_accuracy == pytest.approx((found.assignment == truth)[known < 0].mean(), abs=0.04)
    assert found.estimated_accuracy > 0.85, "two thirds of the known nodes are right"


@pytest.mark.parametrize("unknown", [0, 1, 3])
def test_with_hardly_any_unknown_nodes(unknown):
    graph, truth = planted(300, blocks(2, 14, 2), 1)
    found = classify(graph, np.where(np.arange(300) < unknown, -1, truth))
    low, high = found.estimated_accuracy_interval
    assert 0 <= low <= found.estimated_accuracy <= high <= 1
    assert found.estimated_accuracy > 0.8
    assert not unknown or low <= (found.assignment == truth)[:unknown].mean() <= high


def test_a_single_method_estimates_on_request_and_answers_the_same():
    graph, truth = planted(600, blocks(2, 9, 2), 1)
    known = np.where(np.arange(600) < 60, truth, -1)
    plain, asked = (classify(graph, known, method="relational", estimate=flag) for flag in (False, True))
    assert (plain.estimated_accuracy, plain.estimated_accuracy_interval) == (None, None)
    assert asked.estimated_accuracy_interval[0] > 0.5
    np.testing.assert_array_equal(plain.marginals, asked.marginals)
    assert classify(graph, known, method="relational", estimate=True, time_limit=1e-9).estimated_accuracy is None
    with pytest.raises(InputError, match="estimate"):
        classify(graph, known, estimate="false")


def test_the_interval_over_http(embedded):
    header, *rows = CLUBS.splitlines()
    files = {"graph": KARATE, "known": b"\n".join([header, *rows[::3]]), "truth": CLUBS}
    for fields in ({}, {"method": "relational", "estimate": True}):
        found = result(embedded.http, "classify", files=files, **fields)
        low, high = found["estimated_accuracy_interval"]
        assert 0.3 < low < found["estimated_accuracy"] < high <= 1
        assert low <= found["accuracy"] <= high
    assert result(embedded.http, "classify", files=files, method="relational")["estimated_accuracy_interval"] is None
