"""Who goes next: the schedule by itself, and then with real workers."""

import json
import random
import time
from dataclasses import replace
from unittest.mock import Mock

import pytest
import sqlalchemy as sa

from tests.calls import ENDLESS, KARATE, ended, ok, result, running, submit, upload
from tests.servers import until
from worker import dispatch
from worker.database import alone, connect, migrate
from worker.ledger import Ledger
from worker.line import Line, queue_positions
from worker.schedule import TRIAL_MEMORY, Job, Length, Round, Turns, Worker
from worker.settings import LANES, Settings
from worker.store import Store
from worker.tables import jobs

SMALL, LARGE = (Worker(lane, "team", lane, "host", 10 * TRIAL_MEMORY) for lane in LANES)
HOUR = Job(1, "hour", "a", "large", 0, worker="large")
OVERSTAYER = Job(2, "overstayer", "a", "small", 0, Length.PAST_ITS_TURN, "small")
FRESH = Job(3, "fresh", "b", "large", 0)
TRIED = replace(FRESH, length=Length.PAST_ITS_TURN)
NEARLY_ALL = replace(HOUR, memory=SMALL.memory - 1)


def decide(placed, waiting, workers=(SMALL, LARGE)):
    return Round(workers, placed, waiting, Turns(workers, placed, {}))


@pytest.mark.parametrize(
    ("placed", "waiting", "start", "leave"),
    [
        ([], [FRESH], {"fresh": "large"}, []),
        ([HOUR], [FRESH], {"fresh": "small"}, []),
        ([HOUR], [TRIED], {"fresh": "small"}, []),
        ([HOUR], [replace(TRIED, rested=False)], {}, []),
        ([HOUR], [replace(FRESH, length=Length.LONG)], {}, []),
        ([HOUR], [replace(FRESH, memory=TRIAL_MEMORY + 1)], {}, []),
        ([HOUR, replace(OVERSTAYER, length=Length.UNKNOWN)], [FRESH], {}, []),
        ([HOUR, OVERSTAYER], [FRESH], {}, ["overstayer"]),
        ([HOUR, OVERSTAYER], [TRIED], {}, []),
        ([HOUR, replace(OVERSTAYER, length=Length.LONG)], [], {}, ["overstayer"]),
        ([OVERSTAYER], [], {}, []),
        ([replace(OVERSTAYER, lane="large")], [TRIED], {}, ["overstayer"]),  # the large lane is kept for it
        ([NEARLY_ALL], [replace(FRESH, memory=1)], {"fresh": "small"}, []),
        ([NEARLY_ALL], [replace(FRESH, memory=2)], {}, []),
        ([replace(OVERSTAYER, memory=2)], [replace(NEARLY_ALL, worker=None)], {}, ["overstayer"]),
        ([], [Job(0, "older", "a", "small", 2), replace(NEARLY_ALL, worker=None)], {"older": "small"}, []),
        ([], [replace(FRESH, memory=2 * SMALL.memory)], {"fresh": "large"}, []),
    ],
)
def test_the_rules(placed, waiting, start, leave):
    decided = decide(placed, waiting)
    assert {job.id: worker.id for job, worker in decided.start} == start
    assert [job.id for job in decided.leave] == leave


def test_by_default_a_job_of_a_few_seconds_keeps_its_worker_while_short_ones_pass():
    *small, large = (Worker(str(k), "team", lane, "host", SMALL.memory) for k, lane in enumerate(Settings().slots))
    placed = [replace(HOUR, worker=large.id), replace(OVERSTAYER, worker=small[0].id)]
    decided = decide(placed, [FRESH], [*small, large])
    assert ([job for job, _ in decided.start], decided.leave) == ([FRESH], set())
    later = replace(OVERSTAYER, number=9, id="later", worker=small[1].id)
    assert decide([*placed, later], [FRESH], [*small, large]).leave == {later}


@pytest.mark.parametrize("seed", range(20))
def test_every_job_ends_and_those_that_run_together_fit(seed):
    rng = random.Random(seed)
    workers = [Worker(str(k), "team", lane, rng.choice("xy"), 100) for k, lane in enumerate(LANES * rng.randint(1, 3))]
    seconds = {number: rng.choice([1, 1, 3, 40]) for number in range(40)}
    coming = [Job(number, "", rng.choice("abc"), rng.choice(LANES), rng.randrange(100)) for number in seconds]
    waiting, runs = [], {}  # each job's worker, and its seconds so far
    for _ in range(2000):
        waiting += [coming.pop(0)] if coming else []
        decided = decide(list(runs), waiting, workers)
        for job, worker in decided.start:
            waiting.remove(job)
            runs[replace(job, worker=worker.id)] = worker, 0
        assert len({job.worker for job in runs}) == len(runs)
        for host in "xy":
            assert sum(job.memory for job, (worker, _) in runs.items() if worker.host == host) <= 100
        before, runs = runs, {}
        for job, (worker, spent) in before.items():
            if job in decided.leave:
                assert worker.lane == "small"
                waiting.append(replace(job, lane="large", worker=None))
            elif spent + 1 == seconds[job.number]:
                del seconds[job.number]
            else:
                length = Length.after(spent + 1) if worker.lane == "small" else job.length
                runs[replace(job, length=max(job.length, length))] = worker, spent + 1
    assert not seconds


