"""Hand queued jobs to workers, fairly, and take back those that were lost.

A job is sent only when its lane has a free worker. Until then it waits in the table, where any owner's can go next.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from worker.errors import DATABASE_AWAY
from worker.ledger import Ledger, hand_back
from worker.settings import LANES
from worker.store import Store
from worker.transport import Transport

log = logging.getLogger("cavity.dispatch")
UPKEEP = 1.0  # seconds
DRAFT_SWEEP = 600.0


class Dispatcher:
    def __init__(self, store: Store, transport: Transport, on_change: Callable[[str], None]) -> None:
        """`on_change` hears the id of each job that a worker is done with."""
        self._store, self._transport, self._on_change = store, transport, on_change
        self.ledger = Ledger(store)
        self._bell, self._stopping = threading.Event(), False
        self._served: dict[tuple[str, str], float] = {}
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._transport.open(self._worker_done)
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        self._thread.join(5)
        self._transport.close()
        if self._transport.team:
            with suppress(*DATABASE_AWAY):
                hand_back(self._store.engine, self._transport.team)

    def wake(self) -> None:
        self._bell.set()

    def not_ready(self) -> str | None:
        """Why a job could not start now, if that is so."""
        if not self._transport.connected():
            return "Redis is not answering. Jobs are accepted, and wait for it."
        if len(self.ledger.warm_workers(self._transport.team)) < len(LANES):
            return "No worker is warm yet. A first start takes up to a minute. With a broker, run `cavity worker`."
        return None

    def _worker_done(self, job_id: str, died: bool) -> None:
        if died and not self._stopping:
            with suppress(*DATABASE_AWAY):  # then the lease runs out
                self._recover(job_id)
        self._on_change(job_id)
        self.wake()

    def _recover(self, job_id: str | None = None) -> None:
        for lost in self.ledger.recover(job_id):
            log.warning("job=%s lost its worker", lost)

    def _run(self) -> None:
        next_upkeep = next_sweep = 0.0
        while not self._stopping:
            try:
                self._send()
                if (now := time.monotonic()) > next_upkeep:
                    next_upkeep = now + UPKEEP
                    self._transport.upkeep()
                    self._recover()
                if now > next_sweep:
                    next_sweep = now + DRAFT_SWEEP
                    self._store.remove_abandoned_files()
            except DATABASE_AWAY:
                log.warning("The database is not answering")
            except Exception:
                log.exception("Dispatching failed")
            if self._bell.wait(UPKEEP / 4):
                self._bell.clear()

    def _send(self) -> None:
        """Next is the owner with the fewest jobs running in the lane, and then the one served longest ago."""
        while waiting := self.ledger.first_in_line():
            busy = self.ledger.busy()
            free = self.ledger.warm_workers(self._transport.team) - Counter(job.lane for job in busy)
            if not (ready := [job for job in waiting if free[job.lane]]):
                return
            running = Counter((job.lane, job.owner) for job in busy)
            job = min(
                ready,
                key=lambda job: (running[job.lane, job.owner], self._served.get((job.lane, job.owner), 0), job.number),
            )
            self._served[job.lane, job.owner] = time.monotonic()
            if job_id := self.ledger.mark_sent(job.number):
                self._transport.send(job_id, job.lane)
