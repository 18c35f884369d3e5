"""The one belief-propagation sweep. Direction, labels, degree correction and priors are all its inputs.

The equations are those of Decelle, Krzakala, Moore and Zdeborová (2011), "Asymptotic analysis of the stochastic block
model for modular networks and its algorithmic applications". Node k sends node i the message ψ^(k→i), and

    m^k_a     = Σ_b c_ab ψ^(k→i)_b                    the factor that it brings       `_factor`
    ψ^i_a     = n_a exp(−θ_i h_a) Π_k m^k_a / Z^i     the marginal                    `_gather_factors`, `_own_term`
    ψ^(i→k)_a ∝ ψ^i_a / m^k_a                         the message back                `_reply`
    h_a       = (1/N) Σ_k θ_k Σ_b c_ab ψ^k_b          the field of the absent edges   `_refresh_field`

A sweep that measures also adds up the terms of the free energy, which `fitting.beliefs` completes.
"""

import math
from typing import Any, NamedTuple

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

Lanes = Any  # a vector with a lane for each group, which exists only inside kernels
Slot = Any  # unsigned


class Wiring(NamedTuple):
    """The graph, and what is known of its nodes."""

    offsets: Ints
    opposite: Ints
    kind: Ints
    cuts: Ints
    weights: Floats  # nodes × (θ_out, θ_in), or one column for both; no rows if every θ is 1
    log_priors: Array  # log₂, a row for each node or one for all
    threaded_slots: int  # a smaller step is not worth threads


class Rules(NamedTuple):
    """The model, and how this sweep is to run."""

    matrices: Array  # for each kind of edge, sender's group × receiver's group
    shortcut: Array  # where the one matrix is a diagonal plus equal rows: those two. Otherwise empty
    repulsion: Floats  # the field is repulsion @ Σθ_in ψ on θ_out, and Σθ_out ψ @ repulsion on θ_in
    safe_run: int  # how many factors can be multiplied without overflow
    power: float  # of the product of factors: 1 in a sparse graph
    damping: float  # the share of the old message in the new
    cavity: bool  # false sends marginals, which is mean field
    measure: bool  # whether to add up ln Z and the pair sums


class State(NamedTuple):
    """What a sweep changes."""

    messages: Array  # in each slot, the neighbour's marginal were this node absent
    marginals: Array
    field: Array  # two rows, in log₂ for each unit of θ_out and θ_in
    kept: Array  # this and the next two have a stretch for each part
    sums: Array
    pair_sums: Array


class LogSum(NamedTuple):
    """The sum `logs` + ln `product`. Terms are multiplied in, since a logarithm for each would be slow."""

    logs: float
    product: float


@kernel(allocates=False, inlined=True)
def _plus_log(log_sum: LogSum, term: float) -> LogSum:
    product = log_sum.product * term
    if 1e-200 < product < 1e200:
        return LogSum(log_sum.logs, product)
    return LogSum(log_sum.logs + math.log(product), 1.0)


@kernel(allocates=False, inlined=True)
def _gather_factors(
    begin: Slot, end: Slot, kept_from: Index, wiring: Wiring, rules: Rules, state: State
) -> tuple[Lanes, Lanes]:
    """Π_k (m^k)^power over the slots begin … end − 1, as a product and its power of two. The factors are kept."""
    one = filled(state.marginals, 1)
    product, exponent, run = one, filled(state.marginals, 0), 0
    for slot in range(begin, end):
        if run == rules.safe_run:
            product, carried = split(product)
            exponent, run = exponent + carried, 0
        factor = _factor(slot, wiring, rules, state)
        store(state.kept, kept_from + np.minimum(np.int64(slot - begin), KEPT), factor)
        product, run = product * factor, run + 1
    if rules.power != 1:
        product, carried = split(product)
        product, exponent = one, (exponent + carried + log2_of_mantissa(product)) * rules.power
    return product, exponent


