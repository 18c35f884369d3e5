"""Real processes are killed, paused, restarted and starved. Every accepted job must end, once.

Starts are slow, so the tests share a server of each kind, and leave it ready for the next.
"""

import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from core.searching.memory import BASE_MEMORY
from tests.calls import CLUBS, ENDLESS, KARATE, ended, ok, refusal, result, running, stored_files, submit, upload
from tests.conftest import need
from tests.reference import ROOT
from tests.servers import Cavity, Redis, postgres_program, until
from worker.database import alone, connect
from worker.settings import Settings
from worker.tables import jobs, workers

LEASE = 3
BRIEF = {**ENDLESS, "time_limit": 1.5}  # long enough to interrupt, and it ends by itself
LARGE = {"model": {"groups": 2, "c_in": 10, "c_out": 2}, "node_count": 400_000}
# What another program's settings would do to Celery.
FOREIGN = dict.fromkeys(
    ("CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL", "CELERY_BROKER_READ_URL", "BROKER_URL"), "memory://"
)
# In place of Docker. Services are started and stopped by the test, and a container's command runs here.
COMPOSE = """set -euo pipefail
docker() {
  case "$*" in
    "compose exec -T postgres "*) "${@:5}" ;;
    "compose cp api:/data "*) cp -R "$DATA" "$4" ;;
    "compose run --rm --no-deps -T --entrypoint tar api "*) shift 8; tar "${@/#\\/data/$DATA}" ;;
    "compose stop "* | "compose start "* | "compose up "*) ;;
    *) return 1 ;;
  esac
}
"""


@contextmanager
def _lab(folder, **settings):
    server = Cavity(folder, lease_seconds=LEASE, threads=1, **settings)  # its endless jobs need only one core
    server.env |= {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1", **FOREIGN}
    server.engine = connect(Settings(data_dir=server.data, database_url=settings.get("database_url")))
    with server:
        yield server


@pytest.fixture(scope="module")
def _embedded_lab(tmp_path_factory):
    with _lab(tmp_path_factory.mktemp("embedded-lab")) as server:
        yield server


@pytest.fixture(scope="module")
def _celery_lab(tmp_path_factory, postgres):
    need(shutil.which("redis-server") and shutil.which("openssl"), "Redis or OpenSSL")
    redis = Redis(folder := tmp_path_factory.mktemp("celery-lab"), tls=True)
    try:
        with _lab(folder, broker_url=redis.url, database_url=postgres.new_database("cavity")) as server:
            server.redis = redis
            yield server
    finally:
        redis.stop()


@pytest.fixture(params=["embedded", "celery"])
def lab(request):
    server = request.getfixturevalue(f"_{request.param}_lab")
    server.wait_until_ready()
    yield server
    for status in ("queued", "running"):
        for job in ok(server.http.get("/v1/jobs", params={"status": status}))["jobs"]:
            server.http.post(job["links"]["cancel"])


def only(kind):
    return pytest.mark.parametrize("lab", [kind], indirect=True)


def id_of(job):
    return job.rpartition("/")[2]


def row_of(server, job):
    """With the lane of its worker."""
    query = sa.select(jobs, workers.c.lane.label("worker_lane")).outerjoin(workers, workers.c.id == jobs.c.worker)
    with server.engine.connect() as connection:
        return connection.execute(query.where(jobs.c.id == id_of(job))).one()


def was_never_restarted(server, job):
    row = row_of(server, job)
    return (row.attempt, row.losses) == (1, 0)


def succeeds_once(server, job):
    assert ended(server.http, job)["status"] == "succeeded"
    assert until(lambda: server.log.count(f"job={id_of(job)} phase-diagram took")) == 1


def goes_on(server, job):
    before = row_of(server, job).renewed_at
    return until(lambda: (row := row_of(server, job)).status == "running" and row.renewed_at > before)


@contextmanager
def paused(server, processes):
    with alone(server.engine):  # so that none is frozen while it holds a lock
        for process in processes:
            process.suspend()
        until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in processes))
    try:
        yield
    finally:
        for process in processes:
            process.resume()
            time.sleep(0.1)


