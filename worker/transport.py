"""What the dispatcher needs of the local pool and of Celery."""

from collections.abc import Callable
from typing import Protocol

Listener = Callable[[str], None]
LOCAL = "local"  # begins the team of a server's own workers, which no other server can reach


class Transport(Protocol):
    team: str | None  # of its own processes, if it has any

    def open(self, on_done: Listener, on_death: Listener) -> None:
        """From now on, tell the id of each job that a worker is done with, and of each own worker that has died."""

    def reaches(self, team: str) -> bool:
        """Whether it can send to that team's workers."""

    def send(self, job_id: str, worker_id: str) -> None:
        """Tell a worker of a job. The message may be lost."""

    def trouble(self) -> str | None:
        """Why nothing can be sent now, if that is so."""

    def close(self) -> None: ...
