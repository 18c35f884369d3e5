"""The report: the data behind a job's plots, and one page that holds it together with its scripts."""

import base64
import hashlib
from functools import cache
from typing import Any

from jinja2 import Template

from app.assets import PLOTLY, REPORT_SCRIPTS, WEB
from app.exports import as_json
from app.pictures import Pictures
from core.formats.network import Network
from worker.answers import Answers
from worker.jobs.digest import Digest


def page_data(
    job: dict[str, Any],
    result: dict[str, Any],
    digest: Digest,
    summary: dict[str, Any] | None,
    network: Network | None,
    answers: Answers | None,
) -> dict[str, Any]:
    """`summary` is the graph's. Without its `network`, the report does without its pictures."""
    data = {"job": job, "result": result, "digest": digest, "graph": summary}
    return data | (Pictures(answers, network.graph if network else None).data() if answers else {})


@cache
def _shell() -> tuple[Template, dict[str, str]]:
    script = ";\n".join(path.read_text("utf-8") for path in (PLOTLY, *REPORT_SCRIPTS, WEB / "standalone.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data: blob:"
    parts = {"script": script, "style": (WEB / "style.css").read_text("utf-8"), "policy": policy}
    return Template((WEB / "report.html").read_text("utf-8")), parts


def page_text(data: dict[str, Any]) -> str:
    template, parts = _shell()
    inert = as_json(data).decode().replace("<", "\\u003c")  # so that no id can end the script element
    return template.render(data=inert, **parts)
