"""What the routes work with: the store, the dispatcher, a way to work aside, and a way to wait for a job."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Annotated, Any, TypeVar, TypeVarTuple, overload

import anyio
from fastapi import Depends, Request
from sqlalchemy import Engine
from starlette.concurrency import run_in_threadpool

from app.aside import Aside
from app.metrics import Metrics
from app.side_pool import SidePool
from worker.database import Row
from worker.dispatch import Dispatcher
from worker.errors import DATABASE_AWAY
from worker.refusal import Refusal
from worker.settings import Settings
from worker.store import ACTIVE, Store
from worker.tokens import Tokens
from worker.transport import Transport

POLL = 0.4  # seconds between looks at a job, for its progress and in case word of its end is lost
SMALL = 32 << 10  # stored bytes, whose reply is made sooner than it is fetched from another process
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Stream = Generator[bytes, None, None]


class Service:
    def __init__(self, settings: Settings, engine: Engine, transport: Transport) -> None:
        self.settings, self.store, self.tokens = settings, Store(engine, settings), Tokens(engine)
        self.dispatcher = Dispatcher(self.store, transport, self.announce)
        self.metrics = Metrics(self.dispatcher.ledger)
        self.closing = False
        self._bells: dict[str, set[asyncio.Event]] = defaultdict(set)

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        self.dispatcher.start()
        self._aside = Aside(pool := SidePool(self.settings))
        await pool.started()
        yield
        pool.close()
        self.dispatcher.stop()

    @overload
    async def aside(
        self, user: str, function: Callable[[Store, *Arguments], Stream], *arguments: *Arguments
    ) -> AsyncIterator[bytes]: ...

    @overload
    async def aside(self, user: str, function: Callable[[Store, *Arguments], T], *arguments: *Arguments) -> T: ...

    async def aside(self, user: str, function: Callable[..., Any], *arguments: *Arguments) -> Any:
        """`function(store, *arguments)` in another process, within the memory limit, when it is `user`'s turn.

        All three travel by pickle. A generator function gives a stream. The call may be ended and run again, so one
        that changes anything must first call `worker.storing.begin`. The request's body must have been read.
        """
        return await self._aside.run(user, function, arguments)

    async def aside_unless_small(
        self, user: str, stored_bytes: int, function: Callable[[Store, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """For a call that reads no more than these `stored_bytes`."""
        if stored_bytes <= SMALL:
            return await run_in_threadpool(lambda: function(self.store, *arguments))
        return await self.aside(user, function, *arguments)

    def announce(self, job_id: str) -> None:
        """Wake those who wait for this job. Any thread may call it."""
        for bell in list(self._bells.get(job_id, ())):
            self._loop.call_soon_threadsafe(bell.set)

    @contextmanager
    def _bell(self, job_id: str) -> Iterator[asyncio.Event]:
        self._bells[job_id].add(bell := asyncio.Event())
        try:
            yield bell
        finally:
            self._bells[job_id].discard(bell)
            if not self._bells[job_id]:
                del self._bells[job_id]

    async def watch(self, user: str, job_id: str, seconds: float) -> AsyncIterator[Row]:
        """The job again and again, until it ends, the time is up or the server stops."""
        deadline = time.monotonic() + seconds
        with self._bell(job_id) as bell:
            job = await run_in_threadpool(self.store.job, user, job_id)
            yield job
            while job.status in ACTIVE and not self.closing and (left := deadline - time.monotonic()) > 0:
                with anyio.move_on_after(min(POLL, left)):
                    await bell.wait()
                bell.clear()
                with suppress(*DATABASE_AWAY):  # the job is accepted, so its sender must not hear of a failure
                    job = await run_in_threadpool(self._look_again, user, job_id)
                yield job

    def _look_again(self, user: str, job_id: str) -> Row:
        """Whoever waits for a job may lose the right to it meanwhile."""
        if self.tokens.is_revoked(user):
            raise Refusal(401, "That token was revoked.")
        return self.store.job(user, job_id)

    async def wait(self, user: str, job_id: str, seconds: float) -> Row:
        async for job in self.watch(user, job_id, seconds):
            latest = job
        return latest


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _user(request: Request) -> str:
    return str(request.state.owner)


Services = Annotated[Service, Depends(_service)]
User = Annotated[str, Depends(_user)]
