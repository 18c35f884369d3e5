"""A process beside the API, from within. It answers one call at a time."""

import inspect
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Lock
from typing import Any, NamedTuple

from polars.exceptions import PanicException

from app.problems import problem_of
from core.formats.network import read_network
from core.kernels.layout import layout_of
from worker import storing
from worker.database import connect
from worker.process import leave_stopping_to_parent, start_logging
from worker.settings import Settings
from worker.store import Store

BLOCK = 1 << 20  # bytes of a stream that the API holds at a time


class Call(NamedTuple):
    function: Callable[..., Any] | None  # it takes the store, and then the arguments
    arguments: tuple[Any, ...]


NEXT_BLOCK = Call(None, ())


def serve(pipe: Connection, storing_lock: Lock, settings: Settings) -> None:
    leave_stopping_to_parent()
    threading.Thread(target=_die_with_parent, daemon=True).start()
    start_logging()
    storing.lock = storing_lock
    store, stream = Store(connect(settings), settings), _blocks(iter(()))
    layout_of(read_network(b"source,target\na,b\n").graph)  # loads the kernels that an upload needs

    def answer(function: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> Any:
        nonlocal stream
        try:
            if function and not inspect.isgeneratorfunction(function):
                return function(store, *arguments)
            if function:
                stream = _blocks(function(store, *arguments))
            return next(stream)
        except (Exception, PanicException) as error:
            return problem_of(error)

    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            pipe.send(answer(*pipe.recv()))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _blocks(pieces: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """`pieces` of any size, cut anew. With each block comes whether it is the last."""
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) > BLOCK:
            yield bytes(waiting[:BLOCK]), False
            del waiting[:BLOCK]
    yield bytes(waiting), True
