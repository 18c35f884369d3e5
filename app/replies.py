"""Jobs, pages and downloads as they are sent."""

import re
from collections.abc import AsyncIterable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

import orjson
from fastapi import Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from app.exports import as_json
from app.service import Service
from worker.database import Row
from worker.errors import DATABASE_AWAY, Problem
from worker.jobs import KINDS
from worker.jobs.fields import WITHOUT_NUL
from worker.line import queue_positions
from worker.store import Status, Store
from worker.summary import JobReading

INLINE_NODES = 10_000
MAX_WAIT = 3600
Result = TypeVar("Result")


class Progress(BaseModel):
    stage: str
    fraction: float


class Timings(BaseModel):
    queued_s: float | None
    load_s: float | None
    compute_s: float | None


class Job(BaseModel, Generic[Result]):
    id: str
    name: str | None = Field(description="By default its graph's.")
    owner: str | None = Field(description="Null on a server without tokens.")
    kind: str
    status: Status
    created_at: datetime
    request: dict[str, Any] = Field(description="With its defaults filled in, and its graph as a stored graph's id.")
    reading: JobReading | None = Field(
        description="Null without a graph that you may read, and in jobs of release 0.1."
    )
    queue_position: int | None = Field(
        description="While it is queued: 1 if it is next in its lane. Users take turns, so it can also rise."
    )
    progress: Progress
    result: Result | None = Field(description="Null until the job has succeeded, and in lists and events.")
    error: Problem | None
    timings: Timings
    links: dict[str, str]


class Page(BaseModel):
    total: int
    next: str | None = Field(description="The next page's address.")


def json_reply(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(as_json(value), status, headers, "application/json")


def graph_fields(graph: Row) -> dict[str, Any]:
    """A `GraphSummary`."""
    own_columns = {"id": graph.id, "name": graph.name, "owner": graph.owner or None}
    return {**own_columns, **orjson.loads(graph.summary), **own_columns}  # first in order, and last in force


def has_nodes(job: Row) -> bool:
    return KINDS[job.kind].has_nodes


def job_fields(job: Row, queue_position: int | None = None) -> dict[str, Any]:
    """A job without its result."""
    here = f"/v1/jobs/{job.id}"
    links = {"self": here, "events": f"{here}/events", "cancel": f"{here}/cancel"}
    if job.graph and job.knows_graph:
        links["graph"] = f"/v1/graphs/{job.graph}"
    if job.status == "succeeded":
        files = ("groups", "nodes", "nodes.csv", "nodes.parquet") if has_nodes(job) else ()
        with_graph = ("graph.graphml",) if files and job.knows_graph else ()
        tables = (f"{name}.csv" for name in KINDS[job.kind].tables)
        links |= {name.replace(".", "_"): f"{here}/{name}" for name in ("report", *files, *with_graph, *tables)}
    return {
        "id": job.id,
        "name": job.name,
        "owner": job.owner or None,
        "kind": job.kind,
        "status": job.status,
        "created_at": datetime.fromtimestamp(job.created_at, UTC),
        "request": orjson.Fragment(job.request),
        "reading": job.reading and orjson.Fragment(job.reading),
        "queue_position": queue_position,
        "progress": {"stage": job.stage, "fraction": round(job.fraction, 3)},
        "result": None,
        "error": job.error and orjson.Fragment(job.error),
        "timings": {
            "queued_s": job.started_at and round(job.started_at - job.created_at, 3),
            "load_s": job.load_s,
            "compute_s": job.compute_s,
        },
        "links": links,
    }


def fields_in_line(store: Store, jobs: Sequence[Row]) -> list[dict[str, Any]]:
    """Jobs without their results, and with their places in the queue. This belongs in a thread."""
    positions: Sequence[int | None] = [None] * len(jobs)
    with suppress(*DATABASE_AWAY):  # a job is accepted, so its sender must not hear of a failure
        positions = queue_positions(store.engine, jobs)
    return list(map(job_fields, jobs, positions))


async def job_reply(service: Service, user: str, job: Row, status: int = 200) -> Response:
    return await service.aside_unless_small(user, job.bytes if job.result else 0, _job_reply, job, status)


def _job_reply(store: Store, job: Row, status: int) -> Response:
    (fields,) = fields_in_line(store, [job])
    if job.result:
        result = orjson.loads(job.result)
        if has_nodes(job) and result["node_count"] <= INLINE_NODES:
            result["nodes"] = store.answers(job.id).records(slice(None))
        fields["result"] = result
    return json_reply(fields, status, {"Location": fields["links"]["self"]})


def download(pieces: Iterable[bytes] | AsyncIterable[bytes], media_type: str, name: str) -> Response:
    return StreamingResponse(
        pieces, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=media_type
    )


class _Paging:
    def __init__(
        self,
        request: Request,
        offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
        limit: Annotated[
            int | None, Query(ge=1, le=INLINE_NODES, description="By default 100 graphs or jobs, or 1,000 nodes.")
        ] = None,
    ) -> None:
        self._url, self.offset, self.limit = request.url, offset, limit

    def reply(self, name: str, items: list[Any], total: int, **fields: Any) -> Response:
        following = self._url.include_query_params(offset=self.offset + len(items))
        more = self.offset + len(items) < total
        return json_reply(
            {name: items, "total": total, "next": f"{following.path}?{following.query}" if more else None} | fields
        )


async def _wait(
    request: Request,
    prefer: Annotated[
        str | None, Header(description="`wait=N` seconds for the job to end, or `respond-async` for none.")
    ] = None,
) -> float | None:
    """`prefer` is declared as one string, which generated clients can send. It holds only the first of several."""
    text = ",".join(request.headers.getlist("prefer")).lower()
    if asked := re.search(r'\bwait\s*=\s*"?([0-9]+(\.[0-9]+)?)', text):
        return min(float(asked[1]), MAX_WAIT)
    return 0 if "respond-async" in text else None


Paging = Annotated[_Paging, Depends()]
Wait = Annotated[float | None, Depends(_wait)]
Key = Annotated[
    str | None, Header(max_length=255, description="A request sent again with the same key stores nothing new.")
]
Exactly = Annotated[str | None, Query(pattern=WITHOUT_NUL, description="Only those that have exactly this.")]
Shared = Annotated[bool, Query(description="List what others share with you, in place of your own.")]
Loops = Annotated[bool, Query(description="Add the edges from a node to itself, which no model uses.")]
Escape = Annotated[bool, Query(description="Put an apostrophe before text that a spreadsheet would run as a formula.")]
