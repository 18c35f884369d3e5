"""How well found groups agree with known ones."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from core.things.arrays import Floats, Ints

UNKNOWN = -1


class Scores(NamedTuple):
    """Each is 1 for no errors."""

    overlap: float | None  # undefined when the truth has one class
    accuracy: float
    nmi: float


def confusion(truth: Ints, found: Ints, groups: int) -> Ints:
    """Classes of `truth` × the `groups` groups of `found`, over the nodes whose class is not UNKNOWN."""
    classes = int(truth.max()) + 1
    cells = (truth.astype(np.int64) + 1) * groups + found
    return np.bincount(cells, minlength=(classes + 1) * groups).reshape(-1, groups)[1:]


def overlap_of(accuracy: float, largest_share: float) -> float | None:
    """Q = (`accuracy` − max n_a) / (1 − max n_a), where max n_a is `largest_share` (Decelle et al. 2011).

    It is 0 for guessing the largest group, and 1 for no errors.
    """
    return (accuracy - largest_share) / (1 - largest_share) if largest_share < 1 - 1e-9 else None


def score(table: Ints, *, matched: bool = True) -> Scores:
    """Scores from a confusion `table`. If `matched`, groups are paired with classes by the Hungarian method.

    NMI = 2 I(truth; found) / (H(truth) + H(found)).
    """
    joint = table / table.sum()
    accuracy = float(joint[linear_sum_assignment(-joint)].sum() if matched else joint.trace())
    apart = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    nmi = 2 * (apart - entr(joint).sum()) / apart if apart > 1e-12 else 1.0
    return Scores(
        overlap_of(min(accuracy, 1), float(joint.sum(axis=1).max())), min(accuracy, 1), float(np.clip(nmi, 0, 1))
    )


def estimated_overlap(certainty: float, group_sizes: Floats) -> float:
    """The overlap that the marginals expect of themselves (Decelle et al. 2011).

    `certainty`, the mean largest marginal, stands for the accuracy. `group_sizes` are the model's.
    """
    return float(np.clip(overlap_of(certainty, float(group_sizes.max())) or 0, 0, 1))
