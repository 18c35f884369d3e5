"""The Wilcoxon–Mann–Whitney test, far out in its tails.

Among thousands of tests only a p near 10⁻⁶ counts. There the usual normal approximation is far too large for a small
group, and far too small where most values are tied. A saddlepoint follows the exact distribution in both cases.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from core.things.arrays import Floats, Ints, distinct, sums

BINS = 128  # of equal width, and as many again that narrow towards each end
AT_ONCE = 1024  # groups
MOST_STEPS = 100
SETTLED = 1e-9  # what Newton's next step would gain, relative to the height


class _Scores(NamedTuple):
    """Ranks, scaled to (−½, ½) and pooled in bins, so that a test's cost does not grow with the graph."""

    values: Floats  # rising
    counts: Floats
    gaps: Floats  # between each bin's last rank and the next one's first

    @classmethod
    def of(cls, ties: Ints) -> "_Scores":
        ranks, nodes = midranks(ties), ties.sum()
        from_end = np.geomspace(1, nodes, BINS)
        edges = np.sort(np.r_[np.linspace(1, nodes, BINS), from_end, nodes + 1 - from_end])
        bins = distinct(np.searchsorted(edges, ranks))[1]
        counts = sums(bins, ties)
        means = sums(bins, ties * ranks) / counts
        return cls((means - (nodes + 1) / 2) / nodes, counts, np.diff(ranks)[np.diff(bins) > 0] / nodes)

    def mirrored(self) -> "_Scores":
        return _Scores(-self.values[::-1], self.counts[::-1], self.gaps[::-1])

    def largest_sum(self, sizes: Ints) -> Floats:
        counts, totals = (np.r_[0, part[::-1].cumsum()] for part in (self.counts, self.counts * self.values))
        return np.asarray(np.interp(sizes, counts, totals))


def midranks(ties: Ints) -> Floats:
    """The rank of each distinct value, in order, where `ties` counts the nodes that hold each."""
    return np.asarray(np.cumsum(ties) - (ties - 1) / 2)


def rank_sum_p(ties: Ints, sizes: Ints, rank_sums: Floats) -> Floats:
    """Two-sided p for groups of these `sizes` and `rank_sums`, drawn from nodes whose distinct values have `ties`.

    It is twice the smaller tail, or 1 where the sum is within a standard deviation of its mean.
    """
    nodes, rising = int(ties.sum()), _Scores.of(ties)
    excess = (rank_sums - sizes * (nodes + 1) / 2) / nodes
    deviation = np.sqrt(sizes * (1 - sizes / nodes) * (rising.counts @ rising.values**2) / (nodes - 1))
    p = np.ones(len(sizes))
    for scores, totals in ((rising, excess), (rising.mirrored(), -excess)):
        far = np.flatnonzero(totals > deviation)
        for start in range(0, len(far), AT_ONCE):
            some = far[start : start + AT_ONCE]
            size, total = sizes[some], np.minimum(totals[some], scores.largest_sum(sizes[some]))
            # The sum moves in steps, so its tail begins half a step before it. With ties, the step depends on where.
            tail, spread = _saddlepoint(scores, size, total - scores.gaps.min() / 2)
            begins = total - _step(scores, spread) / 2
            is_far = begins > deviation[some]
            if ties.max() > 1:
                tail[is_far] = _saddlepoint(scores, size[is_far], begins[is_far]).tail
            p[some[is_far]] = 2 * tail[is_far]
    return np.minimum(p, 1)


def _step(scores: _Scores, spread: Floats) -> Floats:
    """The gaps between ranks, averaged by how much of the sum's movement crosses each, where nodes have this spread."""
    below, above = spread.cumsum(axis=1)[:, :-1], spread[:, ::-1].cumsum(axis=1)[:, -2::-1]
    crossing = below * above * np.diff(scores.values)
    return np.asarray(crossing @ scores.gaps / crossing.sum(axis=1))


class _Saddlepoint(NamedTuple):
    tail: Floats
    spread: Floats  # groups × bins: the variance of the number of nodes that join from each


def _saddlepoint(scores: _Scores, sizes: Ints, totals: Floats) -> _Saddlepoint:
    """P(S ≥ s) for the sum S of k scores drawn without replacement (Skovgaard 1987; Booth and Butler 1990).

    Let each node join with log-odds a + t·score, where (a, t) minimises K = Σ log(1 + e^(a + t·score)) − ak − ts. With
    K₀ the minimum at t = 0, w² = 2(K₀ − K) and u² = t²|K″| / K₀″, the tail is Φ(−w − log(u/w)/w).
    """
    values, counts = scores.values, scores.counts
    share = sizes / counts.sum()
    point = np.column_stack([special.logit(share), np.zeros(len(sizes))])
    terms, targets = np.vstack([np.ones(len(values)), values]), np.column_stack([sizes, totals])

    def height(at: Floats, rows: Ints) -> Floats:
        return np.asarray(np.logaddexp(0, at @ terms) @ counts - (at * targets[rows]).sum(axis=1))

    rows = np.arange(len(sizes))
    null, spreads = height(point, rows), np.empty((len(sizes), len(values)))
    lowest, determinant, stride = null.copy(), np.ones(len(sizes)), np.ones(len(sizes))
    for _ in range(MOST_STEPS):  # Newton's, shortened where one fails to descend
        joins = special.expit(point[rows] @ terms)
        slope = (joins * counts) @ terms.T - targets[rows]
        spreads[rows] = spread = joins * (1 - joins) * counts + 1e-100
        total = spread.sum(axis=1)
        centre = spread @ values / total  # about which K″ is diagonal, so that nothing cancels
        width = (spread * (values - centre[:, None]) ** 2).sum(axis=1)
        tilt = (slope[:, 1] - centre * slope[:, 0]) / width
        step = np.column_stack([slope[:, 0] / total - centre * tilt, tilt])
        determinant[rows] = total * width
        unsettled = (step * slope).sum(axis=1) > SETTLED * null[rows]
        rows, step = rows[unsettled], step[unsettled]
        if not len(rows):
            break
        tried = point[rows] - stride[rows, None] * step
        is_lower = (reached := height(tried, rows)) < lowest[rows]
        point[rows[is_lower]], lowest[rows[is_lower]] = tried[is_lower], reached[is_lower]
        stride[rows] = np.where(is_lower, np.minimum(2 * stride[rows], 1), stride[rows] / 4)
    w, u = np.sqrt(2 * (null - lowest)), point[:, 1] * np.sqrt(determinant / (sizes * (1 - share)))
    with np.errstate(invalid="ignore", divide="ignore"):  # at the mean, where only the spread is asked for
        return _Saddlepoint(special.ndtr(-w - np.log(u / w) / w), spreads)
