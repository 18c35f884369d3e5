"""Find the groups in a graph by belief propagation."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from core.fitting.beliefs import Marginals
from core.fitting.learning import Schedule, Start, propagate, start_from_noise
from core.fitting.meaning import Meaning, Weights, affordable_groups
from core.formats.labellings import as_labelling
from core.formats.objects import as_graph
from core.judging.attempt import Attempt
from core.judging.doubt import judged_beside_rivals
from core.judging.found import Found, with_hubs_heard
from core.judging.grouping import Grouping, check_groups, describe
from core.judging.weights import search_with_weights
from core.kernels.compiled import reproducible
from core.searching.climb import Effort
from core.searching.fits import fit_of_run
from core.searching.memory import MOST_DENSE, weights_memory
from core.searching.search import Finding
from core.things.control import Control
from core.things.errors import InputError, LimitError, blame
from core.things.graph import Graph
from core.things.guide import Guide, Labelling
from core.things.model import MAX_GROUPS, Model, check_model, on_side
from core.things.options import check_choice, check_flags, check_positive, check_whole

Method = Literal["belief_propagation", "mean_field"]


def infer(
    graph: Any,
    groups: int | None = None,
    *,
    model: Model | None = None,
    learn_model: bool = False,
    start: Any = None,
    known: Any = None,
    max_groups: int | None = None,
    degree_corrected: bool | None = None,
    method: Method = "belief_propagation",
    weights: Weights = "auto",
    directed: bool | None = None,
    bipartite: bool | None = None,
    restarts: int | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    max_memory: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Grouping:
    """Fit a stochastic block model by belief propagation and EM (Decelle, Krzakala, Moore and Zdeborová 2011).

    Whatever is left out is chosen from the data.

    Parameters
    ----------
    graph, directed, bipartite
        As `as_graph` takes them.
    groups, max_groups
        The number of groups, or the most that any level may have.
    model, learn_model
        A model to hold fixed, or only to start from. Its order of groups is kept.
    start
        Labels to start from, for some or all nodes: an earlier result, or any form that `classify` takes as `known`.
        They fix the number of groups and their order, unless a model does.
    known
        Labels that hold for certain, in the same forms. The other nodes may join their groups, or form new ones.
    degree_corrected
        Whether nodes of one group may differ widely in degree.
    method
        "mean_field" is overconfident, and there for comparison.
    weights
        "auto" fits them with the edges, where they say anything. "bins" makes edge labels of up to four ranges of
        them. "ignore" keeps only their signs.
    restarts
        Starts for each fit. By default more on smaller graphs.
    tolerance, max_sweeps
        A run ends when the marginals' root-mean-square change in a sweep is below the one, or after the other.
    max_memory
        Bytes that the search keeps to where it has the choice.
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
    control = Control.of_call(control, time_limit)
    if model is not None:
        check_model(model)
    graph = as_graph(graph, directed=directed, bipartite=bipartite)
    guide = guide_for(graph, _labelling("start", start, graph), _labelling("known", known, graph), model)
    fixed = check_guide(guide, groups, max_groups, model)
    groups = None if start is not None and model is None else groups  # the start has its own, and a rival is free
    if method == "mean_field":  # it has a probability for every group
        check_mean_field(fixed or (guide.groups if guide else None))
        max_groups = min(max_groups or MOST_DENSE, MOST_DENSE)
    memory = (max_memory or math.inf) - weights_memory(graph, weights)

    def effort_for(used: Graph) -> Effort:
        return Effort(Schedule.usual(used, control, tolerance, max_sweeps, has_model=model is not None), restarts)

    def search(meaning: Meaning, earlier: Finding | None = None, turn: int = 0) -> Found:
        attempt = Attempt(meaning, effort_for(meaning.graph), np.random.default_rng([seed, 0, turn]), memory)
        # A rival is an independent fit, so it knows what is certain but does not share the start.
        labels = guide.without_start() if guide and turn else guide
        if given := check_request(meaning.graph, groups, model, degree_corrected):
            return attempt.with_model(given, learn_model, labels)
        if labels:
            return attempt.guided(labels, degree_corrected, groups, max_groups)
        return attempt.blind(degree_corrected, groups, max_groups, earlier)

    with reproducible():
        found = search_with_weights(graph, weights, model, search, control)
        effort = effort_for(found.meaning.graph)
        found = judged_beside_rivals(found, search, found.finding.levels[0].model if model else fixed, effort, seed)
        if method == "mean_field":
            found = _by_mean_field(found, effort.schedule, np.random.default_rng(seed), bool(model or guide))
        most = model.groups if model else fixed or max_groups
        return describe(with_hubs_heard(found), most, control, learnt=model is None or learn_model)


