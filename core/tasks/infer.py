"""Find the groups in a graph by belief propagation."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from core.fitting.learning import RACE_TOLERANCE, Schedule, learn, propagate, start_from_noise
from core.fitting.likelihood import one_group, parameter_count
from core.fitting.meaning import Weights, affordable_groups, prepare
from core.judging.grouping import Grouping, check_groups, describe
from core.kernels.compiled import reproducible
from core.searching.given import fit_given
from core.searching.selection import NOISE_MARGIN, Effort, Search
from core.things.control import Control
from core.things.errors import InputError
from core.things.graph import Graph, as_graph
from core.things.model import Model

Method = Literal["belief_propagation", "mean_field"]
DEFAULT_MAX_GROUPS = 100
SMALL_SLOTS = 100_000


def infer(
    graph: Any,
    groups: int | None = None,
    *,
    model: Model | None = None,
    learn_model: bool = False,
    max_groups: int = DEFAULT_MAX_GROUPS,
    degree_corrected: bool | None = None,
    method: Method = "belief_propagation",
    weights: Weights = "ignore",
    restarts: int | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    seed: int = 0,
    control: Control | None = None,
) -> Grouping:
    """Fit a stochastic block model to anything that `as_graph` takes.

    Whatever is left out is chosen from the data: the number of groups, the model, and whether to correct
    for degree. A given `model` is held fixed unless `learn_model` is set.
    """
    graph, edge_use = prepare(as_graph(graph), weights, model)
    model = check_request(graph, groups, model, degree_corrected)
    layout, rng = graph.layout, np.random.default_rng(seed)
    is_small = layout.slot_count < SMALL_SLOTS
    sweeps, patient = max_sweeps or (1000 if model or is_small else 300), is_small or max_sweeps is not None
    schedule = Schedule(tolerance or default_tolerance(graph), sweeps, control or Control(), patient)
    effort, candidates, limit = Effort(schedule, restarts), [], min(max_groups, affordable_groups(graph))
    with reproducible():
        if model is None:
            search = Search(graph, groups, limit, effort, rng)
            fit, structured = search.run(degree_corrected)
            candidates = search.candidates
        else:
            fit = fit_given(layout, model, effort, rng)
            if learn_model:
                fit = learn(layout, fit.as_start(), schedule)
            gain = fit.log_likelihood - one_group(layout, model.degree_corrected)[1]
            structured = gain > NOISE_MARGIN + learn_model * parameter_count(layout, model.groups)
        if method == "mean_field" and fit.model.groups > 1:
            start = fit.as_start() if structured else start_from_noise(layout, fit.model, rng)
            naive = propagate(layout, start, schedule, cavity=False)
            fit = replace(fit, marginals=naive.marginals, converged=naive.converged, sweeps=naive.sweeps)
        grouping = describe(
            graph,
            fit,
            structured,
            edge_use,
            schedule.control,
            keep_order=model is not None,
            learnt=model is None or learn_model,
        )
    return replace(
        grouping,
        candidates=candidates,
        stopped_at_max_groups=groups is None and model is None and fit.model.groups == limit,
    )


def check_request(graph: Graph, groups: int | None, model: Model | None, degree_corrected: bool | None) -> Model | None:
    """Refuse what cannot be fitted. Returns the model as it will be used."""
    if model and groups not in (None, model.groups):
        raise InputError(f"groups is {groups} but the model has {model.groups}. Leave `groups` out.")
    check_groups(graph, model.groups if model else groups)
    if model is None:
        return None
    model = model if degree_corrected is None else replace(model, degree_corrected=degree_corrected)
    model.check_probabilities(graph.node_count)
    return model


def default_tolerance(graph: Graph) -> float:
    """Tight where that is cheap. On a large graph, going past this moves no score in its third digit."""
    return float(np.clip(1e-7 * graph.layout.slot_count, 1e-5, RACE_TOLERANCE))
