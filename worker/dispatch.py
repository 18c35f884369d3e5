"""Hand queued jobs to workers as the schedule says, and take back those that were lost.

A job is sent only to a worker that is free. Until then it waits in the table, where any owner's can go next.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from worker.database import Row, alone
from worker.errors import DATABASE_AWAY, cause_of
from worker.ledger import Ledger, hand_back
from worker.line import Line, anything_to_decide
from worker.schedule import Round
from worker.settings import LANES
from worker.store import Store
from worker.transport import Transport

log = logging.getLogger("cavity.dispatch")
UPKEEP = 1.0  # seconds
RESEND_AFTER = 5.0
DRAFT_SWEEP = 600.0


class Dispatcher:
    def __init__(self, store: Store, transport: Transport, on_change: Callable[[str], None]) -> None:
        """`on_change` hears the id of each job that a worker is done with."""
        self._store, self._transport, self._on_change = store, transport, on_change
        self.ledger = Ledger(store)
        self._bell, self._stopping = threading.Event(), False
        self._silences: dict[Row, float] = {}  # by a job's last sign of life
        self._unheard: Counter[str] = Counter()  # how often each queued job was sent in vain
        self._missed_at: dict[str, float] = {}  # when each worker last did not take a job
        self._faults: dict[Callable[[], None], str] = {}  # why each step failed, if it did when last tried
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._transport.open(self._job_done, self._worker_died)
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
        warm = self.ledger.warm_workers(self._transport.team)
        if trouble := self._transport.trouble():
            return trouble
        if fault := self._faults.get(self._send) or self._faults.get(self._recover):
            return f"Jobs cannot be dispatched: {fault}"
        if len(warm) < len(LANES):
            return "No worker is warm yet. A first start takes up to a minute. With a broker, run `cavity worker`."
        if max(self._unheard.values(), default=0) > 1:
            return (
                "Workers do not take the jobs that are sent to them. "
                "See their log, and check that they have this CAVITY_BROKER_URL."
            )
        return None

    def _job_done(self, job_id: str) -> None:
        self._on_change(job_id)
        self.wake()

    def _worker_died(self, worker_id: str) -> None:
        if not self._stopping:
            with suppress(*DATABASE_AWAY):  # then the lease runs out
                self.ledger.bury(worker_id)
        self.wake()

    def _run(self) -> None:
        next_upkeep = next_sweep = 0.0
        while not self._stopping:
            self._try(self._send)
            if time.monotonic() > next_upkeep:
                self._try(self._recover)
                next_upkeep = time.monotonic() + UPKEEP
            if time.monotonic() > next_sweep:
                self._try(self._store.remove_abandoned_files)
                next_sweep = time.monotonic() + DRAFT_SWEEP
            if self._bell.wait(UPKEEP / 4):
                self._bell.clear()

    def _try(self, step: Callable[[], None]) -> None:
        """A fault is logged when it begins, and not again while it lasts."""
        try:
            step()
        except Exception as error:
            if self._faults.get(step) != (cause := cause_of(error)):
                log.error("Dispatching failed: %s", cause, exc_info=not isinstance(error, DATABASE_AWAY))
            self._faults[step] = cause
            if step == self._recover:
                self._silences = {}  # workers may have been unable to write too
        else:
            if self._faults.pop(step, None):
                log.info("Dispatching works again")

    def _recover(self) -> None:
        """Silence is counted in looks, and not by a clock.

        Time in which this process was stopped, the machine slept or the database took no writes says nothing about a
        worker, and holds no look.
        """
        lease = self._store.settings.lease_seconds
        with alone(self._store.engine) as connection:
            signs = self.ledger.signs_of_life(connection)
            self._silences = {sign: self._silences.get(sign, -UPKEEP) + UPKEEP for sign in signs}
            unheard = Counter({sign.id: self._unheard[sign.id] for sign in signs if sign.status == "queued"})
            for sign, silence in self._silences.items():
                if silence < (lease if sign.status == "running" else RESEND_AFTER):
                    continue
                self.ledger.take_back(connection, sign)
                self.wake()
                if sign.status == "queued":
                    log.warning("job=%s was not taken by its worker, and is sent again", sign.id)
                    unheard[sign.id] += 1
                    self._missed_at[sign.worker] = time.monotonic()
            self._unheard = unheard
            self.ledger.forget_silent_workers(connection, but=[sign.worker for sign in signs if sign.worker])

    def _send(self) -> None:
        """The round is planned for the workers of all servers. This one starts jobs on those that it reaches."""
        if not anything_to_decide(self._store.engine):
            return
        reaches = self._transport.reaches
        with alone(self._store.engine) as connection:
            line = Line(connection)
            workers = sorted(line.workers, key=lambda one: (not reaches(one.team), self._missed_at.get(one.id, 0)))
            decided = Round(workers, line.placed, line.waiting(), line.turns)
            for job in decided.leave:
                if not job.leaving:
                    line.ask_to_leave(job)
            sent = [(job, worker) for job, worker in decided.start if reaches(worker.team) and line.assign(job, worker)]
        for job, worker in sent:
            self._transport.send(job.id, worker.id)
        if sent:
            self.wake()  # the next of that owner's jobs may find a worker too
