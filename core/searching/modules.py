"""Which groups of a dense weighted graph a person would call one.

With so many weights, the evidence tells apart nodes that follow their group more or less closely, or that chance has
made a little alike. Such splits are minor beside the graph's main pattern, and their parts do not keep to themselves.
"""

import numpy as np

from core.things.arrays import Floats, Ints
from core.things.counts import Counts
from core.things.weight_classes import class_scores, own_labels

TIGHT = 3 / 4  # groups of this `tightness` are modules as they are
MINOR = 1 / 4  # of the strongest contrast between groups
APART = 1.0  # standard deviations of the edges' scores


def modules(counts: Counts) -> Ints:
    """For each group of `counts`, its number once the least distinct pairs have joined, while they are not distinct."""
    if counts.tightness > TIGHT:
        return np.arange(counts.groups)
    scores, by_class = _scores(counts), counts.matrices()
    by_class = by_class + by_class.swapaxes(1, 2) if counts.directed else by_class
    edges, totals = by_class.sum(axis=0), np.tensordot(scores, by_class, 1)
    coarse, sides = np.arange(counts.groups), counts.on_side.argmax(axis=0)
    strongest = np.linalg.norm(_pattern(edges, totals, sides), 2)
    while len(edges) > 2 * len(counts.on_side):
        pattern = _pattern(edges, totals, sides)
        distinctness = np.maximum(
            _contrasts(pattern, edges.sum(axis=1)) / (MINOR * strongest + 1e-12), _apartness(edges, totals) / APART
        )
        distinctness[np.tril(np.ones_like(edges, bool)) | (sides[:, None] != sides)] = np.inf
        kept, absorbed = np.unravel_index(distinctness.argmin(), distinctness.shape)
        if distinctness[kept, absorbed] >= 1:
            break
        edges, totals = (_joined(_joined(matrix, kept, absorbed).T, kept, absorbed) for matrix in (edges, totals))
        sides = np.delete(sides, absorbed)
        coarse = np.where(coarse == absorbed, kept, coarse - (coarse > absorbed))
    return coarse


def _scores(counts: Counts) -> Floats:
    """Each class's typical weight, standardised within its label. Ranks would hide a gap that anyone sees.

    The scale is linear up to the upper quartile, and logarithmic beyond, so that a few huge weights do not own it.
    """
    scores, labels = np.array([one.typical for one in counts.weight_classes]), own_labels(counts.weight_classes)[0]
    tie_breakers = 1e-6 * class_scores(counts.weight_classes)
    for own in (labels == label for label in range(labels.max() + 1)):
        edges = counts.label_edges[own] + 1e-9
        values = np.arcsinh(scores[own] / np.quantile(np.abs(scores[own]), 0.75, weights=edges, method="inverted_cdf"))
        values += tie_breakers[own]
        values -= np.average(values, weights=edges)
        scores[own] = values / np.sqrt(np.average(values**2, weights=edges) + 1e-30)
    return scores


def _joined(rows: Floats, kept: np.intp, absorbed: np.intp) -> Floats:
    joined = np.delete(rows, absorbed, axis=0)
    joined[kept] += rows[absorbed]
    return joined


def _pattern(edges: Floats, totals: Floats, sides: Ints) -> Floats:
    """D^−½ W D^−½ between the groups, beside the same for the edges that their degrees do not explain."""
    volumes = np.maximum(edges.sum(axis=1), 1e-9)
    can_link = (sides[:, None] != sides) if sides.any() else np.ones_like(edges)
    surplus = edges - np.outer(volumes, volumes) * can_link / (can_link @ volumes)[:, None]
    return np.asarray(np.hstack([totals, surplus]) / np.sqrt(np.outer(volumes, np.tile(volumes, 2))))


def _contrasts(pattern: Floats, volumes: Floats) -> Floats:
    """For each pair of groups, the length of the pattern along the unit vector that tells the two apart."""
    volumes = np.maximum(volumes, 1e-9)
    profiles = pattern / np.sqrt(volumes)[:, None]
    products = profiles @ profiles.T
    squared = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return np.asarray(np.sqrt(np.maximum(squared, 0) / (1 / volumes[:, None] + 1 / volumes)))


def _apartness(edges: Floats, totals: Floats) -> Floats:
    """For each pair of groups, how far the mean score within them is from that between them."""
    means = totals / np.maximum(edges, 1e-9)
    apartness = np.abs((means.diagonal()[:, None] + means.diagonal()) / 2 - means)
    return np.where(np.outer(edges.diagonal() > 0, edges.diagonal() > 0), apartness, 0)
