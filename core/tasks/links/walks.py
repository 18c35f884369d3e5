"""Short walks between two nodes, each weighted by 1 / degree for every node on its way.

No walk passes through either end, so the counts are the same whether or not the two are linked. Where there are more
walks than a `budget` allows, every n-th neighbour stands for n. So a hub costs no more than any other node.
"""

from typing import NamedTuple

import numpy as np

from core.kernels.compiled import int64, kernel
from core.kernels.draws import drawn, mixed
from core.kernels.gather import Rows
from core.kernels.top import keep_if_large
from core.things.arrays import Array, Floats, Ints

NOWHERE = -1
FAN = 8  # neighbours that a third step tries, at the least
_FAINT = 1e-30


class Walks(NamedTuple):
    """Each has a column for each pair."""

    between: Floats  # Σ Π 1 / k over the walks from end to end: a row each for 3, 4 and 5 steps
    onward: Floats  # for each end, the sum of its neighbours' degrees
    closed: Floats  # for each end, Σ Π 1 / k over the walks of 3 steps that come back to it


class Reach(NamedTuple):
    """Where the walks from one node have come to."""

    weight: Floats  # for every node. Zero except at the first few of `nodes`
    nodes: Ints


@kernel(allocates=False, inlined=True)
def place_of(rows: Rows, row: int, entry: int) -> int:
    """The slot of `entry` in this sorted `row` of `rows`, or NOWHERE."""
    low = int64(rows.offsets[row])
    count = rows.offsets[row + 1] - low
    while count > 1:
        half = count >> 1
        low += half * (rows.entries[np.uint64(low + half)] <= entry)
        count -= half
    return low if count and rows.entries[low] == entry else NOWHERE


@kernel(allocates=False, inlined=True)
def length_of(rows: Rows, row: int) -> int:
    """That of this `row` of `rows`."""
    return int64(rows.offsets[np.uint32(row + 1)] - rows.offsets[np.uint32(row)])


