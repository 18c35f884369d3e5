"""The answer of `infer` and `cluster`: a fit, and how far to trust it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from core.fitting.learning import Run
from core.fitting.meaning import EdgeUse, Meaning, affordable_groups
from core.fitting.merging import merge_order
from core.judging import verdict
from core.judging.forecast import forecast
from core.judging.recovery import Recovery
from core.judging.threshold import threshold
from core.judging.verdict import Phase, Verdict
from core.searching.score import Scorer
from core.searching.selection import Candidate
from core.things.arrays import Ints
from core.things.control import Control
from core.things.errors import InputError, LimitError
from core.things.fit import Fit, Memberships
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model, exponent_with_moment
from core.things.scores import estimated_overlap

DEFAULT_MAX_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Grouping(Fit):
    """A Fit, judged.

    Attributes
    ----------
    ids
        The nodes' names, in the order of `assignment`. None if they have only their numbers.
    estimated_overlap
        The overlap that the marginals expect.
    detectability
        Whether the groups beat chance.
    edge_use
        What was used of the edges.
    candidates, stopped_at_max_groups
        The models that were tried, and whether the graph may support more groups than were allowed.
    recovery
        From `cluster`: how many nodes the best method would misplace.
    """

    ids: Any = field(repr=False)
    estimated_overlap: float
    detectability: Verdict
    edge_use: EdgeUse
    candidates: list[Candidate] = field(default_factory=list, repr=False)
    stopped_at_max_groups: bool = False
    recovery: Recovery | None = None


def check_groups(graph: Graph, groups: int | None) -> None:
    """Refuse a `graph` that has no groups to find, or a number of `groups` that cannot be fitted to it."""
    if not graph.edge_count:
        raise InputError("The graph has no edges between distinct nodes, so there is nothing to find groups from.")
    if groups is None:
        return
    if not 1 <= groups <= graph.node_count:
        raise InputError(
            f"{groups} groups were asked for, but the graph has {graph.node_count:,} nodes. "
            "Ask for fewer groups than nodes."
        )
    if groups > (limit := min(MAX_GROUPS, affordable_groups(graph))):
        raise LimitError(f"At most {limit} groups can be fitted to this graph and its combinations of edge labels.")


def describe(
    meaning: Meaning,
    scorer: Scorer,
    run: Run,
    structured: bool,
    control: Control,
    *,
    keep_order: bool = False,
    learnt: bool = True,
    assignment: Ints | None = None,
) -> Grouping:
    """Make an answer of a run.

    Parameters
    ----------
    meaning, scorer, run
        The graph, its scores, and the fit to it.
    structured
        Whether the fit beat chance.
    control
        Says whether the time ran out.
    keep_order
        Keep the model's numbers for the groups. Otherwise they are numbered by falling size.
    learnt
        False if the model was given and held.
    assignment
        In place of each node's likeliest group.
    """
    graph, (favourite, certainty) = meaning.graph, run.likeliest()
    assignment = favourite if assignment is None else assignment
    marginals, order = run.marginals.by_node(), np.arange(run.model.groups)
    if not keep_order:
        order = np.lexsort((-run.model.group_sizes, -np.bincount(assignment, minlength=len(order))))
        marginals, assignment = marginals.take(order, axis=1), np.argsort(order).astype(np.int32).take(assignment)
    model = replace(run.model.reordered(order), edge_labels=graph.edge_labels)
    moment = scorer.degrees.weight_moment if model.degree_corrected else 1.0
    if learnt and model.degree_corrected:
        model = replace(model, degree_exponent=round(exponent_with_moment(moment), 2))

    converged, (kesten_stigum, eigenvalues) = run.converged and not control.cut_short, threshold(model, moment)
    phase: Phase
    if structured:
        phase, explanation = "easy", verdict.explain_structure(certainty, float(model.group_sizes.max()), converged)
    else:
        phase, explanation = _why_no_structure(model, kesten_stigum, learnt, control)
    return Grouping(
        model=model,
        memberships=Memberships.of_table(marginals, assignment),
        merges=merge_order(run.implied.reordered(order), graph.node_count),
        free_energy=-run.log_likelihood / graph.node_count,
        converged=converged,
        sweeps=run.sweeps,
        ids=graph.ids,
        estimated_overlap=estimated_overlap(certainty, model.group_sizes) if structured or not learnt else 0.0,
        detectability=Verdict(phase, kesten_stigum, eigenvalues, scorer.gain(run) / graph.node_count, explanation),
        edge_use=meaning.use,
    )


def _why_no_structure(model: Model, kesten_stigum: float, learnt: bool, control: Control) -> tuple[Phase, str]:
    if control.cut_short:
        return "undetectable", verdict.OUT_OF_TIME
    if model.groups == 1:
        return "undetectable", verdict.NO_GROUPS
    if learnt:
        return "undetectable", verdict.LEARNT_FROM_NOISE
    if kesten_stigum > 1:
        return "undetectable", verdict.UNSUITED_MODEL
    if forecast(model, None, 0, control.quiet()).phase == "hard":
        return "hard", verdict.HARD_MODEL
    return "undetectable", verdict.FAINT_MODEL