@contextmanager
def another_worker(server, **settings):
    command = server.add_worker(**settings)
    try:
        yield
    finally:
        server.worker_commands.remove(command)
        command.stop()


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux")
def test_a_full_disk_and_no_memory(lab):
    """A limit on a file's size fails a write as a full disk does, and takes no mount.

    This test comes first, while the log and the database are below that limit.
    """
    http, unlimited = lab.http, (psutil.RLIM_INFINITY,) * 2
    graph = result(http, "generate", **LARGE)["graph"]
    until(lambda: not any((lab.data / "drafts").iterdir()))  # a worker clears its drafts after the job has ended
    before = stored_files(lab)
    edges, processes = (
        http.get(f"/v1/graphs/{graph}/edges.csv").content,
        [psutil.Process(lab.api.popen.pid), *lab.workers()],
    )
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (2 << 20, psutil.RLIM_INFINITY))
    assert "disk is full" in refusal(http.post("/v1/graphs", content=edges), 507)
    assert "disk is full" in refusal(http.post("/v1/infer", json={"graph": graph, "groups": 2}), 507)
    assert stored_files(lab) == before
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)

    for worker in processes[1:]:
        worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + (100 << 20), psutil.RLIM_INFINITY))
    model = {"groups": 128, "c_in": 300, "c_out": 2}
    assert "out of memory" in refusal(http.post("/v1/infer", json={"graph": graph, "model": model}), 507)
    for worker in processes[1:]:
        worker.rlimit(psutil.RLIMIT_AS, unlimited)
    assert result(http, "infer", graph=upload(http, edges)["id"], groups=2)["converged"]


def test_a_killed_workers_job_runs_again_and_the_third_loss_fails_it(lab):
    job = submit(lab.http)
    for loss in range(1, 4):
        worker = row_of(lab, running(lab.http, job)).worker
        next(process for process in lab.workers() if worker in process.cmdline()).kill()
        until(lambda loss=loss: lab.log.count(f"job={id_of(job)} lost its worker") == loss)
    assert "died 3 times" in ended(lab.http, job)["error"]["detail"]


def test_a_pause_is_no_death(lab):
    job = running(lab.http, submit(lab.http))
    parents = [psutil.Process(process.popen.pid) for process in (lab.api, *lab.worker_commands)]
    with paused(lab, parents + lab.workers()):  # the API wakes first
        time.sleep(LEASE + 2)
    assert goes_on(lab, job)
    assert was_never_restarted(lab, job)
    assert f"job={id_of(job)} lost its worker" not in lab.log


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_everything_survives_a_restart(lab, how):
    http, logged = lab.http, len(lab.log)
    old_draft, new_draft = (lab.data / "drafts" / name for name in ("old", "new"))
    old_draft.touch()
    new_draft.touch()
    os.utime(old_draft, (0, 0))
    done = ok(http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}))
    first = running(http, submit(http, fields={**BRIEF, "time_limit": 3}))
    second, processes = submit(http, fields=BRIEF), lab.workers()
    for process in (*lab.worker_commands, lab.api):
        if how == signal.SIGTERM:  # systemd signals every process, in no order
            for worker in process.workers():
                worker.terminate()
        assert process.stop(how) == (0 if how == signal.SIGTERM else -how)
        process.start()
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(processes, 1)[1])
    lab.wait_until_ready()
    assert ok(http.get(done["links"]["self"])) == done
    assert result(http, "infer", graph=done["request"]["graph"])["nodes"] == done["result"]["nodes"]
    for job in (first, second):
        succeeds_once(lab, job)
    assert row_of(lab, first).losses == (how == signal.SIGKILL)
    assert (old_draft.exists(), new_draft.exists()) == (False, True)
    new_draft.unlink()
    assert "Traceback" not in lab.log[logged:]
    assert "[cache] data loaded" in lab.log[logged:]
    assert "[cache] data saved" not in lab.log[logged:], "a later start compiled"


@only("embedded")
def test_readiness_and_the_log_say_why_jobs_cannot_be_dispatched(lab):
    def rename(old, new):
        with lab.engine.begin() as connection:
            connection.exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")

    rename("turns", "mislaid")
    try:
        job = submit(lab.http, "detectability", {"model": LARGE["model"]})
        until(lambda: not lab.http.get("/readyz").is_success)
        assert "no such table: turns" in refusal(lab.http.get("/readyz"), 503)
    finally:
        rename("mislaid", "turns")
    assert ended(lab.http, job)["status"] == "succeeded"
    lab.wait_until_ready()
    assert lab.log.count("no such table: turns") == 1


@only("embedded")
def test_a_second_server_on_the_data_folder_adds_capacity(lab, tmp_path):
    with Cavity(tmp_path, data_dir=lab.data):
        rows = [row_of(lab, running(lab.http, submit(lab.http))) for _ in range(2)]
        assert [row.worker_lane for row in rows] == ["large", "large"]
        assert rows[0].team != rows[1].team


