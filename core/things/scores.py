"""How well found groups agree with known ones."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints

UNKNOWN = -1


class Scores(NamedTuple):
    overlap: float | None  # undefined when the truth has one class
    accuracy: float
    nmi: float


def confusion(truth: Ints, found: Ints, groups: int) -> Ints:
    """True class × found group, over the nodes whose class is not UNKNOWN."""
    classes = int(truth.max()) + 1
    cells = (truth.astype(np.int64) + 1) * groups + found
    return np.bincount(cells, minlength=(classes + 1) * groups).reshape(-1, groups)[1:]


def overlap_of(accuracy: float, largest_share: float) -> float | None:
    """(accuracy − max n_a) / (1 − max n_a): 0 for guessing the largest group, 1 for no errors."""
    return (accuracy - largest_share) / (1 - largest_share) if largest_share < 1 - 1e-9 else None


def score(table: Ints, *, matched: bool = True) -> Scores:
    """Scores from a confusion table. If `matched`, groups are paired with classes by the Hungarian method."""
    joint = table / table.sum()
    accuracy = float(joint[linear_sum_assignment(-joint)].sum() if matched else joint.trace())
    apart = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    nmi = 2 * (apart - entr(joint).sum()) / apart if apart > 1e-12 else 1.0
    return Scores(
        overlap_of(min(accuracy, 1), float(joint.sum(axis=1).max())), min(accuracy, 1), float(np.clip(nmi, 0, 1))
    )


def compare(truth: Ints, found: Ints) -> Scores:
    """Scores of found groups against true classes, both numbered from 0."""
    return score(confusion(np.asarray(truth), np.asarray(found), int(np.max(found)) + 1))


def estimated_overlap(certainty: float, group_sizes: Floats) -> float:
    """The overlap that the marginals expect of themselves. `certainty` is the mean largest marginal."""
    return float(np.clip(overlap_of(certainty, float(group_sizes.max())) or 0, 0, 1))


def likeliest(marginals: Floats) -> tuple[Ints, float]:
    """Each row's likeliest column, and the mean largest marginal. NumPy's argmax is slow on short rows."""
    assignment = np.empty(len(marginals), np.uint8)
    return assignment, _likeliest(np.ascontiguousarray(marginals, np.float32), assignment) / len(marginals)


@kernel(allocates=False)
def _likeliest(marginals: Floats, assignment: Ints) -> float:
    certainty = 0.0
    for node in range(len(marginals)):
        best, best_value = 0, marginals[node, 0]
        for group in range(1, marginals.shape[1]):
            better = marginals[node, group] > best_value
            best, best_value = best + better * (group - best), max(best_value, marginals[node, group])
        assignment[node] = best
        certainty += best_value
    return certainty