@kernel(allocates=False, inlined=True)
def _factor(slot: Slot, wiring: Wiring, rules: Rules, state: State) -> Lanes:
    """m^k, of the message that waits in this slot."""
    message = load(state.messages, slot)
    if len(rules.shortcut):
        return message * load(rules.shortcut, 0) + load(rules.shortcut, 1)
    return times(message, rules.matrices, wiring.kind[slot] * width_of(rules.matrices) if len(wiring.kind) else 0)


@kernel(allocates=False, inlined=True)
def _own_term(node: int, exponent: Lanes, pull: Lanes, log_priors: Array) -> tuple[Lanes, np.float32]:
    """n_a exp(−θ_i h_a) 2^exponent over its largest lane, and log₂ of that lane. `pull` is θ_i h in log₂."""
    logs = exponent + load(log_priors, node if len(log_priors) > 1 else 0) - pull
    shift = largest(logs)
    return exp2(at_least(logs - shift, SMALLEST_EXPONENT)), shift


@kernel(allocates=False, inlined=True)
def _prefetch_reply(slot: Slot, wiring: Wiring, state: State) -> None:
    ahead = np.uint32(min(LOOKAHEAD, IN_FLIGHT // width_of(state.marginals)))
    prefetch(state.messages, wiring.opposite[slot + ahead], True)


@kernel(allocates=False, inlined=True)
def _reply(begin: Slot, end: Slot, kept_from: Index, weight: Lanes, wiring: Wiring, state: State) -> None:
    """ψ^(i→k) for each neighbour k. `weight` is ψ^i before it is normalised, which this need not wait for."""
    for slot in range(begin, end):
        _prefetch_reply(slot, wiring, state)
        without = weight / load(state.kept, kept_from + np.int64(slot - begin))
        store(state.messages, wiring.opposite[slot], at_least(without / total(without), SMALLEST_PACKED))


@kernel(allocates=False, inlined=True)
def _reply_and_measure(
    begin: Slot, end: Slot, part: Index, belief: Lanes, edge_terms: LogSum, wiring: Wiring, rules: Rules, state: State
) -> LogSum:
    """As `_reply`, but for a hub too, and with damping, mean field or measuring as the rules ask.

    Measuring adds ψ^(k→i) ⊗ ψ^(i→k) / Z^ik to the pair sums, for the M-step. It adds −ln Z^ik to `edge_terms` at the
    end that is updated first, where Z^ik = Σ_ab c_ab ψ^(i→k)_a ψ^(k→i)_b. The other end reads that
    reply as it was rounded, with a sum that is not quite 1. Where all messages are alike the errors add up, and would
    pass for structure, so they are taken out.
    """
    messages, opposite, width = state.messages, wiring.opposite, width_of(state.marginals)
    rounding = filled(state.marginals, 0)
    kept_from, pairs_from = part * (len(state.kept) // PARTS), part * (len(state.pair_sums) // PARTS)
    for slot in range(begin, end):
        _prefetch_reply(slot, wiring, state)
        matrix = wiring.kind[slot] * width if len(wiring.kind) else 0
        if slot - begin < KEPT:
            without = belief / load(state.kept, kept_from + np.int64(slot - begin))
        else:
            without = belief / times(load(messages, slot), rules.matrices, matrix)
        inverse_z = total(without)
        reply = without / inverse_z if rules.cavity else belief
        if rules.damping:
            reply = reply + (load(messages, opposite[slot]) - reply) * rules.damping
        store(messages, opposite[slot], at_least(reply, SMALLEST_PACKED))
        if rules.measure:
            add_outer(load(messages, slot), state.pair_sums, pairs_from + matrix, without)
            is_first = opposite[slot] > np.int64(slot)
            edge_terms = _plus_log(edge_terms, inverse_z if is_first else 1.0)
            rounding = rounding + (load(messages, opposite[slot]) - reply) * np.float32(is_first)
    return LogSum(edge_terms.logs - total(rounding), edge_terms.product)


@kernel(allocates=False, inlined=True)
def _move_marginal(node: int, belief: Lanes, damping: float, marginals: Array) -> Lanes:
    """Store ψ^i, and return how far it moved."""
    change = belief - load(marginals, node)
    if damping:  # a hub pushes against itself through the field, so marginals need it too
        belief, change = belief - change * damping, change * (1 - damping)
    store(marginals, node, belief)
    return change


@kernel(allocates=False)
def _update(first: int, last: int, part: Index, wiring: Wiring, rules: Rules, state: State) -> float:
    """Update nodes first … last − 1, no two of them adjacent, and return their share of −N f.

    The share is ln Z^i + θ_i h·ψ^i, less power × ln Z^ik for each neighbour k that is yet to be updated.
    """
    offsets, weights, field = wiring.offsets, wiring.weights, state.field
    kept_from = part * (len(state.kept) // PARTS)
    moved = moved_out = moved_in = squared = own = pull = filled(state.marginals, 0)
    out_weight = in_weight = np.float32(1)
    shift, own_is_stale = np.float32(0), True
    bare = rules.cavity and not rules.damping and not rules.measure
    nodes_are_alike = len(wiring.log_priors) == 1 and rules.power == 1
    node_terms = edge_terms = LogSum(0.0, 1.0)

    for node in range(first, last):
        begin, end = np.uint32(offsets[node]), np.uint32(offsets[node + 1])  # unsigned: no check for negative indices
        product, exponent = _gather_factors(begin, end, kept_from, wiring, rules, state)

        # Nodes of equal degree stand together, so most can reuse the last one's prior and field.
        if len(weights) and (weights[node, 0] != out_weight or weights[node, -1] != in_weight):
            out_weight, in_weight, own_is_stale = weights[node, 0], weights[node, -1], True
        has_exponent = bool(end - begin > rules.safe_run)
        if own_is_stale or has_exponent:
            pull = load(field, 0) * out_weight + load(field, 1) * in_weight
            own, shift = _own_term(node, exponent, pull, wiring.log_priors)
            own_is_stale = has_exponent or not nodes_are_alike
        weight = at_least(own * product, SMALLEST_WEIGHT)
        norm = total(weight)
        belief = at_least(weight / norm, SMALLEST_BELIEF)

        if bare and end - begin <= KEPT:
            _reply(begin, end, kept_from, weight, wiring, state)
        else:
            edge_terms = _reply_and_measure(begin, end, part, belief, edge_terms, wiring, rules, state)
        if rules.measure:
            logs = node_terms.logs + LN2 * (np.float64(shift) + total(belief * pull))
            node_terms = _plus_log(LogSum(logs, node_terms.product), norm)

        change = _move_marginal(node, belief, rules.damping, state.marginals)
        moved, moved_out, moved_in = moved + change, moved_out + change * out_weight, moved_in + change * in_weight
        change = (change + 1) - 1  # rounds away what would be denormal when squared
        squared = squared + change * change

    for row, sums in enumerate((moved, moved_out, moved_in, squared)):
        store(state.sums, part * SUMS + row, sums)
    node_share = node_terms.logs + math.log(node_terms.product)
    return node_share + rules.power * (edge_terms.logs + math.log(edge_terms.product))


@kernel(allocates=False)
def _refresh_field(repulsion: Floats, mass: Floats, field: Floats) -> None:
    """h_a, apart for a node's θ_out and its θ_in."""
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
    """Update every node of `wiring` once, by the `rules`, in `state`. If measuring, return −N f less its field term.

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
    """Give each node the row of `table` that is its `choice`, in `marginals` and as all its `messages`.

    `offsets` and `neighbour` are the layout's.
    """
    for node in prange(len(choice)):
        store(marginals, node, load(table, choice[node]))
        for slot in range(offsets[node], offsets[node + 1]):
            store(messages, slot, at_least(load(table, choice[neighbour[slot]]), SMALLEST_PACKED))