@kernel(allocates=False, inlined=True)
def sample_of(rows: Rows, row: int, most: int, salt: int) -> tuple[int, int, int]:
    """The start, stop and step of at `most` so many slots of this `row` of `rows`. `salt` varies the start."""
    start, stop = int64(rows.offsets[np.uint32(row)]), int64(rows.offsets[np.uint32(row + 1)])
    if stop - start <= most:
        return start, stop, int64(1)
    step = int64(np.uint32(stop - start - 1) // np.uint32(most)) + 1
    return start + drawn(mixed(salt * 1_000_003 + row), step)[1], stop, step


@kernel()
def are_listed(rows: Rows, source: Ints, target: Ints) -> Array:
    """Whether each `target` is in the row that its `source` has in `rows`."""
    listed = np.empty(len(source), np.bool_)
    for pair in range(len(source)):
        listed[pair] = place_of(rows, int64(source[pair]), int64(target[pair])) != NOWHERE
    return listed


@kernel()
def shared_neighbours(first: Rows, second: Rows, every: Rows, source: Ints, target: Ints, budget: int) -> Floats:
    """Σ_w a_uw b_vw / k_w and Σ_w a_uw b_vw / ln k_w, for each `source` u and `target` v, within `budget`.

    a and b are the values of the rows `first` and `second`, and k is the degree in `every`. The sums are resource
    allocation (Zhou, Lü and Zhang 2009) and the index of Adamic and Adar (2003). A third row has a_uv.
    """
    found = np.zeros((3, len(source)), np.float32)
    for pair in range(len(source)):
        short, long, one, other = first, second, int64(source[pair]), int64(target[pair])
        own = place_of(first, one, other) if len(first.values) else NOWHERE
        if own != NOWHERE:
            found[2, pair] = first.values[own]
        if length_of(short, one) > length_of(long, other):
            short, long, one, other = long, short, other, one
        slot, stop, step = sample_of(short, one, budget, other)
        while slot < stop:
            middle = int64(short.entries[slot])
            twin = place_of(long, other, middle)
            if twin != NOWHERE:
                value = step * (short.values[slot] * long.values[twin] if len(short.values) else 1.0)
                found[0, pair] += value / length_of(every, middle)
                found[1, pair] += value / np.log(length_of(every, middle))
            slot += step
    return found


@kernel(allocates=False, inlined=True)
def _spread(rows: Rows, node: int, weight: float, most: int, salt: int, reach: Reach, count: int) -> tuple[int, int]:
    """Share `weight` among at `most` so many neighbours of `node`. Returns how many `reach` lists, and the work."""
    slot, stop, step = sample_of(rows, node, most, salt)
    share, work = np.float32(weight * step / length_of(rows, node) + _FAINT), 0
    while slot < stop:
        other = np.uint32(rows.entries[np.uint64(slot)])
        reach.nodes[np.uint32(count)] = other
        count += reach.weight[other] == 0
        reach.weight[other] += share
        slot, work = slot + step, work + 1
    return count, work


@kernel(allocates=False)
def _two_steps(rows: Rows, node: int, avoided: int, budget: int, reach: Reach) -> tuple[int, int]:
    """Put Σ_a 1 / k_a, over the walks `node`–a–z, at each z of `reach`. Returns how many z, and how many walks."""
    slot, stop, step = sample_of(rows, node, budget // 2, avoided)
    count, walks, waiting = int64(0), 0, (stop - slot + step - 1) // step
    while slot < stop:
        middle = int64(rows.entries[slot])
        if middle != avoided:
            most = budget if length_of(rows, middle) * waiting <= budget else budget // waiting
            count, work = _spread(rows, middle, step, most, node, reach, count)
            budget, walks = budget - work, walks + step * length_of(rows, middle)
        slot, waiting = slot + step, waiting - 1
    reach.weight[node] = reach.weight[avoided] = 0
    return count, walks


@kernel(allocates=False, inlined=True)
def _arriving(rows: Rows, node: int, most: int, salt: int, reach: Reach) -> float:
    """The weight that one more step brings to `node`, from at `most` so many of its neighbours."""
    slot, stop, step = sample_of(rows, node, most, salt)
    total = 0.0
    while slot < stop:
        total += reach.weight[np.uint32(rows.entries[np.uint64(slot)])]
        slot += step
    return total * step


@kernel(allocates=False, inlined=True)
def _leaving(rows: Rows, reach: Reach, count: int) -> None:
    """Turn the weight at each node into what each of its edges carries on."""
    for node in reach.nodes[:count]:
        reach.weight[np.uint32(node)] /= np.float32(length_of(rows, int64(node)))


@kernel(allocates=False, inlined=True)
def _clear(reach: Reach, count: int) -> None:
    for node in reach.nodes[:count]:
        reach.weight[np.uint32(node)] = 0


@kernel(allocates=False, inlined=True)
def _overlap(rows: Rows, near: Reach, count: int, far: Reach) -> float:
    """The walks of four steps, from those of two steps from either end, which are `_leaving`."""
    four = 0.0
    for node in near.nodes[:count]:
        four += near.weight[np.uint32(node)] * far.weight[np.uint32(node)] * length_of(rows, int64(node))
    return four


@kernel(allocates=False, inlined=True)
def _bridged(rows: Rows, near: Reach, count: int, far: Reach, budget: int, salt: int) -> float:
    """As `_overlap`, of five steps."""
    five, step = 0.0, count * FAN // budget + 1
    most = budget * step // max(count, 1)
    for place in range(drawn(mixed(salt), step)[1], count, step):
        weight = near.weight[np.uint32(near.nodes[place])]
        if weight:
            five += step * weight * _arriving(rows, int64(near.nodes[place]), most, salt, far)
    return five


@kernel(allocates=False)
def _count_walks(rows: Rows, source: Ints, target: Ints, budget: int, one: Reach, other: Reach, found: Floats) -> None:
    for pair in range(len(source)):
        u, v = int64(source[pair]), int64(target[pair])
        from_u, walks_u = _two_steps(rows, u, v, budget, one)
        from_v, walks_v = _two_steps(rows, v, u, budget, other)
        _leaving(rows, one, from_u)
        _leaving(rows, other, from_v)
        trust_u = (walks_v + 1.0) ** 2 / ((walks_u + 1.0) ** 2 + (walks_v + 1.0) ** 2)  # the fewer, the more exact
        at_v, at_u = _arriving(rows, v, 4 * budget, u, one), _arriving(rows, u, 4 * budget, v, other)
        found[0, pair] = trust_u * at_v + (1 - trust_u) * at_u
        near, count, far = (one, from_u, other) if from_u <= from_v else (other, from_v, one)
        found[1, pair], found[2, pair] = (
            _overlap(rows, near, count, far),
            _bridged(rows, near, count, far, budget, u + v),
        )
        found[3, pair], found[4, pair] = walks_u, walks_v
        found[5, pair], found[6, pair] = _arriving(rows, u, budget, v, one), _arriving(rows, v, budget, u, other)
        _clear(one, from_u)
        _clear(other, from_v)


def _reaches(rows: Rows, budget: int) -> list[Reach]:
    return [Reach(np.zeros(len(rows.offsets) - 1, np.float32), np.empty(2 * budget, np.int32)) for _ in range(2)]


def count_walks(rows: Rows, source: Ints, target: Ints, budget: int) -> Walks:
    """Those in `rows` of each `source` and its `target`. Each step looks at about as many edges as `budget`, at most.

    The walks from the two ends meet in the middle.
    """
    found, (one, other) = np.empty((7, len(source)), np.float32), _reaches(rows, budget)
    _count_walks(rows, source, target, budget, one, other, found)
    return Walks(found[:3], found[3:5], found[5:])


@kernel(allocates=False)
def _keep_heaviest(rows: Rows, node: int, reach: Reach, count: int, others: Ints, weights: Floats) -> None:
    kept = int64(0)
    for other in reach.nodes[:count]:
        weight = reach.weight[np.uint32(other)]
        if weight > weights[-1] and other != node and place_of(rows, node, int64(other)) == NOWHERE:
            kept = keep_if_large(others, weights, kept, other, weight)


@kernel(allocates=False)
def _find_nearest(
    rows: Rows, nodes: Ints, budget: int, two: Reach, three: Reach, others: Ints, weights: Floats
) -> None:
    for place in range(len(nodes)):
        node = int64(nodes[place])
        count, onward = _two_steps(rows, node, node, budget, two)[0], int64(0)
        for middle in two.nodes[:count]:
            weight = two.weight[np.uint32(middle)]
            if weight:
                onward = _spread(rows, int64(middle), weight, FAN * budget // count, node, three, onward)[0]
        _keep_heaviest(rows, node, two, count, others[0, place], weights[0, place])
        _keep_heaviest(rows, node, three, onward, others[1, place], weights[1, place])
        _clear(two, count)
        _clear(three, onward)


def nearest(rows: Rows, nodes: Ints, count: int, budget: int) -> tuple[Ints, Floats]:
    """For each of the `nodes`, the `count` strangers in `rows` to which most walks lead, and those walks' weights.

    Both are (2 steps, 3 steps) × nodes × count. A weight of zero marks an empty place. `budget` bounds two steps.
    """
    others, weights = np.zeros((2, len(nodes), count), np.int32), np.zeros((2, len(nodes), count), np.float32)
    two, three = _reaches(rows, FAN * budget)
    _find_nearest(rows, nodes, budget, two, three, others, weights)
    return others, weights
