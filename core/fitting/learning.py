"""Run belief propagation from one start to its fixed point, with the model held or learnt by EM."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.fitting.beliefs import Beliefs, Marginals
from core.fitting.likelihood import count_edges, couplings_of, likelihood_of_groups, model_from, model_of_assignment
from core.kernels.layout import layout_of
from core.kernels.likeliest import likeliest
from core.kernels.vector import width_for
from core.things.arrays import Array, Floats, Ints
from core.things.control import Control
from core.things.graph import Graph
from core.things.model import Model, even_quantiles

RACE_TOLERANCE = 3e-3  # starts are compared at this; only the winner is run to the full tolerance
RACE_SWEEPS = 80
SMALL_SLOTS = 100_000
STALL_WINDOW = 24  # sweeps without progress before more damping
MAX_DAMPING = 0.6
PLATEAU = 0.005  # the share of the likelihood's whole rise that five more EM steps must bring
SPREADING_SWEEPS = 5  # for labels to reach the nodes that have none
HOPE = 15  # a start is dropped if this many more EM steps like its last would leave it behind its rival


class Start(NamedTuple):
    """A first model, and each node's first marginal."""

    model: Model
    marginals: Marginals
    held: int = 0  # sweeps before the first M-step
    node_priors: Floats | None = None  # nodes × groups, in place of the model's group sizes
    pins: Ints | None = None  # each node's group where that is certain, and else UNKNOWN


@dataclass(frozen=True)
class Schedule:
    """When a run ends."""

    tolerance: float  # of the root-mean-square change of the marginals in a sweep, and of the model's change
    max_sweeps: int
    control: Control
    patient: bool = True  # whether EM goes on when messages keep moving but the likelihood has stopped rising

    @classmethod
    def usual(
        cls,
        graph: Graph,
        control: Control,
        tolerance: float | None = None,
        max_sweeps: int | None = None,
        *,
        has_model: bool = False,
    ) -> "Schedule":
        """For `graph` under `control`, unless `tolerance` or `max_sweeps` is given. With `has_model`, EM is spared."""
        is_small = linked_ends(graph) < SMALL_SLOTS
        sweeps = max_sweeps or (1000 if has_model or is_small else 300)
        return cls(tolerance or default_tolerance(graph), sweeps, control, patient=is_small or max_sweeps is not None)

    def racing(self) -> "Schedule":
        """The looser schedule under which starts are compared."""
        return replace(
            self, tolerance=max(self.tolerance, RACE_TOLERANCE), max_sweeps=min(self.max_sweeps, RACE_SWEEPS)
        )


@dataclass(frozen=True, eq=False)
class Run:
    """Where one start has led."""

    model: Model
    marginals: Marginals
    log_likelihood: float  # −N f
    converged: bool
    sweeps: int
    implied: Model  # what one more M-step gives
    stalled: bool = False
    pins: Ints | None = None

    def as_start(self, model: Model | None = None) -> Start:
        """To go on from here, perhaps under another `model`."""
        return Start(model or self.model, self.marginals, pins=self.pins)

    def likeliest(self) -> tuple[Ints, float]:
        """Each node's likeliest group, and the mean largest marginal."""
        favourite, certainty = likeliest(self.marginals.table)  # a run's table has a row for each node
        return favourite.take(self.marginals.row_of), certainty


def default_tolerance(graph: Graph) -> float:
    """Tight where that is cheap. On a large `graph`, going past this moves no score in its third digit."""
    return float(np.clip(1e-7 * linked_ends(graph), 1e-5, RACE_TOLERANCE))


def linked_ends(graph: Graph) -> int:
    """Twice the linked pairs of `graph`: the messages that a sweep updates."""
    return layout_of(graph).slot_count


def sweep_work(graph: Graph, groups: int) -> int:
    """What a sweep over `graph` costs with this many `groups`, in messages × lanes. Fewer than 8 lanes save little."""
    return linked_ends(graph) * max(width_for(groups), 8)


