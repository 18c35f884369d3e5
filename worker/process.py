"""The start of a worker process, which a `Crew` runs."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TYPE_CHECKING, cast

from worker.settings import Lane, Settings

if TYPE_CHECKING:
    from worker.runner import Runner


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("cavity").setLevel(logging.INFO)


@contextmanager
def loading() -> Iterator[None]:
    """Around imports. What loads stays, and searching it for garbage would take a quarter of the start."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def leave_stopping_to_parent() -> None:
    """Ctrl-C and systemd signal every process. One that ended before its parent knew would count as a death."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


class Parent:
    """The process that started this one. When it ends, so does this."""

    def __init__(self) -> None:
        leave_stopping_to_parent()
        self._answers = os.dup(1)
        os.dup2(2, 1)  # what a library prints belongs in the log
        self._jobs: SimpleQueue[str] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with open(0, closefd=False) as messages:  # not sys.stdin, whose lock the interpreter needs in order to exit
            for line in messages:
                self._jobs.put(line.strip())
        os._exit(1)

    def next_job(self) -> str:
        return self._jobs.get()

    def tell_done(self, job_id: str) -> None:
        os.write(self._answers, f"{job_id}\n".encode())


def warm_runner() -> "Runner":
    worker_id, lane, team = sys.argv[1:]
    start_logging()
    with loading():
        from core.warm import warm_up
        from worker.database import connect
        from worker.runner import Runner
        from worker.store import Store
    warm_up()  # compiling does leave garbage
    settings = Settings()
    return Runner(Store(connect(settings), settings), worker_id, cast(Lane, lane), team)
