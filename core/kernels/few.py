"""Belief propagation over each node's few likeliest groups, so that an edge costs the same for any number of groups.

It starts from a partition, in which node k is in group g_k. A node's cost of joining group a takes its neighbours as
certain. The messages then correct for their doubt (Decelle et al. 2011, with the states cut to a few):

    ψ^i_a ∝ exp(−cost_a) Π_k f^k_a,    f^k_a = Σ_b c_ab ψ^(k→i)_b / c_(a g_k),    ψ^(i→k) ∝ ψ^i / f^k

c_ab is the posterior mean of the block's rate. A node with one candidate sends f = 1, and is never visited again.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from core.kernels.blocks import THREADED_SLOTS, Blocks, Links, add_neighbours, count_of, ends_between, part_of
from core.kernels.compiled import int64, kernel, prange
from core.kernels.draws import mixed
from core.kernels.layout import PARTS
from core.kernels.moves import HOPELESS, Mover, cost_of_joining, list_candidates
from core.kernels.prices import COMMUNITIES, PLAIN, Pricing
from core.things.arrays import Floats, Ints
from core.things.fit import LIKELIEST_FEW, NO_GROUP

WIDE_NEAR, WIDE_FAR = 12, 8  # as in a move, but a node has this one look
UNLIKELY = 1e-6  # a smaller share of a message is left out


class Doubts(NamedTuple):
    """Each array has a column for each of a node's few candidates. The first is its group in the partition."""

    candidates: Ints
    log_priors: Floats  # −cost
    marginals: Floats
    messages: Floats  # for each slot, from the neighbour. The first candidate has what the others leave
    factors: Floats  # for each part, those of the node at hand
    weights: Floats  # for each part, that node's marginal before it is normalised


def find_doubts(
    links: Links, blocks: Blocks, pricing: Pricing, seed: int, group_of: Ints, pieces: Iterable[Links] | None = None
) -> Doubts:
    """The candidates of each node of `links` in the partition `group_of`, and their costs under `pricing`.

    `blocks` are the partition's counts, and `seed` makes the draws. A node without edges has no candidate.
    With `pieces` of the links, a node that is in none of them has only its own group, with no probability.
    """
    shape, most_slots = (len(group_of), LIKELIEST_FEW), int(np.diff(links.offsets).max())
    doubts = Doubts(
        np.full(shape, NO_GROUP, np.int32),
        np.full(shape, -np.inf, np.float32),
        np.zeros(shape, np.float32),
        np.zeros((links.offsets[-1], LIKELIEST_FEW), np.float32),
        np.empty((PARTS, most_slots, LIKELIEST_FEW), np.float32),
        np.empty((PARTS, 16)),
    )
    doubts.candidates[links.first :, 0], mover = group_of[links.first :], Mover.ready(blocks, group_of)
    for piece in pieces or [links]:
        _shortlist(piece, blocks, pricing, seed, mover, doubts)
    _anchor(doubts, links.first, len(blocks.sizes))
    return doubts


@kernel()
def _anchor(doubts: Doubts, first: int, groups: int) -> None:
    """Take the rivals from the node of each group whose best rival is the furthest behind."""
    surest = np.full(groups, -1)
    for node in range(first, len(doubts.candidates)):
        group = doubts.candidates[node, 0]
        if surest[group] < 0 or doubts.log_priors[node, 1] < doubts.log_priors[surest[group], 1]:
            surest[group] = node
    for node in surest:
        for rank in range(1, LIKELIEST_FEW * (node >= 0)):
            doubts.candidates[node, rank] = NO_GROUP


@kernel(allocates=False)
def _shortlist_part(
    part: int, links: Links, blocks: Blocks, pricing: Pricing, seed: int, mover: Mover, doubts: Doubts
) -> None:
    group_of, tally, listed, drawn = mover.group_of, mover.tallies[part], mover.listed[part], mover.candidates[part]
    for step in range(len(links.cuts)):
        for node in range(max(links.cuts[step, part], links.first), links.cuts[step, part + 1]):
            candidates, logs, own = doubts.candidates[node], doubts.log_priors[node], int64(group_of[node])
            candidates[0], logs[0], doubts.marginals[node, 0] = own, 0, 1
            count = list_candidates(links, group_of, node, mixed(seed + node), WIDE_NEAR, WIDE_FAR, drawn)
            if count == 1:
                continue
            columns, staying = listed[: add_neighbours(links, group_of, node, tally, listed, 0)], 0.0
            for group in drawn[:count]:
                cost = cost_of_joining(links, blocks, pricing, node, own, int64(group), tally, columns)
                staying = cost if group == own else staying
                if group != own and staying - cost > max(logs[-1], -HOPELESS):
                    _insert(candidates, logs, group, staying - cost)
            for column in columns:
                tally[column] = 0