@only("celery")
def test_redis_and_postgresql_restart(lab, postgres):
    http = lab.http
    during = running(http, submit(http, fields=BRIEF))
    lab.redis.stop(signal.SIGKILL)
    try:
        assert "Redis" in refusal(http.get("/readyz"), 503)
        unheard = submit(http, fields=BRIEF)
        succeeds_once(lab, during)
    finally:
        lab.redis.start()
    succeeds_once(lab, unheard)

    endless, brief = running(http, submit(http)), running(http, submit(http, fields=BRIEF))
    postgres.stop(signal.SIGQUIT)
    try:
        assert "database" in refusal(http.get(brief), 503)
        assert http.get("/healthz").is_success
        time.sleep(LEASE + 1)  # one job comes to its end, with nowhere to say so
    finally:
        postgres.start()
    succeeds_once(lab, brief)
    assert goes_on(lab, endless)
    assert was_never_restarted(lab, endless)
    assert was_never_restarted(lab, brief)
    assert result(http, "infer", files={"graph": KARATE})["groups"] == 2


@only("celery")
def test_a_worker_that_wakes_after_its_lease_goes_on_if_its_job_still_waits(lab):
    job = running(lab.http, submit(lab.http))
    with paused(lab, lab.workers()):
        until(lambda: f"job={id_of(job)} lost its worker" in lab.log)
        until(lambda: row_of(lab, job).worker is None)
    assert goes_on(lab, job)
    assert was_never_restarted(lab, job)


@only("celery")
def test_another_worker_takes_over_and_keeps_to_its_own_memory_limit(lab):
    http = lab.http
    graph = result(http, "generate", model=LARGE["model"], node_count=30_000)["graph"]
    job = running(http, submit(http, fields=BRIEF))
    with paused(lab, lab.workers()), another_worker(lab, max_job_memory=BASE_MEMORY + 280_000_000):
        first = ended(http, job)
        lab.wait_until_ready()

        one, other = (submit(http, "infer", {"graph": graph, "restarts": 1000}) for _ in range(2))  # each fits alone
        running(http, one)
        assert result(http, "infer", files={"graph": KARATE})["groups"] == 2
        assert row_of(lab, other).attempt == 0
        http.post(f"{one}/cancel")
        http.post(f"{running(http, other)}/cancel")

        too_large = {**LARGE, "node_count": 15_000_000}
        assert "ran out of memory" in refusal(http.post("/v1/generate", json=too_large), 507)
        assert result(http, "generate", **LARGE)["node_count"] == LARGE["node_count"]
    until(lambda: row_of(lab, job).losses == 0)  # the first worker has woken, so it was no death
    succeeds_once(lab, job)
    assert ended(http, job) == first


@only("celery")
def test_the_manuals_backup_and_restore(lab, postgres, tmp_path):
    section = (ROOT / "docs" / "deployment.md").read_text("utf-8").partition("## Backup")[2]
    backup, restore = re.findall(r"```shell\n(.*?)```", section, re.DOTALL)
    env = os.environ | {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "DATA": str(lab.data)}
    env["PATH"] = f"{Path(postgres_program('initdb')).resolve().parent}{os.pathsep}{env['PATH']}"
    http = lab.http
    done = ok(http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}))
    before = [http.get(path).content for path in ("/v1/graphs", done["links"]["self"], done["links"]["nodes_csv"])]
    lab.worker_commands[0].stop()
    unfinished = submit(http, fields=BRIEF)

    lab.stop()
    subprocess.run(["bash", "-c", COMPOSE + backup], cwd=tmp_path, env=env, check=True)
    postgres.new_database("cavity")
    shutil.rmtree(lab.data)
    lab.data.mkdir()
    subprocess.run(["bash", "-c", COMPOSE + restore], cwd=tmp_path, env=env, check=True)
    lab.start().wait_until_ready()

    assert [
        http.get(path).content for path in ("/v1/graphs", done["links"]["self"], done["links"]["nodes_csv"])
    ] == before
    assert result(http, "infer", graph=done["request"]["graph"])["nodes"] == done["result"]["nodes"]
    succeeds_once(lab, unfinished)


def test_cancelling_or_deleting_the_graph_stops_a_running_job(lab):
    http = lab.http
    graph = result(http, "generate", **LARGE)["graph"]
    sorting = submit(http, "generate", {**LARGE, "node_count": 15_000_000})  # seconds inside single calls
    for job, stop in [
        (sorting, lambda: http.post(f"{sorting}/cancel")),
        (None, lambda: http.delete(f"/v1/graphs/{graph}")),
    ]:
        job = running(http, job or submit(http, "infer", {"graph": graph, "restarts": 1000}))
        stop()
        until(lambda job=job: f"job={id_of(job)} stopped" in lab.log)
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
