"""Cavity beside other tools. Only the Bethe Hessian is told the number of groups, and only Cavity pays for HTTP."""

import random

import igraph
import numpy as np
from scipy import sparse
from sknetwork.clustering import Louvain

from benchmarks.bethe_hessian import bethe_hessian
from benchmarks.cases import adjacency, case
from benchmarks.graph_tool_peer import minimize_blockmodel_dl
from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, column, duration, serving, store, timed, timed_job
from tests.graphs import edges_of, planted, symmetric
from tests.reference import labelled_graph
from tests.scores import nmi

PUBLISHED = ("football", "adjnoun", "polblogs", "graph-challenge-1k", "cora", "facebook-pages")


def _graphs():
    for name in ("karate", *(PUBLISHED if HAS_PUBLISHED else ())):
        graph, truth = labelled_graph(name)
        yield name, edges_of(graph), truth
    for name, affinity in {"noise, 20k": [[6]], "faint, 20k": symmetric(3, 6, 1.5)}.items():
        graph, truth = planted(20_000, affinity, 11)
        yield name, edges_of(graph), truth
    for name in "CA":
        yield name, *case(name, seed=3)[:2]


def _others(edges, truth):
    matrix, linked = adjacency(len(truth), edges), igraph.Graph(len(truth), edges)
    random.seed(0)  # igraph draws from it
    return {
        "Bethe Hessian": timed(lambda: bethe_hessian(matrix, max(truth.max() + 1, 2)), 3),
        "Leiden": timed(lambda: np.array(linked.community_leiden("modularity").membership), 3),
        "scikit-network": timed(lambda: Louvain(random_state=0).fit_predict(sparse.csr_matrix(matrix)), 3),
        "graph-tool": minimize_blockmodel_dl(edges, len(truth)) if len(truth) < 50_000 else None,
    }


def table():
    if not HAS_PUBLISHED:
        yield LEFT_OUT
    with serving() as server:
        for name, edges, truth in _graphs():
            seconds, job = timed_job(server.http, "infer", graph=store(server.http, edges, truth), repeats=3)
            runs = {"Cavity": (seconds, column(server.http, job)), **_others(edges, truth)}
            scored, row = np.isin(np.arange(len(truth)), edges), {"time, NMI (groups)": name}
            for tool, run in runs.items():
                row[tool] = "–"
                if run:
                    found = run[1][scored]
                    score = f"{nmi(truth[scored], found):.2f}" if truth.any() else "–"
                    row[tool] = f"{duration(run[0])}, {score} ({len(set(found)):,})"
            yield row


PARTS = (table,)
