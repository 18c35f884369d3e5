"""The start of a worker process. It imports little, since threads must be capped before NumPy and numba load."""

import logging
import multiprocessing
import os
import signal
import threading
from typing import TYPE_CHECKING

from worker.settings import Lane, Settings

if TYPE_CHECKING:
    from worker.runner import Runner

SPAWN = multiprocessing.get_context("spawn")  # a fork after numba's threads have started hangs
_runner: "Runner"


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("cavity").setLevel(logging.INFO)


def start(lane: Lane, team: str) -> None:
    global _runner
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops this process
    threading.Thread(target=_die_with_parent, daemon=True).start()
    start_logging()
    settings = Settings()
    threads = str(settings.threads if lane == "large" else 1)
    os.environ.update(
        NUMBA_NUM_THREADS=threads, OMP_NUM_THREADS=threads, POLARS_MAX_THREADS=threads, OPENBLAS_NUM_THREADS="1"
    )
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")  # idle threads that spin for long starve the other lane

    from core.warm import warm_up
    from worker.database import connect
    from worker.runner import Runner
    from worker.store import Store

    warm_up()
    _runner = Runner(Store(connect(settings), settings), lane, team)


def run_job(job_id: str) -> None:
    _runner.run_job(job_id)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def kill_children() -> None:
    """Nothing in a worker process needs tidying: files are renamed whole, and rows change in transactions."""
    children = multiprocessing.active_children()
    for child in children:
        child.kill()
    for child in children:
        child.join()
