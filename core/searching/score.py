"""The one score by which fits to a graph are compared."""

import numpy as np

from core.fitting.beliefs import Marginals
from core.fitting.degrees import Degrees
from core.fitting.learning import Run
from core.fitting.likelihood import one_group, parameter_count
from core.things.graph import Graph

NOISE_MARGIN = 3.0  # benchmarks/calibration.py shows how rarely a random graph scores more
UNSETTLED = 2e-5  # the log-likelihood, for each node, that a fit may still be short of at its tolerance
TIE = 1.0  # scores this close go to the fewer groups


class Scorer:
    """Scores are in nats: the log-likelihood over that of one plain group, less one for each affinity.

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

    @property
    def corrects_first(self) -> bool:
        """Whether the first model to try is degree-corrected."""
        return self.degrees.uneven if self.degree_corrected is None else self.degree_corrected

    def one_group(self) -> Run:
        """The fit without structure."""
        (model, log_likelihood), node_count = self._nulls[self.corrects_first], self.graph.node_count
        return Run(model, Marginals.of_nodes(np.ones((node_count, 1), np.float32)), log_likelihood, True, 0, model)

    def gain(self, run: Run) -> float:
        """N (f₀ − f): the log-likelihood of `run` over that of one group in the same kind of model."""
        return run.log_likelihood - self._nulls[run.model.degree_corrected][1]

    def par(self, groups: int, degree_corrected: bool) -> float:
        """The log-likelihood that scores zero with this many `groups`, `degree_corrected` or not."""
        degree_gain = self.degrees.gain if degree_corrected else 0
        return self._nulls[degree_corrected][1] + parameter_count(self.graph, groups) - degree_gain

    def score(self, run: Run) -> float:
        """The score of `run`. Degree correction is credited with what any distribution of degrees would gain."""
        return run.log_likelihood - self.par(run.model.groups, run.model.degree_corrected)

    def structure(self, run: Run) -> float:
        """The part of the score of `run` that a random graph with the same degrees would not have."""
        structure = self.gain(run) - parameter_count(self.graph, run.model.groups)
        if self.degree_corrected is None and not run.model.degree_corrected:
            return structure - self.degrees.gain_of_groups(run.model)
        return structure
