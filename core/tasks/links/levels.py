"""Three block models of a graph, from fine to coarse. Hidden links judge them, so they need no polish and no test."""

import math

import numpy as np

from core.fitting.blockstate import BlockState, Setting
from core.fitting.learning import Schedule
from core.fitting.meaning import Weights, interpret
from core.searching.climb import Effort
from core.searching.ladder import descend, small_communities, step_down
from core.searching.memory import FEW_GROUPS, ladder_memory
from core.searching.score import Scorer
from core.searching.search import Search
from core.tasks.links.blocks import Level, level_of, one_group
from core.tasks.links.ties import Ties
from core.things.arrays import Ints
from core.things.control import Control

LEVELS = 3
LADDER_UP_TO = 1_000_000  # edges. Beyond, the ladder would take most of the time, so communities do if there are any
APART = 3  # the factor between the numbers of groups of two levels of the ladder


def fit_levels(ties: Ties, weights: Weights, rng: np.random.Generator, control: Control) -> list[Level]:
    """Those of `ties` with their `weights`. `rng` makes the draws, and `control` can cut the search short."""
    found: list[Ints] = []
    if not control.expired():
        setting = Setting(interpret(ties.graph, weights, keep_hubs=True).graph, True, rng, control)
        found = [] if control.expired() else _partitions(setting)
    levels = [level_of(ties, assignment) for assignment in (found[:1] if control.expired() else found)]
    levels = levels or [one_group(ties)]
    return [levels[0], levels[len(levels) // 2], levels[-1]]


def _partitions(setting: Setting) -> list[Ints]:
    """The ladder's rung of highest evidence, between a finer and a coarser one. Faint groups take the whole search."""
    graph, control, scorer = setting.graph, setting.control, Scorer(setting.graph, True)
    if not scorer.has_short_cycles:
        return _searched(setting, scorer, graph.node_count)
    communities = small_communities(setting)
    if control.expired():
        return [communities.state.assignment]
    if graph.edge_count > LADDER_UP_TO and communities.evidence > 0:
        return _joined_communities(communities.state)
    peaks = descend(setting, communities)
    best = peaks.best.state
    if control.expired():
        return [best.assignment]
    fine = min(peaks.tried, key=lambda rung: abs(math.log(rung.groups / best.groups / APART))).state
    if peaks.best.evidence <= 0:
        return [fine.assignment, *_searched(setting, scorer, FEW_GROUPS)]
    coarse = step_down(best, "description", max(best.groups // APART, graph.fewest_groups))
    return [state.assignment for state in (fine, best, coarse)]


def _joined_communities(state: BlockState) -> list[Ints]:
    found = [state.assignment]
    while len(found) < LEVELS and not state.setting.control.expired():
        state = step_down(state, "communities", max(state.groups // APART, state.setting.graph.fewest_groups))
        found.append(state.assignment)
    return found


def _searched(setting: Setting, scorer: Scorer, max_groups: int) -> list[Ints]:
    graph = setting.graph
    if setting.control.expired():
        return []
    search = Search(
        scorer, Effort(Schedule.usual(graph, setting.control), restarts=1), setting.rng, ladder_memory(graph)
    )
    levels = search.up_to(min(max_groups, graph.node_count)).levels
    return [fit.assignment for fit in (levels if len(levels) <= LEVELS else (*levels[:2], levels[-1]))]
