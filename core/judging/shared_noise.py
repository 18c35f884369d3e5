"""Weights that share their noise, as correlations of the same samples and distances between the same points do.

A block model takes each weight for new evidence. But n series of T samples give n²/2 correlations from nT numbers, and
chance alone then makes sets of nodes that are all alike.
"""

from core.fitting.residuals import strengths
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.graph import Graph

TIGHT = 0.55
CLEARLY = 1.2  # a fit to shared noise takes some of its strongest pattern, and comes to about 1
LOPSIDED = 2.0  # in units of N^(−2/3), by which each edge of a spectrum of independent noise varies (Tracy and Widom)


def stands_out(graph: Graph, assignment: Ints, counts: Counts) -> bool:
    """Whether the groups of `assignment`, with these `counts`, show more than the shared noise of `graph`.

    Take the groups' means from the weights' scores. If what is left is independent noise, its spectrum ends as far
    below zero as above. If not, the groups' strongest contrast must be stronger than any pattern that is left.

    Many small groups have no strong contrast. But they pass if one edge within a group says over half of what it
    takes to name the group, since one edge cannot be counted twice.
    """
    if not graph.weight_classes or not graph.dense or graph.node_count < 4 or counts.tightness > TIGHT:
        return True
    contrast, lowest, highest = strengths(graph, assignment, counts.groups)
    weaker, stronger = sorted([abs(lowest), abs(highest)])
    is_independent = stronger <= weaker * (1 + LOPSIDED * graph.node_count ** (-2 / 3))
    return bool(is_independent or contrast > CLEARLY * stronger)
