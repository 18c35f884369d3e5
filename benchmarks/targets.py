"""The speed targets. Cavity's time is the whole HTTP call on a warm server; the peer runs beside it."""

import io
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import cg

from benchmarks.bethe_hessian import bethe_hessian
from benchmarks.cases import CASES, adjacency, case, equal_groups
from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, column, duration, serving, store, timed, timed_job
from tests import reference
from tests.calls import CLUBS, KARATE, upload
from tests.graphs import dense_planted, edges_of
from tests.reference import IAC_MODELS, as_csv
from tests.scores import errors, overlap
from tests.servers import Cavity


def _peer(edges, truth):
    matrix, groups = adjacency(len(truth), edges), truth.max() + 1
    return timed(lambda: bethe_hessian(matrix, groups), 3, 10)


def planted():
    rows = {name: {"seconds / overlap": name} for name in ("peer", "model given", "groups given", "nothing given")}
    ratios = {name: [] for name in rows}
    with serving() as server:
        for name in CASES:
            edges, truth, model = case(name)
            graph, (peer, found) = store(server.http, edges, truth), _peer(edges, truth)
            results = {"peer": (peer, found)}
            for given, fields in zip(list(rows)[1:], ({"model": model}, {"groups": model["groups"]}, {}), strict=True):
                seconds, job = timed_job(server.http, "infer", graph=graph, **fields)
                assert job["result"]["groups"] == model["groups"]
                results[given] = seconds, column(server.http, job)
            for given, (seconds, found) in results.items():
                rows[given][name] = f"{seconds:.3f} / {overlap(truth, found):.4f}"
                ratios[given].append(peer / seconds)
    for given, row in rows.items():
        yield row | {"times as fast": f"{statistics.geometric_mean(ratios[given]):.1f}"}


def cluster():
    dense, its_groups = dense_planted(*IAC_MODELS[1], 1)
    with serving() as server:
        for name, (edges, truth) in {"C": case("C")[:2], "model 1": (edges_of(dense), its_groups)}.items():
            graph, (peer, found) = store(server.http, edges, truth), _peer(edges, truth)
            seconds, job = timed_job(server.http, "cluster", graph=graph, groups=10)
            yield {
                "time / errors": name,
                "peer": f"{duration(peer)} / {errors(truth, found)}",
                "Cavity": f"{duration(seconds)} / {errors(truth, column(server.http, job))}",
                "times as fast": f"{peer / seconds:.1f}",
            }


def classify():
    with serving() as server:
        edges, truth, _ = case("A")
        known = np.random.default_rng(0).random(len(truth)) < 0.05
        graph, matrix = store(server.http, edges, truth), adjacency(len(truth), edges)
        table = pl.DataFrame({"node": np.flatnonzero(known), "label": truth[known]}).write_csv().encode()
        seconds, job = timed_job(server.http, "classify", {"known": table}, graph=graph, method="relational")
        system = (sparse.diags_array(matrix.sum(axis=1)) - matrix).tocsr()[~known][:, ~known]
        pull = matrix[~known][:, known] @ truth[known]
        residual = np.linalg.norm(system @ column(server.http, job, "p_1")[~known] - pull) / np.linalg.norm(pull)
        jacobi = sparse.diags_array(1 / np.maximum(system.diagonal(), 1))
        for name, options in {"SciPy's cg": {}, "SciPy's cg with Jacobi's preconditioner": {"M": jacobi}}.items():
            peer = timed(lambda options=options: cg(system, pull, rtol=residual, **options), 3)[0]
            against = f"{name}, to a residual of {residual:.0e}: {duration(peer)} ({peer / seconds:.1f}×)"
            yield {"job": "relational, 1M nodes, 5% known", "Cavity": duration(seconds), "peer": against}
        if not HAS_PUBLISHED:
            yield LEFT_OUT
            return
        seconds, _ = timed_job(server.http, "classify", reference.classify_files("cora"))
        yield {"job": "auto on cora, with its upload", "Cavity": duration(seconds), "peer": ""}


def detectability():
    models = {
        "2 groups, c = 3, ε = 0.15": {"groups": 2, "mean_degree": 3, "epsilon": 0.15},
        "4 groups, c = 16, ε = 0.4": {"groups": 4, "mean_degree": 16, "epsilon": 0.4},
        "5-colouring, c = 14.5": {"groups": 5, "c_in": 0, "c_out": 18.125},
        "20 groups, c = 30, ε = 0.1": {"groups": 20, "mean_degree": 30, "epsilon": 0.1},
    }
    with serving() as server:
        for name, model in models.items():
            seconds, job = timed_job(server.http, "detectability", model=model)
            yield {"model": name, "time": duration(seconds), "phase": job["result"]["phase"]}


def uploads():
    model, nodes = {"groups": 2, "mean_degree": 10, "epsilon": 0.2}, 2_000_000
    edges = equal_groups(nodes, **model, seed=1)[0]
    frame, parquet = pl.DataFrame(edges, ["source", "target"]), io.BytesIO()
    frame.write_parquet(parquet)
    files = {
        "CSV": as_csv(edges),
        "CSV with text ids": frame.select(("user" + pl.all().cast(str)).name.keep()).write_csv().encode(),
        "Parquet": parquet.getvalue(),
    }

    def load(path):
        source, target = np.loadtxt(path, np.int64, delimiter=",", skiprows=1).T
        return sparse.csr_array((np.ones(len(source)), (source, target)), shape=(nodes, nodes))

    with serving() as server:
        (path := server.folder / "edges.csv").write_bytes(files["CSV"])
        times = {"numpy.loadtxt and a CSR build": timed(lambda: load(path), 3)[0]}
        for name, content in files.items():
            times[name] = timed(lambda content=content: upload(server.http, content), 3, 15)[0]
        times["generated and stored"] = timed_job(server.http, "generate", model=model, node_count=nodes)[0]
    for name, seconds in times.items():
        yield {
            "10M edges": name,
            "time": duration(seconds),
            "times as long": f"{seconds / next(iter(times.values())):.1f}",
        }


def karate():
    for celery in (False, True) if shutil.which("redis-server") else (False,):
        with serving(celery=celery) as server:
            seconds, _ = timed_job(server.http, "infer", {"graph": KARATE, "truth": CLUBS}, repeats=101, groups=2)
        yield {"from upload to answer": "through Celery" if celery else "embedded", "median": duration(seconds)}


def start():
    with tempfile.TemporaryDirectory() as folder:
        server = Cavity(folder)
        server.env["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        for name in ("first start", "second start"):
            began = time.perf_counter()
            with server:
                yield {"ready after": name, "time": duration(time.perf_counter() - began)}


PARTS = (planted, cluster, classify, detectability, uploads, karate, start)