@kernel(allocates=False, inlined=True)
def _insert(candidates: Ints, logs: Floats, group: int, log: float) -> None:
    place = LIKELIEST_FEW - 1
    while place > 1 and logs[place - 1] < log:
        candidates[place], logs[place], place = candidates[place - 1], logs[place - 1], place - 1
    candidates[place], logs[place] = group, log


@kernel(parallel=True)
def _shortlist(links: Links, blocks: Blocks, pricing: Pricing, seed: int, mover: Mover, doubts: Doubts) -> None:
    for turn in prange(PARTS):
        _shortlist_part(part_of(turn), links, blocks, pricing, seed, mover, doubts)


@kernel(allocates=False, inlined=True)
def _channels(links: Links, slot: int) -> tuple[int, int]:
    """Where those of the pair in this slot stand in `kind_channels`."""
    kind = links.kind[slot] if len(links.kind) else 0
    return links.kind_offsets[kind], links.kind_offsets[kind + 1]


@kernel(allocates=False, inlined=True)
def _edges(links: Links, blocks: Blocks, pricing: Pricing, slot: int, group: int, other: int) -> float:
    """c_ab of the pair in this slot is this over `_room`, but for a factor that depends on a alone."""
    if pricing.kind == COMMUNITIES:  # of a graph without labels
        ends = blocks.ends[group, 0] + blocks.ends[group, -1] * blocks.directed
        inner = ends_between(blocks, group, group, 0) / (2.0 * ends * ends) if group == other else 0.0
        return max(inner, pricing.background[0])
    edges, prior = 1.0, 2 if group == other and not blocks.directed else 1  # one edge
    for entry in range(*_channels(links, slot)):
        edges *= count_of(blocks, group, other * blocks.channels + links.kind_channels[entry]) + prior
    return edges


@kernel(allocates=False, inlined=True)
def _room(links: Links, blocks: Blocks, pricing: Pricing, slot: int, other: int) -> float:
    room = 1.0
    if pricing.kind == COMMUNITIES:
        return room
    for entry in range(*_channels(links, slot)):
        end = (links.kind_channels[entry] ^ 1) & blocks.directed
        room *= blocks.sizes[other] if pricing.kind == PLAIN else blocks.ends[other, end] + 1
    return room


@kernel(allocates=False, inlined=True)
def _list_factors(
    links: Links, blocks: Blocks, pricing: Pricing, slot: int, mine: Ints, doubts: Doubts, factors: Floats
) -> None:
    """f^k_a, for each group a of `mine`."""
    theirs, message = doubts.candidates[np.uint32(links.neighbour[slot])], doubts.messages[slot]
    stays, room = 1.0, _room(links, blocks, pricing, slot, int64(theirs[0]))
    for rank in range(len(mine)):
        factors[rank] = 0
    for their_rank in range(1, LIKELIEST_FEW):
        if message[their_rank] > UNLIKELY:
            other, stays = int64(theirs[their_rank]), stays - message[their_rank]
            share = message[their_rank] * room / _room(links, blocks, pricing, slot, other)
            for rank in range(len(mine)):
                factors[rank] += share * _edges(links, blocks, pricing, slot, int64(mine[rank]), other)
    for rank in range(len(mine)):
        staying = _edges(links, blocks, pricing, slot, int64(mine[rank]), int64(theirs[0]))
        factors[rank] = max(stays, 1e-6) + factors[rank] / staying


@kernel(allocates=False, inlined=True)
def _is_in_doubt(doubts: Doubts, node: int) -> bool:
    return bool(doubts.candidates[np.uint32(node), 1] != NO_GROUP)


