"""List, follow, share, cancel and delete jobs."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from enum import StrEnum

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from app.exports import as_json
from app.openapi import ANY_JOB, file_of
from app.replies import Exactly, Job, Page, Paging, Shared, Wait, fields_in_line, job_reply
from app.routes.owned import add_owners_routes
from app.service import Service, Services, User
from worker.jobs import KINDS
from worker.refusal import Refusal
from worker.store import ACTIVE, Status
from worker.tables import jobs

KEEP_ALIVE = 10  # seconds; proxies close a silent stream
KindName = StrEnum("KindName", {name: name for name in KINDS})  # type: ignore[misc]
router = APIRouter(prefix="/jobs", tags=["jobs"])


class JobPage(Page):
    jobs: list[Job[None]]


@router.get("", response_model=JobPage)
def list_jobs(
    service: Services,
    user: User,
    paging: Paging,
    status: Status | None = None,
    name: Exactly = None,
    graph: Exactly = None,
    kind: KindName | None = None,
    shared: Shared = False,
) -> Response:
    """Newest first, without their results. `graph` is a graph's id."""
    filters = {"status": status, "name": name, "graph": graph, "kind": kind and kind.value}
    rows, total = service.store.page(jobs, user, paging.offset, paging.limit or 100, shared=shared, **filters)
    return paging.reply("jobs", fields_in_line(service.store, rows), total)


@router.get("/{job_id}", response_model=ANY_JOB)
async def show_job(job_id: str, service: Services, user: User, wait: Wait) -> Response:
    """The reply is 200 whatever the job's status. It comes at once, unless `Prefer` asks to wait."""
    return await job_reply(service, user, await service.wait(user, job_id, wait or 0))


add_owners_routes(router, jobs, ANY_JOB, job_reply)


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, service: Services, user: User) -> None:
    """Stops it if need be, and removes its answer. Its graph stays."""
    service.store.delete_job(user, job_id)
    service.announce(job_id)


@router.post("/{job_id}/cancel", response_model=ANY_JOB)
async def cancel_job(job_id: str, service: Services, user: User) -> Response:
    """A job that has ended stays as it is."""
    job = await run_in_threadpool(service.store.cancel, user, job_id)
    service.announce(job_id)
    return await job_reply(service, user, job)


@router.get("/{job_id}/events", response_class=Response, responses=file_of("text/event-stream"))
def follow_job(job_id: str, service: Services, user: User) -> Response:
    """Server-sent events, each with the job less its result: `progress` at every change, and `done` at the end."""
    service.store.job(user, job_id)
    return StreamingResponse(
        _events(service, user, job_id), headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream"
    )


async def _events(service: Service, user: str, job_id: str) -> AsyncIterator[bytes]:
    last, sent_at = b"", 0.0
    with suppress(Refusal):  # the job was deleted, or the user may no longer see it
        async for job in service.watch(user, job_id, math.inf):
            (fields,) = await run_in_threadpool(fields_in_line, service.store, [job])
            event = b"event: %s\ndata: %s\n\n" % (b"progress" if job.status in ACTIVE else b"done", as_json(fields))
            if event != last or time.monotonic() > sent_at + KEEP_ALIVE:
                yield event if event != last else b": still here\n\n"
                last, sent_at = event, time.monotonic()
