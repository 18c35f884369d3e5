"""The search. There are two sources of partitions, and it asks those that can find what the graph may hold.

The spectrum finds a few faint groups in a graph that is locally a tree, where nothing else works. The ladder finds many
clear ones. A graph with short cycles goes to the ladder first, and any other to the spectrum.
"""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from core.fitting.blockstate import Aim, BlockState, Setting
from core.fitting.learning import Run, Start, learn, start_from_groups
from core.fitting.meaning import affordable_groups
from core.kernels.triangles import closure
from core.searching import ladder, scales
from core.searching.climb import Climb, Effort
from core.searching.fits import fit_of_run, fit_of_state, with_parents
from core.searching.ladder import SETTLE, STIR, Rung
from core.searching.memory import FEW_GROUPS, ladder_memory, most_dense_groups
from core.searching.modules import modules
from core.searching.scales import Finest
from core.searching.score import NOISE_MARGIN, Candidate, Scorer
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.fit import Fit
from core.things.model import MAX_GROUPS

EXTRA_TRIANGLES, HUB_TRIANGLES = 0.01, 0.05  # shares of the paths of two edges that are closed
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
    """

    levels: list[Fit]
    recommended: int
    witness: Run | Rung
    shown: int = 1
    candidates: list[Candidate] = field(default_factory=list)
    stopped_at_max_groups: bool = False


def has_short_cycles(scorer: Scorer) -> bool:
    """Whether the graph of `scorer` has more triangles than its degrees explain, or hubs that close many.

    Two sides have no triangles. But real ones have uneven degrees.
    """
    graph = scorer.graph
    if graph.dense and graph.weight_classes:  # the heavy edges may have them, as correlations do
        return True
    if graph.side is not None:
        return graph.dense or scorer.degrees.uneven
    paths, closed, expected = closure(graph)
    if closed - expected > EXTRA_TRIANGLES * paths + 3 * math.sqrt(expected):
        return True
    return expected > HUB_TRIANGLES * paths and not scorer.graph.dense and scorer.degrees.uneven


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
        self._most_dense = min(most_dense_groups(self._graph, max_memory), affordable_groups(self._graph))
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
        if groups > self._most_dense or not self._is_faint(finest.rung, finest.is_sharp):
            return by_ladder
        by_spectrum = self._climbed(starts, groups, groups)
        is_better = by_ladder.levels[0].evidence > max(by_spectrum.levels[0].evidence, 0)
        return by_ladder if is_better or not by_spectrum.levels[0].memberships.sizes.all() else by_spectrum

    def up_to(self, max_groups: int) -> Finding:
        """The natural levels of at most `max_groups` groups."""
        is_complete = self._graph.label_count == 1 and self._graph.density == 1
        if is_complete or max_groups < self._graph.fewest_groups:
            return self.nothing()
        most, is_treelike = min(max_groups, self._most_dense), not has_short_cycles(self._scorer)
        is_even, wants_few = not self._scorer.degrees.uneven, max_groups <= min(FEW_GROUPS, most)
        starts = self._starts(most if is_treelike and is_even else min(most, FEW_GROUPS))
        if (is_treelike and (wants_few or not starts.is_crowded)) or (wants_few and not self._ladder_fits):
            return self._climbed(starts, None, most)

        found_by_ladder = self._finest()
        finest, is_sharp = found_by_ladder.rung, found_by_ladder.is_sharp
        is_few = finest.groups < min(FEW_GROUPS, most)
        has_missed_some = (is_even or is_sharp) and is_few and starts.count > finest.groups
        if self._graph.dense and self._graph.weight_classes:  # shared noise crowds the spectrum, and hides all doubt
            has_missed_some = is_few and self._costs_more_to_name(finest) and not starts.is_crowded
        if has_missed_some or (finest.groups <= self._most_dense and self._is_faint(finest, is_sharp)):
            hint = self._start_from(finest.state) if finest.evidence > 0 and finest.groups <= most else None
            found = self._climbed(self._starts(most) if starts.is_crowded else starts, None, most, hint)
            if found.levels[0].evidence >= finest.evidence or finest.evidence <= 0:
                return found
        if finest.evidence <= 0:
            return self.nothing()
        return self._levels(found_by_ladder, max_groups)

    def unlimited(self) -> tuple[Ints, Counts]:
        """The finest groups of the ladder, however many, and their counts."""
        state = scales.finest(self._setting).rung.state
        return state.assignment, state.counts()

    def with_modules(self, finding: Finding) -> Finding:
        """In a dense weighted graph, `finding` with the level that `modules` recommends, in place of any near it."""
        finest = finding.levels[0]
        if not (self._graph.dense and self._graph.weight_classes) or finest.groups > MAX_GROUPS:
            return finding
        coarse = modules(finest.counts)
        if (groups := int(coarse.max()) + 1) == finest.groups:
            return replace(finding, recommended=0)
        setting = replace(self._setting, degree_corrected=finest.counts.degree_corrected)
        state = BlockState.of(setting, coarse[finest.assignment], groups).moved("blocks", (0, 0), keep_all=True)
        others = [fit for fit in finding.levels[1:] if not scales.are_near(fit.groups, groups)]
        fits = [finest, fit_of_state(self._scorer, state, "blocks", self._effort.schedule), *others]
        levels = sorted((replace(fit, parents=None) for fit in fits), key=lambda fit: -fit.groups)
        return replace(finding, levels=with_parents(levels), recommended=[fit.groups for fit in levels].index(groups))

    def refitted(self, earlier: Finding) -> Finding:
        """The levels of an `earlier` search, which saw less of the edges, once they have settled on this graph."""
        fits, schedule = [], self._effort.schedule
        for fit in earlier.levels:
            corrected = fit.counts.degree_corrected
            if fit.memberships.candidates is None and fit.groups <= self._most_dense:
                run = learn(
                    self._graph, start_from_groups(self._graph, fit.assignment, fit.groups, corrected), schedule
                )
                fits.append(fit_of_run(self._scorer, run, self._control))
            else:
                state = BlockState.of(replace(self._setting, degree_corrected=corrected), fit.assignment, fit.groups)
                fits.append(fit_of_state(self._scorer, state.moved("blocks", STIR, keep_all=True), "blocks", schedule))
        return replace(earlier, levels=with_parents(fits))

    def _is_faint(self, finest: Rung, is_sharp: bool) -> bool:
        """Whether the ladder found nothing, or groups that leave too many nodes in doubt for its certain partitions.

        The finest groups of a real graph are always doubtful, and the spectrum would do no better there.
        """
        if finest.evidence <= 0:
            return True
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
        tried = (
            self._candidates
            + [Candidate(self._graph.side_count, corrected, self._scorer.credit(corrected))] * with_one_group
        )
        return list({(one.groups, one.degree_corrected): one for one in sorted(tried)}.values())

    def _climbed(self, starts: Starts, groups: int | None, max_groups: int, hint: Start | None = None) -> Finding:
        climb = Climb(self._scorer, starts, self._effort, groups, max_groups)
        best = climb.run(hint)
        self._candidates += climb.candidates
        if groups is None and (best.groups == self._graph.side_count or best.structure <= -NOISE_MARGIN):
            return self.nothing()
        levels = [fit_of_run(self._scorer, best.run, self._control)]
        if groups is not None:
            return Finding(levels, 0, best.run, starts.count, self._tried(False))
        # The counts of small nodes show their groups less clearly than those of large ones, which splits each group by
        # size. The spectrum counts patterns, and not how clear they are.
        patterns = starts.count if any(one.sizes != "none" for one in self._graph.weight_classes) else None
        setting = replace(self._setting, degree_corrected=best.run.model.degree_corrected)
        for state in scales.natural_joins(setting, levels[0], patterns):
            run = learn(self._graph, self._start_from(state), self._effort.schedule.racing())
            levels.append(fit_of_run(self._scorer, run, self._control))
        enough = (fit.groups == patterns and scales.adds_little(levels[0].counts, fit.counts) for fit in levels)
        recommended = next(itertools.compress(itertools.count(), enough), 0)
        return Finding(with_parents(levels), recommended, best.run, starts.count, self._tried(True))

    def _fixed(self, groups: int, finest: Finest) -> Finding:
        state = ladder.with_exactly(groups, finest.rung.state).moved(finest.aim, SETTLE, keep_all=True)
        fit = fit_of_state(self._scorer, state, finest.aim, self._effort.schedule)
        return Finding([fit], 0, finest.rung, 1, self._tried(False))

    def _levels(self, found: Finest, max_groups: int) -> Finding:
        """The levels from the finest down. Unless its groups are sharp, one is the shortest description."""
        peak, shortest = found.rung, found.peaks.shortest
        finest = peak if peak.groups <= max_groups else Rung.of(ladder.with_exactly(max_groups, peak.state))
        self._note([finest])
        if found.is_sharp:
            fits = [fit_of_state(self._scorer, finest.state, found.aim, self._effort.schedule)]
            for state in scales.natural_joins(self._setting, fits[0]):
                fits.append(fit_of_state(self._scorer, state.moved("blocks", STIR), "blocks", self._effort.schedule))
            return Finding(with_parents(fits), 0, peak, 1, self._tried(True))

        chosen: list[tuple[BlockState, Aim]] = []
        top = finest
        if (
            self._graph.fewest_groups <= shortest.groups <= max_groups and not self._graph.weight_classes
        ):  # the coarser levels come from this one, so that they nest in it
            top = Rung.of(ladder.shortened(shortest))
            chosen.append((top.state, "description"))
        rungs, shown = scales.ladder_with_knee(top, peak)
        self._note(rungs)
        self._control.report("refining the levels", 0.8)
        if shown is not top or not chosen:
            chosen.insert(0, (shown.state.moved("blocks", SETTLE), "blocks"))
        taken = [top.groups, shown.groups]
        others = (
            [finest]
            if finest is not shown and (finest is top or not scales.are_near(finest.groups, top.groups))
            else []
        )
        chosen += [(rung.state, "blocks") for rung in others + scales.most_natural(rungs, taken)]
        return self._fitted(chosen, peak)

    def _fitted(self, chosen: list[tuple[BlockState, Aim]], witness: Rung) -> Finding:
        """The first of the chosen is recommended. Of two with one number of groups, the earlier stays."""
        fits: dict[int, Fit] = {}
        for state, aim in chosen:
            self._control.report(f"weighing the nodes of {state.groups:,} groups", 0.9)
            coarser = max((other.groups for other, _ in chosen if other.groups < state.groups), default=1)
            fit = fit_of_state(self._scorer, state, aim, self._effort.schedule, coarser if fits else 1)
            if not fits or fit.groups >= self._graph.fewest_groups:
                fits.setdefault(fit.groups, fit)
            if self._control.expired():
                break
        counts = sorted(fits, reverse=True)
        levels = with_parents([fits[count] for count in counts])
        return Finding(levels, counts.index(next(iter(fits))), witness, 1, self._tried(True))
