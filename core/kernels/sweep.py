"""The one belief-propagation sweep. Direction, labels, degree correction and priors are all its inputs."""

import math
from typing import NamedTuple

import numpy as np

from core.kernels.compiled import kernel, prange
from core.kernels.layout import LOOKAHEAD, PARTS
from core.kernels.vector import (
    IN_FLIGHT,
    SMALLEST_PACKED,
    add_outer,
    at_least,
    exp2,
    filled,
    largest,
    load,
    log2_of_mantissa,
    prefetch,
    split,
    store,
    times,
    total,
    width_of,
)
from core.things.arrays import Array, Floats, Index, Ints

KEPT = 128  # incoming factors that a node keeps between its two passes; a hub works the rest out again
SUMS = 4  # vectors that a part returns: how far Σψ, Σθ_out ψ and Σθ_in ψ moved, and the squared change
SMALLEST_BELIEF = 2.0**-70  # floors keep products clear of denormal numbers, which are very slow
SMALLEST_WEIGHT = 2.0**-100
SMALLEST_EXPONENT = -90.0
LN2 = math.log(2)


class Wiring(NamedTuple):
    offsets: Ints
    opposite: Ints
    kind: Ints
    cuts: Ints
    weights: Floats  # nodes × (θ_out, θ_in), or one column for both; no rows if every θ is 1
    log_priors: Array  # log₂, a row for each node or one for all
    threaded_slots: int  # a smaller step is not worth threads


class Rules(NamedTuple):
    matrices: Array  # for each kind of edge, sender's group × receiver's group
    shortcut: Array  # where the one matrix is a diagonal plus equal rows: those two. Otherwise empty
    repulsion: Floats  # the field is repulsion @ Σθ_in ψ on θ_out, and Σθ_out ψ @ repulsion on θ_in
    safe_run: int  # how many factors can be multiplied without overflow
    power: float  # of the product of factors: 1 in a sparse graph
    damping: float  # the share of the old message in the new
    cavity: bool  # false sends marginals, which is mean field
    measure: bool  # whether to add up ln Z and the pair sums


class State(NamedTuple):
    messages: Array  # in each slot, the neighbour's marginal were this node absent
    marginals: Array
    field: Array  # two rows, in log₂ for each unit of θ_out and θ_in
    kept: Array  # this and the next two have a stretch for each part
    sums: Array
    pair_sums: Array


