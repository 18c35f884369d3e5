"""The one score by which fits to a graph are compared: their evidence, in nats."""

import math
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from core.fitting.beliefs import Marginals
from core.fitting.cycles import is_lattice_like
from core.fitting.degrees import Degrees
from core.fitting.learning import Run
from core.fitting.likelihood import MIN_ABSENCE, counts_absence, gain_of_repeats, one_group, parameter_count
from core.fitting.saturation import gain_of_levelling
from core.kernels.triangles import closure
from core.searching.evidence import evidence, likelihood
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.graph import Graph
from core.things.model import Model

NOISE_MARGIN = 3.0  # nats. By Markov's inequality, a likelihood ratio of e³ comes by chance at most once in 20 times
TIE = 1.0  # nats: scores this close go to the fewer groups
UNSETTLED = 2e-5  # the log-likelihood, for each node, that a fit may still be short of at its tolerance
SATURATED = 20.0  # nats of crowding. Less cannot pay for the parameters of a group
EXTRA_TRIANGLES, HUB_TRIANGLES = 0.01, 0.05  # shares of the paths of two edges that are closed


@dataclass(frozen=True, order=True)
class Candidate:
    """A model that was tried."""

    groups: int
    degree_corrected: bool
    score: float


class Scorer:
    """Scores on one graph.

    Parameters
    ----------
    graph
        As the model sees it.
    degree_corrected
        The caller's choice, or None. If the plain model was asked for, groups of unlike degree count as structure.
    """

    def __init__(self, graph: Graph, degree_corrected: bool | None) -> None:
        self.graph, self.degree_corrected, self.degrees = graph, degree_corrected, Degrees(graph)
        self._nulls = {corrected: one_group(graph, corrected) for corrected in (False, True)}
        self._evidence, self._repeats = WeakKeyDictionary[Run, float](), WeakKeyDictionary[Run, float]()

    @property
    def corrects_first(self) -> bool:
        """Whether the first model to try is degree-corrected."""
        return self.degrees.uneven if self.degree_corrected is None else self.degree_corrected

    @cached_property
    def has_short_cycles(self) -> bool:
        """Whether the graph has more triangles than its degrees explain, hubs that close many, or is like a lattice.

        Two sides have no triangles. But real ones have uneven degrees.
        """
        graph = self.graph
        if graph.dense and graph.weight_classes:  # the heavy edges may have them, as correlations do
            return True
        if graph.side is not None:
            return graph.dense or self.degrees.uneven or is_lattice_like(graph)
        paths, closed, expected = closure(graph)
        if closed - expected > EXTRA_TRIANGLES * paths + 3 * math.sqrt(expected) or is_lattice_like(graph):
            return True
        return expected > HUB_TRIANGLES * paths and not graph.dense and self.degrees.uneven

    @cached_property
    def is_regular_lattice(self) -> bool:
        """Whether it is like a lattice, and its degrees vary far less than Poisson's. No block model gives that."""
        degrees = self.graph.degrees.sum(axis=1)
        return bool(degrees.var() < degrees.mean() / 3) and is_lattice_like(self.graph)

    @cached_property
    def saturates(self) -> bool:
        """Whether a degree-corrected model expects several edges on so many pairs that it could add groups."""
        return self.corrects_first and self.degrees.uneven and self.degrees.crowding > SATURATED

    def levelling(self, assignment: Ints) -> float:
        """What the degree-corrected evidence for `assignment` lacks by that. Add it to compare numbers of groups."""
        return gain_of_levelling(self.graph, assignment) if self.saturates else 0.0

    def one_group(self) -> Run:
        """The fit without structure."""
        (model, log_likelihood), node_count = self._nulls[self.corrects_first], self.graph.node_count
        side = np.zeros(node_count, np.int8) if self.graph.side is None else self.graph.side
        marginals = Marginals.of_nodes(np.eye(model.groups, dtype=np.float32)[side])
        return Run(model, marginals, log_likelihood, True, 0, model)

    def null(self, degree_corrected: bool) -> float:
        """−N f₀: the log-likelihood of one group, `degree_corrected` or not."""
        return self._nulls[degree_corrected][1]

    def gain(self, run: Run) -> float:
        """N (f₀ − f): the log-likelihood of `run` over that of one group in the same kind of model."""
        if run not in self._repeats:
            self._repeats[run] = max(gain_of_repeats(self.graph, run.model, run.marginals.table), 0)
        return run.log_likelihood - self._repeats[run] - self.null(run.model.degree_corrected)

    def evidence(self, run: Run) -> float:
        """That of `run` over one group in the same kind of model: its gain, and the Occam factor of its parameters.

        The Bethe free energy has summed over the memberships already. The factor is what `evidence.evidence` takes from
        the likelihood of the expected counts. Doubtful memberships fix the parameters less well than certain ones: if
        they have the share Q of the information, a node counts for Q, and an edge, which has two ends, for Q².
        """
        if run.model.groups > self.graph.side_count and run not in self._evidence:
            self._evidence[run] = self.gain(run) + self._log_occam_factor(run)
        return self._evidence.get(run, 0.0)

    def _log_occam_factor(self, run: Run) -> float:
        model, table = run.implied, run.marginals.table
        sample = table[:: 1 + len(table) // 5000].astype(float)
        shares = sample.mean(axis=0) + 1e-12
        sides = self.graph.side_count
        known = (sample.var(axis=0) / shares).sum() - (sides - 1)  # a node's side alone makes the sum 1
        information = float(np.clip(known / (model.groups - sides), 1e-3, 1))
        edges = information**2 / self._dispersion(model)
        counts = Counts.of_model(model, self.graph.node_count).scaled(information, edges)
        return min(evidence(counts) - likelihood(counts), 0)

    def _dispersion(self, model: Model) -> float:
        """A dense graph's counts vary less than Poisson's, so they fix the rates as well as more edges would."""
        graph = self.graph
        if model.degree_corrected or not counts_absence(graph):
            return 1
        return max(1 - graph.density / (1 if graph.one_label_per_pair else graph.label_count), MIN_ABSENCE)

    def credit(self, degree_corrected: bool) -> float:
        """What a `degree_corrected` model is credited with: the gain of any distribution of degrees."""
        return self.degrees.gain if degree_corrected else 0.0

    def score(self, run: Run) -> float:
        """The evidence of `run` over one plain group."""
        return self.evidence(run) + self.credit(run.model.degree_corrected)

    def structure(self, run: Run) -> float:
        """The gain of `run` that neither the degrees explain nor the noise, which gives each affinity a nat."""
        return self.gain(run) - parameter_count(self.graph, run.model.groups) - self.explained_by_degrees(run)

    def explained_by_degrees(self, run: Run) -> float:
        """The part of the gain of `run` that a random graph with the same degrees would have too."""
        is_chosen_plain = self.degree_corrected is None and not run.model.degree_corrected
        return self.degrees.gain_of_groups(run.model) if is_chosen_plain else 0.0
