"""Whether a partition that came from elsewhere is beyond chance, however hard its maker tried to fit this graph."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import chdtrc, entr

from core.fitting.blockstate import BlockState, Setting
from core.fitting.learning import Run
from core.judging.attempt import Attempt
from core.judging.chance import beats_chance
from core.judging.found import Found
from core.searching.evidence import evidence, naming
from core.searching.ladder import Rung
from core.searching.memory import FEW_GROUPS
from core.searching.score import NOISE_MARGIN, Scorer
from core.things.arrays import Ints
from core.things.guide import Guide, Labelling
from core.things.scores import UNKNOWN, confusion

HELD = 1 / 8  # of the information. It goes with the square of the overlap, and less where groups are clear
SHUFFLES, SURE = 8, 5.0  # and standard deviations of those, which is about the next level
LEVEL = 1e-3  # of the test that a partition is related to the groups that it leads to


class Judgement(NamedTuple):
    """`evidence` is in nats, over one group."""

    evidence: float
    beyond_chance: bool
    beyond_chance_if_fixed: bool


class Judge:
    """Of partitions of the graph of `attempt`. Their evidence is `degree_corrected` or not, and by default chosen.

    Chance is always a random graph with the same degrees.
    """

    def __init__(self, attempt: Attempt, degree_corrected: bool | None) -> None:
        self._attempt, self._graph, self._linked = attempt, attempt.meaning.graph, attempt.meaning.linked
        self._scorer = Scorer(self._graph, None)
        self.degree_corrected = self._scorer.corrects_first if degree_corrected is None else degree_corrected

    def __call__(self, labels: Labelling) -> Judgement:
        """Of the `labels` of all the nodes.

        The evidence pays for naming every node's group. So it is a term of the Bayes factor over all partitions, whose
        mean in a random graph is 1: no search for a good partition can make it large. Labels that were fixed without a
        look at the edges need not pay that.

        Faint groups do not pay for their naming, not even the true ones. Only the sum over all partitions shows them.
        So a partition also passes if it holds a good part of what can be known of groups that beat chance by that sum.
        """
        codes, names = Labelling(np.where(self._linked, labels.codes, UNKNOWN), labels.names).without_gaps()
        if len(names) <= self._graph.side_count:
            return Judgement(0.0, False, False)
        attempt = self._attempt
        setting = Setting(self._graph, self._scorer.corrects_first, attempt.rng, attempt.effort.schedule.control)
        state = BlockState.of(setting, np.maximum(codes, 0), len(names))
        counts, rung = state.counts(), Rung.of(state)
        is_beyond = beats_chance(self._scorer, rung, attempt.effort.schedule, attempt.rng)
        is_beyond = is_beyond and attempt.is_beyond_shared_noise(self._scorer, state.assignment, counts)
        holds = self._holds_where_it_leads if len(names) <= FEW_GROUPS else self._holds_what_a_search_finds
        is_beyond = is_beyond or holds(Labelling(codes, names))
        scored = evidence(replace(counts, degree_corrected=self.degree_corrected))
        return Judgement(scored, is_beyond, is_beyond or rung.evidence - naming(counts) > NOISE_MARGIN)

    def _holds_where_it_leads(self, labels: Labelling) -> bool:
        """Belief propagation starts from the labels, and so reaches even groups that no blind search finds."""
        guide = Guide.of(labels, None, self._graph.side)
        assert guide
        found = self._attempt.guided(guide, self._scorer.corrects_first, None, None)
        if not found.structured or not isinstance(found.finding.witness, Run):
            return False
        fit = found.finding.levels[0]
        marginals, given = fit.marginals[self._linked].astype(float), np.eye(fit.groups)[guide.labels[self._linked]]
        held, known = (_information(coo_array(rows.T @ marginals)) - self._of_sides for rows in (given, marginals))
        return bool(held > known * HELD and chdtrc((fit.groups - 1) ** 2, 2 * len(given) * held) < LEVEL)

    def _holds_what_a_search_finds(self, labels: Labelling) -> bool:
        """Many small groups hold much of any partition by chance, which shuffling them within each side measures."""
        if not self._blind.structured:
            return False
        fit, codes = self._blind.finding.levels[self._blind.finding.recommended], labels.codes[self._linked]
        found, side = fit.assignment[self._linked], self._side
        by_side = np.argsort(side, kind="stable")
        shuffles = [np.lexsort((self._attempt.rng.random(len(side)), side)) for _ in range(SHUFFLES)]
        held, *by_chance = (
            _information(confusion(codes[order], found[by_side], fit.groups)) for order in [by_side, *shuffles]
        )
        known = entr(np.bincount(found) / len(found)).sum() - self._of_sides
        return bool(held - np.mean(by_chance) > max(known * HELD, SURE * np.std(by_chance, ddof=1)))

    @cached_property
    def _blind(self) -> Found:
        return self._attempt.blind(None, None, None)

    @property
    def _side(self) -> Ints:
        """Of the nodes with edges."""
        return (np.zeros(len(self._linked), np.int8) if self._graph.side is None else self._graph.side)[self._linked]

    @property
    def _of_sides(self) -> float:
        return float(entr(np.bincount(self._side) / len(self._side)).sum())


def _information(table: coo_array) -> float:
    """The mutual information of a `table` of counts."""
    shares = table.data / table.data.sum()
    return float(sum(entr(np.bincount(end, shares)).sum() for end in (table.row, table.col)) - entr(shares).sum())
