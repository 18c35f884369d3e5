"""Whether a graph's weights say anything of its groups. If not, the answer is the one without them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.fitting.blockstate import BlockState, Setting
from core.fitting.meaning import Meaning, Weights, interpret
from core.fitting.spectrum import embed, views_of
from core.fitting.weights import groups_explain_sizes
from core.searching.evidence import evidence
from core.searching.score import NOISE_MARGIN, Scorer
from core.searching.search import Finding
from core.things.control import Control
from core.things.counts import Counts
from core.things.fit import Fit
from core.things.graph import Graph
from core.things.model import Model


class Found(NamedTuple):
    """What a search found in a graph as one model sees it, and whether that beats chance."""

    meaning: Meaning
    scorer: Scorer
    finding: Finding
    structured: bool

    @property
    def chief_levels(self) -> list[Fit]:
        """The finest and the recommended."""
        return [self.finding.levels[place] for place in sorted({0, self.finding.recommended})]


Search = Callable[[Meaning, Finding | None], Found]  # from nothing, or from what an earlier one found


def search_with_weights(graph: Graph, weights: Weights, model: Model | None, search: Search, control: Control) -> Found:
    """Run `search` on `graph` under `control`, with the `weights` as asked, or as a `model` has them.

    The members of a large group have many heavy edges, which looks like size. So where the groups that are found
    explain most of the nodes' sizes, the search runs again with only the sizes within them taken out.
    """
    control.report("reading the edges", 0.02)
    meaning = interpret(graph, weights, model)
    is_optional = meaning.use.weights == "used" and model is None
    found = _where_weights_pay(graph, meaning, search, control) if is_optional else search(meaning, None)
    sizes = {one.sizes for one in found.meaning.graph.weight_classes}
    if not found.structured or meaning.weighed is None or control.expired():
        return found
    assignment = found.finding.levels[0].assignment
    if "within_groups" in sizes or (
        not model and "overall" in sizes and groups_explain_sizes(meaning.weighed, assignment)
    ):
        again = search(interpret(graph, weights, model, assignment=assignment), None)
        return again if again.structured and not control.cut_short else found
    return found


def _where_weights_pay(graph: Graph, weighted: Meaning, search: Search, control: Control) -> Found:
    """Weights can show groups by themselves, or differ between the blocks that the edges show.

    In a sparse graph, checking both costs less than a second search. In the latter case they only sharpen those blocks.
    """
    assert weighted.weighed is not None
    is_promising = weighted.graph.dense or _show_groups(weighted.graph, control)
    if is_promising and (_have_paid(found := search(weighted, None)) or (found.structured and control.cut_short)):
        return found
    # In a dense graph the classes have tried the signs too, and unlike those they are tested for shared noise.
    without = interpret(weighted.weighed.without_weights() if weighted.graph.dense else graph, "ignore")
    use = replace(without.use, weights="signs" if without.use.weights == "signs" else "ignored")
    plain = search(replace(without, use=use, weighed=weighted.weighed), None)
    if is_promising or not plain.structured or control.expired():
        return plain
    for fit in plain.chief_levels:
        setting = Setting(weighted.graph, fit.counts.degree_corrected, np.random.default_rng(0), control)
        if _gain(BlockState.of(setting, fit.assignment, fit.groups).counts()) > NOISE_MARGIN:
            found = search(weighted, plain.finding)
            return plain if control.cut_short else found
    return plain


def _show_groups(graph: Graph, control: Control) -> bool:
    rng, views = np.random.default_rng(0), (view for view in views_of(graph) if view.scored)
    return any(embed(graph, 1, 1, rng, control, view=view).count > graph.side_count for view in views)


def _have_paid(found: Found) -> bool:
    return found.structured and any(_gain(fit.counts) > NOISE_MARGIN for fit in found.chief_levels)


def _gain(counts: Counts) -> float:
    """The evidence that each block has its own distribution of weights, over one for all."""
    return evidence(counts) - evidence(counts.without_weights())
