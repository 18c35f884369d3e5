"""The processes beside the API, as the API holds them.

A pool of the standard library can neither measure one call nor end it.
"""

import asyncio
import atexit
import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psutil

from app import side_start
from app.side_process import Call, serve
from worker.refusal import Refusal
from worker.settings import Settings

MOST_IDLE = 4
MOST_KEPT_BYTES = 256 << 20  # allocators hold on to memory, so a process that has grown by more is replaced
_NAME, _DIED = "aside", object()


class SideProcess:
    def __init__(self, settings: Settings, threads: ThreadPoolExecutor) -> None:
        self._threads, self.ended, self._first_size = threads, False, 0
        self.seconds, self.growth = 0.0, 0  # its call's processor time, and the bytes that it has grown by
        self._clock: float | None = None
        self._epitaph = 507, "The process that worked on this died, most likely out of memory. Send less."
        self._pipe, far_end = side_start.CONTEXT.Pipe()
        self._storing = side_start.CONTEXT.Lock()
        self._process: psutil.Process | None = None
        child = side_start.CONTEXT.Process(
            target=serve, name=_NAME, args=(far_end, self._storing, settings), daemon=True
        )

        def start() -> None:
            with suppress(EOFError, psutil.NoSuchProcess):  # its first call will tell that it has died
                with far_end:
                    child.start()
                self._process = psutil.Process(child.pid)
                if self.ended:
                    self.kill()
                self._pipe.recv()
                self._first_size = self._process.memory_info().rss

        self._reply: asyncio.Future[Any] = asyncio.wrap_future(threads.submit(start))

    @property
    def has_died(self) -> bool:
        """Of one that has no call, and so nothing to say."""
        return self._reply.done() and self._pipe.poll()

    @property
    def is_bloated(self) -> bool:
        """A call that was too short to be measured spares the look."""
        with suppress(psutil.NoSuchProcess):
            if self._process and self.growth > MOST_KEPT_BYTES:
                return self._process.memory_info().rss - self._first_size > MOST_KEPT_BYTES
        return False

    async def begin(self, call: Call) -> None:
        def exchange() -> Any:
            with suppress(EOFError, OSError):
                self._pipe.send(call)
                return self._pipe.recv()
            return _DIED

        await asyncio.shield(self._reply)  # it may still be starting
        self.seconds, self._clock = 0.0, None
        self._reply = asyncio.wrap_future(self._threads.submit(exchange))

    async def has_answered(self, seconds: float | None) -> bool:
        return bool((await asyncio.wait([self._reply], timeout=seconds))[0])

    def answer(self) -> Any:
        if (answer := self._reply.result()) is _DIED:
            raise Refusal(*self._epitaph)
        self._storing.acquire(False)  # unless the call has left it held
        self._storing.release()
        return answer

    async def measure(self) -> None:
        """Time counts from the first look. A child, as for a MATLAB file, adds its memory, and is never quick."""

        def look(process: psutil.Process) -> None:
            with suppress(psutil.NoSuchProcess):
                clock, size = sum(process.cpu_times()[:2]), process.memory_info().rss
                spent, self._clock = 0 if self._clock is None else clock - self._clock, clock
                is_waiting = not spent and process.status() == psutil.STATUS_SLEEPING
                children = process.children() if is_waiting else []  # which are slow to list
                self.seconds += math.inf if children else spent
                self.growth = size + sum(child.memory_info().rss for child in children) - self._first_size

        if self._process:
            await asyncio.wrap_future(self._threads.submit(look, self._process))

    def interrupt(self, epitaph: tuple[int, str] | None = None) -> bool:
        """End it, unless it has ended or its call has begun to store something. The `epitaph` becomes its refusal."""
        if is_free := self._storing.acquire(False):
            self._epitaph = epitaph or self._epitaph
            self.kill()
        return is_free

    def end(self) -> None:
        """Now, or as soon as it has stored what it began to."""
        if not (self.ended or self.interrupt()):
            self._reply.add_done_callback(lambda _: self.kill())

    def kill(self) -> None:
        self.ended = True
        with suppress(psutil.NoSuchProcess):
            for member in [self._process, *self._process.children()] if self._process else []:
                member.kill()


class SidePool:
    """It keeps a spare ready, so that a call seldom waits for a start."""

    def __init__(self, settings: Settings) -> None:
        side_start.start_template()
        self._settings, self._threads = settings, ThreadPoolExecutor(64)
        self._taken: set[SideProcess] = set()
        self._idle = [SideProcess(settings, self._threads)]
        atexit.register(self.close)  # multiprocessing would wait for them after a SIGTERM, which they ignore

    async def started(self) -> None:
        await self._idle[0].has_answered(None)

    def take(self) -> SideProcess:
        """The one that was used last, whose caches are warm."""
        while True:
            process = self._idle.pop()
            if not self._idle:
                self._idle.append(SideProcess(self._settings, self._threads))
            if not process.has_died:
                self._taken = {process, *(other for other in self._taken if not other.ended)}
                return process
            process.end()

    def take_back(self, process: SideProcess) -> None:
        self._taken.discard(process)
        if process.ended or process.is_bloated:
            process.end()
            return
        process.growth = 0
        self._idle.append(process)
        if len(self._idle) > MOST_IDLE:
            self._idle.pop(0).end()

    def guard_memory(self) -> None:
        """Those at work share the limit. Past it, the largest is ended."""
        at_work, limit = [process for process in self._taken if not process.ended], self._settings.max_job_memory
        if sum(process.growth for process in at_work) > limit:
            largest = max(at_work, key=lambda process: process.growth)
            too_large = (
                f"This takes more memory than the limit of {limit:,} bytes (CAVITY_MAX_JOB_MEMORY). "
                "Send less, or have the limit raised."
            )
            crowded = "Other requests have taken the memory that this one needs. Try again in a moment."
            largest.interrupt((413, too_large) if largest.growth > limit else (503, crowded))

    def close(self) -> None:
        for process in self._idle:  # which may not have started yet
            process.kill()
        for child in multiprocessing.active_children():
            if child.name == _NAME:
                child.kill()