def start_from_groups(graph: Graph, assignment: Ints, groups: int, degree_corrected: bool) -> Start:
    """Each node of `graph` leans to its `assignment` among `groups`, in a model `degree_corrected` or not."""
    return leaning(model_of_assignment(graph, assignment, groups, degree_corrected), assignment)


def leaning(model: Model, assignment: Ints, leans: Array | None = None) -> Start:
    """Under `model`, with each node nearly sure of its `assignment`. With `leans`, only those nodes are."""
    priors = model.on_side.T @ model.priors
    table = 0.9 * np.eye(model.groups) + 0.1 * priors
    if leans is None or leans.all():
        return Start(model, Marginals(table, assignment))
    marginals = Marginals(np.vstack([table, priors]), np.where(leans, assignment, model.groups + assignment))
    return Start(model, marginals, held=SPREADING_SWEEPS)


def start_from_noise(graph: Graph, model: Model, rng: np.random.Generator) -> Start:
    """Each node of `graph` leans to a group of `model` that `rng` draws."""
    leanings = np.array(
        [np.searchsorted(np.cumsum(prior)[:-1], even_quantiles(1024)) for prior in model.priors], np.int32
    )
    choice = leanings[
        0 if graph.side is None else graph.side, rng.integers(1024, size=graph.node_count, dtype=np.uint16)
    ]
    # The groups' share of the noise must grow √N-fold before EM can see it.
    held = int(2.5 * math.log(graph.node_count))
    return Start(model, Marginals(0.5 * np.eye(model.groups) + 0.5 * model.on_side.T @ model.priors, choice), held)


