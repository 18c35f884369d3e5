"""Real processes are killed, restarted and starved. Every accepted job must end, once."""

import os
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.calls import CLUBS, ENDLESS, KARATE, ended, ok, refusal, result, running, stored_files, submit, upload
from tests.servers import Cavity, until

BRIEF = {**ENDLESS, "time_limit": 1.5}  # long enough to interrupt, and it ends by itself
LARGE = {"model": {"groups": 2, "c_in": 10, "c_out": 2}, "node_count": 400_000}


@pytest.fixture(params=["embedded", "celery"])
def fresh(request, tmp_path):
    settings = {}
    if request.param == "celery":
        redis, postgres = map(request.getfixturevalue, ("redis", "postgres"))
        settings = {"broker_url": redis.url, "database_url": postgres.new_database()}
    server = Cavity(tmp_path, lease_seconds=3, **settings)
    server.env |= {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    with server:
        yield server


def succeeds_once(server, job):
    assert ended(server.http, job)["status"] == "succeeded"
    line = f"job={job.rpartition('/')[2]} phase-diagram took"
    assert until(lambda: server.log.count(line)) == 1


def kill_workers(server):
    workers = server.workers()
    for worker in workers:
        worker.kill()
    until(lambda: not set(workers) & set(server.workers()))


def test_a_killed_workers_job_runs_again_and_the_third_loss_fails_it(fresh):
    http = fresh.http
    job = running(http, submit(http, fields=BRIEF))
    kill_workers(fresh)
    succeeds_once(fresh, job)

    job = submit(http)
    for loss in range(1, 4):
        running(http, job)
        kill_workers(fresh)
        until(lambda loss=loss: fresh.log.count(f"job={job.rpartition('/')[2]} lost its worker") == loss)
    assert "died 3 times" in ended(http, job)["error"]["detail"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_everything_survives_a_restart(fresh, how):
    http = fresh.http
    done = ok(http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}))
    jobs, workers = [running(http, submit(http, fields=BRIEF)), submit(http, fields=BRIEF)], fresh.workers()
    for process in (fresh.api, *fresh.worker_commands):
        assert process.stop(how) == (0 if how == signal.SIGTERM else -how)
        process.start()
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 1)[1])
    fresh.wait_until_ready()
    assert ok(http.get(done["links"]["self"])) == done
    assert result(http, "infer", graph=done["request"]["graph"])["nodes"] == done["result"]["nodes"]
    for job in jobs:
        succeeds_once(fresh, job)
    assert "Traceback" not in fresh.log
    assert "[cache] data loaded" in fresh.log
    assert "[cache] data saved" not in fresh.log, "a later start compiled"


def test_redis_and_postgresql_restart(tmp_path, redis, postgres):
    with Cavity(tmp_path, broker_url=redis.url, database_url=postgres.new_database()) as server:
        http = server.http
        during = running(http, submit(http, fields=BRIEF))
        redis.stop(signal.SIGKILL)
        assert "Redis" in refusal(http.get("/readyz"), 503)
        unheard = submit(http, fields=BRIEF)
        succeeds_once(server, during)
        redis.start()
        succeeds_once(server, unheard)

        during = running(http, submit(http, fields=BRIEF))
        postgres.stop(signal.SIGQUIT)
        try:
            assert "database" in refusal(http.get(during), 503)
            assert http.get("/healthz").is_success
            time.sleep(2)  # the job comes to its end, with nowhere to say so
        finally:
            postgres.start()
        succeeds_once(server, during)
        assert result(http, "infer", files={"graph": KARATE})["groups"] == 2


