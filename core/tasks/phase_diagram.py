"""Measure belief propagation on generated graphs, beside what theory predicts."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from core.fitting.learning import Run, Schedule, distance, leaning, propagate, start_from_noise
from core.judging.boundaries import boundaries
from core.judging.forecast import Forecast, forecast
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

Values = float | Sequence[float]
Place = tuple[float, float]  # a mean degree and a contrast
TOLERANCE = 3e-4  # near the threshold a hint grows slowly, and a looser run would stop before it shows
MAX_SWEEPS = 500
FUSED = 0.05  # from noise, two very distinct groups can take one name. Then the fit is this far from the model


@dataclass(frozen=True)
class Point:
    """Measured values are means over the trials. Only an informed run starts from the planted groups."""

    mean_degree: float
    epsilon: float | None  # None where c_in is 0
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
    c_in: float
    informed_overlap: float
    informed_free_energy: float
    predicted_informed_overlap: float


@dataclass(frozen=True)
class Boundary:
    """The model at which a phase begins, as the signal grows."""

    phase: Phase
    mean_degree: float
    epsilon: float | None
    c_in: float


class Diagram(list[Point]):
    """The points, and the `boundaries` between them."""

    def __init__(self) -> None:
        super().__init__()
        self.boundaries: list[Boundary] = []


@dataclass(frozen=True)
class Grid:
    """Models of equal `groups`, at each of the `mean_degrees` and `contrasts`: values of ε, or else of c_in."""

    groups: int
    mean_degrees: list[float]
    contrasts: list[float]
    by_c_in: bool

    @classmethod
    def of(cls, groups: int, mean_degree: Values, epsilon: Values | None, c_in: Values | None) -> "Grid":
        """For so many `groups`, from the options `mean_degree`, and `epsilon` or `c_in`."""
        if (epsilon is None) == (c_in is None):
            raise InputError("Give either `epsilon` or `c_in`. For a colouring, c_in is 0.")
        contrasts = _values("c_in", c_in) if epsilon is None else _values("epsilon", epsilon)
        return cls(groups, _values("mean_degree", mean_degree), contrasts, epsilon is None)

    def model(self, mean_degree: float, contrast: float) -> Model:
        """At this `mean_degree` and `contrast`. c = (c_in + (q − 1) c_out) / q."""
        if not self.by_c_in:
            return Model.symmetric(self.groups, mean_degree, contrast)
        if contrast > self.groups * mean_degree:
            raise InputError(f"c_in={contrast:g} alone gives more than a mean degree of {mean_degree:g}. Lower it.")
        return Model.planted(self.groups, contrast, (self.groups * mean_degree - contrast) / (self.groups - 1))

    def models(self, node_count: int) -> dict[Place, Model]:
        """At each place, if all can exist at `node_count`."""
        models = {place: self.model(*place) for place in itertools.product(self.mean_degrees, self.contrasts)}
        for model in models.values():
            check_size(model, node_count)
        return models

    def coordinates(self, mean_degree: float, contrast: float) -> dict[str, Any]:
        """The fields that name the model at this `mean_degree` and `contrast`."""
        c_in, c_out = self.model(mean_degree, contrast).affinity[0, 0, :2].tolist()
        epsilon = contrast if not self.by_c_in else c_out / c_in if c_in else None
        return {"mean_degree": mean_degree, "epsilon": epsilon, "c_in": c_in}

    def boundaries(self, phases: dict[Place, Phase], seed: int, control: Control) -> Iterator[Boundary]:
        """Along the axis with more values, from the `phases` of all places. `seed` and `control` are the forecasts'."""
        along_degree = len(set(self.mean_degrees)) > len(set(self.contrasts))
        along, across = (self.mean_degrees, self.contrasts)[:: 1 if along_degree else -1]
        for fixed in dict.fromkeys(across):

            def place(value: float, fixed: float = fixed) -> Place:
                return (value, fixed) if along_degree else (fixed, value)

            line = {value: phases[place(value)] for value in along}
            even = fixed if self.by_c_in else None if along_degree else 1.0  # where c_in = c_out
            if even is not None and min(along) < even < max(along):
                line[even] = "undetectable"
            for value, phase in sorted(boundaries(lambda value: self.model(*place(value)), line, seed, control)):
                yield Boundary(phase, **self.coordinates(*place(value)))


