"""Jobs run by `cavity serve` in its own processes."""

import secrets

from worker import process
from worker.crew import Crew
from worker.settings import Settings
from worker.transport import LOCAL, Listener


class LocalPool:
    def __init__(self, settings: Settings) -> None:
        self.team: str | None = LOCAL + secrets.token_hex(10)
        self._crew = Crew(settings, self.team, __name__)

    def open(self, on_done: Listener, on_death: Listener) -> None:
        self._crew.on_done, self._crew.on_death = on_done, on_death

    def reaches(self, team: str) -> bool:
        return team == self.team

    def send(self, job_id: str, worker_id: str) -> None:
        self._crew.tell(worker_id, job_id)

    def trouble(self) -> None:
        return None

    def close(self) -> None:
        self._crew.close()


def _run_jobs() -> None:
    """A worker process's life."""
    parent = process.Parent()
    runner = process.warm_runner()
    runner.report_for_work()
    while True:
        runner.run_job(job_id := parent.next_job())
        parent.tell_done(job_id)


if __name__ == "__main__":
    _run_jobs()