@kernel(allocates=False)
def _update(first: int, last: int, part: Index, wiring: Wiring, rules: Rules, state: State) -> float:
    """Update nodes first … last − 1, no two of them adjacent, and return their share of ln Z.

        ψ^i_a ∝ prior_a exp(−θ_i h_a) Π_k m^k_a^power,   m^k = ψ^(k→i) @ matrix,   ψ^(i→k) ∝ ψ^i / m^k

    The share is ln Z^i + θ_i h·ψ^i, less power × ln Z^ik for each neighbour k that is yet to be updated.
    """
    offsets, opposite, kind, _, weights, log_priors, _ = wiring
    matrices, shortcut, _, safe_run, power, damping, cavity, measure = rules
    messages, marginals, field, kept, sums, pair_sums = state
    width = width_of(matrices)
    ahead = np.uint32(min(LOOKAHEAD, IN_FLIGHT // width))
    own_kept, own_pairs = part * (len(kept) // PARTS), part * (len(pair_sums) // PARTS)
    zero, one = filled(marginals, 0), filled(marginals, 1)
    moved = moved_out = moved_in = squared = start = pull = zero
    out_weight = in_weight = np.float32(1)
    shift, reusable, bare = np.float32(0), False, cavity and not damping and not measure
    log_z, node_z, edge_z = 0.0, 1.0, 1.0

    for node in range(first, last):
        begin, end = np.uint32(offsets[node]), np.uint32(offsets[node + 1])  # unsigned: no check for negative indices
        product, exponent, run = one, zero, 0
        for slot in range(begin, end):
            if run == safe_run:
                product, carried = split(product)
                exponent, run, reusable = exponent + carried, 0, False
            if len(shortcut):
                factor = load(messages, slot) * load(shortcut, 0) + load(shortcut, 1)
            else:
                factor = times(load(messages, slot), matrices, kind[slot] * width if len(kind) else 0)
            store(kept, own_kept + np.minimum(np.int64(slot - begin), KEPT), factor)
            product, run = product * factor, run + 1
        if power != 1:
            product, carried = split(product)
            product, exponent = one, (exponent + carried + log2_of_mantissa(product)) * power

        # Nodes of equal degree stand together, so most can reuse the last one's prior and field.
        if len(weights) and (weights[node, 0] != out_weight or weights[node, -1] != in_weight):
            out_weight, in_weight, reusable = weights[node, 0], weights[node, -1], False
        if not reusable:
            pull = load(field, 0) * out_weight + load(field, 1) * in_weight
            exponent = exponent + load(log_priors, node if len(log_priors) > 1 else 0) - pull
            shift = largest(exponent)
            start = exp2(at_least(exponent - shift, SMALLEST_EXPONENT))
            reusable = len(log_priors) == 1 and power == 1 and bool(end - begin <= safe_run)
        weight = at_least(start * product, SMALLEST_WEIGHT)
        norm = total(weight)
        belief = at_least(weight / norm, SMALLEST_BELIEF)

        if bare and end - begin <= KEPT:  # most sweeps need nothing of the loop below, nor to wait for `norm`
            for slot in range(begin, end):
                prefetch(messages, opposite[slot + ahead], True)
                without = weight / load(kept, own_kept + np.int64(slot - begin))
                store(messages, opposite[slot], at_least(without / total(without), SMALLEST_PACKED))
            begin = end
        for slot in range(begin, end):
            prefetch(messages, opposite[slot + ahead], True)
            matrix = kind[slot] * width if len(kind) else 0
            if slot - begin < KEPT:
                without = belief / load(kept, own_kept + np.int64(slot - begin))
            else:
                without = belief / times(load(messages, slot), matrices, matrix)
            scale = total(without)
            reply = without / scale if cavity else belief
            if damping:
                reply = reply + (load(messages, opposite[slot]) - reply) * damping
            store(messages, opposite[slot], at_least(reply, SMALLEST_PACKED))
            if measure:
                add_outer(load(messages, slot), pair_sums, own_pairs + matrix, without)
                edge_z *= scale if opposite[slot] > np.int64(slot) else np.float32(1)  # type: ignore[assignment]
                if not 1e-200 < edge_z < 1e200:
                    log_z, edge_z = log_z + power * math.log(edge_z), 1.0

        if measure:
            log_z, node_z = log_z + LN2 * (np.float64(shift) + total(belief * pull)), node_z * norm
            if not 1e-200 < node_z < 1e200:
                log_z, node_z = log_z + math.log(node_z), 1.0
        change = belief - load(marginals, node)
        if damping:  # a hub pushes against itself through the field, so marginals need it too
            belief, change = belief - change * damping, change * (1 - damping)
        store(marginals, node, belief)
        moved, moved_out, moved_in = moved + change, moved_out + change * out_weight, moved_in + change * in_weight
        change = (change + 1) - 1  # rounds away what would be denormal when squared
        squared = squared + change * change

    store(sums, part * SUMS, moved)
    store(sums, part * SUMS + 1, moved_out)
    store(sums, part * SUMS + 2, moved_in)
    store(sums, part * SUMS + 3, squared)
    return log_z + math.log(node_z) + power * math.log(edge_z)


@kernel(allocates=False)
def _refresh_field(repulsion: Floats, mass: Floats, field: Floats) -> None:
    groups = len(repulsion)
    out_base = in_base = 0.0
    for a in range(groups):
        outward = inward = 0.0
        for b in range(groups):
            outward += repulsion[a, b] * mass[2, b]
            inward += repulsion[b, a] * mass[1, b]
        if a == 0:  # only differences matter, and they keep more digits in float32
            out_base, in_base = outward, inward
        field[0, a], field[1, a] = (outward - out_base) / LN2, (inward - in_base) / LN2


@kernel(allocates=False)
def _collect(parts: Index, by_part: Floats, into: Floats) -> None:
    """Add the parts' float32 sums to float64 totals, in a fixed order, and clear them."""
    stride = len(by_part) // PARTS
    for part in range(parts):
        for row in range(len(into)):
            for lane in range(into.shape[1]):
                into[row, lane] += by_part[part * stride + row, lane]
                by_part[part * stride + row, lane] = 0


@kernel(parallel=True)
def sweep(
    wiring: Wiring, rules: Rules, state: State, lanes: tuple[Floats, Floats, Floats], totals: Floats, pairs: Floats
) -> float:
    """Update every node once and return ln Z, less its field term, if `rules.measure`.

    `lanes` are the state's field, sums and pair sums as plain arrays. The parts' sums are added to
    `totals`, and their pair sums to `pairs`.
    """
    field, sums, pair_sums = lanes
    cuts, offsets = wiring.cuts, wiring.offsets
    shares = np.empty(PARTS)
    log_z, uncollected, parts_used = 0.0, 0, 1
    for step in range(len(cuts)):
        _refresh_field(rules.repulsion, totals, field)
        slots = offsets[cuts[step, PARTS]] - offsets[cuts[step, 0]]
        if slots < wiring.threaded_slots:
            log_z += _update(cuts[step, 0], cuts[step, PARTS], np.int64(0), wiring, rules, state)
            _collect(np.int64(1), sums, totals)
        else:
            for part in prange(PARTS):
                shares[part] = _update(cuts[step, part], cuts[step, part + 1], np.int64(part), wiring, rules, state)
            for part in range(PARTS):
                log_z += shares[part]
            _collect(np.int64(PARTS), sums, totals)
            parts_used = PARTS
        uncollected += slots
        if rules.measure and (uncollected > parts_used << 14 or step == len(cuts) - 1):
            _collect(np.int64(parts_used), pair_sums, pairs)
            uncollected, parts_used = 0, 1
    return log_z


@kernel(parallel=True)
def begin(offsets: Ints, neighbour: Ints, table: Array, choice: Ints, messages: Array, marginals: Array) -> None:
    """Give each node the row of `table` that it chooses, as its marginal and as all its messages."""
    for node in prange(len(choice)):
        store(marginals, node, load(table, choice[node]))
        for slot in range(offsets[node], offsets[node + 1]):
            store(messages, slot, at_least(load(table, choice[neighbour[slot]]), SMALLEST_PACKED))
