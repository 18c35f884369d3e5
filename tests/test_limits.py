"""Time limits, by a clock that ticks only when it is read, and estimates of memory."""

import itertools
import math
import sys
import tracemalloc
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from benchmarks.jobs import JOBS, Family, network_of
from core.api import Control, Model, classify, cluster, compare_partitions, detectability, infer, phase_diagram
from core.fitting import beliefs, blockstate, spectrum
from core.fitting.likelihood import count_edges, likelihood_of_groups
from core.kernels import few, joins, moves, sweep
from core.searching.memory import BASE_MEMORY, dense_memory, search_memory
from core.things import control as control_module
from tests.graphs import blocks, planted

TICK = 0.1  # seconds for each reading of the clock
STEPS = [
    (sweep, "sweep"),
    (moves, "move_nodes"),
    (moves, "follow_neighbours"),
    (joins, "find_partners"),
    (few, "propagate_few"),
    (spectrum, "chebyshev_step"),
]


class Clock:
    """Counts the calls of the costly kernels that begin after the deadline."""

    def __init__(self, monkeypatch):
        self.readings, self.deadline, self.late = 0, math.inf, Counter()
        monkeypatch.setattr(control_module, "time", SimpleNamespace(monotonic=self.read))
        for module, name in STEPS:
            monkeypatch.setattr(module, name, self.counting(name, getattr(module, name)))

    def read(self):
        self.readings += 1
        return TICK * self.readings

    def counting(self, name, step):
        def counted(*arguments):
            self.late[name] += self.readings > self.deadline + 1
            return step(*arguments)

        return counted

    def control(self, readings):
        self.readings, self.deadline, self.late = 0, readings, Counter()
        return Control(TICK * (readings + 0.5))

    def cuts(self, call, count):
        """What `call` gives when its time runs out at so many places, most of them early."""
        call(self.control(10**9))
        for readings in sorted({int(at) - 1 for at in np.geomspace(1, 0.9 * self.readings, count)}):
            yield call(self.control(readings))


@pytest.fixture
def clock(monkeypatch):
    """Small graphs go in pieces, as large ones do."""
    monkeypatch.setattr(beliefs, "PIECE_WORK", 1 << 18)
    monkeypatch.setattr(blockstate, "PIECE_SLOTS", 1 << 11)
    return Clock(monkeypatch)


def case(family, edges=4000):
    network = network_of(family, edges)
    return network.graph, network.nodes["group"].to_numpy(), network.nodes["known"].fill_null(-1).to_numpy()


SEARCHES = {
    "blind": (infer, Family(3), {}),
    "clouds": (infer, Family(4, in_a_plane=True), {}),
    "many": (infer, Family(30, inner=0.9), {"groups": 30}),
    "labels": (infer, Family(2, labels=3, directed=True), {"groups": 2}),
    "weights": (infer, Family(3, weighted=True), {}),
    "sides": (infer, Family(10, inner=0.9, two_sided=True, hubs=True), {"groups": 20}),
    "model": (infer, Family(4), {"model": Model.symmetric(4, 10, 0.1), "restarts": 2}),
    "start": (infer, Family(3), {"start": 1}),
    "known": (infer, Family(3, inner=0.9), {"known": 2}),
    "mean field": (infer, Family(3), {"groups": 3, "method": "mean_field"}),
    "cluster": (cluster, Family(3), {}),
    "spectral": (cluster, Family(5), {"groups": 5, "method": "spectral"}),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_ends_soon_with_a_whole_answer(clock, name):
    task, family, options = SEARCHES[name]
    graph, *_ = parts = case(family)
    options = {key: parts[value] if key in ("start", "known") else value for key, value in options.items()}
    for found in clock.cuts(lambda control: task(graph, control=control, **options), 12):
        assert not found.converged
        assert clock.late.total() <= 12, clock.late
        assert found.groups == options.get("groups", found.groups)
        assert found.at(graph.side_count).groups == graph.side_count
        assert np.isfinite([found.evidence, found.free_energy, found.certainty]).all()
        np.testing.assert_allclose(found.marginals.sum(axis=1), 1, atol=1e-4)
        if graph.side is not None:
            assert (found.counts.sides[found.assignment] == graph.side).all()


@pytest.mark.parametrize("name", ["clouds", "many", "model"])
def test_a_limit_that_is_not_reached_changes_no_group(clock, name):
    task, family, options = SEARCHES[name]
    graph = case(family)[0]
    free, limited = task(graph, **options), task(graph, control=clock.control(10**9), **options)
    np.testing.assert_array_equal(limited.assignment, free.assignment)
    np.testing.assert_allclose(limited.marginals, free.marginals, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "auto"},
        {"method": "relational", "estimate": True},
        {"method": "belief_propagation"},
        {"classifier": "trees"},
        {"classifier": "svm", "features": True},
        {"classifier": "nearest_neighbours"},
    ],
    ids=str,
)
def test_a_classification_ends_soon_with_a_whole_answer(clock, options):
    (graph, truth, known), tracer = case(Family(3, inner=0.9)), sys.gettrace()
    features = sparse.csr_array(np.eye(3)[truth]) if "features" in options else None
    options = options | {"features": features}
    for found in clock.cuts(lambda control: classify(graph, known, control=control, **options), 6):
        assert not found.converged
        assert clock.readings - clock.deadline < 12, "scikit-learn reads the clock at each call of its own"
        assert np.mean(found.assignment == truth) > 0.55
        np.testing.assert_allclose(found.marginals.sum(axis=1), 1, atol=0.05)
        assert sys.gettrace() is tracer