def _labelling(field: str, given: Any, graph: Graph) -> Labelling | None:
    with blame(field):
        return None if given is None else as_labelling(given, graph)


def guide_for(graph: Graph, start: Labelling | None, known: Labelling | None, model: Model | None) -> Guide | None:
    """The labels to `start` from and those that are `known`, for a fit to `graph`, perhaps of a given `model`."""
    return Guide.of(start, known, None if model and model.sides is None else graph.side)


def check_guide(guide: Guide | None, groups: int | None, max_groups: int | None, model: Model | None) -> int | None:
    """Refuse `groups`, `max_groups` or a `model` that leave `guide` no room. Returns the number of groups, if fixed."""
    if guide is None:
        return groups
    field = "known" if guide.start is None else "start"
    has = f"`{field}` has {guide.groups:,} class(es)" + " on the two sides" * (guide.sides is not None)
    if model:
        if (on_side(guide.sides, guide.groups).sum(axis=1) > model.on_side.sum(axis=1)).any():
            raise InputError(f"{has}, more than the model has groups for. Send a model with a group for each.")
        return groups
    needed = guide.groups + guide.lacks_a_side if guide.start is None else guide.mirrored().groups
    if guide.start is not None and groups not in (None, needed):
        raise InputError(f"{has}, so there are {needed:,} groups and not {groups:,}. Leave `groups` out.")
    for name, allowed in (("groups", groups), ("max_groups", max_groups)):
        if allowed and allowed < needed:
            raise InputError(f"{has}, which takes {needed:,} groups, but {name} is {allowed:,}. Leave `{name}` out.")
    return groups if guide.start is None else needed


def check_mean_field(groups: int | None) -> None:
    """Refuse more `groups` than mean field takes."""
    if groups and groups > MAX_GROUPS:
        raise LimitError(f"method=mean_field fits at most {MAX_GROUPS} groups. Leave `method` out.")


def check_request(graph: Graph, groups: int | None, model: Model | None, degree_corrected: bool | None) -> Model | None:
    """Refuse `groups` or a `model` that cannot be fitted to `graph`. Returns the model, `degree_corrected` as asked."""
    if model and groups not in (None, model.groups):
        raise InputError(f"groups is {groups} but the model has {model.groups}. Leave `groups` out.")
    check_groups(graph.without_sides() if model else graph, model.groups if model else groups)
    if model is None:
        return None
    if model.groups > (limit := min(MAX_GROUPS, affordable_groups(graph))):
        raise LimitError(f"A model of at most {limit} groups can be held on this graph and its combinations of labels.")
    model = model if degree_corrected is None else replace(model, degree_corrected=degree_corrected)
    model.check_probabilities(graph.node_count)
    return model


def _by_mean_field(found: Found, schedule: Schedule, rng: np.random.Generator, keep_order: bool) -> Found:
    """Mean field's marginals, under the model that belief propagation gave the recommended level."""
    scorer, finding, structured = found.scorer, found.finding, found.structured
    graph, fit = scorer.graph, finding.levels[finding.recommended]
    if fit.model is None or fit.groups == graph.side_count or schedule.control.overdue():
        return found
    start = (
        Start(fit.model, Marginals.of_nodes(fit.marginals)) if structured else start_from_noise(graph, fit.model, rng)
    )
    naive = propagate(graph, start._replace(pins=found.pins), schedule, cavity=False)
    naive = replace(naive, log_likelihood=-fit.free_energy * graph.node_count)
    level = fit_of_run(scorer, naive, schedule.control, keep_order=keep_order)
    return found.with_levels([replace(level, stability=fit.stability)], 0)
