"""Which of the groups that a blind search found are known classes, and which are new."""

import numpy as np

from core.fitting.partial import completed, nearest_labels
from core.things.arrays import Array, Floats, Ints
from core.things.fit import Memberships
from core.things.graph import Graph
from core.things.guide import Guide
from core.things.scores import UNKNOWN, confusion, fullest_rows

STRAYS = 0.01  # the probability that all of a group's known members were only misplaced there


def claimed(graph: Graph, found: Memberships, guide: Guide, groups: int | None, most: int) -> tuple[list[Ints], Guide]:
    """Partitions of `graph` into the known classes of `guide` and new groups, from what was `found` without them.

    Each class has the group that holds most of it. It also has any other in which its known members are at least half
    as dense, since a class of a real graph is several communities. The other groups are new: so many as to make
    `groups` in all, if that is given, and never more than make `most`.

    In the first partition the classes are made of the groups that were found. In the second they spread from their
    known members. Also returns the guide with the new groups.
    """
    known, assignment = guide.labels, found.assignment
    table = confusion(known, assignment, found.groups)
    homes, owners = fullest_rows(table.T), fullest_rows(table)
    members = table.tocsr()
    density = members[owners, np.arange(found.groups)] / np.maximum(found.sizes, 1)
    at_home = members[np.arange(len(homes)), homes] / found.sizes[homes]
    claim = density / at_home[owners] * (_all_strays(found, known == owners[assignment]) < STRAYS)

    others = np.setdiff1d(np.arange(found.groups), homes)
    is_needed = _is_on_bare_side(found, guide)[others]
    others = others[np.lexsort((-found.sizes[others], claim[others], ~is_needed))]
    unclaimed = int(np.count_nonzero(claim[others] < 1 / 2))
    new = others[: (groups or min(guide.groups + unclaimed, most)) - guide.groups]
    new = new[np.argsort(-found.sizes[new], kind="stable")]

    # A group that is home to several classes is shared among them.
    is_seed = (known != UNKNOWN) & ((homes[known] == assignment) | (owners[assignment] == known))
    inner = graph.edges[assignment[graph.source] == assignment[graph.target]]
    labels = nearest_labels(inner, np.where(is_seed, known, UNKNOWN))[0]
    labels = np.where((labels == UNKNOWN) & (density[assignment] > 0), owners[assignment], labels)
    number = np.full(found.groups, UNKNOWN)
    number[new] = guide.groups + np.arange(len(new))
    settled = np.where(known == UNKNOWN, number[assignment], known)

    sides = None if guide.sides is None or found.sides is None else np.r_[guide.sides, found.sides[new]]
    guide = guide.renumbered(np.arange(guide.groups), guide.groups + len(new), sides)
    spread = nearest_labels(graph.edges, known)[0] if sides is None else UNKNOWN
    partial = (np.where(settled == UNKNOWN, rest, settled) for rest in (labels, spread))
    return [completed(graph, some, guide.groups, sides) for some in partial], guide


def _all_strays(found: Memberships, is_witness: Array) -> Floats:
    """For each group, Π (1 − ψ) over the nodes in it that bear witness."""
    doubts = np.log(np.maximum(1 - found.probability[is_witness], 1e-9))
    return np.asarray(np.exp(np.bincount(found.assignment[is_witness], doubts, found.groups)))


def _is_on_bare_side(found: Memberships, guide: Guide) -> Array:
    """A side on which nothing is known must get a new group, and only its first has that right of way."""
    is_first = np.zeros(found.groups, bool)
    if guide.lacks_a_side and guide.sides is not None:
        is_first[np.argmax(found.sides != guide.sides[0])] = True
    return is_first
