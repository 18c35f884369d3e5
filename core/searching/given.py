"""Inference with a model that the caller gave."""

import itertools

import numpy as np
from scipy.optimize import linear_sum_assignment

from core.fitting.learning import Run, Start, distance, learn, propagate, start_from_noise
from core.searching.climb import Effort, default_starts
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.graph import Graph
from core.things.model import Model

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
        table = free.marginals.table[:, _matching(free.implied, model)]
        start = Start(model, free.marginals._replace(table=table))
        fit = propagate(graph, start, schedule)
        if fit.log_likelihood > best.log_likelihood + 1e-3 or (fit.converged and not best.converged):
            best = fit
    return best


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
