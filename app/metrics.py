"""Metrics for Prometheus. They come from the job table, so they cover all workers, and they name no user."""

import threading
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from worker.ledger import Ledger
from worker.settings import LANES
from worker.store import ACTIVE

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)


class Metrics:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._lock, self._counted_until = ledger, threading.Lock(), time.time()
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._depth = Gauge("cavity_jobs", "Jobs that are queued or running.", ["status", "lane"], registry=registry)
        self._workers = Gauge("cavity_workers", "Warm worker processes.", ["lane"], registry=registry)
        self._ended = Counter(
            "cavity_jobs_ended", "Jobs that succeeded, failed or were canceled.", ["kind", "status"], registry=registry
        )
        self._waited = Histogram(
            "cavity_job_wait_seconds", "From acceptance to start.", ["kind"], buckets=_SECONDS, registry=registry
        )
        self._ran = Histogram(
            "cavity_job_duration_seconds", "From start to end.", ["kind"], buckets=_SECONDS, registry=registry
        )

    def render(self) -> bytes:
        with self._lock:
            depths, workers = (
                {(status, lane): count for status, lane, count in self._ledger.depths()},
                self._ledger.warm_workers(),
            )
            for lane in LANES:
                self._workers.labels(lane).set(workers[lane])
                for status in ACTIVE:
                    self._depth.labels(status, lane).set(depths.get((status, lane), 0))
            for job in self._ledger.ended_after(self._counted_until):
                self._counted_until = job.finished_at
                self._ended.labels(job.kind, job.status).inc()
                if job.started_at:
                    self._waited.labels(job.kind).observe(job.started_at - job.created_at)
                    self._ran.labels(job.kind).observe(job.finished_at - job.started_at)
            return generate_latest(self._registry)
