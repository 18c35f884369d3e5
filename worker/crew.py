"""Keep a worker process alive for each slot."""

import logging
import os
import secrets
import subprocess
import sys
import threading
from contextlib import suppress

from worker.settings import Lane, Settings
from worker.transport import Listener

log = logging.getLogger("cavity.worker")


class Crew:
    """Each runs `module` in a new interpreter, which hears of jobs on its standard input and answers on its output.

    So the caps on its threads hold from its first import. A fork would hang, once numba's threads have started.
    """

    def __init__(self, settings: Settings, team: str, module: str) -> None:
        self._settings, self._team, self._module = settings, team, module
        self.on_done: Listener = lambda _: None
        self.on_death: Listener = lambda _: None
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        for lane in settings.slots:
            threading.Thread(target=self._keep, args=(lane,), daemon=True).start()

    def _environment(self, lane: Lane) -> dict[str, str]:
        threads = str(self._settings.threads if lane == "large" else 1)
        return {
            "GOMP_SPINCOUNT": "30000",  # idle threads that spin for long starve the other lane
            **os.environ,
            **dict.fromkeys(("CAVITY_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), threads),
            "OPENBLAS_NUM_THREADS": "1",
        }

    def _keep(self, lane: Lane) -> None:
        while True:
            worker_id = secrets.token_hex(10)
            try:
                self._see_through(worker_id, lane)
            except Exception:
                log.exception("A worker process could not be kept")
            if self._closed.wait(0.2):
                return

    def _see_through(self, worker_id: str, lane: Lane) -> None:
        command = [sys.executable, "-P", "-m", self._module, worker_id, lane, self._team]  # -P: not from this folder
        with self._lock:
            if self._closed.is_set():
                return
            pipe = subprocess.PIPE
            child = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self._environment(lane))
            self._children[worker_id] = child
        with suppress(BrokenPipeError), child:
            assert child.stdout
            for line in child.stdout:
                self.on_done(line.decode().strip())
        with self._lock:
            del self._children[worker_id]
        if not self._closed.is_set():
            self.on_death(worker_id)

    def tell(self, worker_id: str, job_id: str) -> None:
        if (child := self._children.get(worker_id)) and child.stdin:
            with suppress(OSError, ValueError):  # it has just died
                child.stdin.write(f"{job_id}\n".encode())
                child.stdin.flush()

    def close(self) -> None:
        """Nothing in a worker process needs tidying: files are renamed whole, and rows change in transactions."""
        with self._lock:
            self._closed.set()
            children = list(self._children.values())
        for child in children:
            child.kill()
        for child in children:
            child.wait()
