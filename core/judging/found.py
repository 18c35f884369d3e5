"""What a search found, and how hubs that have rates of their own take part in it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from core.fitting.hubs import Hubs
from core.fitting.meaning import Meaning
from core.searching.score import Scorer
from core.searching.search import Finding
from core.things.arrays import Array, Ints
from core.things.control import Control
from core.things.fit import Fit
from core.things.scores import UNKNOWN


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

    @property
    def pins(self) -> Ints | None:
        """Each node's group where that was known, if any was."""
        return None if self.finding.guide is None else self.finding.guide.known

    def to_place(self, chosen: Array) -> Array:
        """The `chosen` nodes without the known ones, unless that leaves none."""
        free = chosen if self.pins is None else chosen & (self.pins == UNKNOWN)
        return free if free.any() else chosen

    def with_levels(self, levels: list[Fit], recommended: int | None = None) -> "Found":
        """The same with these `levels`, and perhaps another one `recommended`."""
        place = self.finding.recommended if recommended is None else recommended
        return self._replace(finding=replace(self.finding, levels=levels, recommended=place))


class Search(Protocol):
    """Searches a graph from nothing, or from what an `earlier` search found. Each `turn` makes other draws."""

    def __call__(self, meaning: Meaning, earlier: Finding | None = None, turn: int = 0) -> Found:
        """For the graph as `meaning` has it, with that `earlier` finding and on that `turn`."""


def heeding_hubs(search: Search, control: Control) -> Search:
    """`search`, with the hubs in groups like any other nodes where they show more than the other edges do.

    That can take two searches, if `control` leaves time for them.
    """

    def searched(meaning: Meaning, earlier: Finding | None = None, turn: int = 0) -> Found:
        if meaning.hubs is None or earlier:
            return search(meaning, earlier, turn)
        apart, in_groups = (partial(search, one, None, turn) for one in (meaning, meaning.with_hubs_in_groups()))
        if Scorer(meaning.graph, None).has_short_cycles and meaning.hubs.follow_edges():  # as in most real graphs
            return found if (found := in_groups()).structured else control.in_time(apart) or found
        if _accounts_for(meaning.hubs, found := apart()):
            return found
        again = control.in_time(in_groups)
        return again if again and (again.structured or not found.structured) else found

    return searched


def with_hubs_heard(found: Found) -> Found:
    """`found`, with what the edges of hubs that have rates of their own say of their neighbours."""
    hubs, levels = found.meaning.hubs, found.finding.levels
    if not (hubs and found.structured):
        return found
    return found.with_levels([hubs.heard(fit) if fit.memberships.candidates is None else fit for fit in levels])


def _accounts_for(hubs: Hubs, found: Found) -> bool:
    """Only a fit with a marginal for each group can take in what a hub says of them."""
    finest = found.finding.levels[0]
    if found.structured and finest.memberships.candidates is None:
        return hubs.are_explained(finest.marginals)
    return hubs.are_explained(found.scorer.one_group().marginals.by_node()) and not hubs.follow_edges()
