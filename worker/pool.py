"""Jobs run by `cavity serve` in its own processes."""

import secrets
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from worker import process
from worker.settings import Lane, Settings
from worker.transport import Listener


class _Slot:
    """A pool of one process: a pool breaks as a whole when one of its processes dies."""

    def __init__(self, lane: Lane, team: str) -> None:
        self.lane, self._team = lane, team
        self._start()

    def _start(self) -> None:
        self.executor = ProcessPoolExecutor(1, process.SPAWN, process.start, (self.lane, self._team))
        self.last: Future[None] = self.executor.submit(_nothing)

    def submit(self, job_id: str | None) -> Future[None]:
        try:
            self.last = self.executor.submit(process.run_job, job_id) if job_id else self.executor.submit(_nothing)
        except BrokenProcessPool:
            self.executor.shutdown(wait=False)
            self._start()
            return self.submit(job_id)
        return self.last


def _nothing() -> None:
    """Makes a pool start its process, and shows whether that is alive."""


class LocalPool:
    def __init__(self, settings: Settings) -> None:
        self.team: str | None = secrets.token_hex(10)
        self._slots = [_Slot(lane, self.team) for lane in settings.slots]
        self._sent: set[str] = set()

    def open(self, listener: Listener) -> None:
        self._listener = listener

    def send(self, job_id: str, lane: Lane) -> None:
        def done(future: Future[None]) -> None:
            self._sent.discard(job_id)
            self._listener(job_id, future.cancelled() or future.exception() is not None)

        if job_id not in self._sent:
            self._sent.add(job_id)
            slot = max((slot for slot in self._slots if slot.lane == lane), key=lambda slot: slot.last.done())
            slot.submit(job_id).add_done_callback(done)

    def upkeep(self) -> None:
        for slot in self._slots:
            if slot.last.done():
                slot.submit(None)

    def connected(self) -> bool:
        return True

    def close(self) -> None:
        process.kill_children()
        for slot in self._slots:
            slot.executor.shutdown()
