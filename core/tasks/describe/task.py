"""Say what each group is, from what a Python caller has."""

from itertools import starmap
from typing import Any

import numpy as np

from core.formats.labellings import as_labelling
from core.formats.network import Network
from core.formats.node_attributes import Columns, NodeColumns
from core.formats.objects import as_graph
from core.judging.grouping import Grouping
from core.tasks.describe.columns import as_attribute, typed_columns
from core.tasks.describe.portraits import Description, Members, portray
from core.things.errors import InputError, blame
from core.things.graph import Graph
from core.things.options import check_whole
from core.things.scores import UNKNOWN


def describe(
    graph: Any,
    labels: Any,
    attributes: Any = None,
    *,
    groups: int | None = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
) -> Description:
    """Each group's size, edges and typical members, and the node attributes that mark it out beyond chance.

    Parameters
    ----------
    graph, directed, bipartite
        As `as_graph` takes them.
    labels
        The result of `infer`, `cluster` or `classify`; a list of sets of nodes; or labels in any form that `classify`
        takes as `known`.
    attributes
        A data frame, a dict from each attribute's name to its values in order or by node, or a dict from node to
        attributes. By default those of a NetworkX graph, or of what `read_network` returns.
    groups
        The view with this many groups, of a result of `infer` or `cluster`.
    """
    check_whole(1, groups=groups)
    if groups is not None and not isinstance(labels, Grouping):
        raise InputError("groups: only a result of infer or cluster has other views. Leave it out.")
    given, graph = graph, as_graph(graph, directed=directed, bipartite=bipartite)
    ids = range(graph.node_count) if graph.ids is None else graph.ids
    memberships = labels.at(groups) if groups else getattr(labels, "memberships", None)
    with blame("labels"):
        if memberships is None:
            members = Members(ids, *as_labelling(labels, graph), None, None, graph.side, by_edges_alone=False)
        else:
            rows = _rows_of(getattr(labels, "ids", None), len(memberships), graph)
            group = np.where(rows == UNKNOWN, UNKNOWN, memberships.assignment[rows])
            classes = getattr(labels, "classes", None)
            names, probability = classes or range(memberships.groups), memberships.probability[rows]
            members = Members(ids, group, names, probability, None, graph.side, by_edges_alone=classes is None)
    with blame("attributes"):
        columns = _columns(given, graph, attributes)
        return portray(members, graph, starmap(as_attribute, columns), range(len(members.names)))


def _rows_of(ids: Any, count: int, graph: Graph) -> Any:
    """Each node's row in a result of `count` nodes. Two graphs may hold the same nodes in different orders."""
    if ids is not None and ids is not graph.ids:
        return NodeColumns(graph).rows(ids).fill_null(UNKNOWN).to_numpy()
    if count != graph.node_count:
        raise InputError(f"It is a result for {count:,} nodes, but the graph has {graph.node_count:,}.")
    return np.arange(count)


def _columns(given: Any, graph: Graph, attributes: Any) -> Columns:
    if attributes is None and isinstance(given, Network):
        return typed_columns(given)
    if attributes is None:
        is_networkx = hasattr(given, "is_directed") and hasattr(given, "nodes")
        return NodeColumns(graph).of_records(given.nodes) if is_networkx else iter(())
    if isinstance(attributes, Network):
        rows = NodeColumns(graph).rows(attributes.ids)
        return ((name, column.gather(rows)) for name, column in typed_columns(attributes))
    return NodeColumns(graph).read(attributes)
