"""The answer of `infer` and `cluster`."""

from dataclasses import dataclass, field, replace

import numpy as np

from core.fitting.degrees import Degrees
from core.fitting.learning import Fit
from core.fitting.likelihood import one_group
from core.fitting.meaning import EdgeUse, affordable_groups
from core.fitting.merging import Merge, merge_order, view
from core.judging.recovery import Recovery
from core.judging.verdict import Verdict, judge_fit
from core.searching.selection import Candidate
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.errors import InputError, LimitError
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model, exponent_with_moment
from core.things.scores import estimated_overlap, likeliest


@dataclass(frozen=True)
class Grouping:
    marginals: Floats  # nodes × groups
    assignment: Ints
    model: Model
    converged: bool
    sweeps: int
    free_energy: float
    estimated_overlap: float
    detectability: Verdict
    edge_use: EdgeUse
    merges: list[Merge]
    candidates: list[Candidate] = field(default_factory=list)
    stopped_at_max_groups: bool = False
    recovery: Recovery | None = None

    @property
    def groups(self) -> int:
        return self.model.groups

    def coarser(self, groups: int) -> Floats:
        """The marginals once groups have been joined until `groups` are left."""
        return self.marginals @ view(self.merges, self.assignment, groups)


def check_groups(graph: Graph, groups: int | None) -> None:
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
    graph: Graph,
    fit: Fit,
    structured: bool,
    edge_use: EdgeUse,
    control: Control,
    *,
    keep_order: bool = False,
    learnt: bool = True,
    assignment: Ints | None = None,
) -> Grouping:
    """Put a fit in the graph's node order, number its groups by falling size, and judge it.

    Each node goes to its likeliest group, unless `assignment` says otherwise.
    """
    layout, model, order = graph.layout, fit.model, np.arange(fit.model.groups)
    marginals = layout.to_graph_order(fit.marginals)
    favourite, certainty = likeliest(marginals)
    assignment = favourite if assignment is None else layout.to_graph_order(assignment)
    if not keep_order:
        order = np.lexsort((-model.group_sizes, -np.bincount(assignment, minlength=model.groups)))
        marginals, assignment = marginals.take(order, axis=1), np.argsort(order).astype(np.uint8).take(assignment)
    moment = Degrees(layout).weight_moment if model.degree_corrected else 1.0
    model = replace(model.reordered(order), edge_labels=graph.edge_labels)
    if learnt and model.degree_corrected:
        model = replace(model, degree_exponent=round(exponent_with_moment(moment), 2))
    gain = (fit.log_likelihood - one_group(layout, model.degree_corrected)[1]) / graph.node_count
    expected = estimated_overlap(certainty, model.group_sizes) if structured or not learnt else 0.0
    converged = fit.converged and not control.cut_short
    verdict = judge_fit(
        model, moment, gain, certainty, structured=structured, learnt=learnt, converged=converged, control=control
    )
    merges = merge_order(fit.implied.reordered(order), graph.node_count)
    return Grouping(
        marginals,
        assignment,
        model,
        converged,
        fit.sweeps,
        -fit.log_likelihood / graph.node_count,
        expected,
        verdict,
        edge_use,
        merges,
    )
