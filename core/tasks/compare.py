"""Score found groups against known ones."""

from typing import Any

import numpy as np

from core.formats.node_values import as_labels
from core.things.errors import InputError, blame
from core.things.scores import UNKNOWN, Scores, confusion, score


def compare(truth: Any, found: Any) -> Scores:
    """The overlap, accuracy and NMI, with each group paired to one class. Nodes that lack a label are left out.

    Parameters
    ----------
    truth
        Labels in any form that `classify` takes as `known`.
    found
        The result of `infer`, `cluster` or `classify`, or labels as `truth` is.
    """
    ids = getattr(found, "ids", None)
    if isinstance(found, dict):
        ids = list(found)
    elif hasattr(found, "iloc"):
        ids = list(found.index)
    found = getattr(found, "assignment", found)
    with blame("found"):
        groups = as_labels(found, len(found) if hasattr(found, "__len__") else 0, ids)[0]
    with blame("truth"):
        classes = as_labels(truth, len(groups), ids)[0]
    both = (classes != UNKNOWN) & (groups != UNKNOWN)
    if not both.any():
        raise InputError("No node has a label in both `truth` and `found`.")
    classes, groups = (np.unique(codes[both], return_inverse=True)[1] for codes in (classes, groups))
    return score(confusion(classes, groups, int(groups.max()) + 1))
