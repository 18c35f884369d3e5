"""The classes of weight that a model tells apart. Each is an edge label to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from core.things.arrays import Floats, Ints

Sizes = Literal["none", "overall", "within_groups"]


@dataclass(frozen=True)
class WeightClass:
    """The edges of one label whose rank by weight is in some range. A label's classes stand together, lightest first.

    Attributes
    ----------
    label
        The edges' own label, if the graph has labels.
    up_to
        The share of that label's edges that are in this class or a lighter one.
    typical
        The median weight in that range of ranks, in the user's units.
    sizes
        What is allowed for in an edge's rank: nothing, its nodes' overall sizes, or their sizes within their groups.
    """

    label: str | None
    up_to: float
    typical: float
    sizes: Sizes = "none"


def own_labels(classes: Sequence[WeightClass]) -> tuple[Ints, tuple[str, ...]]:
    """For each of the `classes`, the number of its edges' own label; and those labels' names, if they have any."""
    labels = list(dict.fromkeys(one.label for one in classes))
    return np.array([labels.index(one.label) for one in classes]), tuple(name for name in labels if name is not None)


def class_starts(classes: Sequence[WeightClass]) -> Floats:
    """For each of the `classes`, the share of its label's edges that are in lighter ones."""
    return np.array([0, *(0 if one.up_to == 1 else one.up_to for one in classes[:-1])], float)


def class_scores(classes: Sequence[WeightClass]) -> Floats:
    """The mean normal score of the ranks in each of the `classes`: (φ(z₀) − φ(z₁)) / (Φ(z₁) − Φ(z₀))."""
    lower, upper = class_starts(classes), np.array([one.up_to for one in classes])
    below, above = np.exp(-(ndtri([lower, upper]) ** 2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray((below - above) / (upper - lower))
