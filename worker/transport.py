"""What the dispatcher needs of the local pool and of Celery."""

from collections.abc import Callable
from typing import Protocol

from worker.settings import Lane

Listener = Callable[[str, bool], None]  # a job's id, and whether its worker is known to have died


class Transport(Protocol):
    team: str | None  # of its own processes, if it has any

    def open(self, listener: Listener) -> None:
        """From now on, call `listener` when a worker is done with a job."""

    def send(self, job_id: str, lane: Lane) -> None:
        """Tell a worker of a job. The message may be lost."""

    def upkeep(self) -> None:
        """Called about once a second."""

    def connected(self) -> bool: ...

    def close(self) -> None: ...
