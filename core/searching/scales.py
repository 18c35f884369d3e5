"""Which of the partitions between the finest and one group are natural, and which one a person most likely wants.

Each has the information I that the group at one end of an edge gives about the other, and the entropy H of an end's
group. Joining groups loses both. The slope ΔI / ΔH says how distinct they were, and a natural level is one below which
the slope jumps.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import entr

from core.fitting.blockstate import Aim, BlockState, Setting
from core.searching.ladder import (
    SHRINK,
    STIR,
    THOROUGH_UP_TO,
    Peaks,
    Rung,
    descend,
    has_settled,
    sharpened,
    small_communities,
)
from core.searching.memory import FEW_GROUPS
from core.things.arrays import Floats
from core.things.counts import Counts
from core.things.fit import Fit, Merge, coarse_groups

JUMP = 1.4  # of the slope
SHARP = 0.4  # planted groups come to 0.45 and more, and the finest groups of real graphs to 0.3 and less
PATTERNED, CUT_PATTERNED = 0.15, 0.35  # see Rung.patterned. Real graphs have 0.5 and more
DISTINCT = 3.0  # nats of evidence for each nat of naming. The finest groups of real graphs come to about 1 and less
CLEAR_COMMUNITIES = 0.3  # in modularity
NEGLIGIBLE = 16  # a natural level is at least one group in this many below the last
SIDED = 0.45  # two sides without an edge within them have a modularity of −0.5
KNEE = 0.9
MODULARITY = 2.0  # its weight beside the knee
LEVEL_STEP = 0.75  # of the groups. Finer than the ladder's, since the knee is one of these rungs
COARSER_LEVELS = 3  # beside the finest, the shortest and the recommended


class Finest(NamedTuple):
    """The finest level."""

    rung: Rung
    is_sharp: bool  # whether its groups are as distinct as planted ones
    peaks: Peaks  # all that was tried
    aim: Aim = "blocks"  # that of the model which suits it


def finest(setting: Setting) -> Finest:
    """Find it in `setting`."""
    communities = Rung.of(BlockState.one_group(setting)) if setting.control.expired() else small_communities(setting)
    alone = Peaks(communities, communities.state, [communities], communities)
    if setting.control.expired():
        return Finest(communities, False, alone)
    if setting.graph.edge_count <= THOROUGH_UP_TO or not _are_independent(communities):
        return _judged(descend(setting, communities))
    found = _judged(alone)
    return found if found.is_sharp or setting.control.expired() else _judged(descend(setting, communities))


def _are_independent(rung: Rung, patterned: float = PATTERNED) -> bool:
    """Whether these are many communities, and the edges between them look random."""
    return rung.evidence > 0 and rung.groups >= FEW_GROUPS and rung.modularity > 0 and rung.patterned <= patterned


def _as_communities(peak: Rung) -> Rung | None:
    """The peak near this one, if it is of independent communities with no pattern inside them.

    All edges between those share one rate. A rate for each block would only fit their noise.
    """
    setting = peak.state.setting
    if setting.graph.label_count > 1:
        return None
    peak = sharpened(peak, "communities")
    is_final = _are_independent(peak) and with_sharpness(peak)[1] > SHARP and not peak.state.has_opposed_halves()
    return peak if is_final else None


def _is_sharp(peak: Rung, sharpness: float, communities: Rung) -> bool:
    """Groups within groups, or in a ring, lose less by a step down. But small communities explain those."""
    explained = max(communities.evidence / peak.evidence, 0)
    if peak.groups < FEW_GROUPS and peak.state.setting.graph.label_count > 1:  # those are blind to labels
        explained = 1
    return sharpness >= 1 or sharpness * explained**2 > SHARP


def _agree(peak: Rung, communities: Rung) -> bool:
    """Two ways that come to about the same groups are near a true partition, however blurred the peak looks."""
    return 1 / 2 < communities.groups / peak.groups < 2 and communities.evidence > 0.9 * peak.evidence


def _judged(peaks: Peaks) -> Finest:
    """Only where the groups are distinct is there one right number of them, which is worth looking for."""
    peak = peaks.best
    if peak.evidence <= 0 or peak.state.setting.control.expired():
        return Finest(peak, False, peaks)
    # A rung cuts some communities in two, and their halves link in a pattern.
    if _are_independent(peak, CUT_PATTERNED) and (communities := _as_communities(peak)):
        return Finest(communities, True, peaks, "communities")
    if peak is not peaks.communities:
        peak, sharpness = with_sharpness(peak)
        leeway = 2 if peak.groups < FEW_GROUPS else 1  # among a few groups, one wrong cut blurs much
        if not _is_sharp(peak, leeway * sharpness, peaks.communities) and not _agree(peak, peaks.communities):
            return Finest(peak, False, peaks)
    aims: list[Aim] = ["communities", "blocks"] if peak.modularity > 0 else ["blocks"]
    was_sharp = False
    for aim in aims:
        finer = sharpened(peak, aim, once=was_sharp)
        if was_sharp and has_settled(peak, finer):
            return Finest(finer, True, peaks)
        finer, sharpness = with_sharpness(finer)
        is_sharp = _is_sharp(finer, sharpness, peaks.communities)
        if is_sharp or not was_sharp:  # a blurred pattern within distinct groups must not hide them
            peak, was_sharp = sharpened(finer, aim) if was_sharp else finer, is_sharp
    return Finest(peak, was_sharp, peaks)


def with_sharpness(peak: Rung) -> tuple[Rung, float]:
    """The share of the evidence of `peak` that a step down loses, over the share of the entropy.

    A step that gains is taken. In a real graph the finest groups are only just worth their cost, so the top is flat.
    """
    below, fewest = peak, peak.state.setting.graph.fewest_groups
    while below.groups > max(SHRINK * peak.groups + 1, fewest) or (below is peak and peak.groups > fewest):
        if not (step := peak.state.setting.control.in_time(partial(_step_below, below, int(SHRINK * peak.groups)))):
            return peak, 0.0
        below = step
        peak = below if below.evidence > peak.evidence else peak
    if below is peak:
        return peak, 1.0
    lost, naming = peak.evidence - below.evidence, peak.state.setting.linked_nodes * (peak.entropy - below.entropy)
    if peak.groups < FEW_GROUPS and lost > DISTINCT * naming:  # small groups beside a large one hold a small share
        return peak, 1.0
    return peak, lost / peak.evidence / max(1 - below.entropy / peak.entropy, 1e-9)


def _step_below(rung: Rung, lowest: int) -> Rung:
    return Rung.of(_joined_until(rung.state, "blocks", lowest).moved("blocks", STIR))


def jumps(counts: Counts, merges: Sequence[Merge]) -> Floats:
    """After each of the `merges` of the groups in `counts` but the last: the next slope over this one.

    The slopes are those of the convex hull, so that one cheap join among dear ones makes no level.
    """
    shares, lost = np.mean(counts.end_shares, axis=0), []
    for merge in merges:
        apart = entr(shares[merge.kept]) + entr(shares[merge.absorbed])
        shares[merge.kept] += shares[merge.absorbed]
        lost.append(1 + counts.edges.sum() * (apart - entr(shares[merge.kept])))
    slopes = isotonic_regression(np.divide([merge.cost + 1 for merge in merges], lost), weights=lost).x
    return np.asarray(slopes[1:] / slopes[:-1])


def natural_joins(setting: Setting, fit: Fit, also: int | None = None) -> Iterator[BlockState]:
    """The natural levels in `setting` that the merges of `fit` pass through, finest first. They are not yet refined.

    There is `also` one with that many groups, if it is coarser. They end when the time is up.
    """
    if fit.groups <= setting.graph.fewest_groups or setting.control.expired():
        return
    by_step = jumps(fit.counts, fit.merges)[: fit.groups - setting.graph.fewest_groups]
    by_jump = np.argsort(-by_step, kind="stable")[: np.count_nonzero(by_step > JUMP)]
    wanted = [also] if also and setting.graph.fewest_groups <= also < fit.groups else []
    counts = sorted(wanted + _apart((fit.groups - 1 - by_jump).tolist(), [fit.groups, *wanted]), reverse=True)
    for groups in counts:
        if setting.control.expired():
            return
        yield BlockState.of(setting, fit.coarse(groups)[fit.assignment], groups)


def adds_little(finer: Counts, coarser: Counts) -> bool:
    """Whether the knee of `ladder_with_knee` is higher at the `coarser` level than at the `finer`."""
    return coarser.information / finer.information - KNEE * coarser.entropy / finer.entropy > 1 - KNEE


def ladder_with_knee(top: Rung, peak: Rung) -> tuple[list[Rung], Rung]:
    """The rungs from `top` down to two groups, and the one to recommend.

    That is the one with the highest sum of two measures, each over its own best. The knee I − 0.9 (I* / H*) H, where
    the star marks the `peak` of the evidence, sees any pattern but leans to the fine. The modularity sees communities
    alone, and leans to the coarse.

    Joins by the likelihood can end with a core and a periphery where there are communities. So groups join as
    communities first, and by the likelihood only if that finds no clear ones.
    """
    ladders = [[top, *_rungs_below(top, "communities")] if top.state.setting.graph.side is None else [top]]
    if max(rung.modularity for rung in ladders[0]) < CLEAR_COMMUNITIES:
        ladders.append([top, *_rungs_below(top, "blocks")])
    rungs = list(itertools.chain(*ladders))
    # Two near-sides are there for all to see, so only what lies beyond them counts.
    given = min((rung for rung in rungs if rung.groups == 2), key=lambda rung: rung.modularity, default=top)
    sides = math.log(2) if given.modularity < -SIDED and top.groups > 2 else 0
    slope = KNEE * (peak.information - sides) / max(peak.entropy - sides, 1e-9)
    knees = np.array([rung.information - sides - slope * (rung.entropy - sides) for rung in rungs])
    modularities = np.array([max(rung.modularity, 0) for rung in rungs])
    best_modularity = max(modularities.max(), CLEAR_COMMUNITIES)
    best = int(np.argmax(knees / max(knees.max(), 1e-9) + MODULARITY * modularities / best_modularity))
    return ladders[best >= len(ladders[0])], rungs[best]


def _rungs_below(top: Rung, aim: Aim) -> list[Rung]:
    rungs, state, control, fewest = [], top.state, top.state.setting.control, top.state.setting.graph.fewest_groups
    while state.groups > fewest and not control.expired():
        control.report(f"looking for levels below {state.groups:,} groups", 0.7)
        state = _joined_until(state, aim, int(LEVEL_STEP * state.groups)).moved("blocks", (0, 0))
        rungs += [Rung.of(state)] if state.groups >= fewest else []
    return rungs


def _joined_until(state: BlockState, aim: Aim, lowest: int) -> BlockState:
    """Join groups until so many are left, but stop at a natural level on the way."""
    lowest = max(lowest, state.setting.graph.fewest_groups)
    merges = state.merge_order(lowest - 1, aim)
    by_step = jumps(state.counts(), merges)
    by_step[: state.groups // NEGLIGIBLE] = 1  # the very cheapest of many joins are always far cheaper than the rest
    groups = state.groups - 1 - int(by_step.argmax()) if by_step.max() > JUMP else lowest
    return state.renamed(coarse_groups(merges, state.groups, groups))


def are_near(groups: int, other: int) -> bool:
    """Whether levels of so many `groups` and of the `other` number would show much the same."""
    return min(groups, other) > LEVEL_STEP * max(groups, other)


def most_natural(rungs: Sequence[Rung], taken: Sequence[int]) -> list[Rung]:
    """A few of the `rungs`, which are finest first, with the largest jumps. None is near a count that is `taken`."""
    points = [(rung.information, rung.entropy) for rung in rungs] + [(0, 0)]
    slopes = [max(i - j, 1e-9) / max(h - k, 1e-9) for (i, h), (j, k) in itertools.pairwise(points)]
    by_jump = sorted(range(1, len(rungs)), key=lambda index: slopes[index - 1] / slopes[index])
    counts = _apart([rungs[index].groups for index in by_jump], taken)
    return [rung for rung in rungs if rung.groups in counts]


def _apart(counts: Sequence[int], taken: Sequence[int]) -> list[int]:
    """The first few numbers of groups that are near neither each other nor one that is taken."""
    chosen: list[int] = []
    for groups in counts:
        if len(chosen) < COARSER_LEVELS and not any(are_near(groups, other) for other in (*taken, *chosen)):
            chosen.append(groups)
    return chosen
