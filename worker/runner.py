"""Run one job: claim it, keep its lease, and write its result. The local pool and Celery both come here."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

import psutil
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from core.things.control import Control
from worker import arrayfile
from worker.database import Row
from worker.errors import DATABASE_AWAY, Problem, cause_of, explain
from worker.jobs import KINDS
from worker.jobs.kind import Outcome, Work
from worker.ledger import HEARTBEAT, Ledger, Order
from worker.schedule import Length
from worker.settings import Lane
from worker.store import Store

log = logging.getLogger("cavity.worker")
TICK = {"small": 0.1, "large": 0.25}  # seconds between renewals. In the small lane, others may wait for the next
GRACE = {"stop": 0.9, "give way": 3.0}  # for a job to notice. A new process takes about as long as the second


def _tell_of_outage(state: RetryCallState) -> None:
    if state.attempt_number == 1 and state.outcome and (error := state.outcome.exception()):
        log.warning("A worker waits for the database: %s", cause_of(error))


_patiently = retry(
    retry=retry_if_exception_type(DATABASE_AWAY),
    stop=stop_after_attempt(600),
    wait=wait_fixed(0.5),
    before_sleep=_tell_of_outage,
    reraise=True,
)


class _Unwanted(Exception):
    """The job was canceled, deleted, given to another worker, or asked to give way."""


@dataclass
class _Lease:
    job: Row
    length: Length
    began: float = field(default_factory=time.process_time)
    stage: str = "loading"
    fraction: float = 0.0
    order: Order = "go on"
    ignored_for: float = 0.0  # seconds, counted in ticks so that a pause adds none

    def listen(self, stage: str, fraction: float) -> None:
        if self.order != "go on":
            raise _Unwanted
        self.stage, self.fraction = stage, fraction


class Runner:
    """One to a process, which runs one job at a time: numba's threads cannot serve two."""

    def __init__(self, store: Store, worker_id: str, lane: Lane, team: str) -> None:
        self._store, self._ledger = store, Ledger(store)
        self.id, self._lane, self._team = worker_id, lane, team
        self._lease: _Lease | None = None

    def report_for_work(self) -> None:
        """From now on this worker counts as warm, and is sent jobs."""
        threading.Thread(target=self._watch, daemon=True).start()

    def run_job(self, job_id: str) -> None:
        job = _patiently(self._ledger.claim)(job_id, self.id, self._team)
        if job is None:
            return
        self._lease = lease = _Lease(job, Length(job.length))
        try:
            self._run(job, lease)
        except _Unwanted:
            self._let_go(lease)
        except Exception as error:
            problem = explain(error)
            log.warning("job=%s failed with status %s", job_id, problem.status, exc_info=problem.status >= 500)
            _patiently(self._ledger.fail)(job, problem)
        finally:
            self._lease = None

    def _let_go(self, lease: _Lease) -> None:
        self._lease = None
        if lease.order == "give way":
            _patiently(self._ledger.give_way)(lease.job, lease.length)
            log.info("job=%s gave way", lease.job.id)
        else:
            _patiently(self._ledger.was_not_lost)(lease.job)
            log.info("job=%s stopped", lease.job.id)

    def _run(self, job: Row, lease: _Lease) -> None:
        started, kind, store = time.perf_counter(), KINDS[job.kind], self._store
        request = kind.request.model_validate_json(job.request)
        network = store.network_to_fit(job.graph) if job.graph else None
        inputs = arrayfile.read(store.path("inputs", job.id)) if request.has_tables else arrayfile.Bundle()
        loaded = time.perf_counter()
        control = Control(request.time_limit, lease.listen)
        outcome = kind.run(request, Work(network, inputs, control, int(store.settings.max_job_memory)))
        computed = time.perf_counter()
        lease.stage, lease.fraction = "saving", 0.98  # too late to give way
        _patiently(self._save)(job, outcome, loaded - started, computed - loaded)
        self._lease = None
        store.path("inputs", job.id).unlink(missing_ok=True)
        if outcome.graph:
            store.cache_layout(outcome.graph)
        log.info("job=%s %s took %.3f s", job.id, job.kind, time.perf_counter() - started)

    def _save(self, job: Row, outcome: Outcome, load_s: float, compute_s: float) -> None:
        """Files get their names inside the transaction that ends the job, so only the lease's holder leaves any."""
        store, graph = self._store, outcome.graph
        with (
            arrayfile.draft(outcome.pack(), store.drafts) as answers_file,
            arrayfile.draft(graph.pack() if graph else None, store.drafts) as graph_file,
            store.engine.begin() as connection,
        ):
            result = outcome.result.model_dump_json()
            size = len(result) + (answers_file.size if answers_file else 0)
            if not self._ledger.succeed(connection, job, result=result, bytes=size, load_s=load_s, compute_s=compute_s):
                raise _Unwanted
            if graph and graph_file:
                store.insert_graph(connection, job.owner, graph.named(job.name), graph_file)
            if answers_file:
                answers_file.publish(store.path("results", job.id))

    def _watch(self) -> NoReturn:
        """A thread beside the job. Kernels let go of the interpreter, so it runs on time."""
        process, next_beat = psutil.Process(), 0.0
        while True:
            with suppress(*DATABASE_AWAY):
                if lease := self._lease:  # first, or after a pause this worker would seem free
                    self._guard_memory(lease, process.memory_info().rss)
                    self._keep(lease)
                if time.monotonic() > next_beat:
                    self._ledger.beat(self.id, self._team, self._lane)
                    next_beat = time.monotonic() + HEARTBEAT
            time.sleep(TICK[self._lane])

    def _guard_memory(self, lease: _Lease, memory: int) -> None:
        if memory > (limit := self._store.settings.max_job_memory):
            detail = (
                f"The job ran out of memory: it passed the worker's limit of {limit:,} bytes (CAVITY_MAX_JOB_MEMORY)."
            )
            self._ledger.fail(lease.job, Problem.of(507, f"{detail} Ask for fewer groups, or use a larger machine."))
            log.warning("job=%s ran out of memory", lease.job.id)
            os._exit(1)

    def _keep(self, lease: _Lease) -> None:
        """Renew the lease. Where the job does not come up for air, end the process. Its parent starts another."""
        if self._lane == "small":
            lease.length = max(lease.length, Length.after(time.process_time() - lease.began))
        if lease.order != "stop":
            order = self._ledger.renew(lease.job, lease.stage, lease.fraction, lease.length)
            if order != "go on":
                lease.order = order
        if lease.order == "go on" or (lease.order == "give way" and lease.stage == "saving"):
            return
        if lease.ignored_for > GRACE[lease.order] and self._lease is lease:
            lease.length = Length.LONG  # another trial would cost another process
            self._let_go(lease)
            os._exit(0)
        lease.ignored_for += TICK[self._lane]
