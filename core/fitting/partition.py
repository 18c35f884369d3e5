"""Groups that are certain, and the moves of instance-adaptive clustering (Ariu, Proutiere and Yun 2025)."""

import math
from functools import cached_property

import numpy as np
from scipy.special import softmax, xlogy

from core.fitting.beliefs import Marginals, kind_matrices
from core.fitting.learning import Run, Start
from core.fitting.likelihood import count_edges, couplings_of, model_from, model_of_counts, parameter_count
from core.kernels.gather import Rows, gather
from core.kernels.layout import layout_of
from core.kernels.likeliest import likeliest
from core.kernels.vector import padded, width_for
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.graph import Graph

SETTLED = 2e-3  # in log-likelihood for each node


class Partition:
    """An `assignment` of the nodes of `graph` to `groups`, after some `rounds` of moves, with its plain model.

    Its `score` is the integrated completed likelihood (Daudin, Picard and Robin 2008):
    ln P(graph, groups) − (affinities + (q − 1) / 2) ln N.
    """

    def __init__(self, graph: Graph, assignment: Ints, groups: int, rounds: int = 0) -> None:
        self.graph, self.groups, self.rounds = graph, groups, rounds
        self.assignment = assignment.astype(np.int32, copy=False)
        self._sizes = np.bincount(self.assignment, minlength=groups)
        self._counts = count_edges(graph, self.assignment, groups)
        self._smoothed = model_of_counts(graph, self._sizes, self._counts, False)
        self._couplings = couplings_of(self._smoothed, graph)
        edges = (self._counts * self._couplings.log_factors).sum() / (1 if graph.directed else 2)
        naming = xlogy(self._sizes, self._sizes / graph.node_count).sum()
        self.log_likelihood = float(edges - self._sizes @ self._couplings.repulsion @ self._sizes + naming)
        parameters = parameter_count(graph, groups) + (groups - 1) / 2
        self.score = self.log_likelihood - parameters * math.log(graph.node_count)

    @cached_property
    def _node_likelihoods(self) -> Floats:
        """For each position and group, the log-likelihood of its edges and its absent edges, the others staying put."""
        layout, (log_priors, log_factors, repulsion, _) = layout_of(self.graph), self._couplings
        assignment = layout.from_graph_order(self.assignment)
        table = kind_matrices(self.graph, log_factors).reshape(-1, self.groups)
        index = assignment.take(layout.neighbour[: layout.slot_count])
        if len(layout.kind):
            index += layout.kind * self.groups
        edges = gather(
            Rows(layout.offsets, index), padded(table - table.mean(axis=1, keepdims=True), width_for(self.groups))
        )
        pair = repulsion + repulsion.T
        absent = log_priors - pair @ self._sizes + pair  # a row for each own group: no node is its own pair
        return np.asarray(edges[:, : self.groups] + absent.astype(np.float32)[assignment])

    def refined(self, control: Control) -> "Partition":
        """Up to ⌈ln n⌉ times, or until `control` expires, move every node to its likeliest group."""
        partition, node_count = self, self.graph.node_count
        for rounds in range(1, math.ceil(math.log(node_count)) + 1):
            if control.expired():
                break
            favourite = layout_of(self.graph).to_graph_order(likeliest(partition._node_likelihoods)[0])
            if (favourite == partition.assignment).all():
                break
            moved = Partition(self.graph, favourite, self.groups, rounds)
            # Neighbours that move at once can swap for ever.
            if moved.score <= partition.score + SETTLED * node_count:
                return max(moved, partition, key=lambda option: option.score)
            partition = moved
        return partition

    def as_start(self) -> Start:
        """For belief propagation, with each node nearly sure of its group."""
        return Start(self._smoothed, Marginals(0.98 * np.eye(self.groups) + 0.02 / self.groups, self.assignment))

    def as_run(self) -> Run:
        """With each node's probabilities as they are if all the others stay put."""
        model = model_from(self.graph, self._sizes / self.graph.node_count, self._counts, False, None)
        marginals = Marginals(softmax(self._node_likelihoods, axis=1), layout_of(self.graph).position)
        return Run(model, marginals, self.log_likelihood, True, self.rounds, model)
