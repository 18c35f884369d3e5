"""The report: the data behind a job's plots, and one page that holds it together with its scripts."""

import base64
import hashlib
from functools import cache
from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import HTMLResponse
from jinja2 import Template

from app.assets import PLOTLY, REPORT_SCRIPTS, WEB
from app.pictures import Pictures
from app.replies import as_json, has_nodes, job_fields
from worker.database import Row
from worker.errors import Refusal
from worker.jobs import KINDS
from worker.store import Store


def report_data(store: Store, job: Row) -> dict[str, Any]:
    result, kind = orjson.loads(job.result), KINDS[job.kind]
    digest = kind.digest(kind.result.model_validate(result), kind.request.model_validate_json(job.request))
    data = {"job": job_fields(job), "result": result, "digest": digest, "graph": None}
    graph = None
    try:
        data["graph"] = orjson.loads(store.graph(job.owner, job.graph or result.get("graph", "")).summary)
        graph = store.network(job.graph).graph if has_nodes(job) else None
    except Refusal:
        pass  # there is none, or it was deleted: the report does without its pictures
    if has_nodes(job):
        data |= Pictures(store.answers(job.id), graph).data()
    return data


@cache
def _shell() -> tuple[Template, dict[str, str]]:
    script = ";\n".join(path.read_text("utf-8") for path in (PLOTLY, *REPORT_SCRIPTS, WEB / "standalone.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data: blob:"
    parts = {"script": script, "style": (WEB / "style.css").read_text("utf-8"), "policy": policy}
    return Template((WEB / "report.html").read_text("utf-8")), parts


def report_page(data: dict[str, Any]) -> Response:
    template, parts = _shell()
    inert = as_json(data).decode().replace("<", "\\u003c")  # so that no id can end the script element
    return HTMLResponse(template.render(data=inert, **parts))