def phase_diagram(
    groups: int,
    mean_degree: Values,
    epsilon: Values | None = None,
    node_count: int = 10_000,
    *,
    c_in: Values | None = None,
    trials: int = 3,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Diagram:
    """Infer with the true model, blind and from the planted groups, as in the figures of Decelle et al. (2011).

    Parameters
    ----------
    groups
        How many equal groups each model has.
    mean_degree, epsilon
        One value or several of each. ε is c_out / c_in.
    c_in
        In place of `epsilon`. A colouring has 0.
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
    grid = Grid.of(groups, mean_degree, epsilon, c_in)
    models, phases = grid.models(node_count), dict[Place, Phase]()
    control, rng, points = Control.of_call(control, time_limit), np.random.default_rng(seed), Diagram()
    with reproducible():
        for index, (place, model) in enumerate(models.items()):
            runs = []
            for trial in range(trials):
                control.report(f"point {index + 1} of {len(models)}", 0.95 * (index + trial / trials) / len(models))
                if not (run := control.in_time(partial(_trial, model, node_count, rng, control.quiet()))):
                    return points
                runs.append(run)
            if not (theory := control.in_time(partial(forecast, model, None, seed, control.quiet()))):
                return points
            points.append(_point(grid.coordinates(*place), runs, theory))
            phases[place] = theory.phase
        control.report("finding where the phases begin", 0.95)
        points.boundaries += grid.boundaries(phases, seed, control.quiet())
        control.expired()  # so that it knows if some were left out
    return points


def _point(coordinates: dict[str, Any], runs: list[dict[str, float]], theory: Forecast) -> Point:
    return Point(
        **coordinates,
        **{name: float(np.mean([run[name] for run in runs])) for name in runs[0]},
        overlap_std=float(np.std([run["overlap"] for run in runs], ddof=len(runs) > 1)),
        predicted_overlap=theory.predicted_overlap,
        predicted_informed_overlap=theory.informed_overlap,
        best_overlap=theory.best_overlap,
        kesten_stigum=theory.kesten_stigum,
        critical_epsilon=theory.critical_epsilon,
        phase=theory.phase,
    )


def _values(name: str, given: Any) -> list[float]:
    values = np.ravel(given)
    if values.dtype.kind not in "iuf" or not len(values) or not (values >= 0).all():
        raise InputError(f"{name} must be a number that is not negative, or a list of such numbers.")
    return [float(value) for value in values]


def _trial(model: Model, node_count: int, rng: np.random.Generator, control: Control) -> dict[str, float]:
    """The measured fields of a Point, on one graph. Nothing if the time ran out."""
    drawn = sample(model, node_count, np.random.default_rng(rng.integers(2**32)), control)
    if drawn is None:
        return {}
    (graph, planted), schedule = drawn, Schedule(TOLERANCE, MAX_SWEEPS, control)
    run = propagate(graph, start_from_noise(graph, model, rng), schedule)
    if run.converged and distance(model, run.implied) > FUSED:
        run = fit_given(graph, model, Effort(schedule, restarts=2), rng)
    informed = propagate(graph, leaning(model, planted), schedule)

    def overlap(of: Run) -> float:
        return score(confusion(planted, of.likeliest()[0], model.groups)).overlap or 0.0

    return {
        "overlap": overlap(run),
        "estimated_overlap": estimated_overlap(run.likeliest()[1], float(model.group_sizes.max())),
        "sweeps": run.sweeps,
        "converged_share": run.converged,
        "free_energy": -run.log_likelihood / node_count,
        "informed_overlap": overlap(informed),
        "informed_free_energy": -informed.log_likelihood / node_count,
    }