class Damper:
    """Damps more each time a window of sweeps ends with no smaller a change than the one before."""

    def __init__(self) -> None:
        self.damping = 0.0
        self._changes: list[float] = []

    def observe(self, change: float, sweeps: int = 1) -> None:
        """Note the `change` after this many more `sweeps`."""
        changes = self._changes
        changes += [change] * sweeps
        if len(changes) % STALL_WINDOW == 0 and min(changes[-STALL_WINDOW // 4 :]) > 0.9 * min(
            changes[: -STALL_WINDOW // 2]
        ):
            self.damping = min(self.damping + 0.2, MAX_DAMPING)


def settle(beliefs: Beliefs, schedule: Schedule, *, cavity: bool = True) -> tuple[bool, int]:
    """Sweep `beliefs` under fixed couplings until `schedule` ends it, by mean field unless `cavity`.

    Returns whether the marginals settled, and the sweeps. The last one measures.
    """
    damper, change, ratio = Damper(), math.inf, 1.0
    for sweeps in range(1, schedule.max_sweeps + 1):
        last = sweeps == schedule.max_sweeps or schedule.control.expired()
        measure = last or change * ratio < schedule.tolerance
        earlier, change = change, beliefs.sweep(damping=damper.damping, cavity=cavity, measure=measure)
        ratio = min(change / earlier, 1) if 0 < earlier < math.inf else 1
        converged = change < schedule.tolerance * (1 - damper.damping)
        if last or beliefs.stopped_midway or (converged and measure):
            break
        damper.observe(change)
    return converged, sweeps


def propagate(graph: Graph, start: Start, schedule: Schedule, *, cavity: bool = True) -> Run:
    """Belief propagation on `graph` under `schedule`, with the model of `start` held. Mean field unless `cavity`."""
    beliefs = _begin(graph, start, schedule)
    converged, sweeps = settle(beliefs, schedule, cavity=cavity)
    log_likelihood, implied = _measured(graph, beliefs, start.model)
    return Run(start.model, beliefs.marginals, log_likelihood, converged, sweeps, implied, pins=start.pins)


def learn(graph: Graph, start: Start, schedule: Schedule, rival: float = -math.inf) -> Run:
    """Expectation–maximisation (Decelle et al. 2011): by turns two sweeps, and the model that their counts give.

    It stops when the model has settled as well as the marginals, since the free energy is wrong until then.

    Parameters
    ----------
    graph, start, schedule
        What to fit, where to begin, and when to end.
    rival
        A log-likelihood. The run gives up early if it cannot reach that.
    """
    beliefs, damper = _begin(graph, start, schedule), Damper()
    model, sweeps, history = start.model, 0, list[float]()
    while True:
        unmeasured = min(1 if sweeps else max(start.held, 1), schedule.max_sweeps - sweeps - 1)
        change, more_sweeps = _expectation(beliefs, unmeasured, damper, schedule.control)
        sweeps += more_sweeps
        if beliefs.stopped_midway and history:
            return Run(model, beliefs.marginals, min(history[-3:]), False, sweeps, model, pins=start.pins)
        log_likelihood, implied = _measured(graph, beliefs, model)
        history.append(log_likelihood)

        converged = max(change / (1 - damper.damping), distance(model, implied)) < schedule.tolerance
        converged &= len(history) > 1  # a start's model is smoothed, which costs half a nat in each empty block
        stalled = not schedule.patient and damper.damping > MAX_DAMPING / 2 and _has_levelled(history)
        spent = sweeps >= schedule.max_sweeps or schedule.control.expired()
        if converged or stalled or spent or _is_hopeless(history, rival):
            if not converged and len(history) >= 3:  # away from a fixed point f can overshoot
                log_likelihood = min(history[-3:])
            return Run(model, beliefs.marginals, log_likelihood, converged, sweeps, implied, stalled, start.pins)
        model = implied
        beliefs.couple(couplings_of(model, graph))


def _measured(graph: Graph, beliefs: Beliefs, model: Model) -> tuple[float, Model]:
    """−N f, and the M-step's model. Without a whole sweep to measure, each node counts as sure of its group."""
    if beliefs.stopped_midway:
        assignment = beliefs.likeliest()
        sizes: Floats = np.bincount(assignment, minlength=model.groups) / graph.node_count
        counts = count_edges(graph, assignment, model.groups)
        log_likelihood = likelihood_of_groups(graph, model, assignment, counts)
    else:
        sizes, (log_likelihood, counts) = beliefs.group_sizes, beliefs.measurement()
    return log_likelihood, model_from(graph, sizes, counts, model.degree_corrected, model.sides)


def _expectation(beliefs: Beliefs, unmeasured: int, damper: Damper, control: Control) -> tuple[float, int]:
    """The E-step: some sweeps, and one more that measures. Returns its change, and how many there were."""
    sweeps = 0
    while sweeps < unmeasured and not control.expired():
        beliefs.sweep(damping=damper.damping)
        sweeps += 1
    change = beliefs.sweep(damping=damper.damping, measure=True)
    damper.observe(change, sweeps=2)
    return change, sweeps + 1


def _is_hopeless(history: list[float], rival: float) -> bool:
    lately = history[-3:]
    return len(lately) == 3 and lately[-1] + HOPE * (max(lately) - min(lately)) / 2 < rival


def _has_levelled(history: list[float]) -> bool:
    return history[-1] - history[-6] < PLATEAU * (history[-1] - history[0])


def distance(model: Model, other: Model) -> float:
    """The share of the nodes or of the edges, whichever is larger, that `model` and `other` place differently."""
    edges = np.abs(model.block_edges - other.block_edges).sum() / max(model.mean_degree, 1e-12)
    return float(max(edges, np.abs(model.group_sizes - other.group_sizes).sum())) / 2


def _begin(graph: Graph, start: Start, schedule: Schedule) -> Beliefs:
    model = start.model
    beliefs = Beliefs(
        graph,
        model.groups,
        degree_corrected=model.degree_corrected,
        node_priors=start.node_priors,
        pins=start.pins,
        tolerance=schedule.tolerance,
        control=schedule.control,
    )
    beliefs.couple(couplings_of(model, graph))
    beliefs.start(start.marginals)
    return beliefs
