"""Score found groups against known ones."""

from typing import Any

import numpy as np

from core.formats.frames import columns_of, is_frame
from core.formats.node_values import as_labels
from core.things.errors import InputError, blame
from core.things.scores import UNKNOWN, Scores, confusion, score


def compare(truth: Any, found: Any) -> Scores:
    """The overlap, accuracy, NMI and ARI, with each group paired to one class. Nodes that lack a label are left out.

    Parameters
    ----------
    truth, found
        Each is the result of `infer`, `cluster` or `classify`, or labels in any form that `classify` takes as `known`.
    """
    if isinstance(found, list | tuple) and any(
        np.ndim(one) or isinstance(one, dict) or hasattr(one, "assignment") for one in found[:1]
    ):
        raise InputError("`found` is a list of partitions. To score those on a graph, call compare_partitions.")
    truth, found, ids = _by_id(truth), getattr(found, "assignment", found), getattr(found, "ids", None)
    if is_frame(found) and len(found.columns) == 2:
        ids = columns_of(found)[0]
    elif isinstance(found, dict) or hasattr(found, "iloc"):
        ids = list(found.keys())
    with blame("found"):
        groups = as_labels(found, len(found) if hasattr(found, "__len__") else 0, ids)[0]
    with blame("truth"):
        classes = as_labels(truth, len(groups), ids)[0]
    both = (classes != UNKNOWN) & (groups != UNKNOWN)
    if not both.any():
        raise InputError("No node has a label in both `truth` and `found`.")
    classes, groups = (np.unique(codes[both], return_inverse=True)[1] for codes in (classes, groups))
    return score(confusion(classes, groups, int(groups.max()) + 1))


def _by_id(labels: Any) -> Any:
    """A result as its labels. Two graphs may hold the same nodes in different orders."""
    if not hasattr(labels, "assignment"):
        return labels
    return labels.assignment if labels.ids is None else dict(zip(labels.ids, labels.assignment, strict=True))
