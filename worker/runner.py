"""Run one job: claim it, keep its lease, and write its result. The local pool and Celery both come here."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import psutil
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from core.things.control import Control
from worker import arrayfile
from worker.database import Row
from worker.errors import DATABASE_AWAY, Problem, explain
from worker.jobs import KINDS
from worker.jobs.kind import Outcome, Work
from worker.ledger import HEARTBEAT, Ledger
from worker.settings import Lane
from worker.store import Store, new_id

log = logging.getLogger("cavity.worker")
TICK = 0.25  # seconds between renewals
GRACE = 0.9  # for a job to notice that it is no longer wanted
_patiently = retry(
    retry=retry_if_exception_type(DATABASE_AWAY), stop=stop_after_delay(60), wait=wait_fixed(0.5), reraise=True
)


class _Unwanted(Exception):
    """The job was canceled, deleted or given to another worker."""


@dataclass
class _Lease:
    job: Row
    stage: str = "loading"
    fraction: float = 0.0
    lost_at: float | None = None

    def listen(self, stage: str, fraction: float) -> None:
        if self.lost_at:
            raise _Unwanted
        self.stage, self.fraction = stage, fraction


class Runner:
    """One to a process, which runs one job at a time: numba's threads cannot serve two."""

    def __init__(self, store: Store, lane: Lane, team: str) -> None:
        self._store, self._ledger, self._lane, self._team = store, Ledger(store), lane, team
        self._lease: _Lease | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def run_job(self, job_id: str) -> None:
        job = _patiently(self._ledger.claim)(job_id, self._team)
        if job is None:
            return
        self._lease = lease = _Lease(job)
        try:
            self._run(job, lease)
        except _Unwanted:
            log.info("job=%s stopped", job_id)
        except Exception as error:
            problem = explain(error)
            log.warning("job=%s failed with status %s", job_id, problem.status, exc_info=problem.status >= 500)
            _patiently(self._ledger.fail)(job, problem)
        finally:
            self._lease = None

    def _run(self, job: Row, lease: _Lease) -> None:
        started, kind, store = time.perf_counter(), KINDS[job.kind], self._store
        request = kind.request.model_validate_json(job.request)
        network = store.network_to_fit(job.graph) if job.graph else None
        inputs = arrayfile.read(store.path("inputs", job.id)) if request.has_tables else arrayfile.Bundle()
        loaded = time.perf_counter()
        control = Control(request.time_limit, lease.listen)
        outcome = kind.run(request, Work(network, inputs, control, int(store.settings.max_job_memory)))
        computed = time.perf_counter()
        lease.listen("saving", 0.98)
        _patiently(self._save)(job, outcome, loaded - started, computed - loaded)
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
                store.insert_graph(connection, job.owner, graph, graph_file)
            if answers_file:
                answers_file.publish(store.path("results", job.id))

    def _watch(self) -> NoReturn:
        """A thread beside the job. Kernels let go of the interpreter, so it runs on time."""
        worker_id, process, next_beat = new_id(), psutil.Process(), 0.0
        while True:
            with suppress(*DATABASE_AWAY):
                if time.monotonic() > next_beat:
                    self._ledger.beat(worker_id, self._team, self._lane)
                    next_beat = time.monotonic() + HEARTBEAT
                if lease := self._lease:
                    self._guard(lease, process.memory_info().rss)
            time.sleep(TICK)

    def _guard(self, lease: _Lease, memory: int) -> None:
        """Where the job does not come up for air, end the process. Its parent starts another."""
        if memory > (limit := self._store.settings.max_job_memory):
            detail = (
                f"The job ran out of memory: it passed the worker's limit of {limit:,} bytes (CAVITY_MAX_JOB_MEMORY)."
            )
            self._ledger.fail(lease.job, Problem.of(507, f"{detail} Ask for fewer groups, or use a larger machine."))
            log.warning("job=%s ran out of memory", lease.job.id)
            os._exit(1)
        if lease.lost_at is None:
            if not self._ledger.renew(lease.job, lease.stage, lease.fraction):
                lease.lost_at = time.monotonic()
        elif time.monotonic() > lease.lost_at + GRACE:
            log.info("job=%s stopped by ending its process", lease.job.id)
            os._exit(0)
