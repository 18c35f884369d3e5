"""From a run of belief propagation, or from a partition, to a Fit whose groups are numbered by falling size."""

import itertools
from dataclasses import replace

import numpy as np

from core.fitting.blockstate import Aim, BlockState, Setting
from core.fitting.learning import Run, Schedule
from core.fitting.likelihood import model_from
from core.searching.evidence import evidence, likelihood
from core.searching.score import Scorer
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.counts import Counts
from core.things.fit import Fit, Memberships
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model
from core.things.scores import plurality

FEW_TOLERANCE, FEW_SWEEPS = 0.01, 12  # from a good partition, messages settle in a handful of sweeps


def fit_of_run(
    scorer: Scorer, run: Run, control: Control, *, keep_order: bool = False, assignment: Ints | None = None
) -> Fit:
    """The Fit of a `run` on the graph of `scorer`, under `control`.

    With `keep_order`, the groups keep the model's numbers. An `assignment` replaces each node's likeliest group.
    """
    graph, groups = scorer.graph, run.model.groups
    assignment = run.likeliest()[0] if assignment is None else assignment
    marginals, order = run.marginals.by_node(), np.arange(groups)
    if not keep_order:
        assignment = _with_no_group_empty(assignment, marginals, run.model)
        order = np.lexsort((-run.model.group_sizes, -np.bincount(assignment, minlength=groups)))
        marginals, assignment = marginals.take(order, axis=1), np.argsort(order).astype(np.int32).take(assignment)
    model = replace(run.model.reordered(order), edge_labels=graph.edge_labels)
    setting = Setting(graph, run.model.degree_corrected, np.random.default_rng(0), control)
    counts = Counts.of_model(run.implied.reordered(order), graph.node_count)
    return Fit(
        memberships=Memberships(groups, assignment, marginals, sides=model.sides),
        merges=BlockState.of_counts(setting, counts).merge_order(aim="likelihood"),
        counts=counts,
        model=model,
        evidence=scorer.evidence(run),
        free_energy=-run.log_likelihood / graph.node_count,
        converged=run.converged and not control.cut_short,
        sweeps=run.sweeps,
        parents=None,
    )


def _with_no_group_empty(assignment: Ints, marginals: Floats, model: Model) -> Ints:
    """Where more groups were asked for than differ, some are no node's likeliest. Each takes the node nearest to it.

    That node's two marginals change places, in `marginals` itself.
    """
    sizes, assignment = np.bincount(assignment, minlength=marginals.shape[1]), assignment.copy()
    if sizes.all():
        return assignment
    largest = np.maximum(marginals.max(axis=1), 1e-30)
    for group in np.flatnonzero(sizes == 0):
        nearness = marginals[:, group] / largest
        can_go = ((sizes > 1) & (model.on_side.T @ model.on_side)[group])[assignment]
        if not can_go.any():
            continue
        node = int(np.argmax(np.where(can_go, nearness, -1)))
        own = assignment[node]
        marginals[node, [own, group]] = marginals[node, [group, own]]
        assignment[node], sizes[own], sizes[group] = group, sizes[own] - 1, 1
    return assignment


def fit_of_state(
    scorer: Scorer, state: BlockState, aim: Aim, schedule: Schedule, coarser: int = 1, *, keep_order: bool = False
) -> Fit:
    """The Fit that belief propagation makes of `state`, for this `aim`, on the graph of `scorer`, under `schedule`.

    `coarser` is the next level's number of groups. Views of fewer come from that level, so those merges are rough.
    With `keep_order`, the groups keep their numbers.

    For any partition g, ln P(graph) = ln P(graph, g) − ln P(g | graph). The product of the marginals stands for the
    last term, which adds the entropy of the memberships to the evidence and to the likelihood.
    """
    setting, graph = state.setting, scorer.graph
    tolerance, max_sweeps = max(schedule.tolerance, FEW_TOLERANCE), min(schedule.max_sweeps, FEW_SWEEPS)
    memberships, converged, sweeps = state.propagated(aim, tolerance, max_sweeps)
    if not keep_order:
        memberships = memberships.joined(np.argsort(np.argsort(-memberships.sizes, kind="stable")))

    state = BlockState.of(setting, memberships.assignment, memberships.groups)
    counts, own = state.counts(), memberships.probabilities[:, 0]
    entropy = -float(np.log(own[own > 0], dtype=float).sum())
    return Fit(
        memberships=memberships,
        merges=state.merge_order(rough_below=coarser),
        counts=counts,
        model=dense_model(graph, counts) if counts.groups <= MAX_GROUPS else None,
        evidence=evidence(counts) + entropy,
        free_energy=-(scorer.null(setting.degree_corrected) + likelihood(counts) + entropy) / graph.node_count,
        converged=converged and not setting.control.cut_short,
        sweeps=sweeps,
        parents=None,
    )


def dense_model(graph: Graph, counts: Counts) -> Model:
    """The model that these `counts` give `graph`."""
    return model_from(
        graph, counts.sizes / counts.sizes.sum(), counts.matrices(), counts.degree_corrected, counts.sides
    )


def with_parents(levels: list[Fit]) -> list[Fit]:
    """The `levels`, finest first, each with its groups' parents on the next."""
    return [
        replace(finer, parents=plurality(finer.assignment, finer.groups, coarser.assignment))
        for finer, coarser in itertools.pairwise(levels)
    ] + levels[-1:]
