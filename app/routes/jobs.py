"""List, follow, cancel and delete jobs."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from app.openapi import ANY_JOB, file_of
from app.replies import Job, Page, Paging, Wait, as_json, fields_in_line, job_reply
from app.service import Owner, Service, Services
from worker.errors import Refusal
from worker.store import ACTIVE, Status
from worker.tables import jobs

KEEP_ALIVE = 10  # seconds; proxies close a silent stream
router = APIRouter(prefix="/jobs", tags=["jobs"])


class JobPage(Page):
    jobs: list[Job[None]]


@router.get("", response_model=JobPage)
def list_jobs(service: Services, owner: Owner, paging: Paging, status: Status | None = None) -> Response:
    """Newest first, without their results."""
    rows, total = service.store.page(jobs, owner, paging.offset, paging.limit or 100, status)
    return paging.reply("jobs", fields_in_line(service.store, rows), total)


@router.get("/{job_id}", response_model=ANY_JOB)
async def show_job(job_id: str, service: Services, owner: Owner, wait: Wait) -> Response:
    """The reply is 200 whatever the job's status. It comes at once, unless `Prefer` asks to wait."""
    return await run_in_threadpool(job_reply, service.store, await service.wait(owner, job_id, wait or 0))


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, service: Services, owner: Owner) -> None:
    """Stops it if need be, and removes its answer. Its graph stays."""
    service.store.delete_job(owner, job_id)
    service.announce(job_id)


@router.post("/{job_id}/cancel", response_model=ANY_JOB)
def cancel_job(job_id: str, service: Services, owner: Owner) -> Response:
    """A job that has ended stays as it is."""
    job = service.store.cancel(owner, job_id)
    service.announce(job_id)
    return job_reply(service.store, job)


@router.get("/{job_id}/events", response_class=Response, responses=file_of("text/event-stream"))
def follow_job(job_id: str, service: Services, owner: Owner) -> Response:
    """Server-sent events, each with the job less its result: `progress` at every change, and `done` at the end."""
    service.store.job(owner, job_id)
    return StreamingResponse(
        _events(service, owner, job_id), headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream"
    )


async def _events(service: Service, owner: str, job_id: str) -> AsyncIterator[bytes]:
    last, sent_at = b"", 0.0
    with suppress(Refusal):  # the job was deleted
        async for job in service.watch(owner, job_id, math.inf):
            (fields,) = await run_in_threadpool(fields_in_line, service.store, [job])
            event = b"event: %s\ndata: %s\n\n" % (b"progress" if job.status in ACTIVE else b"done", as_json(fields))
            if event != last or time.monotonic() > sent_at + KEEP_ALIVE:
                yield event if event != last else b": still here\n\n"
                last, sent_at = event, time.monotonic()
