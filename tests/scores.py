"""How well found groups agree with true ones, worked out without Cavity's own scores."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def errors(truth, found):
    """The nodes that are misplaced when each class is paired with one group, in the best way."""
    shared_nodes = contingency_matrix(truth, found)
    classes, groups = linear_sum_assignment(shared_nodes, maximize=True)
    return len(truth) - int(shared_nodes[classes, groups].sum())


def overlap(truth, found):
    """0 for as many errors as guessing the largest class makes, and 1 for none."""
    errors_by_guessing = len(truth) - np.bincount(truth).max()
    return 1 - errors(truth, found) / errors_by_guessing


def nmi(truth, found):
    return normalized_mutual_info_score(truth, found, average_method="arithmetic")


def purity(truth, found):
    """The share of the labelled nodes that are with the majority of their group."""
    labelled = truth >= 0
    return contingency_matrix(truth[labelled], found[labelled]).max(axis=0).sum() / labelled.sum()
