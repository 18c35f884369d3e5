"""No groups in noise, and the right ones just above the threshold."""

import numpy as np

from core.api import cluster, compare, infer
from tests.graphs import noise, planted, symmetric
from tests.kinds import KINDS, with_clear_groups, without_groups

SIZES = np.round(30 * (1_000_000 / 30) ** np.linspace(0, 1, 100) ** 2).astype(int)  # half are below 400 nodes


def random_graphs():
    """200 graphs of 100 to 100,000 nodes and mean degree 2.5 to 12."""
    for name, first in {"Erdős–Rényi": 0, "heavy-tailed": 1}.items():
        graphs = (noise(seed, 100_000) for seed in range(2000 + first, 2200, 2))
        runs = [
            (
                infer(graph).groups == 1,
                infer(graph, 2).detectability.phase == "undetectable",
                cluster(graph).groups == 1,
            )
            for graph in graphs
        ]
        headings = ("infer: one group", "groups=2: undetectable", "cluster: one group")
        yield {"of 100 graphs": name} | dict(zip(headings, np.sum(runs, axis=0), strict=True))


def every_kind():
    """Of each kind, a graph without groups and one with clear groups for each of the SIZES."""
    for kind in KINDS:
        fooled = miscounted = 0
        for seed, nodes in enumerate(SIZES, 5000):
            graph = without_groups(kind, nodes, seed)
            fooled += bool(graph.edge_count) and infer(graph).detectability.conclusion != "none_found"
            graph, truth = with_clear_groups(kind, nodes, seed)
            miscounted += infer(graph).groups != truth.max() + 1
        yield {f"of {len(SIZES)} graphs": kind, "groups in noise": fooled, "clear groups miscounted": miscounted}


def faint_groups():
    """20 graphs of 20,000 nodes and mean degree 6 at cλ² = 1.3."""
    for groups, signal in ((2, 1.3), (3, 1.3), (4, 1.3), (2, -1.3)):
        right, misses = 0, []
        for seed in range(100, 120):
            graph, truth = planted(20_000, symmetric(groups, 6, signal), seed)
            found = infer(graph)
            right += found.groups == groups
            misses.append(found.estimated_overlap - compare(truth, found.assignment).overlap)
        yield {
            "planted": f"{groups} {'' if signal > 0 else 'dis'}assortative groups",
            "right q of 20": right,
            "estimated less real overlap": f"{np.mean(misses):+.3f}",
            "mean size of that": f"{np.mean(np.abs(misses)):.3f}",
        }


PARTS = (random_graphs, every_kind, faint_groups)