@pytest.fixture
def store(tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=None)
    migrate(engine := connect(settings), settings)
    return Store(engine, settings)


def test_workers_that_take_no_jobs_are_not_ready(store, monkeypatch):
    monkeypatch.setattr(dispatch, "UPKEEP", 0.02)
    monkeypatch.setattr(dispatch, "RESEND_AFTER", 0.02)
    dispatcher = dispatch.Dispatcher(store, Mock(team=None, trouble=lambda: None, reaches=lambda _: True), print)

    def reason():
        for lane in LANES:
            dispatcher.ledger.beat(lane, "team", lane)
        return dispatcher.not_ready()

    dispatcher.start()
    try:
        assert reason() is None
        store.add("a", None, {"id": "job", "kind": "infer", "lane": "small", "request": "{}"})
        assert "do not take the jobs" in until(reason)
        store.cancel("a", "job")
        until(lambda: reason() is None)
    finally:
        dispatcher.stop()


def test_positions_are_the_order_in_which_several_users_jobs_start(store):
    engine, rng = store.engine, random.Random(0)
    Ledger(store).beat("only", "team", "large")
    for number in range(16):
        store.add(rng.choice("aaabbc"), None, {"id": f"job{number}", "kind": "infer", "lane": "large", "request": "{}"})
    orders, started = [], []
    for _ in range(16):
        with engine.connect() as connection:
            rows = connection.execute(sa.select(jobs).where(jobs.c.status == "queued")).all()
        positions = dict(zip(queue_positions(engine, rows), rows, strict=True))
        orders.append([positions[place].id for place in range(1, len(rows) + 1)])
        with alone(engine) as connection:
            line = Line(connection)
            ((job, worker),) = Round(
                [replace(one, warm=True) for one in line.workers], line.placed, line.waiting(), line.turns
            ).start
            assert line.assign(job, worker)
        started.append(store.cancel(job.owner, job.id).id)
        time.sleep(0.002)  # SQLite's clock counts milliseconds
    assert orders == [started[done:] for done in range(16)]


@pytest.fixture
def behind_a_long_job(server):
    http = server.http
    server.wait_until_ready()
    yield (blocker := running(http, submit(http)))
    http.post(f"{blocker}/cancel")


def test_short_jobs_pass_long_ones_whatever_was_estimated(server, behind_a_long_job):
    http, karate = server.http, upload(server.http)["id"]
    seems_small = running(http, submit(http, "infer", {"graph": karate, "groups": 16, "restarts": 1000}))
    assert result(http, "infer", graph=karate)["groups"] == 2
    assert ok(http.get(seems_small))["status"] in ("queued", "running")
    assert f"job={seems_small.rpartition('/')[2]} gave way" in server.log
    assert result(http, "phase-diagram", **ENDLESS, time_limit=0.05)["converged"] is False  # it seems large
    assert ok(http.get(behind_a_long_job))["status"] == "running"
    http.post(f"{seems_small}/cancel")


def test_a_job_that_gave_way_ends_with_the_same_answer(embedded):
    http, fields = embedded.http, {"graph": upload(embedded.http)["id"], "groups": 16, "restarts": 150}
    embedded.wait_until_ready()
    undisturbed = result(http, "infer", **fields)
    blocker, job = running(http, submit(http)), running(http, submit(http, "infer", fields))
    result(http, "infer", files={"graph": KARATE})
    http.post(f"{blocker}/cancel")
    assert ended(http, job)["result"] == undisturbed
    assert f"job={job.rpartition('/')[2]} gave way" in embedded.log


def test_a_waiting_job_shows_its_position(http, behind_a_long_job):
    too_large_to_try = {"model": {"groups": 2, "c_in": 10, "c_out": 2}, "node_count": 8_000_000}
    first, second = (submit(http, "generate", too_large_to_try) for _ in range(2))
    assert [job["queue_position"] for job in ok(http.get("/v1/jobs?limit=3"))["jobs"]] == [2, 1, None]
    assert ok(http.get(second))["queue_position"] == 2
    with http.stream("GET", f"{second}/events") as stream:
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(events)["queue_position"] == 2
        http.post(f"{first}/cancel")
        assert next(events)["queue_position"] == 1
        http.post(f"{second}/cancel")
        assert next(events)["queue_position"] is None


def test_prefer_is_declared_as_one_string_and_may_be_repeated(embedded):
    http = embedded.http
    parameters = ok(http.get("/openapi.json"))["paths"]["/v1/infer"]["post"]["parameters"]
    (prefer,) = (parameter for parameter in parameters if parameter["name"] == "prefer")
    assert prefer["schema"]["anyOf"] == [{"type": "string"}, {"type": "null"}]
    headers = [("Prefer", "respond-async"), ("Prefer", "wait=60")]
    reply = http.post("/v1/phase-diagram", json={**ENDLESS, "time_limit": 0.3}, headers=headers)
    assert ok(reply)["status"] == "succeeded"
