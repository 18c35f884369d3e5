"""How heavy each edge is for its two nodes. A node's overall size makes all its edges heavy, and is no group."""

from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from core.kernels.sizes import predict_from_sizes
from core.things.arrays import Array, Floats, Ints, distinct, sums
from core.things.graph import Graph
from core.things.weight_classes import Sizes

TIED = 1e-14  # relative. Sums and changes of unit move a weight's last digits
SIZES_SHOW = 3.0  # standard errors
MOST_BANDS, BAND_EDGES = 256, 100
GRID = 8192  # cells of expectation. Tables by cell spare each edge a search
SLOPES = (0.3, 3.0)  # a flat stretch must not blow its noise up


class Ranking:
    """The `chosen` edges of `graph`, in the order of their weights.

    If directed, a node has a size for each end. With an `assignment`, sizes are what the groups leave unexplained.
    """

    def __init__(self, graph: Graph, chosen: Array | slice, assignment: Ints | None = None) -> None:
        weight, self._node_count = graph.edges.weights_or_ones()[chosen], graph.node_count * (1 + graph.directed)
        source, target = graph.source[chosen], graph.target[chosen]
        self._source, self._target = source, target + graph.node_count * graph.directed
        self._block = None if assignment is None else blocks_of_edges(source, target, assignment, graph.directed)
        self._order = np.argsort(weight)
        self.ordered = ordered = weight[self._order]
        is_new = ordered[1:] - ordered[:-1] > TIED * np.abs(ordered[1:])
        self.steps = np.flatnonzero(np.r_[True, is_new, True])  # where each run of equal weights starts, and the end

    def __len__(self) -> int:
        return len(self.ordered)

    def at_steps(self, shares: Floats) -> Ints:
        """The places in the order that are nearest to these `shares` of the edges, and split no tie."""
        wanted = shares * len(self)
        above = np.searchsorted(self.steps, wanted).clip(1, len(self.steps) - 1)
        below, above = self.steps[above - 1], self.steps[above]
        return np.asarray(np.where(wanted - below < above - wanted, below, above))

    def classes(self, shares: Floats, beyond_sizes: bool) -> Ints:
        """Each edge's class, by its rank among all or `beyond_sizes`. The classes end at these `shares`."""
        if beyond_sizes:
            return self._classes_beyond_sizes(shares)
        classes, lengths = np.empty(len(self), np.uint8), np.diff(np.r_[0, self.at_steps(shares), len(self)])
        classes[self._order] = np.repeat(np.arange(len(lengths), dtype=np.uint8), lengths)
        return classes

    @cached_property
    def scores(self) -> Floats:
        """The normal score of each edge's rank. Ties fall at random, so that counts look like real numbers."""
        return self._scores_at(np.random.default_rng(0).random(len(self))[self._order] if self._has_ties else 0.5)

    @property
    def _has_ties(self) -> bool:
        return len(self.steps) <= len(self)

    def _scores_at(self, place_in_tie: Floats | float) -> Floats:
        lengths, scores = np.diff(self.steps), np.empty(len(self), np.float32)
        ranks = np.repeat(self.steps[:-1] + 0.5, lengths) + place_in_tie * np.repeat(lengths - 1, lengths)
        scores[self._order] = ndtri(ranks / len(self))
        return scores

    @cached_property
    def _deviations(self) -> Floats:
        return self._less_block_means(self.scores)

    def _less_block_means(self, scores: Floats) -> Floats:
        if self._block is None:
            return scores
        block = distinct(self._block)[1]
        return scores - (sums(block, scores) / np.bincount(block)).astype(np.float32)[block]

    @cached_property
    def _degrees(self) -> Floats:
        return self._by_node(None)

    def _by_node(self, values: Floats | None) -> Floats:
        out, into = (np.bincount(ends, values, self._node_count) for ends in (self._source, self._target))
        return np.asarray(out + into, float)

    @cached_property
    def _trend(self) -> Floats:
        """The part of the deviations that follows ln k_i + ln k_j, as counts of chance meetings do; or none."""
        logs = np.log(np.maximum(self._degrees, 1), dtype=np.float32)
        trend = logs[self._source] + logs[self._target]
        trend -= trend.mean(dtype=float)
        if (squares := float(np.square(trend).sum(dtype=float))) < 1e-9 * len(self):
            return np.zeros_like(trend)
        # The noise of broken ties would hide a trend in a few repeated rows.
        scores = self._less_block_means(self._scores_at(0.5)) if self._has_ties else self._deviations
        products = float((trend * scores).sum(dtype=float))
        is_clear = abs(products) > SIZES_SHOW * scores.std() * squares**0.5
        return np.asarray(trend * np.float32(products / squares if is_clear else 0))

    @cached_property
    def _variances(self) -> tuple[float, float]:
        """That of the deviations from the trend, and the covariance of two at one node, unless chance explains it."""
        rest, linked = self._deviations - self._trend, self._degrees > 1
        variance, degrees = float(np.square(rest).mean(dtype=float)), self._degrees[linked]
        products = float(((self._by_node(rest) ** 2 - self._by_node(np.square(rest)))[linked] / degrees).sum())
        is_clear = products > SIZES_SHOW * variance * np.sqrt(2 * (1 - 1 / degrees).sum())
        return variance, products / float((degrees - 1).sum()) if is_clear else 0.0

    @property
    def size_variance(self) -> float:
        """That of a node's size, on the scale of the scores."""
        return self._variances[1] + float(np.square(self._trend).mean(dtype=float)) / 2 if len(self.steps) > 2 else 0.0

    @property
    def sizes(self) -> Sizes:
        """Whether some nodes' edges are heavier than others', as a large country's trade is."""
        return "none" if not self.size_variance else "overall" if self._block is None else "within_groups"

    def _classes_beyond_sizes(self, shares: Floats) -> Ints:
        """Each edge's class by its rank among the edges that their nodes' sizes make about as heavy.

        Without groups, a weight is any function that rises with s_i + s_j, plus noise of any shape. Each edge is left
        out of its own nodes' sizes, or they would swallow it.
        """
        variance, covariance = self._variances
        covariance = float(np.clip(covariance, 1e-6, 0.49 * variance + 1e-6))
        noise = np.float32(max(variance - 2 * covariance, 1e-6))

        def predicted(scores: Floats, noises: Floats) -> tuple[Floats, Floats]:
            ends = self._source, self._target, self._node_count
            means, doubts = predict_from_sizes(*ends, scores - self._trend, noises, covariance)
            return means + self._trend, doubts

        expected, doubt = predicted(self._deviations, np.full(len(self), noise))
        band, fitted, slopes = _bands(expected, self._deviations)
        if self._block is None:  # one step of Gauss and Newton, for sizes that add up under the curve that was found
            expected, doubt = predicted(expected + (self.scores - fitted) / slopes, noise / slopes**2)
            doubt *= slopes**2
            band, fitted, _ = _bands(expected, self.scores)
        surprise = (self.scores - fitted) / np.sqrt(noise + doubt)
        keys = band + (0.5 + surprise / (2 + 2 * np.abs(surprise))).astype(float)  # by band, and then by surprise
        sizes = np.bincount(band)
        places = (np.cumsum(sizes) - sizes)[:, None] + np.rint(sizes[:, None] * shares).astype(int)
        cuts = np.r_[np.sort(keys), np.inf][places]
        classes = np.zeros(len(self), np.uint8)
        for cut in cuts.T:
            classes += keys >= cut[band]
        return classes


