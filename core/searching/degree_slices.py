"""Dissolve the groups that a search has made only because hubs cannot be linked twice. See `fitting.saturation`."""

import itertools
from collections.abc import Iterator

import numpy as np

from core.fitting.blockstate import BlockState
from core.searching.ladder import STIR, Rung
from core.searching.scales import SHARP, Finest, with_sharpness
from core.searching.score import Scorer
from core.things.arrays import Array

MOST_GROUPS = 32
GAP = 1.25  # between the mean degrees of two groups, one of which may be a slice of the other
LOWEST_SHARE = 1 / 3  # of the nodes, at least, are in the groups that stay


def without_slices(scorer: Scorer, found: Finest) -> Finest:
    """What was `found` on the graph of `scorer`, or its groups of lowest degree alone if those score better.

    A real graph has levels in any case, so it changes only if all its groups but a few distinct ones are slices.
    """
    peak = found.rung
    if not scorer.saturates or peak.groups > MOST_GROUPS or peak.evidence <= 0 or peak.state.setting.control.expired():
        return found
    rungs = [Rung.of(state) for state in itertools.islice(dissolutions(peak.state), None if found.is_sharp else 1)]
    rungs = [rung for rung in rungs if rung.evidence > max(peak.evidence - scorer.degrees.crowding, 0)]
    rungs = [rung for rung in rungs if found.is_sharp or with_sharpness(rung)[1] > SHARP]
    if not rungs:
        return found
    best = max([peak, *rungs], key=lambda rung: rung.evidence + scorer.levelling(rung.state.assignment))
    return found if best is peak else Finest(best, True, found.peaks)


def dissolutions(state: BlockState) -> Iterator[BlockState]:
    """`state` without the groups above each gap in their mean degrees, the lowest gap first."""
    return (_dissolved(state, stay) for stay in _lowest_groups(state))


def _lowest_groups(state: BlockState) -> list[Array]:
    """For each gap in the groups' mean degrees, the lowest first: whether each group is below it."""
    counts = state.counts()
    degrees = (counts.out_share + counts.in_share) / counts.sizes
    ordered = np.sort(degrees)
    below = [degrees <= last for last in ordered[:-1][ordered[1:] > GAP * ordered[:-1]]]
    return [
        stay
        for stay in below
        if stay.sum() >= state.setting.graph.fewest_groups
        and (counts.on_side @ (counts.sizes * stay) >= LOWEST_SHARE * (counts.on_side @ counts.sizes)).all()
    ]


def _dissolved(state: BlockState, stay: Array) -> BlockState:
    """The other groups' nodes are scattered over those that `stay`, and then find their own."""
    setting, assignment = state.setting, state.assignment
    for on_side in state.counts().on_side:
        leave = (on_side & ~stay)[assignment]
        assignment[leave] = setting.rng.choice(np.flatnonzero(on_side & stay), np.count_nonzero(leave))
    scattered = BlockState.of(setting, (np.cumsum(stay) - 1)[assignment], int(stay.sum()))
    return scattered.moved("blocks", (1, *STIR), keep_all=True)
