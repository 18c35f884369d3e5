"""Instance-adaptive clustering (Ariu, Proutiere and Yun 2025): a spectral partition, refined by likelihood."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import softmax, xlogy

from core.fitting.beliefs import kind_matrices
from core.fitting.learning import RACE_SWEEPS, RACE_TOLERANCE, Fit, Schedule, Start, learn, propagate
from core.fitting.likelihood import count_edges, couplings_of, model_from, model_of_counts, one_group, parameter_count
from core.fitting.meaning import Weights, affordable_groups, prepare
from core.fitting.spectrum import Embedding, embed
from core.judging.grouping import Grouping, check_groups, describe
from core.judging.recovery import recovery
from core.kernels.compiled import reproducible
from core.kernels.gather import gather
from core.kernels.layout import Layout
from core.kernels.vector import padded, width_for
from core.searching.selection import Candidate, default_starts, noise_margin
from core.tasks.infer import DEFAULT_MAX_GROUPS
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.graph import as_graph
from core.things.scores import likeliest

Method = Literal["iac", "spectral"]
SETTLED = 2e-3  # in log-likelihood for each node
LAST_SWEEPS = 20


def cluster(
    graph: Any,
    groups: int | None = None,
    *,
    max_groups: int = DEFAULT_MAX_GROUPS,
    method: Method = "iac",
    weights: Weights = "ignore",
    seed: int = 0,
    control: Control | None = None,
) -> Grouping:
    """Cluster anything that `as_graph` takes. Without `groups`, the spectrum and the likelihood choose their number."""
    graph, edge_use = prepare(as_graph(graph), weights)
    check_groups(graph, groups)
    layout, rng, control = graph.layout, np.random.default_rng(seed), control or Control()
    limit = groups or min(max_groups, affordable_groups(graph), graph.node_count)
    with reproducible():
        control.report("looking at the spectrum", 0.05)
        embedding = embed(layout, groups or 1, limit, rng, control, trim=_trimmed(layout))
        shown = min(max(embedding.count, 1), limit)
        # The completed likelihood cannot tell faint groups from none, so only the spectrum says "one".
        near = [groups] if groups else [1] if shown == 1 else range(max(shown - 1, 2), min(shown + 1, limit) + 1)
        tried = []
        for index, count in enumerate(near):
            control.report(f"fitting {count} groups", 0.4 + 0.5 * index / len(near))
            tried.append(_best_partition(layout, embedding, count, method, rng, control))
        best = max(tried, key=lambda partition: partition.score)
        best, fit, structured = _checked(best, tried, embedding.count, method, control)
        if not structured and groups is None:
            best = _best_partition(layout, embedding, 1, method, rng, control)
            fit = best.as_fit()
        assignment = best.assignment if method == "spectral" else None
        grouping = describe(graph, fit, structured, edge_use, control, assignment=assignment)
    baseline = one_group(layout, False)[1]
    return replace(
        grouping,
        candidates=[Candidate(partition.groups, False, partition.score - baseline) for partition in tried],
        stopped_at_max_groups=groups is None and best.groups == limit,
        recovery=recovery(grouping.model, graph.node_count),
    )


def _trimmed(layout: Layout) -> int:
    """⌊n exp(−n p̃)⌋ nodes of highest degree, as in the paper, but at most one in a thousand: the spectral
    routine already weighs hubs down, and in a sparse graph they carry most of what there is to know."""
    return int(layout.node_count * min(math.exp(-layout.slot_count / layout.node_count), 1e-3))


class _Partition:
    """Groups that are certain, with the model that they give."""

    def __init__(self, layout: Layout, assignment: Ints, groups: int, rounds: int = 0) -> None:
        self.layout, self.assignment, self.groups, self.rounds = layout, assignment.astype(np.uint8), groups, rounds
        self._sizes = np.bincount(self.assignment, minlength=groups)
        self._counts = count_edges(layout, self.assignment, groups)
        self.smoothed = model_of_counts(layout, self._sizes, self._counts, False)
        self._couplings = couplings_of(self.smoothed, layout)
        edges = (self._counts * self._couplings.log_factors).sum() / (1 if layout.directed else 2)
        naming = xlogy(self._sizes, self._sizes / layout.node_count).sum()
        self.log_likelihood = float(edges - self._sizes @ self._couplings.repulsion @ self._sizes + naming)
        # The integrated completed likelihood.
        self.score = self.log_likelihood - (parameter_count(layout, groups) + (groups - 1) / 2) * math.log(
            layout.node_count
        )

    @cached_property
    def node_likelihoods(self) -> Floats:
        """For each node and group, the log-likelihood of its edges and its absent edges, the others staying put."""
        layout, (log_priors, log_factors, repulsion, _) = self.layout, self._couplings
        table = kind_matrices(layout, log_factors).reshape(-1, self.groups)
        index = self.assignment.take(layout.neighbour[: layout.slot_count]).astype(np.int32)
        if len(layout.kind):
            index += layout.kind * self.groups
        edges = gather(layout.offsets, index, padded(table - table.mean(axis=1, keepdims=True), width_for(self.groups)))
        pair = repulsion + repulsion.T
        absent = (log_priors - pair @ self._sizes + pair).astype(
            np.float32
        )  # a row for each own group: no node is its own pair
        return np.asarray(edges[:, : self.groups] + absent[self.assignment])

    def refined(self, control: Control) -> "_Partition":
        """Up to ⌈ln n⌉ times, move every node to its likeliest group."""
        partition = self
        for rounds in range(1, math.ceil(math.log(self.layout.node_count)) + 1):
            favourite = likeliest(partition.node_likelihoods)[0]
            if (favourite == partition.assignment).all() or control.expired():
                break
            moved = _Partition(self.layout, favourite, self.groups, rounds)
            if (
                moved.score <= partition.score + SETTLED * self.layout.node_count
            ):  # neighbours that move at once can swap for ever
                return max(moved, partition, key=lambda option: option.score)
            partition = moved
        return partition

    def as_start(self) -> Start:
        return Start(self.smoothed, 0.98 * np.eye(self.groups) + 0.02 / self.groups, self.assignment)

    def as_fit(self) -> Fit:
        model = model_from(self.layout, self._sizes / self.layout.node_count, self._counts, False)
        marginals = softmax(self.node_likelihoods, axis=1)
        return Fit(model, marginals, self.log_likelihood, True, self.rounds, model)


def _checked(
    best: _Partition, tried: list[_Partition], shown: int, method: Method, control: Control
) -> tuple[_Partition, Fit, bool]:
    """The partition to answer with, its fit, and whether that beats chance.

    The completed likelihood misses faint groups, and chance can lift the spectrum. Where either may have
    happened, EM decides.
    """
    layout = best.layout

    def score(fit: Fit) -> float:
        return fit.log_likelihood - parameter_count(layout, fit.model.groups) - noise_margin(layout, fit.model, shown)

    fit, chance = _last_fit(best, method, control), one_group(layout, False)[1]
    if min(best.groups, shown) < 2:
        return best, fit, False
    doubted = [best] if score(fit) < chance or best.groups < shown <= tried[-1].groups else []
    doubted += [partition for partition in tried if best.groups < partition.groups == shown]
    if not doubted:
        return best, fit, True
    schedule = Schedule(RACE_TOLERANCE, RACE_SWEEPS, control)
    learnt, winner = max(((learn(layout, one.as_start(), schedule), one) for one in doubted), key=lambda x: score(x[0]))
    structured = score(learnt) > chance
    if structured and method == "iac":
        return winner, learnt, True
    return winner, fit if winner is best else _last_fit(winner, method, control), structured


def _last_fit(partition: _Partition, method: Method, control: Control) -> Fit:
    """With few neighbours, an ambiguous node confirms itself through them. Cavity messages leave that echo out."""
    if method == "spectral" or partition.groups == 1 or partition.layout.dense:
        return partition.as_fit()
    fit = propagate(partition.layout, partition.as_start(), Schedule(3 * RACE_TOLERANCE, LAST_SWEEPS, control))
    return replace(fit, model=fit.implied, sweeps=partition.rounds + fit.sweeps)


def _best_partition(
    layout: Layout, embedding: Embedding, groups: int, method: Method, rng: np.random.Generator, control: Control
) -> _Partition:
    """k-means can miss, so small graphs get several tries."""
    if groups == 1:
        return _Partition(layout, np.zeros(layout.node_count, np.uint8), 1)
    best = None
    for turn in range(default_starts(layout, groups)):
        dimensions = int(rng.integers(min(2, groups), max(groups, embedding.count) + 1)) if turn else None
        partition = _Partition(layout, embedding.cluster(groups, rng, dimensions), groups)
        partition = partition.refined(control) if method == "iac" else partition
        best = partition if best is None or partition.score > best.score else best
        if control.expired():
            break
    assert best is not None
    return best
