"""Belief propagation takes one model for true. But other fits are about as good, and they place nodes otherwise.

A rival fit's groups are paired one to one with the fit's own, so that most nodes agree. The others have moved.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.kernels.few import sort_candidates
from core.things.arrays import Array, Floats, Ints
from core.things.fit import NO_GROUP, Fit, Memberships
from core.things.scores import UNKNOWN, confusion, fullest_rows, matching

# A node's chance of moving is its own record in R rivals, with the weight R / (R + PRIOR_RIVALS). The rest is the
# record of its group and that of all nodes, in equal parts. benchmarks/certainty.py shows that this holds.
PRIOR_RIVALS = 1.5
TIE = 0.01  # marginals this close may change places in another run
LEAST_LEAD = 0.01  # the share of its lead that a node's own group always keeps
SAMPLED_NODES = 50_000


def with_rivals(fit: Fit, rivals: Sequence[Ints], linked: Array) -> Fit:
    """`fit` with its stability, and with probabilities that allow for the assignments of its `rivals`.

    Only the `linked` nodes count. Without rivals, the fit is the one fixed point that any start leads to.
    """
    found = fit.memberships
    if not rivals:
        return replace(fit, stability=_untied_share(found, linked))
    moved, destinations = zip(*(_moves(found, rival, linked) for rival in rivals), strict=True)
    own = found.probability
    # The marginals have foreseen a move to a group that is nearly as likely.
    surprises = [has * (own - _probability_of(found, to)) for has, to in zip(moved, destinations, strict=True)]
    record, trust = np.mean(surprises, axis=0), len(rivals) / (len(rivals) + PRIOR_RIVALS)
    by_group = np.bincount(found.assignment, record) / np.maximum(np.bincount(found.assignment, linked), 1)
    doubt = trust * record + (1 - trust) * (by_group[found.assignment] + record[linked].mean()) / 2
    # What a node loses goes first to where one rival put it, but never so much that this group overtakes its own.
    shifted = np.minimum(trust * record, surprises[0] / 2) * (destinations[0] != NO_GROUP)
    tempered = _tempered(found, own * (1 - doubt * linked), destinations[0], shifted)
    return replace(fit, memberships=tempered, stability=1 - float(np.mean(moved, axis=0)[linked].mean()))


def _untied_share(found: Memberships, linked: Array) -> float:
    sample = found.probabilities[np.flatnonzero(linked)[:: 1 + len(found) // SAMPLED_NODES]]
    return float(np.mean(1 / np.count_nonzero(sample >= sample.max(axis=1, keepdims=True) - TIE, axis=1)))


def _moves(found: Memberships, rival: Ints, linked: Array) -> tuple[Array, Ints]:
    """Whether the `rival` has moved each node, and to which other group. Where it only cuts a group, to none."""
    table = confusion(np.where(linked, rival, UNKNOWN), found.assignment, found.groups)
    rival = np.where(linked, rival, 0)
    partner = matching(table)
    destination = np.where(partner == UNKNOWN, fullest_rows(table.T), partner)[rival]
    has_moved = linked & (partner[rival] != found.assignment)
    return has_moved, np.where(has_moved & (destination != found.assignment), destination, NO_GROUP)


def _probability_of(found: Memberships, groups: Ints) -> Floats:
    return np.asarray(np.einsum("nk,nk->n", found.probabilities, found.columns == groups[:, None]))


def _tempered(found: Memberships, own: Floats, destination: Ints, shifted: Floats) -> Memberships:
    """Each node's probabilities, scaled until that of its group is about `own`. Its group stays the likeliest.

    Its `destination` gets the share `shifted`. What is left over is spread evenly over the groups of its side.
    """
    rows, is_destination = found.probabilities * (1 - shifted[:, None]), found.columns == destination[:, None]
    candidates = None if found.candidates is None else found.candidates.copy()
    if candidates is not None:  # a new candidate takes the last one's place
        is_new = (destination != NO_GROUP) & ~is_destination.any(axis=1)
        candidates[is_new, -1], rows[is_new, -1], is_destination[is_new, -1] = destination[is_new], 0, True
    rows += is_destination * shifted[:, None]
    even = 1 / found.choices
    lead = np.maximum(found.probability * (1 - shifted) - even, 1e-9)
    kept = np.clip((own - even) / lead, LEAST_LEAD, 1)
    rows = (rows * kept[:, None]).astype(np.float32)
    if candidates is None:
        return replace(found, probabilities=rows + found.spread(1 - kept))
    sort_candidates(candidates, rows)
    return replace(found, probabilities=rows, candidates=candidates)
