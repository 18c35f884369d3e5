"""Every kind of job and download through HTTP, embedded and through Celery, on many kinds of graph."""

import numpy as np
import polars as pl

from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, duration, serving, store, timed, timed_job
from tests.graphs import blocks, dense_planted, edges_of, planted, symmetric
from tests.reference import labelled_graph


def _graphs():
    yield "tiny: 60 nodes, q = 2", planted(60, blocks(2, 12, 1), 21)
    if HAS_PUBLISHED:
        yield "real: football", labelled_graph("football")
    yield "medium: 30k, q = 5", planted(30_000, symmetric(5, 9, 3), 22)
    yield "heavy tails: 100k, q = 6", planted(100_000, symmetric(6, 8, 3), 23, heavy=True)
    yield "dense: 3k, q = 6", dense_planted([500] * 6, blocks(6, 0.4, 0.3), 24)
    yield "directed: 100k, q = 3", planted(100_000, 1 + 9 * np.roll(np.eye(3), 1, axis=1), 25, directed=True)
    yield "labelled: 100k, q = 4", planted(100_000, [blocks(4, 10, 2), blocks(4, 1, 4), blocks(4, 2, 2)], 26)
    yield "many groups: 50k, q = 100", planted(50_000, blocks(100, 1000, 5), 27)
    yield "noise: 300k", planted(300_000, [[5]], 28)
    yield "large: 2M, q = 3", planted(2_000_000, symmetric(3, 6, 2.5), 29)


def _times(http, graph, truth):
    edges = edges_of(graph) if graph.label is None else np.column_stack([edges_of(graph), graph.label])
    times, groups = {}, max(int(truth.max()) + 1, 2)
    times["upload"], stored = timed(lambda: store(http, edges, truth, directed=graph.directed), 3, 1)
    known = pl.DataFrame({"node": np.arange(len(truth)), "label": truth})[::10].write_csv().encode()
    requests = {
        "infer": ("infer", None, {}),
        "infer, q given": ("infer", None, {"groups": groups}),
        "cluster": ("cluster", None, {}),
        "classify": ("classify", {"known": known}, {}),
    }
    jobs = {}
    for name, (route, files, fields) in requests.items():
        times[name], jobs[name] = timed_job(http, route, files, graph=stored, truth="group", repeats=2, **fields)
    for name in ("nodes_csv", "report"):
        times[name] = timed(lambda name=name: http.get(jobs["infer"]["links"][name]).raise_for_status(), 3, 1)[0]
    return times, jobs["infer"]["result"]


def on_graphs():
    if not HAS_PUBLISHED:
        yield LEFT_OUT
    with serving() as embedded, serving(celery=True) as celery:
        for name, (graph, truth) in _graphs():
            (own, result), (brokered, _) = (_times(server.http, graph, truth) for server in (embedded, celery))
            row = {"seconds, embedded / Celery": name} | {
                step: f"{own[step]:.2f} / {brokered[step]:.2f}" for step in own
            }
            yield row | {"infer's q, NMI": f"{result['groups']}, {result['nmi']:.2f}"}


def on_models():
    def model(groups):
        return {"groups": groups, "mean_degree": 12, "epsilon": 0.3 / groups}

    diagram = {"groups": 3, "mean_degree": 6, "epsilon": [k / 20 for k in range(1, 11)]}
    requests = {
        **{f"detectability, q = {q}": ("detectability", {"model": model(q)}) for q in (3, 100)},
        **{
            f"generate, q = {q}, {n:,} nodes": ("generate", {"model": model(q), "node_count": n})
            for q, n in ((3, 1000), (100, 500_000))
        },
        "phase-diagram, 10 points × 3 × 10,000 nodes": ("phase-diagram", diagram),
    }
    with serving() as embedded, serving(celery=True) as celery:
        for name, (route, fields) in requests.items():
            own, brokered = (timed_job(server.http, route, repeats=3, **fields)[0] for server in (embedded, celery))
            yield {"job": name, "embedded": duration(own), "Celery": duration(brokered)}


PARTS = (on_graphs, on_models)