@kernel(allocates=False, inlined=True)
def _weigh(node: int, count: int, part: int, links: Links, blocks: Blocks, pricing: Pricing, doubts: Doubts) -> None:
    """Put ψ^i, over its largest entry, in the part's weights, and keep the factors."""
    begin, top = links.offsets[node], -np.inf
    weights, products = doubts.weights[part, :count], doubts.weights[part, LIKELIEST_FEW:]
    for rank in range(count):
        weights[rank], products[rank] = doubts.log_priors[node, rank], 1.0
    for slot in range(np.uint32(begin), np.uint32(links.offsets[node + 1])):
        if _is_in_doubt(doubts, links.neighbour[slot]):
            factors = doubts.factors[part, slot - begin]
            _list_factors(links, blocks, pricing, slot, doubts.candidates[node, :count], doubts, factors)
            for rank in range(count):
                products[rank] *= factors[rank]
                if not 1e-100 < products[rank] < 1e100:
                    weights[rank], products[rank] = weights[rank] + math.log(products[rank]), 1.0
    for rank in range(count):
        weights[rank] += math.log(products[rank])
        top = max(top, weights[rank])
    for rank in range(count):
        weights[rank] = math.exp(weights[rank] - top)


@kernel(allocates=False, inlined=True)
def _reply(node: int, count: int, part: int, links: Links, doubts: Doubts) -> None:
    """ψ^(i→k), for each neighbour k that is in doubt too."""
    begin, weights = links.offsets[node], doubts.weights[part]
    for slot in range(begin, links.offsets[node + 1]):
        if _is_in_doubt(doubts, links.neighbour[slot]):
            factors, message, norm = doubts.factors[part, slot - begin], doubts.messages[links.opposite[slot]], 0.0
            for rank in range(count):
                message[rank] = np.float32(weights[rank]) / factors[rank]
                norm += message[rank]
            for rank in range(count):
                message[rank] *= 1 / norm


@kernel(allocates=False)
def _update(first: int, last: int, part: int, links: Links, blocks: Blocks, pricing: Pricing, doubts: Doubts) -> float:
    """Returns the squared change of the marginals."""
    squared, weights = 0.0, doubts.weights[part]
    for node in range(max(first, links.first), last):
        if not _is_in_doubt(doubts, node):
            continue
        count, norm = 0, 0.0
        for rank in range(LIKELIEST_FEW):
            count += doubts.candidates[node, rank] != NO_GROUP
        _weigh(node, count, part, links, blocks, pricing, doubts)
        _reply(node, count, part, links, doubts)
        for rank in range(count):
            norm += weights[rank]
        for rank in range(count):
            squared += (weights[rank] / norm - doubts.marginals[node, rank]) ** 2
            doubts.marginals[node, rank] = weights[rank] / norm
    return squared


@kernel(parallel=True)
def propagate_few(links: Links, blocks: Blocks, pricing: Pricing, doubts: Doubts) -> float:
    """Update once each node of `links` that has `doubts`, and return the squared change of the marginals.

    `blocks` and `pricing` give the rates.
    """
    cuts, squared, shares = links.cuts, 0.0, np.empty(PARTS)
    for step in range(len(cuts)):
        first, last = cuts[step, 0], cuts[step, PARTS]
        if links.offsets[last] - links.offsets[first] < THREADED_SLOTS:
            squared += _update(first, last, int64(0), links, blocks, pricing, doubts)
            continue
        for turn in prange(PARTS):
            part = part_of(turn)
            shares[part] = _update(cuts[step, part], cuts[step, part + 1], part, links, blocks, pricing, doubts)
        for part in range(PARTS):
            squared += shares[part]
    return squared


@kernel(allocates=False)
def sort_candidates(candidates: Ints, marginals: Floats) -> None:
    """Put each node's `candidates` in the order of its falling `marginals`."""
    for node in range(len(candidates)):
        groups, shares = candidates[node], marginals[node]
        for rank in range(1, LIKELIEST_FEW):
            while rank and shares[rank] > shares[rank - 1]:
                groups[rank], groups[rank - 1] = groups[rank - 1], groups[rank]
                shares[rank], shares[rank - 1] = shares[rank - 1], shares[rank]
                rank -= 1