def blocks_of_edges(source: Ints, target: Ints, assignment: Ints, directed: bool) -> Ints:
    """For each edge from `source` to `target`, a × q + b by `assignment`. Unless `directed`, a ≤ b."""
    sender, receiver = assignment[source], assignment[target]
    if not directed:
        sender, receiver = np.minimum(sender, receiver), np.maximum(sender, receiver)
    return np.asarray(sender * (assignment.max() + np.int64(1)) + receiver)


def _bands(expected: Floats, scores: Floats) -> tuple[Ints, Floats, Floats]:
    """Each edge's band of like expectation, a fit of the scores that rises through the bands, and its slope there.

    Bands in which the scores fall are pooled. Sizes cannot explain that, and groups of unlike size can.
    """
    lowest, step = float(expected.min()), max(float(np.ptp(expected)), 1e-6) / GRID
    cell = ((expected - lowest) / step).astype(np.int32)
    edges, totals = np.bincount(cell), sums(cell, scores)
    middles = lowest + step * (np.arange(len(edges)) + 0.5)
    count = np.clip(len(scores) // BAND_EDGES, 2, MOST_BANDS)
    band = distinct((np.cumsum(edges) - edges) * count // len(scores))[1]
    sizes = sums(band, edges)
    places = sums(band, edges * middles) / sizes
    rising = isotonic_regression(sums(band, totals) / sizes, weights=sizes)
    pool = np.repeat(np.arange(len(rising.weights), dtype=np.int32), np.diff(rising.blocks))
    fitted = _through(sums(pool, sizes * places) / rising.weights, rising.x[rising.blocks[:-1]], middles)
    smooth = np.polynomial.Polynomial.fit(places, rising.x, min(3, len(places) - 1)) if len(places) > 1 else None
    slopes = np.ones(len(edges)) if smooth is None else smooth.deriv()(places[band]).clip(*SLOPES)
    return pool[band].take(cell), fitted.astype(np.float32).take(cell), slopes.astype(np.float32).take(cell)


def _through(places: Floats, levels: Floats, wanted: Floats) -> Floats:
    """Straight lines between the points, and their mean slope beyond: the outer bands are wide."""
    slope = (levels[-1] - levels[0]) / max(places[-1] - places[0], 1e-9)
    return np.asarray(np.interp(wanted, places, levels) + slope * (wanted - wanted.clip(places[0], places[-1])))
