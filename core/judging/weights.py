"""Whether a graph's weights say anything of its groups. If not, the answer is the one without them."""

from dataclasses import dataclass, replace

import numpy as np

from core.fitting.blockstate import BlockState, Setting
from core.fitting.meaning import Meaning, Weights, interpret
from core.fitting.slices import are_slices, lone_module, share_of_sizes
from core.fitting.spectrum import embed, views_of
from core.judging.found import Found, Search, heeding_hubs
from core.searching.evidence import evidence
from core.searching.score import NOISE_MARGIN
from core.things.arrays import Ints
from core.things.control import Control
from core.things.counts import Counts
from core.things.fit import Fit
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model
from core.things.weight_classes import Sizes


def search_with_weights(graph: Graph, weights: Weights, model: Model | None, search: Search, control: Control) -> Found:
    """Run `search` on `graph` under `control`, with the `weights` as asked, or as a `model` has them."""
    control.report("reading the edges", 0.02)
    meaning, search = interpret(graph, weights, model), heeding_hubs(search, control)
    if meaning.with_weights is None or meaning.use.weights not in ("used", "bins"):
        return search(meaning)
    weighing = _Weighing(graph, meaning.with_weights, weights, model, search, control)
    if model:
        found = search(meaning)
        return weighing.within(found) if "within_groups" in _sizes(meaning) else found
    may_have_module = "overall" in _sizes(meaning) and not control.expired()
    if may_have_module and (module := lone_module(meaning.with_weights)) is not None and not control.expired():
        meaning = interpret(graph, weights, assignment=module)
    return weighing.beyond_sizes(meaning) if weights == "bins" else weighing.where_they_pay(meaning)


def have_mattered(found: Found) -> bool | None:
    """Whether the weights say anything of the groups that were `found`. None if there are none to say it."""
    meaning = found.meaning
    if meaning.with_weights is None:
        return None
    if not found.structured or meaning.use.weights == "ignored":
        return False
    if meaning.graph.weight_classes:
        return _have_paid(found)
    plain = interpret(meaning.with_weights.without_weights(), "ignore").graph
    gains = (evidence(_counts(meaning.graph, fit)) - evidence(_counts(plain, fit)) for fit in found.chief_levels)
    return max(gains) > NOISE_MARGIN


def gain_of_weights(graph: Graph, assignment: Ints, groups: int) -> float:
    """The evidence that the classes of weight in `graph` add to an `assignment` to so many `groups`."""
    return _gain(_counts_of(graph, assignment, groups, True))


@dataclass(frozen=True)
class _Weighing:
    graph: Graph  # as it was given
    with_weights: Graph  # without what is absent
    weights: Weights
    model: Model | None
    search: Search
    control: Control

    def where_they_pay(self, meaning: Meaning) -> Found:
        """Weights can show groups by themselves, or sharpen those that the edges show.

        In a sparse graph, checking for each costs less than a second search.
        """
        is_promising = meaning.graph.dense or _show_groups(meaning.graph, self.control)
        if is_promising:
            found = self.beyond_sizes(meaning)
            has_dropped_them = found.meaning.use.weights != "used"
            if has_dropped_them or _have_paid(found) or self.control.expired():
                return found
            return self.without(meaning)
        plain = self.without(meaning)
        if not plain.structured or self.control.expired():
            return plain
        if all(_gain(_counts(meaning.graph, fit)) <= NOISE_MARGIN for fit in plain.chief_levels):
            return plain
        return self.control.in_time(lambda: self.search(meaning, plain.finding)) or plain

    def beyond_sizes(self, meaning: Meaning) -> Found:
        """The members of a large module have many heavy edges, which looks like size.

        So where groups explain most of the nodes' sizes, search again with only the sizes within them taken out.
        """
        found = self.search(meaning)
        if not found.structured or self.control.expired():
            return found
        finest, has_sizes = found.finding.levels[0], "overall" in _sizes(meaning)
        if finest.groups <= MAX_GROUPS and are_slices(self.with_weights, finest.assignment, finest.groups):
            return self.without(meaning)
        return self.within(found) if has_sizes and share_of_sizes(self.with_weights, finest.assignment) > 0.5 else found

    def within(self, found: Found) -> Found:
        """The search again, with the sizes within the groups that were found."""
        assignment = found.finding.levels[0].assignment
        again = self.control.in_time(
            lambda: self.search(interpret(self.graph, self.weights, self.model, assignment=assignment))
        )
        return again if again and again.structured else found

    def without(self, meaning: Meaning) -> Found:
        """In a dense graph without the signs too: the classes have tried those, and were tested for shared noise."""
        plain = interpret(self.with_weights.without_weights() if meaning.graph.dense else self.graph, "ignore")
        use = replace(plain.use, weights="signs" if plain.use.weights == "signs" else "ignored")
        return self.search(replace(plain, use=use, with_weights=self.with_weights))


def _sizes(meaning: Meaning) -> set[Sizes]:
    return {one.sizes for one in meaning.graph.weight_classes}


def _counts(graph: Graph, fit: Fit) -> Counts:
    return _counts_of(graph, fit.assignment, fit.groups, fit.counts.degree_corrected)


def _counts_of(graph: Graph, assignment: Ints, groups: int, degree_corrected: bool) -> Counts:
    setting = Setting(graph, degree_corrected, np.random.default_rng(0), Control())
    return BlockState.of(setting, assignment, groups).counts()


def _show_groups(graph: Graph, control: Control) -> bool:
    rng, views = np.random.default_rng(0), (view for view in views_of(graph) if view.scored)
    return any(embed(graph, 1, 1, rng, control, view=view).count > graph.side_count for view in views)


def _have_paid(found: Found) -> bool:
    return found.structured and any(_gain(fit.counts) > NOISE_MARGIN for fit in found.chief_levels)


def _gain(counts: Counts) -> float:
    """The evidence that each block has its own distribution of weights, over one for all."""
    return evidence(counts) - evidence(counts.without_weights())
