"""The search. There are two sources of partitions, and it asks those that can find what the graph may hold.

The spectrum finds a few faint groups in a graph that is locally a tree, where nothing else works. The ladder finds many
clear ones. A graph with short cycles goes to the ladder first, and any other to the spectrum.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from core.fitting.blockstate import Aim, BlockState, Setting
from core.fitting.learning import Run, Start, start_from_groups
from core.fitting.meaning import affordable_groups
from core.searching import ladder, scales
from core.searching.climb import Climb, Effort
from core.searching.degree_slices import without_slices
from core.searching.fits import fit_of_run, fit_of_state
from core.searching.ladder import SETTLE, Rung
from core.searching.levels import Levels, Offer
from core.searching.memory import FEW_GROUPS, ladder_memory, most_dense_groups
from core.searching.scales import Finest
from core.searching.score import NOISE_MARGIN, Candidate, Scorer
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.fit import Fit
from core.things.guide import Guide

CLEAR = 0.98  # the mean probability of the nodes' own groups


@dataclass(frozen=True)
class Finding:
    """What a search found. Whether it beats chance is yet to be judged.

    Attributes
    ----------
    levels, recommended
        The natural levels, finest first, and the place of the one to show.
    witness
        What to test against chance.
    shown
        The number of groups that the spectrum shows, if it was asked.
    candidates
        All that was scored.
    stopped_at_max_groups
        Whether the graph may support more groups than were allowed.
    sharp_for
        If the ladder found groups as distinct as planted ones: the aim that suits them.
    guide
        The caller's labels, numbered as the groups are.
    fits_model
        If a model was given and held: whether the fit is as good as that model promises.
    rests_on_known
        Whether nothing but the known labels sets the fit apart from chance.
    """

    levels: list[Fit]
    recommended: int
    witness: Run | Rung
    shown: int = 1
    candidates: list[Candidate] = field(default_factory=list)
    stopped_at_max_groups: bool = False
    sharp_for: Aim | None = None
    guide: Guide | None = None
    fits_model: bool | None = None
    rests_on_known: bool = False

    @property
    def offer(self) -> Offer:
        """Its levels."""
        return Offer(self.levels, self.recommended)


class Search:
    """One search of a graph.

    Parameters
    ----------
    scorer
        Holds the graph, and whether the caller has chosen about degree correction.
    effort, rng
        How long belief propagation runs, how many starts it gets, and what draws them.
    max_memory
        In bytes. It limits the number of groups for which every node has a probability of each.
    """

    def __init__(self, scorer: Scorer, effort: Effort, rng: np.random.Generator, max_memory: float) -> None:
        self._scorer, self._graph, self._effort, self._rng = scorer, scorer.graph, effort, rng
        self._control = effort.schedule.control
        self._setting = Setting(self._graph, scorer.corrects_first, rng, self._control)
        self._levels = Levels(scorer, self._setting, effort.schedule)
        self._most_dense = most_dense_groups(self._graph, max_memory)
        self._ladder_fits = ladder_memory(self._graph) <= max_memory
        self._candidates: list[Candidate] = []

    def with_groups(self, groups: int) -> Finding:
        """The best fit with this many `groups`."""
        if groups == self._graph.side_count:
            return self.nothing()
        starts = Starts.for_groups(self._graph, groups, self._rng, self._control)
        if not min(FEW_GROUPS, affordable_groups(self._graph)) < groups <= self._setting.linked_nodes:
            found = self._climbed(starts, groups, groups)
            is_whole = found.levels[0].memberships.sizes.all() or groups > self._setting.linked_nodes
            return found if is_whole else self._fixed(groups, self._finest())  # a side had more groups than nodes
        finest = self._finest()
        by_ladder = self._fixed(groups, finest)
        if groups > self._most_dense or self._control.expired() or not self._is_faint(finest.rung, finest.is_sharp):
            return by_ladder
        by_spectrum = self._climbed(starts, groups, groups)
        is_better = by_ladder.levels[0].evidence > max(by_spectrum.levels[0].evidence, 0)
        return by_ladder if is_better or not by_spectrum.levels[0].memberships.sizes.all() else by_spectrum

    def up_to(self, max_groups: int) -> Finding:
        """The natural levels of at most `max_groups` groups."""
        is_complete = self._graph.label_count == 1 and self._graph.density == 1
        if is_complete or max_groups < self._graph.fewest_groups:
            return self.nothing()
        most, is_treelike = min(max_groups, self._most_dense), not self._scorer.has_short_cycles
        is_even, wants_few = not self._scorer.degrees.uneven, max_groups <= min(FEW_GROUPS, most)
        starts = self._starts(most if is_treelike and is_even else min(most, FEW_GROUPS))
        if (is_treelike and (wants_few or not starts.is_crowded)) or (wants_few and not self._ladder_fits):
            return self._climbed(starts, None, most)

        found_by_ladder = without_slices(self._scorer, with_slices := self._finest())
        finest, is_sharp = found_by_ladder.rung, found_by_ladder.is_sharp
        if self._control.expired():
            return self._of_ladder(found_by_ladder, max_groups)
        is_few = finest.groups < min(FEW_GROUPS, most)
        has_missed_some = (is_even or is_sharp) and is_few and starts.count > with_slices.rung.groups
        if self._graph.dense and self._graph.weight_classes:  # shared noise crowds the spectrum, and hides all doubt
            has_missed_some = is_few and self._costs_more_to_name(finest) and not starts.is_crowded
        if has_missed_some or (finest.groups <= self._most_dense and self._is_faint(finest, is_sharp)):
            hint = self._start_from(finest.state) if finest.evidence > 0 and finest.groups <= most else None
            found = self._climbed(self._starts(most) if starts.is_crowded else starts, None, most, hint)
            if found.levels[0].evidence >= finest.evidence or finest.evidence <= 0:
                return found
        return self._of_ladder(found_by_ladder, max_groups)

    def _of_ladder(self, found: Finest, max_groups: int) -> Finding:
        if found.rung.evidence <= 0:
            return self.nothing()
        offer, rungs = self._levels.of_ladder(found, max_groups)
        self._note(rungs)
        return Finding(*offer, found.rung, 1, self._tried(True), sharp_for=found.aim if found.is_sharp else None)

    def unlimited(self) -> tuple[Ints, Counts]:
        """The finest groups of the ladder, however many, and their counts."""
        state = scales.finest(self._setting).rung.state
        return state.assignment, state.counts()

    def with_modules(self, finding: Finding) -> Finding:
        """`finding`, with the level that a dense weighted graph is to show."""
        return replace(finding, **self._levels.with_modules(finding.offer)._asdict())

    def refitted(self, earlier: Finding) -> Finding:
        """What an `earlier` search found with less of the edges, once it has settled on this graph."""
        return replace(earlier, **self._levels.refitted(earlier.offer, self._most_dense)._asdict())

    def _is_faint(self, finest: Rung, is_sharp: bool) -> bool:
        """Whether the ladder found nothing, or groups that leave too many nodes in doubt for its certain partitions.

        The finest groups of a real graph are always doubtful, and the spectrum would do no better there.
        """
        if finest.evidence <= 0:
            return True
        if self._scorer.is_regular_lattice:
            return False
        if not self._costs_more_to_name(finest) or (self._scorer.degrees.uneven and not is_sharp):
            return False
        probabilities = finest.state.propagated("blocks", 0, 2)[0].probabilities[:, 0]
        return bool(probabilities.sum() < CLEAR * self._setting.linked_nodes)

    def _costs_more_to_name(self, rung: Rung) -> bool:
        return rung.evidence < self._graph.node_count * rung.entropy

    def nothing(self) -> Finding:
        """One group, or one for each side."""
        run = self._scorer.one_group()
        return Finding([fit_of_run(self._scorer, run, self._control)], 0, run, 1, self._tried(True))

    def _starts(self, most: int) -> Starts:
        return Starts(self._graph, 1, most, self._rng, self._control)

    def _start_from(self, state: BlockState) -> Start:
        return start_from_groups(self._graph, state.assignment, state.groups, state.setting.degree_corrected)

    def _finest(self) -> Finest:
        finest = scales.finest(self._setting)
        self._note(finest.peaks.tried)
        return finest

    def _note(self, rungs: list[Rung]) -> None:
        corrected = self._setting.degree_corrected
        credit = self._scorer.credit(corrected)
        self._candidates += [Candidate(rung.groups, corrected, rung.evidence + credit) for rung in rungs]

    def _tried(self, with_one_group: bool) -> list[Candidate]:
        """The best score of each kind of model."""
        corrected = self._setting.degree_corrected
        one_group = Candidate(self._graph.side_count, corrected, self._scorer.credit(corrected))
        tried = self._candidates + [one_group] * with_one_group
        return list({(one.groups, one.degree_corrected): one for one in sorted(tried)}.values())

    def _climbed(self, starts: Starts, groups: int | None, max_groups: int, hint: Start | None = None) -> Finding:
        climb = Climb(self._scorer, starts, self._effort, groups, max_groups)
        best = climb.run(hint)
        self._candidates += climb.candidates
        if groups is None and (best.groups == self._graph.side_count or best.structure <= -NOISE_MARGIN):
            return self.nothing()
        fit = fit_of_run(self._scorer, best.run, self._control)
        offer = Offer([fit]) if groups else self._levels.of_few(fit, starts.count)
        return Finding(*offer, best.run, starts.count, self._tried(groups is None))

    def _fixed(self, groups: int, finest: Finest) -> Finding:
        state = ladder.with_exactly(groups, finest.rung.state).moved(finest.aim, SETTLE, keep_all=True)
        fit = fit_of_state(self._scorer, state, finest.aim, self._effort.schedule)
        return Finding([fit], 0, finest.rung, 1, self._tried(False), sharp_for=finest.aim if finest.is_sharp else None)
