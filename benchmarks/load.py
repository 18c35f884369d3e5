"""A busy lab: a crowd of small jobs, heavy requests, one long job and a bystander, with pauses and kills."""

import gzip
import itertools
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import orjson
import polars as pl
import psutil

from benchmarks.harness import PATIENT, duration, serving
from tests.calls import ASYNC, CLUBS, ENDLESS, KARATE, ended, ok, result, submit
from tests.reference import as_csv
from tests.servers import until
from worker.store import ACTIVE

JOBS, CLIENTS, VARIANTS = 280, 32, 35
PAUSE = 4  # seconds, which is longer than the lease
LONG = ENDLESS | {"trials": 1}
MODEL = {"groups": 3, "mean_degree": 8, "epsilon": 0.12}


def _requests(http):
    small, large = (result(http, "generate", model=MODEL, node_count=nodes)["graph"] for nodes in (2000, 30_000))
    kinds = [
        lambda seed: ("infer", {"files": {"graph": KARATE, "truth": CLUBS}, "data": {"seed": seed}}),
        lambda seed: ("infer", {"json": {"graph": small, "truth": "group", "seed": seed}}),
        lambda seed: ("infer", {"json": {"graph": large, "groups": 3, "seed": seed}}),
        lambda seed: ("cluster", {"json": {"graph": small, "seed": seed}}),
        lambda seed: ("classify", {"json": {"graph": small, "known": {k: k % 3 for k in range(30)}, "seed": seed}}),
        lambda seed: ("detectability", {"json": {"model": MODEL, "seed": seed}}),
        lambda seed: ("generate", {"json": {"model": MODEL, "node_count": 1000, "seed": seed}}),
    ]
    return [kinds[number % len(kinds)](number) for number in range(VARIANTS)]


def _run(http, request):
    """The seconds, the job's id and its answer. A generated graph's id is new each time."""
    start = time.perf_counter()
    job = ok(http.post(f"/v1/{request[0]}", **request[1], headers=PATIENT))
    return time.perf_counter() - start, job["id"], {**job["result"], "graph": None}


def _processes(server):
    parents = [psutil.Process(process.popen.pid) for process in (server.api, *server.worker_commands)]
    return [process for parent in parents for process in (parent, *parent.children(recursive=True))]


def _memory(server):
    return sum(process.memory_full_info().pss for process in _processes(server))


class _Faults:
    """One every few seconds. With Celery they are by turns a pause, a killed worker and a killed Redis."""

    def __init__(self, server):
        self._server, self.counts, self.pauses = server, Counter(), []

    def until(self, done):
        faults = [self._pause, self._kill_worker, self._kill_redis] if self._server.redis else [self._pause]
        for fault in itertools.cycle(faults):
            if done.wait(24 / len(faults)):
                return
            self.counts[fault()] += 1

    def _pause(self):
        processes, start = _processes(self._server), time.perf_counter()
        for how, seconds in ((signal.SIGSTOP, PAUSE), (signal.SIGCONT, 0)):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(how)
            time.sleep(seconds)
        self.pauses.append((start, time.perf_counter()))
        return "pauses"

    def _kill_worker(self):
        """Only two of the large lane, since a third death would rightly fail the long job."""
        lane = "large" if self.counts["killed workers"] in (1, 3) else "small"
        next(worker for worker in self._server.workers() if lane in worker.cmdline()).kill()
        return "killed workers"

    def _kill_redis(self):
        self._server.redis.stop(signal.SIGKILL)
        self._server.redis.start()
        return "kills of Redis"

    def awake(self, start, end):
        """The seconds between two moments in which the server was not paused."""
        return end - start - sum(max(min(end, woke) - max(start, slept), 0) for slept, woke in self.pauses)


def _heavy_requests():
    """Each costs seconds, and only the first two look it."""
    rng = np.random.default_rng(0)
    edges = rng.integers(300_000, size=(1_400_000, 2))
    wide = pl.DataFrame(rng.integers(2, size=(34, 19_999))).with_row_index("node", 1).write_csv().encode()
    return [
        ("graphs", {"content": orjson.dumps({"edges": edges}, option=orjson.OPT_SERIALIZE_NUMPY)}),
        ("graphs", {"content": gzip.compress(as_csv(edges), 1)}),
        ("classify", {"files": {"graph": KARATE, "known": b"1,a\n34,b\n", "features": wide}}),
        ("infer", {"files": {"graph": KARATE}, "data": {"groups": 16, "restarts": 100}}),
    ]


