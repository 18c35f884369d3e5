"""A stored job's report."""

from contextlib import suppress
from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import HTMLResponse

from app.replies import graph_fields, has_nodes, job_fields
from app.report_page import page_data, page_text
from worker.database import Row
from worker.jobs import KINDS
from worker.refusal import Refusal
from worker.store import Store


def report_data(store: Store, user: str, job: Row) -> dict[str, Any]:
    """It shows the graph only to a user who may read that."""
    result, kind = orjson.loads(job.result), KINDS[job.kind]
    digest = kind.digest(kind.result.model_validate(result), kind.request.model_validate_json(job.request))
    summary, network = None, None
    with suppress(Refusal):  # there is no graph, it was deleted, or it is not shared
        summary = graph_fields(store.graph(user, job.graph or result.get("graph", "")))
        network = store.network(job.graph) if has_nodes(job) else None
    answers = store.answers(job.id) if has_nodes(job) else None
    return page_data(job_fields(job), result, digest, summary, network, answers)


def report_page(data: dict[str, Any]) -> Response:
    return HTMLResponse(page_text(data))
