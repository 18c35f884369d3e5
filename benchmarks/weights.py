"""Weighted and two-sided graphs, with nothing given."""

import io
import random
import time

import igraph
import numpy as np
import polars as pl

from benchmarks.cases import equal_groups
from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, column, duration, peak_of_job, serving, timed, timed_job
from core.api import infer
from core.searching.memory import search_memory, weights_memory
from tests.calls import upload
from tests.graphs import edges_of
from tests.reference import real_graph
from tests.scores import nmi
from tests.weighted import FAMILIES, correlation_matrix, of_matrix, two_sided

LIMIT = 5 << 30  # bytes
SEEDS = range(100, 105)


def _scores(graph, truth, seed=0):
    runs = (infer(graph, weights=weights, seed=seed) for weights in ("auto", "ignore"))
    return [nmi(truth[truth >= 0], found.assignment[truth >= 0]) for found in runs]


def accuracy():
    """Means over five seeds, by calls to the mathematics."""
    rows = {family.__name__.replace("_", " "): [_scores(*family(seed=seed)) for seed in SEEDS] for family in FAMILIES}
    for name in ("primary-school", "hospital-ward", "uk-faculty") if HAS_PUBLISHED else ():
        network, truth = real_graph(name)
        rows[name] = [_scores(network.graph, truth, seed) for seed in SEEDS]
    for name, scores in rows.items():
        yield {"NMI": name} | {
            how: f"{score:.3f}" for how, score in zip(("auto", "ignore"), np.mean(scores, 0), strict=True)
        }
    if not HAS_PUBLISHED:
        yield LEFT_OUT


def noise():
    """Each kind with one group, 40 times, at 40 to 300 nodes."""
    sizes = list(enumerate(np.geomspace(40, 300, 40).astype(int), 1000))
    for family in FAMILIES:
        graphs = [family(nodes, 1, seed)[0] for seed, nodes in sizes]
        ones = {how: sum(infer(graph, weights=how).groups == 1 for graph in graphs) for how in ("auto", "bins")}
        yield {"no groups, of 40": family.__name__.replace("_", " ")} | ones
    graphs = (two_sided((2 * nodes, nodes), [[8 / nodes]], seed, heavy=seed % 2)[0] for seed, nodes in sizes)
    yield {"no groups, of 40": "two-sided", "auto": sum(infer(graph).groups == 2 for graph in graphs), "bins": "–"}


def speed():
    """Against the same edges without weights. A complete graph has no such time, as it needs no search."""
    rng, (edges, truth) = np.random.default_rng(0), equal_groups(200_000, 4, 12, 0.15, 1)
    heavier_within = rng.exponential(1 + 3 * (truth[edges[:, 0]] == truth[edges[:, 1]]))
    sizes = rng.lognormal(0, 1, len(truth))[edges].prod(axis=1)
    graphs = {family.__name__.replace("_", " "): family(seed=100)[0] for family in FAMILIES[3:]}
    if HAS_PUBLISHED:
        graphs |= {name: real_graph(name)[0].graph for name in ("primary-school", "mouse-brain")}
    tables = {name: (edges_of(graph), graph.weight) for name, graph in graphs.items()}
    tables |= {
        "1.2M edges, useless weights": (edges, rng.lognormal(0, 2, len(edges))),
        "1.2M edges, heavier within groups": (edges, heavier_within),
        "the same, times the nodes' sizes": (edges, heavier_within * sizes),
    }
    with serving() as server:
        for name, (ends, weight) in tables.items():
            table = pl.DataFrame({"source": ends[:, 0], "target": ends[:, 1], "weight": weight}).write_csv().encode()
            stored = upload(server.http, table)["id"]
            auto, ignore = (timed_job(server.http, "infer", graph=stored, weights=how)[0] for how in ("auto", "ignore"))
            yield {
                "graph": name,
                "auto": duration(auto),
                "ignore": duration(ignore),
                "times as long": f"{auto / ignore:.1f}",
            }


def dense():
    """A 5,000 × 5,000 correlation matrix of ten modules, sent as .npy. Leiden gets the positive correlations."""
    matrix, truth = correlation_matrix(5000, 10, 100, samples=200)
    np.save(file := io.BytesIO(), matrix)
    graph = of_matrix(matrix, truth)[0]
    with serving(max_job_memory=LIMIT) as server:
        began = time.perf_counter()
        stored = upload(server.http, file.getvalue())["id"]
        uploading = time.perf_counter() - began
        seconds, job, peak = peak_of_job(server, "infer", graph=stored)
        found = column(server.http, job)
    bound = (extra := weights_memory(graph, "auto")) + search_memory(graph, None, None, LIMIT - extra)
    yield {
        "tool": "Cavity",
        "time": f"{duration(uploading)} to upload, {duration(seconds)} to answer",
        "NMI (groups)": f"{nmi(truth, found):.3f} ({found.max() + 1})",
        "peak, and its bound at a limit of 5 GiB": f"{peak / 1e6:,.0f} MB, {bound / 1e6:,.0f} MB",
    }
    positive = graph.edges[graph.weight > 0]
    building, linked = timed(lambda: igraph.Graph(len(truth), np.column_stack([positive.source, positive.target])), 1)
    random.seed(0)  # igraph draws from it
    seconds, found = timed(lambda: linked.community_leiden("modularity", positive.weight, n_iterations=2).membership, 1)
    yield {
        "tool": "Leiden",
        "time": f"{duration(building)} to build, {duration(seconds)} to answer",
        "NMI (groups)": f"{nmi(truth, np.array(found)):.3f} ({max(found) + 1})",
        "peak, and its bound at a limit of 5 GiB": "–",
    }


PARTS = (accuracy, noise, speed, dense)
