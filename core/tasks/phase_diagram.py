"""Measure belief propagation on generated graphs, beside what theory predicts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.fitting.learning import Schedule, distance, propagate, start_from_noise
from core.judging.forecast import forecast
from core.judging.verdict import Phase
from core.kernels.compiled import reproducible
from core.searching.climb import Effort
from core.searching.given import fit_given
from core.things.control import Control
from core.things.errors import InputError
from core.things.model import Model
from core.things.options import check_whole
from core.things.sampling import check_size, sample
from core.things.scores import confusion, estimated_overlap, score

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
    """The model of `groups` groups at each `mean_degree` and `epsilon`, if all can exist at `node_count`."""
    models = {point: Model.symmetric(groups, *point) for point in itertools.product(mean_degree, epsilon)}
    for model in models.values():
        check_size(model, node_count)
    return models


def phase_diagram(
    groups: int,
    mean_degree: float | Sequence[float],
    epsilon: float | Sequence[float],
    node_count: int = 10_000,
    *,
    trials: int = 3,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> list[Point]:
    """Infer with the true model at every pair of mean degree and ε, as in the figures of Decelle et al. (2011).

    Parameters
    ----------
    groups
        How many equal groups each model has.
    mean_degree, epsilon
        One value or several of each. ε is c_out / c_in.
    node_count, trials
        The size of the graphs, and how many there are at each point.
    seed
        The same options and seed give the same points.
    time_limit, control
        Seconds after which the last points are left out, and a way to hear of progress or to cancel.
    """
    check_whole(2, groups=groups)
    check_whole(1, node_count=node_count, trials=trials)
    check_whole(0, seed=seed)
    models = grid(groups, _values("mean_degree", mean_degree), _values("epsilon", epsilon), node_count)
    control, rng, points = Control.of_call(control, time_limit), np.random.default_rng(seed), list[Point]()
    with reproducible():
        for index, (place, model) in enumerate(models.items()):
            runs = []
            for trial in range(trials):
                control.report(f"point {index + 1} of {len(models)}", (index + trial / trials) / len(models))
                runs.append(_trial(model, node_count, rng, control.quiet()))
                if control.expired():
                    return points
            theory = forecast(model, None, seed, control.quiet())
            if control.expired():
                return points
            overlap, estimated, sweeps, converged, free_energy = np.mean(runs, axis=0).tolist()
            spread = float(np.std([run[0] for run in runs], ddof=trials > 1))
            expected = theory.predicted_overlap, theory.best_overlap, theory.kesten_stigum, theory.critical_epsilon
            measured = overlap, spread, estimated, sweeps, converged, free_energy
            points.append(Point(*(place + measured + expected), theory.phase))
    return points


def _values(name: str, given: float | Sequence[float]) -> list[float]:
    values = np.ravel(given)
    if values.dtype.kind not in "iuf" or not len(values) or not (values >= 0).all():
        raise InputError(f"{name} must be a number that is not negative, or a list of such numbers.")
    return [float(value) for value in values]


def _trial(model: Model, node_count: int, rng: np.random.Generator, control: Control) -> list[float]:
    """Overlap, estimated overlap, sweeps, whether it converged, and free energy. Nothing if the time ran out."""
    drawn = sample(model, node_count, np.random.default_rng(rng.integers(2**32)), control)
    if drawn is None:
        return []
    (graph, planted), schedule = drawn, Schedule(TOLERANCE, MAX_SWEEPS, control)
    run = propagate(graph, start_from_noise(graph, model, rng), schedule)
    if run.converged and distance(model, run.implied) > FUSED:
        run = fit_given(graph, model, Effort(schedule, restarts=2), rng)
    found, certainty = run.likeliest()
    overlap = score(confusion(planted, found, model.groups)).overlap or 0.0
    expected = estimated_overlap(certainty, float(model.group_sizes.max()))
    return [overlap, expected, run.sweeps, run.converged, -run.log_likelihood / node_count]
