"""The ladder: partitions from far too many groups down, by turns joining the cheapest pairs and moving single nodes.

It finds many clear groups, at a cost that hardly grows with their number.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from core.fitting.blockstate import Aim, BlockState, Setting
from core.searching.evidence import evidence
from core.things.counts import Counts

SHRINK = 0.65  # of the groups, from one rung to the next
STIR = (1, 0, 0)  # heats. A sweep that samples the posterior lets nodes leave a poor optimum before they settle
SETTLE = (1, 1, 0.5, 0, 0, 0)
THOROUGH_UP_TO = 200_000  # edges. Beyond, the search leaves out what seldom pays
JOINING_ROUNDS = 8  # each can take a third of the groups
ANNEAL = (1, 1, 1, 1, 0.6, 0.6, 0.3, 0.3, 0.1, 0, 0, 0, 0)


class Rung(NamedTuple):
    """A partition, and its scores."""

    state: BlockState
    evidence: float
    modularity: float
    information: float
    entropy: float
    patterned: float  # the share of the edges between groups that lie in blocks far fuller than chance makes them

    @classmethod
    def of(cls, state: BlockState) -> "Rung":
        """Score `state`."""
        counts = state.counts()
        return cls(
            state.light(), evidence(counts), counts.modularity, counts.information, counts.entropy, _patterned(counts)
        )

    @property
    def groups(self) -> int:
        """How many there are."""
        return self.state.groups


class Peaks(NamedTuple):
    """What a descent found."""

    best: Rung  # by its evidence
    shortest: BlockState  # by the flat model's description length
    tried: list[Rung]
    communities: Rung  # those that grew from single nodes


def small_communities(setting: Setting) -> Rung:
    """Those that grow from the single nodes of `setting`."""
    setting.control.report("looking for many groups", 0.1)
    return Rung.of(BlockState.by_modularity(setting))


def _patterned(counts: Counts) -> float:
    between, (out, into) = counts.sender != counts.receiver, (counts.out_share, counts.in_share)
    edges = counts.edges[between]
    expected = counts.exposures[between] * edges.sum() / max(counts.edges.sum() * (1 - out @ into), 1)
    return float(edges[edges > 1 + expected + 4 * np.sqrt(expected)].sum() / max(edges.sum(), 1))


def descend(setting: Setting, communities: Rung) -> Peaks:
    """Go down the ladder in `setting` until both the evidence and the description length have passed their best.

    The flat prior allows about √M groups, so twice that is too many unless the groups are very distinct. Those are
    nearly always `communities`, which therefore stand beside the rungs. With weights, M counts each node's heaviest.
    """
    edges = setting.links.near_offsets[-1] if setting.graph.weight_classes else setting.graph.edge_count
    cells = min(int(2 * math.sqrt(min(edges, setting.graph.edge_count))), setting.linked_nodes // 2)
    state = BlockState.one_group(setting).split(cells).moved("description", (1, 1, *STIR))
    rungs, lengths, first = [Rung.of(state)], [state.description_length()], state.groups
    while (
        state.groups > setting.graph.side_count and not _is_past_peaks(rungs, lengths) and not setting.control.expired()
    ):
        setting.control.report(f"joining {state.groups:,} groups", 0.6 - 0.4 * math.log(state.groups, first))
        state = step_down(state, "description", int(state.groups * SHRINK))
        rungs.append(Rung.of(state))
        lengths.append(state.description_length())
    shortest = rungs[lengths.index(min(lengths))].state
    tried = [*rungs, communities]
    return Peaks(max(tried, key=lambda rung: rung.evidence), shortest, tried, communities)


def _is_past_peaks(rungs: list[Rung], lengths: list[float]) -> bool:
    """Groups can be blurred beyond chance high up, and only come clear further down."""
    best = max(rung.evidence for rung in rungs)
    return best > max(rungs[-1].evidence, 0) and min(lengths) < lengths[-1]


def step_down(state: BlockState, aim: Aim, groups: int, *, keep_all: bool = False) -> BlockState:
    """The rung below `state` for this `aim`, of so many `groups`; or fewer, unless `keep_all`."""
    return state.joined_to(aim, groups).moved(aim, STIR, keep_all=keep_all)


def with_exactly(groups: int, state: BlockState) -> BlockState:
    """A good partition into this many `groups`, by splitting `state` or by going down from it."""
    if state.groups < SHRINK * groups:
        state = state.split(math.ceil(groups / SHRINK)).moved("blocks", STIR, keep_all=True)
    while state.groups < groups:  # a few more are wanted, so leave the rest as they are
        state = state.halved(groups - state.groups)
    while state.groups > groups:
        below = groups if state.setting.control.expired() else max(int(state.groups * SHRINK), groups)
        state = step_down(state, "blocks", below, keep_all=True)
    return state


def sharpened(rung: Rung, aim: Aim, *, once: bool = False) -> Rung:
    """The peak near `rung`. The rungs are far apart, and a step down may have joined groups that are distinct.

    So `recut` it for this `aim`, while that pays, or just `once`.
    """
    # A random cut can miss, so where that is cheap it has more tries.
    tries = 3 if aim == "communities" and rung.state.setting.graph.edge_count <= THOROUGH_UP_TO else 1
    while tries and not rung.state.setting.control.expired():
        if not (trial := rung.state.setting.control.in_time(partial(_recut_rung, rung, aim))):
            break
        tries -= once or has_settled(rung, trial) or trial.evidence <= rung.evidence
        rung = max(rung, trial, key=lambda option: option.evidence)
    return rung


def _recut_rung(rung: Rung, aim: Aim) -> Rung:
    return Rung.of(recut(rung.state, aim))


def recut(state: BlockState, aim: Aim) -> BlockState:
    """Split every group of `state` for this `aim`, and join again only while the evidence rises."""
    state = (state.bisected() if aim == "communities" else state.opposed()).moved(aim, (1, *STIR))
    for _ in range(2):
        state = joined_while_better(state, aim, lambda one: evidence(one.counts())).moved(aim, STIR)
    return state


def has_settled(before: Rung, after: Rung) -> bool:
    """Whether the number of groups is all but the same `before` and `after`."""
    return abs(after.groups - before.groups) <= before.groups // 100


def shortened(state: BlockState) -> BlockState:
    """The shortest description near `state`, by annealing."""
    state = joined_while_better(state, "description", lambda one: -one.description_length())
    return state.moved("description", ANNEAL)


def joined_while_better(state: BlockState, aim: Aim, score: Callable[[BlockState], float]) -> BlockState:
    """Join the groups of `state` that are cheapest for `aim`, as many at once as raises `score` most, while any do."""
    reached = score(state)
    for _ in range(JOINING_ROUNDS):
        if state.groups == state.setting.graph.side_count or state.setting.control.expired():
            break
        pairs, best, most = state.cheapest_joins(aim, max(state.groups // 3, 1)), state, reached
        while pairs and not state.setting.control.expired():
            trial = state.joined(pairs)
            if (value := score(trial)) > most:
                best, most = trial, value
            elif best is not state:
                break
            pairs = pairs.cheapest(len(pairs.first) // 2)
        if best is state:
            break
        state, reached = best, most
    return state
