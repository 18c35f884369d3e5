"""Work that users' data can make costly runs aside, in other processes, where it is measured and can be ended.

Every call begins in the quick lane, since a request's size does not tell its cost. One that outgrows that lane moves to
the heavy one. If that has no room, the call is ended, waits its turn, and begins again.
"""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

import anyio
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.side_pool import SidePool, SideProcess
from app.side_process import NEXT_BLOCK, Call
from worker.errors import Problem
from worker.refusal import Refusal

PLACES = 2  # in each lane
QUICK_SECONDS, QUICK_BYTES = 0.2, 512 << 20  # of processor time, which a pause or a busy machine does not use up
TICK = 0.1  # seconds between looks at a process
OPEN_STREAMS = 8  # for each owner. Each keeps a process, however slowly it is read

_client: ContextVar[tuple[Receive, ExitStack]] = ContextVar("client")


@contextmanager
def serving(receive: Receive) -> Iterator[None]:
    """Around a request. Its calls are given up when `receive` says that the client has gone."""
    with ExitStack() as at_the_end:
        _client.set((receive, at_the_end))
        yield


@contextmanager
def _while_client_waits() -> Iterator[None]:
    async def watch(receive: Receive) -> None:
        await asyncio.sleep(TICK)
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        watcher = asyncio.create_task(watch(_client.get()[0]))
        try:
            yield
        finally:
            watcher.cancel()
    if scope.cancelled_caught:
        raise ClientDisconnect


class _Outgrown(Exception):
    """A call was too heavy for the quick lane, and was ended."""


class _Lane:
    """Only each owner's first call stands in the common line. So owners take turns, and none can fill the lane."""

    def __init__(self) -> None:
        self._own_lines = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(1, fast_acquire=True))
        self._places = anyio.Semaphore(PLACES, fast_acquire=True)

    def has_room(self, owner: str) -> bool:
        return bool(self._own_lines[owner].value and self._places.value)

    @asynccontextmanager
    async def place(self, owner: str) -> AsyncIterator[None]:
        async with self._own_lines[owner], self._places:
            yield


class Aside:
    def __init__(self, pool: SidePool) -> None:
        self._pool = pool
        self._quick, self._heavy = _Lane(), _Lane()
        self._streams = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(OPEN_STREAMS))

    async def run(self, owner: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        call = Call(function, arguments)
        with _while_client_waits():
            if inspect.isgeneratorfunction(function):
                return await self._open_stream(owner, call)
            process, value = await self._ask(owner, call)
            self._pool.take_back(process)
            return value

    async def _open_stream(self, owner: str, call: Call) -> AsyncIterator[bytes]:
        """The first block is made now, so that a refusal comes before the reply begins."""
        at_the_end = _client.get()[1]
        await self._streams[owner].acquire()
        at_the_end.callback(self._streams[owner].release)
        process, first = await self._ask(owner, call)
        unfinished = at_the_end.enter_context(ExitStack())
        unfinished.callback(process.end)

        async def blocks(block: bytes, is_last: bool) -> AsyncIterator[bytes]:
            while not is_last:
                yield block
                with _while_client_waits():
                    _, (block, is_last) = await self._ask(owner, NEXT_BLOCK, process)
            unfinished.pop_all()
            self._pool.take_back(process)
            yield block

        return blocks(*first)

    async def _ask(self, owner: str, call: Call, holder: SideProcess | None = None) -> tuple[SideProcess, Any]:
        """The process that answered, and its answer. A stream stays with its `holder`."""
        try:
            process, answer = await self._try_in(self._quick, owner, call, holder)
        except _Outgrown:
            process, answer = await self._try_in(self._heavy, owner, call, holder)
        if isinstance(answer, Problem):
            if not holder:
                self._pool.take_back(process)
            raise Refusal(answer.status, answer.detail)
        return process, answer

    async def _try_in(self, lane: _Lane, owner: str, call: Call, holder: SideProcess | None) -> tuple[SideProcess, Any]:
        async with AsyncExitStack() as place:
            await place.enter_async_context(lane.place(owner))
            process = holder or self._pool.take()
            try:
                await process.begin(call)
                while not await process.has_answered(TICK):
                    await process.measure()
                    self._pool.guard_memory()
                    if lane is self._quick and (process.seconds > QUICK_SECONDS or process.growth > QUICK_BYTES):
                        if self._heavy.has_room(owner):
                            await place.aclose()
                            lane = self._heavy
                            await place.enter_async_context(lane.place(owner))
                        elif not holder and process.interrupt():  # a stream that has begun cannot begin again
                            raise _Outgrown
                return process, process.answer()
            except BaseException:
                process.end()
                raise
