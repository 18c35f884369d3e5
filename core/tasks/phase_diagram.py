"""Measure belief propagation on generated graphs, beside what theory predicts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.fitting.learning import Schedule, distance, propagate, start_from_noise
from core.judging.verdict import Phase, detectability
from core.kernels.compiled import reproducible
from core.searching.given import fit_given
from core.searching.selection import Effort
from core.things.control import Control
from core.things.model import Model
from core.things.sampling import check_size, generate
from core.things.scores import compare, estimated_overlap, likeliest

TOLERANCE = 3e-4  # near the threshold a hint grows slowly, and a looser run would stop before it shows
MAX_SWEEPS = 500
FUSED = 0.05  # from noise, two very distinct groups can take one name. Then the fit is this far from the model


@dataclass(frozen=True)
class Point:
    """Measured values are means over the trials."""

    mean_degree: float
    epsilon: float
    overlap: float
    overlap_std: float
    estimated_overlap: float
    sweeps: float
    converged_share: float
    free_energy: float
    predicted_overlap: float
    best_overlap: float
    kesten_stigum: float
    critical_epsilon: float | None
    phase: Phase


def grid(
    groups: int, mean_degree: Sequence[float], epsilon: Sequence[float], node_count: int
) -> dict[tuple[float, float], Model]:
    """The model at each point, once it is clear that all can exist."""
    models = {point: Model.symmetric(groups, *point) for point in itertools.product(mean_degree, epsilon)}
    for model in models.values():
        check_size(model, node_count)
    return models


def phase_diagram(
    groups: int,
    mean_degree: Sequence[float],
    epsilon: Sequence[float],
    node_count: int = 10_000,
    *,
    trials: int = 3,
    seed: int = 0,
    control: Control | None = None,
) -> list[Point]:
    """Infer with the true model at every pair of mean degree and ε. A time limit leaves out the last points."""
    models, control = grid(groups, mean_degree, epsilon, node_count), control or Control()
    points: list[Point] = []
    rng = np.random.default_rng(seed)
    for index, (place, model) in enumerate(models.items()):
        runs = []
        for trial in range(trials):
            control.report(f"point {index + 1} of {len(models)}", (index + trial / trials) / len(models))
            runs.append(_trial(model, node_count, rng, control.quiet()))
            if control.expired():
                return points
        theory = detectability(model, seed=seed, control=control.quiet())
        if control.expired():
            return points
        overlap, estimated, sweeps, converged, free_energy = np.mean(runs, axis=0).tolist()
        spread = float(np.std([run[0] for run in runs], ddof=trials > 1))
        expected = theory.predicted_overlap, theory.best_overlap, theory.kesten_stigum, theory.critical_epsilon
        measured = overlap, spread, estimated, sweeps, converged, free_energy
        points.append(Point(*(place + measured + expected), theory.phase))
    return points


def _trial(model: Model, node_count: int, rng: np.random.Generator, control: Control) -> list[float]:
    """Overlap, estimated overlap, sweeps, whether it converged, and free energy."""
    graph, planted = generate(model, node_count, seed=int(rng.integers(2**32)), control=control)
    with reproducible():
        layout, schedule = graph.layout, Schedule(TOLERANCE, MAX_SWEEPS, control)
        fit = propagate(layout, start_from_noise(layout, model, rng), schedule)
        if fit.converged and distance(model, fit.implied) > FUSED:
            fit = fit_given(layout, model, Effort(schedule, restarts=2), rng)
    found, certainty = likeliest(fit.marginals)
    overlap = compare(graph.layout.from_graph_order(planted), found).overlap or 0.0
    expected = estimated_overlap(certainty, model.group_sizes)
    return [overlap, expected, fit.sweeps, fit.converged, -fit.log_likelihood / node_count]
