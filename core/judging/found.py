"""What a search found, and the steps from there to what can be trusted of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.fitting.blockstate import Setting
from core.fitting.degrees import has_edges
from core.fitting.hubs import Hubs
from core.fitting.meaning import Meaning
from core.judging.continuum import is_continuum, may_be_continuum
from core.judging.stability import with_rivals
from core.judging.verdict import STABLE
from core.searching.climb import Effort
from core.searching.rivals import rivals_of
from core.searching.score import Scorer
from core.searching.search import Finding
from core.things.fit import Fit
from core.things.model import Model


class Found(NamedTuple):
    """What a search found in a graph as one model sees it, and whether that beats chance."""

    meaning: Meaning
    scorer: Scorer
    finding: Finding
    structured: bool
    is_continuum: bool = False

    @property
    def chief_levels(self) -> list[Fit]:
        """The finest and the recommended."""
        return [self.finding.levels[place] for place in sorted({0, self.finding.recommended})]

    def with_levels(self, levels: list[Fit], recommended: int | None = None) -> "Found":
        """The same with these `levels`, and perhaps another one `recommended`."""
        place = self.finding.recommended if recommended is None else recommended
        return self._replace(finding=replace(self.finding, levels=levels, recommended=place))


Search = Callable[[Meaning, Finding | None], Found]  # from nothing, or from what an earlier one found


def heeding_hubs(search: Search) -> Search:
    """`search`, with the hubs in groups like any other nodes where they show more than the other edges do."""

    def searched(meaning: Meaning, earlier: Finding | None) -> Found:
        if meaning.hubs is None or earlier:
            return search(meaning, earlier)
        if Scorer(meaning.graph, None).has_short_cycles and meaning.hubs.follow_edges():  # as in most real graphs
            in_groups = search(meaning.with_hubs_in_groups(), None)
            return in_groups if in_groups.structured else search(meaning, None)
        found = search(meaning, None)
        if _accounts_for(meaning.hubs, found):
            return found
        in_groups = search(meaning.with_hubs_in_groups(), None)
        return in_groups if in_groups.structured else found

    return searched


def _accounts_for(hubs: Hubs, found: Found) -> bool:
    """Only a fit with a marginal for each group can take in what a hub says of them."""
    finest = found.finding.levels[0]
    if found.structured and finest.memberships.candidates is None:
        return hubs.are_explained(finest.marginals)
    return hubs.are_explained(found.scorer.one_group().marginals.by_node()) and not hubs.follow_edges()


def doubted(found: Found, fixed: int | Model | None, effort: Effort, seed: int) -> Found:
    """`found` once it has been set beside other fits, which `effort` and `seed` make, and has heard its hubs.

    `fixed` is the number of groups or the model, if the caller gave one.
    """
    control, rng, hubs = effort.schedule.control, np.random.default_rng([seed, 1]), found.meaning.hubs
    graph, finding = found.scorer.graph, found.finding
    setting = Setting(graph, finding.levels[0].counts.degree_corrected, rng, control)
    if not control.expired():
        control.report("comparing with other fits", 0.96)
        look_far = finding.sharp_for is None or may_be_continuum(setting, finding.levels[0])
        quiet = replace(effort, schedule=replace(effort.schedule, control=control.quiet()))
        rivals, linked = rivals_of(found.scorer, finding, fixed, quiet, rng, look_far), has_edges(graph)
        if not control.expired():
            pairs = zip(finding.levels, rivals, strict=True)
            found = found.with_levels([with_rivals(fit, others, linked) for fit, others in pairs])
    if found.structured and not isinstance(fixed, Model):
        found = _at_a_natural_level(found, setting)
    if hubs and found.structured:
        levels = found.finding.levels
        found = found.with_levels([hubs.heard(fit) if fit.memberships.candidates is None else fit for fit in levels])
    return found


def _at_a_natural_level(found: Found, setting: Setting) -> Found:
    """Clouds that overlap are each cut into patches, and show only at a coarser level."""
    levels = found.finding.levels
    if not is_continuum(setting, levels[found.finding.recommended]):
        return found
    for place in range(found.finding.recommended + 1, len(levels)):
        if (levels[place].stability or 0) >= STABLE and not is_continuum(setting, levels[place]):
            return found.with_levels(levels, place)
    return found._replace(is_continuum=True)
