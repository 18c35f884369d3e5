"""How well hidden links are found again, how long that takes, and the memory of a million nodes."""

import numpy as np
import polars as pl

from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, duration, peak_of_job, serving, store, timed_job
from core.tasks.links.task import DEFAULT_TOP, links_memory
from tests import hidden, reference
from tests.families import many_groups
from tests.graphs import edges_of

TABLE = ("polblogs", "cora", "citeseer", "wiki", "yeast-ppi", "airports-europe", "fb100-caltech")
SPLITS = 3


def _measured(http, graph, seed):
    """The AUC, its estimate, that of the degrees, the share of the top links that were hidden, and the seconds."""
    rest, links, absent = hidden.split(graph, seed)
    stored = store(http, edges_of(rest), np.zeros(rest.node_count, int))
    pairs = {"pairs": reference.as_csv(np.vstack([links, absent]))}
    seconds, job = timed_job(http, "links", pairs, repeats=1, graph=stored)
    scores, result = pl.read_csv(http.get(job["links"]["pairs_csv"]).content)["score"], job["result"]
    top = {frozenset((int(link["source"]), int(link["target"]))) for link in result["missing"]}
    found = len(top & set(map(frozenset, links.tolist()))) / len(top)
    return hidden.auc(scores, len(links)), result["estimated_auc"], result["degree_auc"], found, seconds


def _row(name, runs):
    auc, estimate, by_degrees, found, seconds = np.transpose(runs)
    return {
        "graph": name,
        "AUC": f"{auc.mean():.3f}",
        "estimated": f"{estimate.mean():.3f}",
        "worst miss": f"{abs(estimate - auc).max():.3f}",
        "degrees alone": f"{by_degrees.mean():.3f}",
        f"hidden, of the top {DEFAULT_TOP}": f"{found.mean():.0%}",
        "time": duration(np.median(seconds)),
    }


def table():
    if not HAS_PUBLISHED:
        yield LEFT_OUT
        return
    with serving() as server:
        runs = []
        for name in TABLE:
            graph = reference.real_graph(name)[0].graph
            runs += [_measured(server.http, graph, seed) for seed in range(SPLITS)]
            yield _row(name, runs[-SPLITS:])
        yield _row("**mean**", runs)
        yield _row("facebook-pages", [_measured(server.http, reference.real_graph("facebook-pages")[0].graph, 0)])


def million():
    graph, truth = many_groups(10**6, 1)
    with serving() as server:
        stored = store(server.http, edges_of(graph), truth)
        seconds, job, peak = peak_of_job(server, "links", graph=stored)
    result = job["result"]
    within = np.mean([truth[int(link["source"])] == truth[int(link["target"])] for link in result["missing"]])
    yield {
        "graph": f"1M nodes, {graph.edge_count / 1e6:.1f}M edges, {truth.max() + 1:,} groups",
        "estimated AUC": f"{result['estimated_auc']:.3f}",
        "top links within a group": f"{within:.0%}",
        "time": duration(seconds),
        "peak": f"{peak / 1e6:,.0f} MB",
        "memory bound": f"{links_memory(graph, 0, DEFAULT_TOP, 'auto') / 1e6:,.0f} MB",
    }


PARTS = (table, million)
