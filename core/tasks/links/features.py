"""What is known of a pair of nodes, apart from whether they are linked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from core.tasks.links.noise import noise_rate
from core.tasks.links.ties import Layer, Pairs, Ties, lengths
from core.tasks.links.walks import are_listed, count_walks, shared_neighbours
from core.things.arrays import Floats

BUDGET = 512  # edges that one step of a pair's walks may look at


class Features(NamedTuple):
    """Of some pairs."""

    columns: Floats  # pairs × features
    noise: Floats  # λ for each hidden link. See `noise`
    degree_product: Floats

    @classmethod
    def joined(cls, parts: Iterable["Features"]) -> "Features":
        """The `parts`, one after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def degree_product(ties: Ties, pairs: Pairs) -> Floats:
    """The source's out-degree times the target's in-degree in `ties`, as if each of the `pairs` were absent."""
    own = ties.has(pairs) - 0.5  # so that one end without links does not hide the other's
    return np.asarray((lengths(ties.out, pairs.source) - own) * (lengths(ties.into, pairs.target) - own))


def features_of(ties: Ties, layers: Sequence[Layer], pairs: Pairs, log_rates: Floats) -> Features:
    """Those of oriented `pairs`, each as if it were no link of `ties` and their `layers`.

    `log_rates` are the block model's, as levels × pairs.
    """
    graph, every = ties.graph, ties.neighbours
    is_tied = are_listed(every, *pairs)
    degrees = np.array([lengths(every, end) - is_tied for end in pairs], np.float32)
    allocation, adamic_adar, _ = shared_neighbours(every, every, every, *pairs, BUDGET)
    walks, both = count_walks(every, *pairs, BUDGET), np.maximum(degrees, 0.5).prod(axis=0)
    product = degree_product(ties, pairs)
    of_ends: list[Floats] = [degrees, walks.onward / np.maximum(degrees, 1), walks.closed / np.maximum(degrees, 1)]
    of_pair = [product, allocation, adamic_adar, allocation / both, walks.between[0], *walks.between / both]
    of_pair += [*log_rates, np.log(product) + log_rates.mean(axis=0)]
    for rows, totals in layers:
        shared, _, own = shared_neighbours(rows, rows, every, *pairs, BUDGET)
        of_ends.append(np.round([totals[end] - own for end in pairs], 3) / np.maximum(degrees, 1))
        of_pair.append(shared)
    is_return = graph.directed and ties.has(pairs.turned())
    if graph.directed:
        of_pair += [np.asarray(is_return), *_of_direction(ties, pairs, product)]
    elif graph.side is None:  # neither end comes first, so each has the place that its degree gives it
        of_ends = [np.where(degrees[0] <= degrees[1], values, values[::-1]) for values in of_ends]
    if graph.directed and graph.side is not None:
        of_pair.append((graph.side[pairs.source] == 1) | (graph.side[pairs.target] == 0))
    noise = noise_rate(ties, degrees.prod(axis=0), allocation + walks.between[0], is_return)
    return Features(np.vstack([*of_ends, *of_pair], dtype=np.float32).T, noise, product)


def _of_direction(ties: Ties, pairs: Pairs, product: Floats) -> list[Floats]:
    """The degrees in and out, each kind of common neighbour, and the walks u → a ← b → v and two steps longer."""
    is_link, ways = ties.has(pairs), (ties.out, ties.into)
    degrees = [lengths(ties.out, pairs.source) - is_link, lengths(ties.into, pairs.target) - is_link]
    degrees += [lengths(ties.into, pairs.source), lengths(ties.out, pairs.target)]
    shared = [shared_neighbours(one, other, ties.neighbours, *pairs, BUDGET)[0] for one in ways for other in ways]
    walks = count_walks(ties.alternating, pairs.source, pairs.target + np.int32(ties.graph.node_count), BUDGET).between
    return [*np.array(degrees, np.float32), *shared, walks[0], walks[0] / product, walks[2] / product]