def test_the_other_jobs_end_soon(clock):
    graph, truth, _ = case(Family(3))
    partitions = [truth, np.roll(truth, 1), np.arange(len(truth)) // 8]
    for found in clock.cuts(lambda control: compare_partitions(graph, partitions, control=control), 6):
        assert (len(found.partitions), found.best) == (3, None)
        assert clock.late.total() <= 12
    for found in clock.cuts(lambda control: detectability(Model.symmetric(2, 3, 0.5), 100, control=control), 4):
        assert (found.converged, found.conclusion) == (False, "untested")
        assert clock.readings - clock.deadline < 12
    for points in clock.cuts(lambda control: phase_diagram(2, 3, [0.6, 0.7], 300, trials=1, control=control), 4):
        assert len(points) < 2
        assert clock.late.total() <= 1


def test_work_that_can_be_spared_is_left_at_its_first_late_look(clock):
    control, steps = clock.control(20), []

    def work():
        part = control.quiet()
        for step in itertools.count():
            steps.append(step)
            part.report("going on", 0)

    assert control.in_time(lambda: "done") == "done"
    assert (control.in_time(work), control.cut_short) == (None, True)
    assert 10 < len(steps) < 20
    assert control.expired(), "and raises no more"
    control = clock.control(20)
    part = control.quiet()
    assert control.in_time(lambda: part.in_time(work) or "half done") is None


@pytest.mark.parametrize("directed", [False, True])
def test_the_likelihood_of_certain_groups(directed):
    affinity = blocks(2, 6, 1) + directed * np.array([[0, 2], [0, 0]])
    graph, truth = planted(300, affinity, 1, directed=directed)
    model = Model.create([0.3, 0.7], affinity, directed=directed)
    absent = affinity[truth[:, None], truth].sum() / 300 / (1 if directed else 2)
    expected = np.log(affinity[truth[graph.source], truth[graph.target]]).sum() - absent
    expected += np.log(model.group_sizes[truth]).sum()
    assert likelihood_of_groups(graph, model, truth, count_edges(graph, truth, 2)) == pytest.approx(expected)


def test_an_estimate_counts_the_lanes_that_are_only_padding():
    graph = case(Family(3), 100_000)[0]
    assert dense_memory(graph, 65) > 0.99 * dense_memory(graph, 128)
    assert dense_memory(graph, 65) - BASE_MEMORY > 1.9 * (dense_memory(graph, 64) - BASE_MEMORY)
    limit = dense_memory(graph, 64)
    assert search_memory(graph, 65, None, limit) <= limit, "it does without a probability for each group"


@pytest.mark.parametrize(
    ("name", "scale"),
    [("model of 65", 0.03), ("model of 64, 32 labels", 0.02), ("propagation, 130 classes", 0.05)],
)
def test_a_job_keeps_to_its_estimate(name, scale):
    job = next(job for job in JOBS if job.name == name).scaled(scale)
    job = job if job.kind != "infer" else replace(job, fields=job.fields | {"max_sweeps": 3})
    planned = job.planned()
    job.run(*planned, Control(1e-9))  # loads the kernels
    tracemalloc.start()
    try:
        job.run(*planned, Control())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < planned[-1].memory - BASE_MEMORY < 10 * peak
