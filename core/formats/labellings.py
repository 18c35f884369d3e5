"""A Python caller's labels for a graph's nodes, or an earlier result that stands for them."""

from typing import Any

import numpy as np
import polars as pl

from core.formats.ids import ABSENT, locate
from core.formats.node_values import as_labels
from core.formats.sided_ids import SidedIds, as_text
from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.graph import Graph
from core.things.guide import Fitted, Labelling, names_of_groups
from core.things.scores import UNKNOWN


def as_labelling(given: Any, graph: Graph) -> Labelling:
    """What is `given` for the nodes of `graph`: a result, sets of nodes, or any form that `as_labels` takes."""
    if isinstance(given, Labelling):
        return given
    if hasattr(given, "assignment"):
        return _of_result(given, graph)
    if isinstance(given, list | tuple) and given and all(isinstance(group, set | frozenset) for group in given):
        given = _by_node(given)
    codes, names = as_labels(given, graph.node_count, graph.ids, SidedIds.of(graph))
    if not (labelled := codes != UNKNOWN).any():
        raise InputError("It labels no node of the graph.")
    if names is None:
        numbers, codes[labelled] = np.unique(codes[labelled], return_inverse=True)
        names = numbers.tolist()
    return Labelling(codes, names)


def _by_node(groups: Any) -> dict[Any, int]:
    """As NetworkX gives communities."""
    labels = {node: number for number, group in enumerate(groups) for node in group}
    if len(labels) < sum(map(len, groups)):
        raise InputError("A node is in several of the sets. Put each in one.")
    return labels


def _of_result(result: Any, graph: Graph) -> Labelling:
    """It may be of another graph, with other nodes. A level or a view has no ids, so it must be of this one."""
    assignment, theirs = result.assignment, getattr(result, "ids", graph.ids)
    if not hasattr(result, "ids") and len(assignment) != graph.node_count:
        raise InputError(f"It has {len(assignment):,} nodes and no ids, but the graph has {graph.node_count:,} nodes.")
    theirs = as_text(range(len(assignment)) if theirs is None else theirs)
    ours = as_text(range(graph.node_count) if graph.ids is None else graph.ids)
    labels = getattr(result, "classes", None) or getattr(result, "group_labels", None)
    names = names_of_groups(getattr(result, "groups", assignment.max() + 1), labels)
    return Fitted(carried_over(assignment, theirs, ours), names)


def carried_over(assignment: Ints, theirs: pl.Series, ours: pl.Series) -> Ints:
    """An `assignment` of the nodes with the ids `theirs`, for the nodes with the ids `ours`. New ones are UNKNOWN."""
    if ours.equals(theirs):
        return assignment.astype(np.int32)
    position = locate(theirs, ours)
    if (position == ABSENT).all():
        examples = [", ".join(repr(str(node)[:30]) for node in ids.head(3)) for ids in (theirs, ours)]
        raise InputError("It has no node of this graph. Its ids are {}, …; the graph's are {}, ….".format(*examples))
    return np.where(position == ABSENT, UNKNOWN, assignment[position]).astype(np.int32)
