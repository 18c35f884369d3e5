"""How well found groups agree with known ones."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import entr

from core.things.arrays import Floats, Ints
from core.things.model import on_side

UNKNOWN = -1


class Scores(NamedTuple):
    """Each is 1 for no errors."""

    overlap: float | None  # undefined when the truth has one class
    accuracy: float
    nmi: float
    ari: float


def confusion(truth: Ints, found: Ints, groups: int) -> sparse.coo_array:
    """Classes of `truth` × the `groups` groups of `found`, over the nodes whose class is not UNKNOWN."""
    classes = int(truth.max()) + 1
    cells = (truth.astype(np.int64) + 1) * groups + found
    if classes * groups <= len(cells):
        counts = np.bincount(cells)
        cells, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        cells, counts = np.unique(cells, return_counts=True)
    known = cells >= groups
    return sparse.coo_array((counts[known], np.divmod(cells[known] - groups, groups)), shape=(classes, groups))


def plurality(assignment: Ints, groups: int, other: Ints) -> Ints:
    """For each of the `groups` of `assignment`, the group of the `other` assignment that holds most of its nodes."""
    return fullest_rows(confusion(other, assignment, groups))


def fullest_rows(table: sparse.coo_array) -> Ints:
    """For each column of a confusion `table`, the row with most of its nodes."""
    order, most = np.argsort(table.data, kind="stable"), np.zeros(table.shape[1], np.int32)
    most[table.col[order]] = table.row[order]  # the last one stays
    return most


def overlap_of(accuracy: float, largest_share: float) -> float | None:
    """Q = (`accuracy` − max n_a) / (1 − max n_a), where max n_a is `largest_share` (Decelle et al. 2011).

    It is 0 for guessing the largest group, and 1 for no errors.
    """
    return (accuracy - largest_share) / (1 - largest_share) if largest_share < 1 - 1e-9 else None


def score(table: sparse.coo_array, *, matched: bool = True) -> Scores:
    """Scores from a confusion `table`. If `matched`, each group is paired with one class so that most nodes agree.

    NMI = 2 I(truth; found) / (H(truth) + H(found)). ARI counts the pairs of nodes that are together in both, from what
    chance gives, 0, to the mean of those that are together in each, 1 (Hubert and Arabie 1985).
    """
    cells, total = table.data.astype(float), float(table.data.sum())
    classes, groups = np.bincount(table.row, cells), np.bincount(table.col, cells)
    accuracy = float(cells[table.col == (matching(table)[table.row] if matched else table.row)].sum()) / total
    apart = entr(classes / total).sum() + entr(groups / total).sum()
    nmi = 2 * (apart - entr(cells / total).sum()) / apart if apart > 1e-12 else 1.0
    both, in_classes, in_groups = (float(sizes @ (sizes - 1)) for sizes in (cells, classes, groups))
    chance = in_classes * in_groups / max(total * (total - 1), 1)
    room = (in_classes + in_groups) / 2 - chance
    ari = (both - chance) / room if room > 1e-9 * chance else 1.0
    return Scores(overlap_of(accuracy, float(classes.max()) / total), accuracy, float(np.clip(nmi, 0, 1)), ari)


def matching(table: sparse.coo_array) -> Ints:
    """For each class of a confusion `table`, its group or UNKNOWN: the one-to-one pairing in which most nodes agree.

    The sparse matching must match every class, so each gets a column of its own that holds no nodes.
    """
    (classes, groups), spare = table.shape, np.arange(table.shape[0])
    places = np.r_[table.row, spare].astype(np.int32), np.r_[table.col, groups + spare].astype(np.int32)
    weights = sparse.csr_array((np.r_[table.data + 1.0, np.ones(classes)], places))
    partner = min_weight_full_bipartite_matching(weights, maximize=True)[1]
    return np.where(partner < groups, partner, UNKNOWN)


def guessing(group_sizes: Floats, sides: Ints | None) -> float:
    """The accuracy of putting each node in the largest group of its side, by `group_sizes` and the groups' `sides`."""
    return float((on_side(sides, len(group_sizes)) * group_sizes).max(axis=1).sum())


def estimated_overlap(certainty: float, by_guessing: float) -> float:
    """The overlap that the marginals expect of themselves (Decelle et al. 2011).

    `certainty`, the mean largest marginal, stands for the accuracy, and `by_guessing` is that of guessing.
    """
    return float(np.clip(overlap_of(certainty, by_guessing) or 0, 0, 1))
