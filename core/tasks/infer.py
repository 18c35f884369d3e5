"""Find the groups in a graph by belief propagation."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from core.fitting.learning import Run, Schedule, default_tolerance, learn, linked_ends, propagate, start_from_noise
from core.fitting.meaning import Weights, affordable_groups, interpret
from core.formats.objects import as_graph
from core.judging.chance import beats_chance
from core.judging.grouping import DEFAULT_MAX_GROUPS, Grouping, check_groups, describe
from core.kernels.compiled import reproducible
from core.searching.given import fit_given
from core.searching.score import Scorer
from core.searching.selection import Effort, Search
from core.things.control import Control
from core.things.errors import InputError
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model, check_model
from core.things.options import check_choice, check_flags, check_positive, check_whole

Method = Literal["belief_propagation", "mean_field"]
SMALL_SLOTS = 100_000


def infer(
    graph: Any,
    groups: int | None = None,
    *,
    model: Model | None = None,
    learn_model: bool = False,
    max_groups: int | None = None,
    degree_corrected: bool | None = None,
    method: Method = "belief_propagation",
    weights: Weights = "ignore",
    directed: bool | None = None,
    restarts: int | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Grouping:
    """Fit a stochastic block model by belief propagation and EM (Decelle, Krzakala, Moore and Zdeborová 2011).

    Whatever is left out is chosen from the data.

    Parameters
    ----------
    graph, directed
        As `as_graph` takes them.
    groups, max_groups
        The number of groups, or the most that may be chosen.
    model, learn_model
        A model to hold fixed, or only to start from. Its order of groups is kept.
    degree_corrected
        Whether nodes of one group may differ widely in degree.
    method
        "mean_field" is overconfident, and there for comparison.
    weights
        "bins" turns weights into edge labels by quantile. Negative weights always give two signs.
    restarts
        Starts for each fit. By default more on smaller graphs.
    tolerance, max_sweeps
        A run ends when the marginals' root-mean-square change in a sweep is below the one, or after the other.
    seed
        The same graph, options and seed give the same answer.
    time_limit, control
        Seconds after which the best answer so far is given, and a way to hear of progress or to cancel.
    """
    check_choice("method", method, Method)
    check_choice("weights", weights, Weights)
    check_whole(1, groups=groups, max_groups=max_groups, restarts=restarts, max_sweeps=max_sweeps)
    check_whole(0, seed=seed)
    check_positive(tolerance=tolerance)
    check_flags(learn_model=learn_model, degree_corrected=degree_corrected)
    control, rng = Control.of_call(control, time_limit), np.random.default_rng(seed)
    if model is not None:
        check_model(model)
    meaning = interpret(as_graph(graph, directed=directed), weights, model)
    graph = meaning.graph
    model = check_request(graph, groups, model, degree_corrected)

    schedule = _schedule(graph, model is not None, tolerance, max_sweeps, control)
    effort, limit = (
        Effort(schedule, restarts),
        min(max_groups or DEFAULT_MAX_GROUPS, MAX_GROUPS, affordable_groups(graph)),
    )
    scorer, candidates = Scorer(graph, model.degree_corrected if model else degree_corrected), []
    learnt = model is None or learn_model
    with reproducible():
        if model is None:
            search = Search(scorer, groups, limit, effort, rng)
            run, candidates = search.run(), search.candidates
            structured = run.model.groups > 1 and beats_chance(scorer, run, schedule, rng, shown=search.shown)
            run = run if structured or groups else scorer.one_group()
        else:
            run = fit_given(graph, model, effort, rng)
            run = learn(graph, run.as_start(), schedule) if learn_model else run
            structured = beats_chance(scorer, run, schedule, rng, learnt=learnt)
        if method == "mean_field" and run.model.groups > 1:
            run = _by_mean_field(graph, run, structured, schedule, rng)
        grouping = describe(meaning, scorer, run, structured, control, keep_order=model is not None, learnt=learnt)
    chosen = groups is None and model is None
    return replace(grouping, candidates=candidates, stopped_at_max_groups=chosen and run.model.groups == limit)


def check_request(graph: Graph, groups: int | None, model: Model | None, degree_corrected: bool | None) -> Model | None:
    """Refuse `groups` or a `model` that cannot be fitted to `graph`. Returns the model, `degree_corrected` as asked."""
    if model and groups not in (None, model.groups):
        raise InputError(f"groups is {groups} but the model has {model.groups}. Leave `groups` out.")
    check_groups(graph, model.groups if model else groups)
    if model is None:
        return None
    model = model if degree_corrected is None else replace(model, degree_corrected=degree_corrected)
    model.check_probabilities(graph.node_count)
    return model


def _schedule(
    graph: Graph, has_model: bool, tolerance: float | None, max_sweeps: int | None, control: Control
) -> Schedule:
    is_small = linked_ends(graph) < SMALL_SLOTS
    sweeps = max_sweeps or (1000 if has_model or is_small else 300)
    return Schedule(tolerance or default_tolerance(graph), sweeps, control, patient=is_small or max_sweeps is not None)


def _by_mean_field(graph: Graph, run: Run, structured: bool, schedule: Schedule, rng: np.random.Generator) -> Run:
    """Mean field's marginals, under the model that belief propagation learnt."""
    start = run.as_start() if structured else start_from_noise(graph, run.model, rng)
    naive = propagate(graph, start, schedule, cavity=False)
    return replace(run, marginals=naive.marginals, converged=naive.converged, sweeps=naive.sweeps)
