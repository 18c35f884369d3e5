"""Whether a partition that came from elsewhere is beyond chance, however hard its maker tried to fit this graph."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, entr

from core.fitting.blockstate import BlockState, Setting
from core.fitting.learning import Run
from core.fitting.meaning import Meaning
from core.judging.attempt import Attempt
from core.judging.chance import beats_chance
from core.searching.climb import Effort
from core.searching.evidence import naming
from core.searching.ladder import Rung
from core.searching.memory import FEW_GROUPS
from core.searching.score import NOISE_MARGIN, Scorer
from core.things.arrays import Floats
from core.things.guide import Guide, Labelling

HELD = 1 / 8  # of the information. It goes with the square of the overlap, and less where groups are clear
LEVEL = 1e-3  # of the test that a partition is related to the groups that it leads to


class Judgement(NamedTuple):
    """`evidence` is in nats, over one group."""

    evidence: float
    beyond_chance: bool
    beyond_chance_if_fixed: bool


def judge(meaning: Meaning, scorer: Scorer, labels: Labelling, effort: Effort, rng: np.random.Generator) -> Judgement:
    """Of the `labels` of all the nodes of a graph, as `meaning` and `scorer` have it. With `effort` and `rng`.

    The evidence pays for naming every node's group. So it is a term of the Bayes factor over all partitions, whose mean
    in a random graph is 1: no search for a good partition can make it large. Labels that were fixed without a look at
    the edges need not pay that.
    """
    graph, (codes, names) = meaning.graph, labels
    present = np.unique(codes[meaning.linked])
    if len(present) <= graph.side_count:
        return Judgement(0.0, False, False)
    number = np.zeros(len(names), np.int32)
    number[present] = np.arange(len(present))
    setting = Setting(graph, scorer.corrects_first, rng, effort.schedule.control)
    state = BlockState.of(setting, number[codes], len(present))
    counts, rung = state.counts(), Rung.of(state)
    attempt = Attempt(meaning, effort, rng, math.inf)
    is_beyond = beats_chance(scorer, rung, effort.schedule, rng)
    is_beyond = is_beyond and attempt.is_beyond_shared_noise(scorer, state.assignment, counts)
    if not is_beyond and len(names) <= FEW_GROUPS:
        is_beyond = _holds_faint_groups(attempt, scorer.corrects_first, labels)
    return Judgement(rung.evidence, is_beyond, is_beyond or rung.evidence - naming(counts) > NOISE_MARGIN)


def _holds_faint_groups(attempt: Attempt, degree_corrected: bool, labels: Labelling) -> bool:
    """Faint groups do not pay for their naming, not even the true ones. Only the sum over all partitions shows them.

    So belief propagation starts from the labels. They pass if it reaches groups that beat chance, and they hold a
    good part of what can be known of those: about half of the overlap.
    """
    guide = Guide.of(labels, None, attempt.meaning.graph.side)
    assert guide
    found = attempt.guided(guide, degree_corrected, None, None)
    if not found.structured or not isinstance(found.finding.witness, Run):
        return False
    linked, fit = attempt.meaning.linked, found.finding.levels[0]
    marginals, given = fit.marginals[linked].astype(float), np.eye(fit.groups)[guide.labels[linked]]
    held, known = (_information(rows.T @ marginals) - _of_sides(attempt) for rows in (given, marginals))
    return bool(held > known * HELD and chdtrc((fit.groups - 1) ** 2, 2 * len(given) * held) < LEVEL)


def _information(table: Floats) -> float:
    """The mutual information of a `table` of counts."""
    shares = table / table.sum()
    return float(entr(shares.sum(axis=0)).sum() + entr(shares.sum(axis=1)).sum() - entr(shares).sum())


def _of_sides(attempt: Attempt) -> float:
    side = attempt.meaning.graph.side
    return 0.0 if side is None else _information(np.diag(np.bincount(side[attempt.meaning.linked])).astype(float))
