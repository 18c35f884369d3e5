"""Fits that begin from the caller's labels, or that keep to those which are certain. The groups keep their numbers.

the graph and its groups                        gets
locally a tree, with few groups                 EM, as they may be faint
with short cycles, with few groups              moves of single nodes, and EM
many groups                                     moves; EM too if they are faint in a tree-like graph
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.fitting.blockstate import BlockState, Setting
from core.fitting.degrees import has_edges
from core.fitting.learning import Run, leaning
from core.fitting.partial import completed, first_model
from core.searching.claims import claimed
from core.searching.climb import Climb, Effort
from core.searching.fits import fit_of_run, fit_of_state
from core.searching.ladder import SETTLE, STIR, Rung
from core.searching.memory import FEW_GROUPS, most_dense_groups
from core.searching.score import NOISE_MARGIN, Candidate, Scorer
from core.searching.search import CLEAR, Finding
from core.searching.starts import HELD_SWEEPS, Starts
from core.things.arrays import Array, Ints
from core.things.fit import Fit
from core.things.guide import Guide
from core.things.scores import UNKNOWN

RESUMED = 0.95  # a start that keeps this share of its nodes was a fit already


class _Trial(NamedTuple):
    fit: Fit
    witness: Run | Rung
    guide: Guide


class Guided:
    """Fits to the graph of `scorer`. `effort`, `rng` and `max_memory` are as for a Search."""

    def __init__(self, scorer: Scorer, effort: Effort, rng: np.random.Generator, max_memory: float) -> None:
        self._scorer, self._graph, self._effort, self._rng = scorer, scorer.graph, effort, rng
        self._control = effort.schedule.control
        self._most_dense = most_dense_groups(self._graph, max_memory)

    def from_start(self, guide: Guide) -> Finding:
        """Where the start of `guide` leads.

        A partition may be an earlier fit, by any of the ways that a search has. So the first way that leaves it about
        as it is gives the answer. If none does, it is only a hint, and the fit with the most evidence wins.
        """
        self._control.report("settling the start", 0.1)
        guide, trials = guide.mirrored(), list[_Trial]()
        labelled = (guide.labels != UNKNOWN) & has_edges(self._graph)
        for trial in self._resumptions(guide):
            kept = np.count_nonzero(labelled & (trial.fit.assignment == guide.labels))
            if kept > RESUMED * labelled.sum() and (
                isinstance(trial.witness, Run) or trial.witness.evidence > NOISE_MARGIN
            ):
                return self._finding(trial)
            if trial.fit.counts.degree_corrected == self._scorer.corrects_first:
                trials.append(trial)
            if self._control.expired():
                break
        return self._finding(self._best(trials))

    def _resumptions(self, guide: Guide) -> Iterator[_Trial]:
        assignment = completed(self._graph, guide.labels, guide.groups, guide.sides)
        if not self._needs_em(guide.groups):
            if (guide.labels == UNKNOWN).any():
                assignment = self._moved(assignment, guide.groups, guide.labels, STIR)
            yield self._by_moves(assignment, guide, ())
        yield from self._trials(assignment, guide, guide.labels != UNKNOWN)
        if self._needs_em(guide.groups) and guide.sides is None and guide.groups > 1:
            yield self._sharpened(assignment, guide)
        if self._may_be_plain(guide.groups):
            yield self._by_em(assignment, guide, guide.labels != UNKNOWN, degree_corrected=False)

    def around_known(self, guide: Guide, blind: Fit | None, groups: int | None, most: int) -> Finding:
        """The known classes of `guide`, and new groups: `groups` in all if that is given, and at `most` so many.

        `blind` is what a search found without the labels, if it found anything. But labels also reveal groups that are
        too faint for that (Zhang, Moore and Zdeborová 2014), so they get a start of their own.
        """
        self._control.report("placing the known nodes", 0.93)
        trials, alone, is_known = list[_Trial](), guide.mirrored(), guide.labels != UNKNOWN
        if blind:
            partitions, grown = claimed(self._graph, blind.memberships, guide, groups, most)
            for assignment in partitions:
                trials += self._trials(assignment, grown, None)
                if self._control.expired():
                    break
        else:
            trials += self._trials(completed(self._graph, alone.labels, alone.groups, alone.sides), alone, is_known)
        if self._graph.side is None and (not blind or max(trial.fit.evidence for trial in trials) < NOISE_MARGIN):
            trials += self._from_noise(guide, range(groups or max(guide.groups, 2), 1 + (groups or most)))
        return self._finding(self._best(trials))

    def _from_noise(self, guide: Guide, counts: range) -> Iterator[_Trial]:
        """The labels spread under equal groups that draw together or keep apart, while one more group pays."""
        reached = -np.inf
        for groups in counts:
            if not self._is_few(groups) or self._control.expired():
                break
            grown, climb = guide.renumbered(np.arange(guide.groups), groups, None), self._climb(groups)
            starts = (
                self._starts(groups).even(groups, self._scorer.corrects_first, np.full(self._graph.label_count, sign))
                for sign in (1.0, -1.0)
            )
            trial = self._of_run(climb.settled(start._replace(pins=guide.known) for start in starts), grown)
            if trial.fit.evidence < reached + NOISE_MARGIN:
                break
            if groups == guide.groups or len(counts) == 1 or trial.fit.evidence > NOISE_MARGIN:
                yield trial
            reached = trial.fit.evidence

    def _trials(self, assignment: Ints, guide: Guide, leans: Array | None) -> Iterator[_Trial]:
        """Moves suit clear groups, and any number of them. EM suits faint ones."""
        if not self._needs_em(guide.groups):
            yield (moved := self._by_moves(assignment, guide, SETTLE))
            is_faint = not self._scorer.has_short_cycles and moved.fit.expected_accuracy < CLEAR
            is_worth_it = self._is_few(guide.groups) or (is_faint and guide.groups <= self._most_dense)
            if not is_worth_it or self._control.expired():
                return
        yield self._by_em(assignment, guide, leans, self._scorer.corrects_first)

    def _is_few(self, groups: int) -> bool:
        return groups <= min(FEW_GROUPS, self._most_dense)

    def _may_be_plain(self, groups: int) -> bool:
        is_open = self._scorer.degree_corrected is None and self._scorer.corrects_first and self._graph.side is None
        return is_open and self._is_few(groups)

    def _needs_em(self, groups: int) -> bool:
        return self._is_few(groups) and not self._scorer.has_short_cycles

    def _state(self, assignment: Ints, groups: int, pins: Ints | None) -> BlockState:
        setting = Setting(self._graph, self._scorer.corrects_first, self._rng, self._control, pins)
        return BlockState.of(setting, assignment, groups)

    def _moved(self, assignment: Ints, groups: int, pins: Ints | None, heats: tuple[float, ...]) -> Ints:
        """Moves drop the groups that have no node with an edge, and close the gaps in the numbers."""
        state = self._state(assignment, groups, pins)
        present = np.flatnonzero(state.counts().sizes)
        return np.asarray(present[state.moved("blocks", heats, keep_all=True).assignment])

    def _by_moves(self, assignment: Ints, guide: Guide, heats: tuple[float, ...]) -> _Trial:
        assignment = self._moved(assignment, guide.groups, guide.known, heats) if heats else assignment
        state = self._state(assignment, guide.groups, guide.known)
        fit = fit_of_state(self._scorer, state, "blocks", self._effort.schedule, keep_order=True)
        return _Trial(fit, Rung.of(state), guide)

    def _by_em(self, assignment: Ints, guide: Guide, leans: Array | None, degree_corrected: bool) -> _Trial:
        start = leaning(first_model(self._graph, guide, assignment, degree_corrected), assignment, leans)
        return self._of_run(self._climb(guide.groups).settled([start._replace(pins=guide.known)]), guide)

    def _sharpened(self, assignment: Ints, guide: Guide) -> _Trial:
        """Noisy labels give a model below the threshold, in which their hint fades. So hold a sharper one at first."""
        corrected, leans = self._scorer.corrects_first, guide.labels != UNKNOWN
        start = leaning(first_model(self._graph, guide, assignment, corrected), assignment, leans)
        model = self._starts(guide.groups).even(guide.groups, corrected, np.sign(start.model.modularity)).model
        start = start._replace(model=model, held=HELD_SWEEPS, pins=guide.known)
        return self._of_run(self._climb(guide.groups).settled([start]), guide)

    def _of_run(self, run: Run, guide: Guide) -> _Trial:
        return _Trial(fit_of_run(self._scorer, run, self._control, keep_order=True), run, guide)

    def _starts(self, groups: int) -> Starts:
        return Starts.for_groups(self._graph, groups, self._rng, self._control)

    def _climb(self, groups: int) -> Climb:
        return Climb(self._scorer, self._starts(groups), self._effort, groups, groups)

    def _best(self, trials: list[_Trial]) -> _Trial:
        best = max(trials, key=lambda trial: trial.fit.evidence)
        if not isinstance(best.witness, Run) or not self._may_be_plain(best.fit.groups) or self._control.expired():
            return best
        run = self._climb(best.fit.groups).plain_if_better(best.witness)
        return best if run is best.witness else self._of_run(run, best.guide)

    def _finding(self, trial: _Trial) -> Finding:
        fit, witness, guide = trial
        corrected = fit.counts.degree_corrected
        tried = [Candidate(fit.groups, corrected, fit.evidence + self._scorer.credit(corrected))]
        return Finding([fit], 0, witness, candidates=tried, guide=guide)
