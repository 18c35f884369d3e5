"""The one test against chance: would a random graph with the same degrees give groups that fit as well?

It stands apart from the evidence, whose priors are not those of a simple graph with fixed degrees.
benchmarks/calibration.py shows how rarely a random graph passes.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.fitting.blockstate import Setting
from core.fitting.degrees import rewired
from core.fitting.learning import Run, Schedule
from core.fitting.likelihood import parameter_count
from core.searching.climb import Climb, Effort
from core.searching.ladder import Rung
from core.searching.scales import finest
from core.searching.score import NOISE_MARGIN, TIE, UNSETTLED, Scorer
from core.searching.starts import Starts
from core.things.graph import Graph

REWIRINGS = 4


def beats_chance(
    scorer: Scorer,
    witness: Run | Rung,
    schedule: Schedule,
    rng: np.random.Generator,
    *,
    shown: int = 1,
    learnt: bool = True,
) -> bool:
    """Whether a fit shows more structure than a random graph would.

    Parameters
    ----------
    scorer, witness
        The graph, and the fit to it.
    schedule, rng
        For fits to rewired copies, which set the margin where hubs could account for the gain.
    shown
        The number of groups that the spectrum shows, if it was asked.
    learnt
        False if the model was given and held, so that nothing was fitted to the noise.
    """
    if isinstance(witness, Rung):
        # Among many groups some are always communities, which does not show that the gain is not the hubs'.
        lead, hubs_matter = witness.evidence - NOISE_MARGIN, True
    elif not learnt:
        return scorer.gain(witness) > NOISE_MARGIN
    else:
        lead, hubs_matter = lead_over_chance(scorer, witness, shown), not _is_assortative(scorer, witness)
    if lead <= 0:
        return False
    if not hubs_matter or scorer.degree_corrected is False or not scorer.degrees.uneven:
        return True
    if lead > scorer.degrees.crowding:
        return True
    schedule.control.report("comparing with random graphs", 0.95)
    quiet = replace(schedule, control=schedule.control.quiet())

    def by_chance() -> float:
        return _structure_like(witness, rewired(scorer.graph, rng, quiet.control), quiet, rng)

    # A search that is cut short would find too little in a copy.
    return bool(schedule.control.in_time(lambda: _beats_copies(lead, by_chance)))


def lead_over_chance(scorer: Scorer, run: Run, shown: int) -> float:
    """By how many nats a learnt `run` passes what chance seldom gives, when the spectrum has `shown` groups.

    Small graphs make triangles scarce and hubs apart, so chance favours disassortative groups.
    """
    graph, groups, structure = scorer.graph, run.model.groups, scorer.structure(run)
    if (
        graph.side_count < shown < groups
    ):  # asking for more groups than the graph holds must not hide those that it does
        structure += (parameter_count(graph, groups) - parameter_count(graph, shown)) / 2
    luck = TIE * (shown <= graph.side_count) if _is_assortative(scorer, run) else NOISE_MARGIN
    # Many clear groups of a few nodes have more affinities than edges, but the evidence knows that those are alike.
    by_evidence = scorer.evidence(run) - scorer.explained_by_degrees(run) - NOISE_MARGIN
    return max(structure - luck, by_evidence) - UNSETTLED * graph.node_count


def _is_assortative(scorer: Scorer, run: Run) -> bool:
    return bool(run.model.modularity @ scorer.graph.label_edges > 0)


def _structure_like(witness: Run | Rung, copy: Graph, schedule: Schedule, rng: np.random.Generator) -> float:
    """What the search that found the witness finds in a random copy."""
    if isinstance(witness, Rung):
        return finest(Setting(copy, True, rng, schedule.control)).rung.evidence
    scorer, groups = Scorer(copy, None), witness.model.groups
    climb = Climb(scorer, Starts.for_groups(copy, groups, rng, schedule.control), Effort(schedule), groups, groups)
    return scorer.structure(climb.fit(groups, witness.model.degree_corrected).run)


def _beats_copies(lead: float, by_chance: Callable[[], float]) -> bool:
    found = []
    for _ in range(REWIRINGS):
        found.append(max(by_chance(), 0))
        typical = float(np.mean(found))
        if not typical < lead < 4 * typical + 3 * NOISE_MARGIN:  # further copies would not change the verdict
            break
    spread = float(np.std(found, ddof=len(found) > 1))
    return lead > 1.1 * typical + 3 * max(spread, math.sqrt(typical))
