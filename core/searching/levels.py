"""From the partitions that a search has chosen to the levels of an answer, each with its probabilities."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from core.fitting.blockstate import Aim, BlockState, Setting
from core.fitting.learning import Schedule, learn, start_from_groups
from core.searching import ladder, scales
from core.searching.fits import fit_of_run, fit_of_state, with_parents
from core.searching.ladder import SETTLE, STIR, Rung
from core.searching.modules import modules
from core.searching.scales import Finest
from core.searching.score import Scorer
from core.things.fit import Fit
from core.things.model import MAX_GROUPS

ROUGH_TOLERANCE = 0.03  # for the levels of a real graph, whose probabilities other fits change by far more


class Offer(NamedTuple):
    """The natural levels, finest first, and the place of the one to show."""

    levels: list[Fit]
    recommended: int = 0

    @classmethod
    def of(cls, fits: list[Fit], groups: int) -> "Offer":
        """From `fits` in any order, of which the one with this many `groups` is recommended."""
        levels = sorted((replace(fit, parents=None) for fit in fits), key=lambda fit: -fit.groups)
        return cls(with_parents(levels), [fit.groups for fit in levels].index(groups))


@dataclass(frozen=True)
class Levels:
    """Makes them on the graph of `scorer` and `setting`, under `schedule`."""

    scorer: Scorer
    setting: Setting
    schedule: Schedule

    def of_few(self, finest: Fit, patterns: int) -> Offer:
        """Those of a `finest` fit by EM, where the spectrum shows so many `patterns`.

        The counts of small nodes show their groups less clearly than those of large ones, which splits each group by
        size. The spectrum counts patterns, and not how clear they are. So with sizes, its count may be recommended.
        """
        has_sizes = any(one.sizes != "none" for one in self.scorer.graph.weight_classes)
        fits, recommended = [finest], finest
        for state in scales.natural_joins(self._setting_of(finest), finest, patterns if has_sizes else None):
            fits.append(self._learnt(state, self.schedule.racing()))
            if has_sizes and state.groups == patterns and scales.adds_little(finest.counts, fits[-1].counts):
                recommended = fits[-1]
        return Offer.of(fits, recommended.groups)

    def of_ladder(self, found: Finest, max_groups: int) -> tuple[Offer, list[Rung]]:
        """Those of at most `max_groups` groups from what the ladder has `found`, and the rungs that were scored."""
        peak = found.rung
        finest = peak if peak.groups <= max_groups else Rung.of(ladder.with_exactly(max_groups, peak.state))
        if found.is_sharp or self.schedule.control.expired():
            fits = [self._fit(finest.state, found.aim)]
            fits += [self._fit(state.moved("blocks", STIR)) for state in scales.natural_joins(self.setting, fits[0])]
            return Offer(with_parents(fits)), [finest]

        # The coarser levels come from the shortest description, so that they nest in it. It knows nothing of weights.
        graph, shortest, top, chosen = self.scorer.graph, found.peaks.shortest, finest, list[tuple[BlockState, Aim]]()
        if graph.fewest_groups <= shortest.groups <= max_groups and not graph.weight_classes:
            top = Rung.of(ladder.shortened(shortest))
            chosen.append((top.state, "description"))
        rungs, shown = scales.ladder_with_knee(top, peak)
        self.schedule.control.report("refining the levels", 0.8)
        if shown is not top or not chosen:
            chosen.insert(0, (shown.state.moved("blocks", SETTLE), "blocks"))
        if finest is not shown and (finest is top or finest.groups > 1.1 * top.groups):
            chosen.append((finest.state, "blocks"))
        chosen += [(rung.state, "blocks") for rung in scales.most_natural(rungs, [top.groups, shown.groups])]
        return self._fitted(chosen), [finest, *rungs]

    def with_modules(self, offer: Offer) -> Offer:
        """In a dense weighted graph, `offer` with the level that `modules` recommends, in place of any near it."""
        graph, finest = self.scorer.graph, offer.levels[0]
        if not (graph.dense and graph.weight_classes) or finest.groups > MAX_GROUPS or self.schedule.control.expired():
            return offer
        coarse = modules(finest.counts)
        if (groups := int(coarse.max()) + 1) == finest.groups:
            return Offer(offer.levels)
        state = BlockState.of(self._setting_of(finest), coarse[finest.assignment], groups)
        others = [fit for fit in offer.levels[1:] if not scales.are_near(fit.groups, groups)]
        return Offer.of([finest, self._fit(state.moved("blocks", (0, 0), keep_all=True)), *others], groups)

    def refitted(self, earlier: Offer, most_dense: int) -> Offer:
        """An `earlier` offer, which saw less of the edges, once it has settled. EM takes up to `most_dense` groups."""
        fits = []
        for fit in earlier.levels:
            state = BlockState.of(self._setting_of(fit), fit.assignment, fit.groups)
            if fit.memberships.candidates is None and fit.groups <= most_dense:
                fits.append(self._learnt(state, self.schedule))
            else:
                fits.append(self._fit(state.moved("blocks", STIR, keep_all=True)))
        return Offer(with_parents(fits), earlier.recommended)

    def _fitted(self, chosen: list[tuple[BlockState, Aim]]) -> Offer:
        """The first of the chosen is recommended. Of two with one number of groups, the earlier stays."""
        fits, control = dict[int, Fit](), self.schedule.control
        rough = replace(self.schedule, tolerance=max(self.schedule.tolerance, ROUGH_TOLERANCE))
        for state, aim in chosen:
            control.report(f"weighing the nodes of {state.groups:,} groups", 0.9)
            coarser = max((other.groups for other, _ in chosen if other.groups < state.groups), default=1)
            fit = fit_of_state(self.scorer, state, aim, rough, coarser if fits else 1)
            if not fits or fit.groups >= self.scorer.graph.fewest_groups:
                fits.setdefault(fit.groups, fit)
            if control.expired():
                break
        return Offer.of(list(fits.values()), next(iter(fits)))

    def _setting_of(self, fit: Fit) -> Setting:
        corrected = fit.counts.degree_corrected
        return (
            self.setting
            if corrected == self.setting.degree_corrected
            else replace(self.setting, degree_corrected=corrected)
        )

    def _fit(self, state: BlockState, aim: Aim = "blocks") -> Fit:
        return fit_of_state(self.scorer, state, aim, self.schedule)

    def _learnt(self, state: BlockState, schedule: Schedule) -> Fit:
        start = start_from_groups(self.scorer.graph, state.assignment, state.groups, state.setting.degree_corrected)
        return fit_of_run(self.scorer, learn(self.scorer.graph, start, schedule), schedule.control)
