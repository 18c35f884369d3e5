"""A real server, and a stopwatch. A benchmark's parts are generators of table rows."""

import re
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from tests.calls import ok
from tests.reference import SHARED
from tests.servers import Cavity, Redis

PATIENT = {"Prefer": "wait=3600"}
HAS_PUBLISHED = SHARED.is_dir()
# What a part yields in place of its rows on published graphs.
LEFT_OUT = "Rows that need published graphs are left out. Set REFERENCE_DIR to their folder."


def print_table(rows):
    """As Markdown, each row as soon as it is measured."""
    started = left_out = False
    for row in rows:
        if row is LEFT_OUT:
            left_out = True
            continue
        if not started:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            started = True
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
    if left_out:
        print(f"\n{LEFT_OUT}" if started else LEFT_OUT)


@contextmanager
def serving(*, celery=False, workers=1, **settings):
    with ExitStack() as stack:
        folder, redis = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if celery:
            redis = Redis(folder)
            stack.callback(redis.stop)
            settings["broker_url"] = redis.url
        server = stack.enter_context(Cavity(folder, **settings).start(workers))
        server.redis = redis
        server.http.headers.update(PATIENT)
        yield server


def timed(call, repeats=5, enough=4.0):
    """The median seconds and the last value. After `enough` seconds there are no more repeats."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < enough:
        start = time.perf_counter()
        value = call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), value


def timed_job(http, route, files=None, *, repeats=5, **fields):
    """The whole HTTP call's median seconds, and the job."""
    body = {"files": files, "data": fields} if files else {"json": fields}
    seconds, reply = timed(lambda: http.post(f"/v1/{route}", **body), repeats)
    return seconds, ok(reply)


def peak_of_job(server, route, **fields):
    """One job's seconds, the job, and its worker's peak of resident bytes, by Linux's /proc."""
    workers = [Path("/proc", str(worker.pid)) for worker in server.workers()]
    for worker in workers:
        (worker / "clear_refs").write_text("5")  # resets the peak
    seconds, job = timed_job(server.http, route, repeats=1, **fields)
    peaks = (re.search(r"VmHWM:\s*(\d+)", (worker / "status").read_text())[1] for worker in workers)
    return seconds, job, 1024 * max(map(int, peaks))


def store(http, edges, truth, **options):
    """Upload an edge array, with each node's group as the attribute `group`. Returns the graph's id."""
    edges = pl.DataFrame(edges, ["source", "target", "label"][: edges.shape[1]], orient="row")
    nodes = pl.DataFrame({"node": np.arange(len(truth)), "group": truth})
    files = {"graph": edges.write_csv().encode(), "nodes": nodes.write_csv().encode()}
    return ok(http.post("/v1/graphs", files=files, data=options), 201)["id"]


def column(http, job, name="group", **view):
    """A column of the job's answers, for nodes whose ids are their numbers."""
    frame = pl.read_parquet(http.get(job["links"]["nodes_parquet"], params=view).content)
    return frame.sort(pl.col("node").cast(int))[name].to_numpy()


def duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"
