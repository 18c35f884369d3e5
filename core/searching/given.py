"""Inference with a model that the caller gave."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from core.fitting.blockstate import BlockState, Setting
from core.fitting.degrees import has_edges
from core.fitting.learning import Run, Schedule, Start, distance, leaning, learn, propagate, start_from_noise
from core.fitting.likelihood import count_edges, model_from, model_of_assignment
from core.fitting.partial import completed, first_model
from core.searching.climb import Effort, default_starts
from core.searching.evidence import likelihood
from core.searching.ladder import with_exactly
from core.searching.score import NOISE_MARGIN, Scorer
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.fit import Fit
from core.things.graph import Graph
from core.things.guide import Guide
from core.things.model import Model, on_side
from core.things.scores import UNKNOWN

TIED = 1e-3  # nats
PROMISE_MARGIN = 3  # standard deviations
AGREES = 0.02  # a fixed point this near to its own model, beyond sampling noise, needs no second start


def fit_given(graph: Graph, model: Model, effort: Effort, rng: np.random.Generator) -> Run:
    """The best fixed point of `model` on `graph` that `effort` finds, with starts that `rng` draws.

    It starts from noise. If the groups found do not look like the model's, they may be in the wrong order or two may
    have fused, so it also starts from learnt groups, matched to the model's.
    """
    schedule, count = effort.schedule, effort.restarts or 1 + default_starts(graph, model.groups) // 2
    schedule.control.report("propagating", 0.1)
    best = propagate(graph, start_from_noise(graph, model, rng), schedule)
    agrees = best.converged and distance(model, best.implied) < (AGREES if model.is_symmetric else AGREES / 4)
    if (
        model.groups == graph.side_count
        or not graph.edge_count
        or effort.restarts == 1
        or (agrees and not effort.restarts)
    ):
        return best
    starts = Starts(graph, model.groups, model.groups, rng, schedule.control).fresh(
        model.groups, model.degree_corrected
    )
    for turn in range(max(count - 1, 1)):
        if schedule.control.expired():
            break
        schedule.control.report("trying other starts", 0.4 + 0.5 * turn / count)
        free = learn(graph, next(starts), schedule.racing())
        if schedule.control.overdue():
            break
        fit = _rematched(graph, free, model, schedule)
        if fit.log_likelihood > best.log_likelihood + TIED or (fit.converged and not best.converged):
            best = fit
    return best


def _rematched(graph: Graph, run: Run, model: Model, schedule: Schedule) -> Run:
    table = run.marginals.table[:, _matching(run.implied, model)]
    return propagate(graph, Start(model, run.marginals._replace(table=table)), schedule)


def is_own_partition(graph: Graph, model: Model, guide: Guide) -> bool:
    """Whether the start of `guide` gives `graph` this very `model`, so that holding the model adds nothing to it."""
    if guide.start is None or guide.groups != model.groups or guide.labels.min() == UNKNOWN:
        return False
    counts, linked = count_edges(graph, guide.labels, model.groups), guide.labels[has_edges(graph)]
    sizes = np.bincount(linked, minlength=model.groups) / len(linked)
    return distance(model, model_from(graph, sizes, counts, model.degree_corrected, model.sides)) < AGREES / 4


def keeps_promise(scorer: Scorer, run: Run) -> bool:
    """Whether a `run` on the graph of `scorer` is as likely as its model expects of a graph that it describes.

    Such a graph has one partition with the gain Σ m ln(m / w) + Σ n_a ln(n_a / N), give or take what its Poisson
    counts m make of that. The free energy sums over all partitions, so its gain is no less. A model that expects just
    this graph's number of edges was fitted to it, and then nothing is left to chance.
    """
    counts = Counts.of_model(run.model, scorer.graph.node_count)
    is_drawn = abs(counts.edges.sum() - scorer.graph.edge_count) > 0.01
    counts = counts.scaled(1, scorer.graph.edge_count / counts.edges.sum())
    spread = is_drawn * np.sqrt(counts.edges @ np.log(counts.edges / counts.exposures) ** 2)
    return bool(scorer.gain(run) >= likelihood(counts) - PROMISE_MARGIN * spread - NOISE_MARGIN)


def fit_given_like(graph: Graph, model: Model, levels: Sequence[Fit], effort: Effort, rng: np.random.Generator) -> Run:
    """The fixed point of `model` on `graph` from the nearest of the `levels` that a blind search found.

    A real graph has many fixed points, and only the ladder finds those that a model was fitted to. `effort` and `rng`
    are the search's.
    """
    level = min(levels, key=lambda fit: (fit.groups < model.groups, abs(fit.groups - model.groups)))
    setting = Setting(graph, model.degree_corrected, rng, effort.schedule.control)
    assignment = with_exactly(model.groups, BlockState.of(setting, level.assignment, level.groups)).assignment
    found = model_of_assignment(graph, assignment, model.groups, model.degree_corrected)
    run = propagate(graph, leaning(model, np.argsort(_matching(found, model))[assignment]), effort.schedule)
    return max(run, _rematched(graph, run, model, effort.schedule), key=lambda option: option.log_likelihood)


def fit_given_guided(
    graph: Graph, model: Model, guide: Guide, effort: Effort, rng: np.random.Generator
) -> tuple[Run, Guide]:
    """The fixed point of `model` on `graph` from the labels of `guide`, and those in the model's numbering.

    Each class is the group of the model that it is most like. But labels that are groups' numbers are taken at their
    word, unless that fits worse. `effort` and `rng` are a search's.
    """
    options, blind = list[tuple[Run, Guide]](), None
    if guide.start is None:
        blind = fit_given(graph, model, effort, rng)
    for numbers in dict.fromkeys(map(tuple, _numberings(graph, model, guide, blind))):
        placed = guide.renumbered(np.array(numbers), model.groups, model.sides)
        assignment = completed(graph, placed.labels, model.groups, model.sides)
        starts = [leaning(model, assignment, placed.labels != UNKNOWN), *([blind.as_start()] if blind else [])]
        runs = (propagate(graph, start._replace(pins=placed.known), effort.schedule) for start in starts)
        options.append((max(runs, key=lambda run: run.log_likelihood), placed))
        if effort.schedule.control.expired():
            break
    best = max(run.log_likelihood for run, _ in options)
    return next(option for option in options if option[0].log_likelihood > best - NOISE_MARGIN)


def _numberings(graph: Graph, model: Model, guide: Guide, blind: Run | None) -> Iterator[Ints]:
    """Ways to give each class of `guide` a group of `model`."""
    is_same_side = on_side(guide.sides, guide.groups).T @ model.on_side
    number_of = {str(group): group for group in range(model.groups)}
    numbers = np.array([number_of.get(str(name), UNKNOWN) for name in guide.names])
    if numbers.min() != UNKNOWN and is_same_side[np.arange(guide.groups), numbers].all():
        yield numbers
    if model.is_symmetric and blind is None:
        yield numbers if numbers.min() != UNKNOWN else np.arange(guide.groups)
        return
    labelled = guide.labels != UNKNOWN
    if blind is None:
        sides = None if model.sides is None or guide.sides is None else _with_spare_sides(guide.sides, model.sides)
        padded = guide.renumbered(np.arange(guide.groups), model.groups, sides)
        found = first_model(graph, padded, completed(graph, guide.labels, model.groups, sides), model.degree_corrected)
        yield np.argsort(_matching(found, model))[: guide.groups]
        return
    shared = np.zeros((guide.groups, model.groups))
    np.add.at(shared, guide.labels[labelled], blind.marginals.by_node()[labelled])
    yield linear_sum_assignment(np.where(is_same_side, shared, -np.inf), maximize=True)[1]


def _with_spare_sides(sides: Ints, all_sides: Ints) -> Ints:
    spare = np.bincount(all_sides) - np.bincount(sides, minlength=2)
    return np.append(sides, np.repeat([0, 1], spare)).astype(np.int8)


def _matching(found: Model, given: Model) -> Ints:
    """For each given group, the found one that plays its part: by profile first, then by swaps."""

    def profiles(model: Model) -> np.ndarray:
        edges = model.block_edges
        parts = (
            model.group_sizes * model.mean_degree,
            edges.diagonal(axis1=1, axis2=2),
            edges.sum(axis=1),
            edges.sum(axis=2),
        )
        return np.vstack(parts).T

    unlike = np.abs(profiles(given)[:, None] - profiles(found)).sum(axis=2)
    order = linear_sum_assignment(unlike + unlike.sum() * (1 - given.on_side.T.astype(int) @ found.on_side))[1]
    swaps = [list(pair) for side in given.on_side for pair in itertools.combinations(np.flatnonzero(side), 2)]
    swaps = swaps if given.groups <= 16 else []
    while True:
        options = [order, *(order.copy() for _ in swaps)]
        for option, swap in zip(options[1:], swaps, strict=True):
            option[swap] = option[swap[::-1]]
        best = int(np.argmin([distance(given, found.reordered(option)) for option in options]))
        if best == 0:
            return np.asarray(order)
        order = options[best]