def test_a_worker_that_wakes_after_its_lease_leaves_no_second_result(tmp_path, redis):
    with Cavity(tmp_path, broker_url=redis.url, lease_seconds=2) as server:
        job, sleepers = running(server.http, submit(server.http, fields=BRIEF)), server.workers()
        with sqlite3.connect(
            server.data / "database" / "cavity.db"
        ) as database:  # so that none is frozen while it writes
            database.execute("BEGIN IMMEDIATE")
            for worker in sleepers:
                worker.suspend()
            until(lambda: all(worker.status() == psutil.STATUS_STOPPED for worker in sleepers))
        server.add_worker()
        first = ended(server.http, job)
        for worker in sleepers:
            worker.resume()
        until(lambda: f"job={first['id']} stopped" in server.log)
        succeeds_once(server, job)
        assert ended(server.http, job) == first


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux")
def test_a_full_disk_and_no_memory(fresh):
    """A limit on a file's size fails a write as a full disk does, and takes no mount."""
    http, unlimited = fresh.http, (psutil.RLIM_INFINITY,) * 2
    graph = result(http, "generate", **LARGE)["graph"]
    until(lambda: not any((fresh.data / "drafts").iterdir()))  # a worker clears its drafts after the job has ended
    before = stored_files(fresh)
    edges, processes = (
        http.get(f"/v1/graphs/{graph}/edges.csv").content,
        [psutil.Process(fresh.api.popen.pid), *fresh.workers()],
    )
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (2 << 20, psutil.RLIM_INFINITY))
    assert "disk is full" in refusal(http.post("/v1/graphs", content=edges), 507)
    assert "disk is full" in refusal(http.post("/v1/infer", json={"graph": graph, "groups": 2}), 507)
    assert stored_files(fresh) == before
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)

    for worker in processes[1:]:
        worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + (100 << 20), psutil.RLIM_INFINITY))
    model = {"groups": 128, "c_in": 300, "c_out": 2}
    assert "out of memory" in refusal(http.post("/v1/infer", json={"graph": graph, "model": model}), 507)
    for worker in processes[1:]:
        worker.rlimit(psutil.RLIMIT_AS, unlimited)
    assert result(http, "infer", graph=upload(http, edges)["id"], groups=2)["converged"]


def test_a_worker_keeps_to_its_own_memory_limit(tmp_path, redis):
    server = Cavity(tmp_path, broker_url=redis.url).start(workers=0)
    server.add_worker(max_job_memory="600MB")
    with server:
        assert "ran out of memory" in refusal(
            server.http.post("/v1/generate", json={**LARGE, "node_count": 15_000_000}), 507
        )
        assert result(server.http, "generate", **LARGE)["node_count"] == LARGE["node_count"]


def test_cancelling_or_deleting_the_graph_stops_a_running_job(server):
    http = server.http
    graph = result(http, "generate", **LARGE)["graph"]
    sorting = submit(http, "generate", {**LARGE, "node_count": 15_000_000})  # seconds inside single calls
    for job, stop in [
        (sorting, lambda: http.post(f"{sorting}/cancel")),
        (None, lambda: http.delete(f"/v1/graphs/{graph}")),
    ]:
        job = running(http, job or submit(http, "infer", {"graph": graph, "restarts": 1000}))
        stop()
        until(lambda job=job: f"job={job.rpartition('/')[2]} stopped" in server.log)
        assert ended(http, job)["status"] in ("canceled", "failed")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_processes_that_start_together_migrate_once(tmp_path, request, database):
    settings = {"database_url": request.getfixturevalue("postgres").new_database()} if database == "postgresql" else {}
    server = Cavity(tmp_path, **settings)

    def add(number):  # with PostgreSQL, as if on different machines
        return server.command("token", "add", f"user{number}", data_dir=server.data / str(number if settings else 0))

    with ThreadPoolExecutor(4) as pool:
        assert [done.returncode for done in pool.map(add, range(4))] == [0] * 4
    assert len(server.command("token", "list", data_dir=server.data / "0").stdout.splitlines()) == 4


def test_drafts_that_a_crash_left_behind_go_away(tmp_path):
    server = Cavity(tmp_path)
    old, new = (Path(server.data, "drafts", name) for name in ("old", "new"))
    old.parent.mkdir(parents=True)
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    with server:
        until(lambda: not old.exists())
    assert new.exists()
