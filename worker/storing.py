"""A call beside the API may be ended at any moment and run again, until it begins to store something."""

from multiprocessing.synchronize import Lock

lock: Lock | None = None  # such a process has one. The API takes it before it ends the process


def begin() -> None:
    """From here the call runs to its end, so its heavy work must be done."""
    if lock:
        lock.acquire()
