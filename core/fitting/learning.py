"""Run belief propagation from one start to its fixed point, with the model held or learnt by EM."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.fitting.beliefs import Beliefs
from core.fitting.likelihood import couplings_of, model_from, model_of_assignment
from core.kernels.layout import Layout
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.model import Model

RACE_TOLERANCE = 3e-3  # starts are compared at this; only the winner is run to the full tolerance
RACE_SWEEPS = 80
STALL_WINDOW = 24  # sweeps without progress before more damping
MAX_DAMPING = 0.6
PLATEAU = 0.005  # the share of the likelihood's whole rise that five more EM steps must bring
HOPE = 15  # a start is dropped if this many more EM steps like its last would leave it behind its rival


class Start(NamedTuple):
    """A first model, and a row of `table` as each node's first marginal."""

    model: Model
    table: Floats
    choice: Ints
    held: int = 0  # sweeps before the first M-step


@dataclass(frozen=True)
class Schedule:
    tolerance: float  # of the root-mean-square change of the marginals in a sweep, and of the model's change
    max_sweeps: int
    control: Control
    patient: bool = True  # whether EM goes on when messages keep moving but the likelihood has stopped rising

    def racing(self) -> "Schedule":
        return replace(
            self, tolerance=max(self.tolerance, RACE_TOLERANCE), max_sweeps=min(self.max_sweeps, RACE_SWEEPS)
        )


@dataclass(frozen=True)
class Fit:
    model: Model
    marginals: Floats  # in layout order
    log_likelihood: float  # −N f
    converged: bool
    sweeps: int
    implied: Model  # what one more M-step gives
    stalled: bool = False

    def as_start(self, model: Model | None = None) -> Start:
        return Start(model or self.model, self.marginals, np.arange(len(self.marginals), dtype=np.int32))


def start_from_groups(layout: Layout, assignment: Ints, groups: int, degree_corrected: bool) -> Start:
    model = model_of_assignment(layout, assignment, groups, degree_corrected)
    return Start(model, 0.9 * np.eye(groups) + 0.1 * model.group_sizes, assignment)


def start_from_noise(layout: Layout, model: Model, rng: np.random.Generator) -> Start:
    """Each node leans to a random group."""
    leanings = np.searchsorted(np.cumsum(model.group_sizes)[:-1], (np.arange(1024) + 0.5) / 1024).astype(np.int32)
    choice = leanings[rng.integers(1024, size=layout.node_count, dtype=np.uint16)]
    # The groups' share of the noise must grow √N-fold before EM can see it.
    return Start(
        model, 0.5 * np.eye(model.groups) + 0.5 * model.group_sizes, choice, int(2.5 * math.log(layout.node_count))
    )


class Damper:
    """Damps more each time a window of sweeps ends with no smaller a change than the one before."""

    def __init__(self) -> None:
        self.damping = 0.0
        self._changes: list[float] = []

    def observe(self, change: float, sweeps: int = 1) -> None:
        changes = self._changes
        changes += [change] * sweeps
        if len(changes) % STALL_WINDOW == 0 and min(changes[-STALL_WINDOW // 4 :]) > 0.9 * min(
            changes[: -STALL_WINDOW // 2]
        ):
            self.damping = min(self.damping + 0.2, MAX_DAMPING)


def settle(beliefs: Beliefs, schedule: Schedule, *, cavity: bool = True) -> tuple[bool, int]:
    """Sweep with fixed couplings. Returns whether the marginals settled, and the sweeps. The last one measures."""
    damper, change, ratio = Damper(), math.inf, 1.0
    for sweeps in range(1, schedule.max_sweeps + 1):
        last = sweeps == schedule.max_sweeps or schedule.control.expired()
        measure = last or change * ratio < schedule.tolerance
        earlier, change = change, beliefs.sweep(damping=damper.damping, cavity=cavity, measure=measure)
        ratio = min(change / earlier, 1) if 0 < earlier < math.inf else 1
        converged = change < schedule.tolerance * (1 - damper.damping)
        if last or (converged and measure):
            break
        damper.observe(change)
    return converged, sweeps


def propagate(layout: Layout, start: Start, schedule: Schedule, *, cavity: bool = True) -> Fit:
    """Belief propagation with the start's model held fixed."""
    beliefs = _begin(layout, start, schedule)
    converged, sweeps = settle(beliefs, schedule, cavity=cavity)
    log_likelihood, counts = beliefs.measurement()
    implied = model_from(layout, beliefs.group_sizes, counts, start.model.degree_corrected)
    return Fit(start.model, beliefs.marginals, log_likelihood, converged, sweeps, implied)


def learn(layout: Layout, start: Start, schedule: Schedule, rival: float = -math.inf) -> Fit:
    """EM, with an M-step after every second sweep. It gives up early if it cannot reach the log-likelihood `rival`."""
    beliefs, damper = _begin(layout, start, schedule), Damper()
    model, sweeps, history = start.model, 0, list[float]()
    while True:
        for _ in range(1 if sweeps else max(start.held, 1)):
            if sweeps + 2 > schedule.max_sweeps or schedule.control.expired():
                break
            beliefs.sweep(damping=damper.damping)
            sweeps += 1
        change = beliefs.sweep(damping=damper.damping, measure=True)
        damper.observe(change, sweeps=2)
        sweeps += 1
        log_likelihood, counts = beliefs.measurement()
        implied = model_from(layout, beliefs.group_sizes, counts, model.degree_corrected)
        converged = max(change / (1 - damper.damping), distance(model, implied)) < schedule.tolerance
        history.append(log_likelihood)
        lately = history[-3:]
        hopeless = len(lately) == 3 and log_likelihood + HOPE * (max(lately) - min(lately)) / 2 < rival
        stalled = not schedule.patient and damper.damping > MAX_DAMPING / 2 and _has_levelled(history)
        if converged or hopeless or stalled or sweeps >= schedule.max_sweeps or schedule.control.expired():
            if not converged and len(lately) == 3:  # away from a fixed point f can overshoot
                log_likelihood = min(lately)
            return Fit(model, beliefs.marginals, log_likelihood, converged, sweeps, implied, stalled)
        model = implied
        beliefs.couple(couplings_of(model, layout))


def _has_levelled(history: list[float]) -> bool:
    return history[-1] - history[-6] < PLATEAU * (history[-1] - history[0])


def distance(model: Model, other: Model) -> float:
    """The share of the nodes or of the edges, whichever is larger, that two models place differently."""
    edges = np.abs(model.block_edges - other.block_edges).sum() / max(model.mean_degree, 1e-12)
    return float(max(edges, np.abs(model.group_sizes - other.group_sizes).sum())) / 2


def _begin(layout: Layout, start: Start, schedule: Schedule) -> Beliefs:
    model = start.model
    beliefs = Beliefs(layout, model.groups, weighted=model.degree_corrected, tolerance=schedule.tolerance)
    beliefs.couple(couplings_of(model, layout))
    beliefs.start(start.table, start.choice)
    return beliefs
