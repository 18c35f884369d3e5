"""The one test against chance: would a random graph with the same degrees give groups that fit as well?"""

import math
from dataclasses import replace

import numpy as np

from core.fitting.degrees import rewired
from core.fitting.learning import Run, Schedule
from core.fitting.likelihood import parameter_count
from core.searching.score import NOISE_MARGIN, TIE, UNSETTLED, Scorer
from core.searching.selection import Effort, Search

REWIRINGS = 4


def beats_chance(
    scorer: Scorer, run: Run, schedule: Schedule, rng: np.random.Generator, *, shown: int = 1, learnt: bool = True
) -> bool:
    """Whether a fit shows more structure than a random graph would.

    Parameters
    ----------
    scorer, run
        The graph, and the fit to it.
    schedule, rng
        For fits to rewired copies, which set the margin where hubs could account for the gain.
    shown
        The number of groups that the spectrum shows, if it was asked.
    learnt
        False if the model was given and held. Nothing was then fitted to the noise, and by Markov's inequality a random
        graph gives a likelihood ratio above e^x at most once in e^x times.
    """
    if run.model.groups == 1:
        return False
    if not learnt:
        return scorer.gain(run) > NOISE_MARGIN
    lead = lead_over_chance(scorer, run, shown)
    if lead <= 0:
        return False
    hubs_matter = scorer.degree_corrected is not False and not _is_assortative(scorer, run) and scorer.degrees.uneven
    if not hubs_matter or lead > scorer.degrees.crowding:
        return True
    return _beats_rewired_copies(scorer, run, lead, _margin(scorer, run, shown), schedule, rng)


def lead_over_chance(scorer: Scorer, run: Run, shown: int) -> float:
    """By how many nats a learnt `run` passes what chance seldom gives, when the spectrum has `shown` groups."""
    graph, groups, structure = scorer.graph, run.model.groups, scorer.structure(run)
    if 1 < shown < groups:  # asking for more groups than the graph holds must not hide those that it does
        structure += (parameter_count(graph, groups) - parameter_count(graph, shown)) / 2
    return structure - _margin(scorer, run, shown)


def _margin(scorer: Scorer, run: Run, shown: int) -> float:
    """Small graphs make triangles scarce and hubs apart, so chance favours disassortative groups."""
    luck = TIE * (shown == 1) if _is_assortative(scorer, run) else NOISE_MARGIN
    return luck + UNSETTLED * scorer.graph.node_count


def _is_assortative(scorer: Scorer, run: Run) -> bool:
    return bool(run.model.modularity @ scorer.graph.label_edges > 0)


def _beats_rewired_copies(
    scorer: Scorer, run: Run, lead: float, margin: float, schedule: Schedule, rng: np.random.Generator
) -> bool:
    schedule.control.report("comparing with random graphs", 0.9)
    effort, groups = Effort(replace(schedule, control=schedule.control.quiet())), run.model.groups
    by_chance = []
    for _ in range(REWIRINGS):
        copy = Scorer(rewired(scorer.graph, rng), None)
        fit = Search(copy, groups, groups, effort, rng).fit(groups, run.model.degree_corrected)
        by_chance.append(max(copy.structure(fit), 0))
        typical = float(np.mean(by_chance))
        if not typical < lead < 4 * typical + 3 * margin:  # further copies would not change the verdict
            break
    return lead > 1.1 * typical + 3 * math.sqrt(typical)