def _send_heavy(http, done):
    sent, requests = 0, _heavy_requests()
    while not done.wait(2):
        route, body = requests[sent % len(requests)]
        http.post(f"/v1/{route}", **body, headers=PATIENT if route == "graphs" else ASYNC).raise_for_status()
        sent += 1
    return sent


def _call_karate(http, done):
    """Each call's start and end."""
    calls = []
    while not done.wait(0.25):
        start = time.perf_counter()
        result(http, "infer", {"graph": KARATE})
        calls.append((start, time.perf_counter()))
    return calls


def _busy_lab(**settings):
    with serving(lease_seconds=3, **settings) as server:
        names = "crowd", "heavy", "patient", "bystander"
        crowd, heavy, patient, bystander = (
            server.client(server.command("token", "add", n).stdout.strip()) for n in names
        )
        requests, done, faults = _requests(crowd), threading.Event(), _Faults(server)
        calm = [_run(crowd, request)[2] for request in requests]
        before, start, long_job = _memory(server), time.perf_counter(), submit(patient, fields=LONG)
        with ThreadPoolExecutor(CLIENTS + 3) as pool:
            beside = [
                pool.submit(faults.until, done),
                pool.submit(_send_heavy, heavy, done),
                pool.submit(_call_karate, bystander, done),
            ]
            try:
                runs = list(pool.map(lambda number: _run(crowd, requests[number % VARIANTS]), range(JOBS)))
            finally:
                done.set()
            seconds, (_, sent, calls) = time.perf_counter() - start, (task.result() for task in beside)
        until(lambda: not any(ok(heavy.get("/v1/jobs", params={"status": s}))["total"] for s in ACTIVE), 600, 1)
        endings = Counter(re.findall(r"job=(\w+) \S+ took", server.log))
        return {
            "jobs that succeeded": f"{len({run[1] for run in runs}):,} of {JOBS:,}",
            "answers equal to the undisturbed ones": sum(run[2] == calm[k % VARIANTS] for k, run in enumerate(runs)),
            "jobs with two results": sum(count > 1 for count in endings.values()),
            "the long job": ok(patient.get(long_job, headers=PATIENT))["status"],
            "heavy requests, and failed": f"{sent}, {ok(heavy.get('/v1/jobs', params={'status': 'failed'}))['total']}",
            "faults": ", ".join(f"{count} {name}" for name, count in faults.counts.items()),
            "jobs a second": f"{JOBS / seconds:.1f}",
            "the crowd's median, 99th percentile": _quantiles([run[0] for run in runs]),
            "karate's, without the pauses": _quantiles([faults.awake(*call) for call in calls]),
            "karate calls": len(calls),
            "memory at the start, at the end": f"{before / 1e6:,.0f} MB, {_memory(server) / 1e6:,.0f} MB",
        }


def _quantiles(seconds):
    return ", ".join(map(duration, np.quantile(seconds, [0.5, 0.99])))


def alone():
    for name, value in _busy_lab().items():
        yield {"`cavity serve` alone": name, "figure": value}


def through_celery():
    for name, value in _busy_lab(celery=True, workers=2, threads=1).items():
        yield {"two workers, through Celery": name, "figure": value}


def two_workers():
    times = []
    for workers in (1, 2):
        with serving(celery=True, workers=workers, threads=1) as server:
            http = server.http
            until(lambda http=http, workers=workers: f'workers{{lane="large"}} {workers}' in http.get("/metrics").text)
            graph = result(http, "generate", model=MODEL, node_count=150_000)["graph"]
            start = time.perf_counter()
            jobs = [submit(http, "infer", {"graph": graph, "seed": seed}) for seed in range(40)]
            assert all(ended(http, job)["status"] == "succeeded" for job in jobs)
            times.append(time.perf_counter() - start)
        yield {"one-thread workers": workers, "40 jobs": duration(times[-1]), "speed-up": f"{times[0] / times[-1]:.2f}"}


PARTS = (alone, through_celery, two_workers)
