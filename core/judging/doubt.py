"""From what a search found to what can be trusted of it: set it beside other fits, and see if it is a continuum."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from core.fitting.blockstate import BlockState, Setting
from core.fitting.degrees import has_edges
from core.fitting.learning import Run
from core.judging.continuum import Patches
from core.judging.found import Found, Search
from core.judging.stability import with_rivals
from core.judging.verdict import STABLE
from core.searching.climb import Effort
from core.searching.fits import fit_of_state
from core.searching.ladder import Rung
from core.searching.levels import Offer
from core.searching.rivals import RIVALS_BUDGET, quick_rivals
from core.searching.scales import are_near
from core.searching.search import Finding
from core.things.arrays import Ints
from core.things.fit import Fit, level_above
from core.things.model import Model

UNSTABLE = 0.8  # groups that would count as patches at this stability need more than quick rivals
SEARCHES = 3  # for rivals, on a small graph


def judged_beside_rivals(found: Found, search: Search, fixed: int | Model | None, effort: Effort, seed: int) -> Found:
    """What `search` has `found`, with its stability, and with probabilities that allow for other fits.

    `effort` and `seed` make those. `fixed` is the number of groups or the model, if the caller gave one.
    """
    control, finding = effort.schedule.control, found.finding
    rng, corrected = np.random.default_rng([seed, 1]), finding.levels[0].counts.degree_corrected
    setting = Setting(found.scorer.graph, corrected, rng, control)
    may_be_patches = found.structured and not isinstance(fixed, Model) and found.pins is None
    patches = Patches(setting, finding.levels[finding.recommended]) if may_be_patches else None
    quiet = replace(effort, schedule=replace(effort.schedule, control=control.quiet()))
    doubt = _Doubt(search, fixed, quiet, setting, patches)
    found = control.in_time(partial(doubt.with_stability, found)) or found
    if natural := control.in_time(partial(doubt.at_a_natural_level, found)):
        return natural
    # There was no time to tell a continuum from clouds that lie apart, so patches stay untested.
    stability = _stability(found.finding.levels[finding.recommended])
    return found._replace(structured=False) if patches and patches.are_arbitrary(stability) else found


@dataclass(frozen=True)
class _Doubt:
    search: Search
    fixed: int | Model | None
    effort: Effort
    setting: Setting
    patches: Patches | None  # of the recommended level, if it beat chance and was not given

    def with_stability(self, found: Found) -> Found:
        self.setting.control.report("comparing with other fits", 0.96)
        levels, linked = [], found.to_place(has_edges(self.setting.graph))
        for fit, others in zip(found.finding.levels, self.rivals(found), strict=True):
            self.setting.control.check()
            levels.append(with_rivals(fit, others, linked))
        return found.with_levels(levels)

    def rivals(self, found: Found) -> list[list[Ints]]:
        """For each level, its rivals' assignments.

        Quick rivals keep to the numbers of groups that were found, and trust those that look distinct. That is not
        enough where the groups may be patches, or where some had to be joined and others might have been.
        """
        finding = found.finding
        if _is_settled_by_labels(found):
            return [[]]
        if finding.guide is None and not self._needs_new_searches(finding):
            return quick_rivals(found.scorer, finding, self.fixed, self.effort, self.setting.rng)
        is_clear = self.patches and self.patches.are_arbitrary(1)
        turns = range(1, 1 + (SEARCHES if self._is_small and not is_clear else 1))
        others = [self.search(found.meaning, None, turn).finding for turn in turns]
        return [[_beside(fit, finding, other) for other in others] for fit in finding.levels]

    @property
    def _is_small(self) -> bool:
        return self.setting.graph.edge_count <= RIVALS_BUDGET

    def _needs_new_searches(self, finding: Finding) -> bool:
        if self.patches is None:
            return False
        if isinstance(finding.witness, Rung) and not finding.sharp_for:  # its quick rivals start afresh
            return self._is_small and self.patches.are_arbitrary(UNSTABLE)
        is_cut_down = _supported(finding) > finding.levels[0].groups if self.fixed else finding.stopped_at_max_groups
        return is_cut_down or self.patches.are_arbitrary(UNSTABLE)

    def at_a_natural_level(self, found: Found) -> Found:
        """Clouds are each cut into patches, and show only at a coarser level."""
        levels, shown = found.finding.levels, found.finding.recommended
        if self.patches is None or (self.fixed and _supported(found.finding) < levels[0].groups):
            return found
        if not self.patches.are_arbitrary(_stability(levels[shown])):
            finer = Patches(self.setting, levels[shown - 1]) if shown else None
            pieces = finer.joined_into_pieces() if finer and finer.are_arbitrary(UNSTABLE) else None
            return self._recommending(found, pieces) if pieces and pieces.groups > levels[shown].groups else found
        if pieces := self.patches.joined_into_pieces():
            return found if self.fixed else self._recommending(found, pieces)
        # Clouds that overlap are of one piece. In a dense graph all borders are thick, so they would pass only by luck.
        coarser = [] if self.setting.graph.dense else levels[shown + 1 :]
        for place, level in enumerate(coarser, shown + 1):
            if _stability(level) >= STABLE and not Patches(self.setting, level).are_arbitrary(_stability(level)):
                return found.with_levels(levels, place)
        return found._replace(is_continuum=True)

    def _recommending(self, found: Found, pieces: BlockState) -> Found:
        fit = fit_of_state(found.scorer, pieces, "blocks", self.effort.schedule)
        fit, levels = with_rivals(fit, [], has_edges(self.setting.graph)), found.finding.levels
        others = [level for level in levels if level is levels[0] or not are_near(level.groups, fit.groups)]
        return found.with_levels(*Offer.of([*others, fit], fit.groups))


def _is_settled_by_labels(found: Found) -> bool:
    """On a graph that is locally a tree, labels lead to one fixed point. A blind rival may well not find it."""
    return bool(found.finding.guide) and isinstance(found.finding.witness, Run) and not found.scorer.has_short_cycles


def _stability(fit: Fit) -> float:
    return 1 if fit.stability is None else fit.stability


def _supported(finding: Finding) -> int:
    """The number of groups that the graph showed, whatever was asked for."""
    return finding.witness.groups if isinstance(finding.witness, Rung) else finding.shown


def _beside(fit: Fit, finding: Finding, other: Finding) -> Ints:
    """What the `other` finding has in the place of `fit`: the level it recommends, or else as many groups."""
    has_start = finding.guide is not None and finding.guide.start is not None
    if fit is finding.levels[finding.recommended] and not has_start:
        return other.levels[other.recommended].assignment
    groups = min(fit.groups, other.levels[0].groups)
    level = level_above(other.levels, groups)
    return np.asarray(level.coarse(groups)[level.assignment])
