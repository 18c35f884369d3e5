"""Belief propagation near the point where it knows nothing, for several weightings of the edges at once.

There a message is one number, and follows the non-backtracking walk (Krzakala et al. 2013):

    x^(i→j) = s_i − w_ij x^(j→i),    s_i = Σ_(k∈∂i) w_ik x^(k→i)

Each lane has its own weights w. All messages move at once, so that w and −w find the same groups.
"""

from typing import NamedTuple

from core.kernels.compiled import kernel
from core.kernels.layout import LOOKAHEAD
from core.kernels.vector import load, prefetch, store
from core.things.arrays import Array, Ints


class Hints(NamedTuple):
    """Each array has rows of lanes."""

    messages: Array  # w x, so that w may change between steps. Two for each pair: from its first node, and back
    sums: Array  # s, for each node
    next_sums: Array
    weights: Array  # for each kind of pair, as are the next two
    products: Array  # Σ x^(i→j) x^(j→i), which is zero on average unless the two have found the same groups
    squares: Array  # the sum of those products' squares


@kernel(allocates=False)
def spread_hints(first: Ints, second: Ints, kind: Ints, hints: Hints, measure: bool) -> None:
    """Move the `hints` one step, on pairs with these `first` and `second` nodes and of this `kind`.

    It adds to the next sums, and with `measure` to the products and their squares.
    """
    messages, sums, next_sums = hints.messages, hints.sums, hints.next_sums
    for pair in range(len(first)):
        ahead = second[min(pair + LOOKAHEAD, len(second) - 1)]
        prefetch(sums, ahead, False)
        prefetch(next_sums, ahead, True)
        i, j, weight = first[pair], second[pair], load(hints.weights, kind[pair])
        onward = (load(sums, i) - load(messages, 2 * pair + 1) + 1e-6) - 1e-6  # or it would fade to denormal
        back = (load(sums, j) - load(messages, 2 * pair) + 1e-6) - 1e-6
        store(messages, 2 * pair, weight * onward)
        store(messages, 2 * pair + 1, weight * back)
        store(next_sums, i, load(next_sums, i) + weight * back)
        store(next_sums, j, load(next_sums, j) + weight * onward)
        if measure:
            product = (onward * back + 1e-6) - 1e-6
            store(hints.products, kind[pair], load(hints.products, kind[pair]) + product)
            store(hints.squares, kind[pair], load(hints.squares, kind[pair]) + product * product)
