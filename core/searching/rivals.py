"""Other fits that are about as good as the one found. Where they differ from it, it is not to be trusted."""

import math
from collections.abc import Sequence

import numpy as np

from core.fitting.blockstate import Aim, BlockState, Setting
from core.fitting.learning import Run, distance
from core.searching.climb import Climb, Effort
from core.searching.evidence import evidence
from core.searching.given import AGREES, fit_given
from core.searching.ladder import THOROUGH_UP_TO, recut, with_exactly
from core.searching.scales import CLEAR_COMMUNITIES
from core.searching.score import NOISE_MARGIN, Scorer
from core.searching.search import Finding
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.fit import Fit
from core.things.model import Model

STRIDE = 0.4  # of the groups, from one rung to the next. Longer than the ladder's, as the numbers to reach are known
RIVALS_BUDGET = 20_000  # edges, over all descents. A small graph gets several, since one can be far off by luck
MOST_DESCENTS = 6


def quick_rivals(
    scorer: Scorer, finding: Finding, fixed: int | Model | None, effort: Effort, rng: np.random.Generator
) -> list[list[Ints]]:
    """For each level of a `finding`, the assignments of rivals that cost far less than a new search.

    `fixed` is the number of groups or the model, if the caller gave one. `scorer`, `effort` and `rng` are a search's.
    """
    finest, witness = finding.levels[0], finding.witness
    setting = Setting(scorer.graph, finest.counts.degree_corrected, rng, effort.schedule.control)
    is_chosen = not (fixed or finding.stopped_at_max_groups)
    if finest.groups == scorer.graph.side_count or _is_the_only_fixed_point(scorer, finding, fixed):
        return [[] for _ in finding.levels]
    if isinstance(witness, Run):
        run = _by_propagation(scorer, finest, fixed, effort, rng)
        state = BlockState.of(setting, run.likeliest()[0], finest.groups)
    elif finding.sharp_for:
        state = with_exactly(finest.groups, witness.state)
        state = _stirred(state, finding.sharp_for, may_recut=is_chosen)
    else:
        return _by_descent(setting, finding.levels, finding.recommended)
    states = [state]
    for level in finding.levels[1:]:
        states.append(with_exactly(min(level.groups, states[-1].groups), states[-1]))
    return [[state.assignment] for state in states]


def _is_the_only_fixed_point(scorer: Scorer, finding: Finding, fixed: int | Model | None) -> bool:
    """On a graph that is locally a tree and follows the model, every start of belief propagation leads to one."""
    run = finding.witness
    if not isinstance(run, Run) or not run.converged or scorer.has_short_cycles:
        return False
    if isinstance(fixed, Model):
        return distance(run.model, run.implied) < AGREES
    return not fixed or finding.shown == finding.levels[0].groups


def _stirred(state: BlockState, aim: Aim, may_recut: bool) -> BlockState:
    """Where groups are as distinct as planted ones, no other fit comes near, unless it cuts or joins just a few."""
    graph = state.setting.graph
    stirred = state.moved(aim, (1, 0), keep_all=True)
    if not may_recut or graph.edge_count > THOROUGH_UP_TO:
        return stirred
    other = recut(state, aim)
    return other if evidence(other.counts()) > evidence(stirred.counts()) - NOISE_MARGIN else stirred


def _by_propagation(
    scorer: Scorer, fit: Fit, fixed: int | Model | None, effort: Effort, rng: np.random.Generator
) -> Run:
    if isinstance(fixed, Model):
        return fit_given(scorer.graph, fixed, effort, rng)
    starts = Starts.for_groups(scorer.graph, fit.groups, rng, effort.schedule.control)
    return Climb(scorer, starts, effort, fit.groups, fit.groups).fit(fit.groups, fit.counts.degree_corrected).run


def _by_descent(setting: Setting, levels: Sequence[Fit], recommended: int) -> list[list[Ints]]:
    """For each of the `levels`, partitions with as many groups, from new and quicker descents of the ladder.

    They start from other random cells, and share nothing with the search in `setting`. From the `recommended` level
    down, they join communities if it has those. Of several descents the better half counts, as the search is thorough.
    """
    count = min(max(RIVALS_BUDGET // setting.graph.edge_count, 1), MOST_DESCENTS)
    descents = [_descent(setting, levels, recommended) for _ in range(count)]
    rivals = []
    for states in map(list, zip(*descents, strict=True)):
        if count > 1:
            states.sort(key=lambda state: -evidence(state.counts()))
        rivals.append([state.assignment for state in states[: math.ceil(count / 2)]])
    return rivals


def _descent(setting: Setting, levels: Sequence[Fit], recommended: int) -> list[BlockState]:
    cells = min(int(max(1.5 * levels[0].groups, math.sqrt(setting.graph.edge_count))), setting.linked_nodes // 2)
    state, reached = BlockState.one_group(setting).split(cells).moved("description", (1, 1, 0)), []
    for place, level in enumerate(levels):
        has_communities = place >= recommended and level.counts.modularity > CLEAR_COMMUNITIES / 2
        joining: Aim = "communities" if has_communities else "description"
        while state.groups > level.groups:
            state = state.joined_to(joining, max(level.groups, int(STRIDE * state.groups)))
            state = state.moved("blocks" if place >= recommended else "description", (1, 0))
        state = state.moved("blocks", (1, 0)) if place == recommended else state
        reached.append(state.light())
    return reached
