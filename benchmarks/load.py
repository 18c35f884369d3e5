"""Many clients at once, while workers and Redis are killed."""

import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from benchmarks.harness import PATIENT, duration, serving
from tests.calls import CLUBS, KARATE, ended, ok, result, submit
from tests.servers import until

JOBS, CLIENTS, VARIANTS = 2000, 32, 70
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


def _memory(server):
    parents = [psutil.Process(process.popen.pid) for process in (server.api, *server.worker_commands)]
    return sum(process.memory_full_info().pss for parent in parents for process in (parent, *parent.children()))


def _disturb(server, done, kills):
    rng = np.random.default_rng(0)
    while not done.wait(8):
        if kills.total() % 3 == 2:
            server.redis.stop(signal.SIGKILL)
            server.redis.start()
            kills["Redis"] += 1
        else:
            workers = server.workers()
            workers[rng.integers(len(workers))].kill()
            kills["worker"] += 1


def disturbed():
    with serving(celery=True, workers=2, threads=1) as server:
        requests, done, kills = _requests(server.http), threading.Event(), Counter()
        calm = [_run(server.http, request)[2] for request in requests]
        before, start = _memory(server), time.perf_counter()
        with ThreadPoolExecutor(CLIENTS + 1) as pool:
            killer = pool.submit(_disturb, server, done, kills)
            try:
                runs = list(pool.map(lambda number: _run(server.http, requests[number % VARIANTS]), range(JOBS)))
            finally:
                done.set()
            seconds = time.perf_counter() - start
            killer.result()
        until(lambda: len(server.workers()) == 4)
        time.sleep(5)  # for the last replacement to load
        endings, latency = Counter(re.findall(r"job=(\w+) \S+ took", server.log)), [run[0] for run in runs]
        figures = {
            "jobs that succeeded": f"{len({run[1] for run in runs}):,} of {JOBS:,}",
            "answers equal to the undisturbed ones": sum(run[2] == calm[k % VARIANTS] for k, run in enumerate(runs)),
            "jobs with two results": sum(count > 1 for count in endings.values()),
            "killed": f"{kills['worker']} workers, and Redis {kills['Redis']} times",
            "jobs a second": f"{JOBS / seconds:.1f}",
            "median, 99th percentile": ", ".join(map(duration, np.quantile(latency, [0.5, 0.99]))),
            "memory at the start, at the end": f"{before / 1e6:,.0f} MB, {_memory(server) / 1e6:,.0f} MB",
        }
    for name, value in figures.items():
        yield {"load": name, "figure": value}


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


PARTS = (disturbed, two_workers)
