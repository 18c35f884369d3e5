"""A finished job's answers: each node's, and the report."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.exports import graphml_of
from app.openapi import CSV, file_of
from app.replies import Escape, Loops, download, has_nodes, json_reply
from app.report import report_data, report_page
from app.service import Owner, Services
from core.formats.export import pieces, write_csv, write_parquet
from worker.answers import Answers
from worker.database import Row
from worker.errors import Refusal
from worker.jobs import KINDS

PARQUET, GRAPHML = "application/vnd.apache.parquet", "application/graphml+xml"
router = APIRouter(prefix="/jobs/{job_id}", tags=["answers"])


def _succeeded(job_id: str, service: Services, owner: Owner) -> Row:
    return service.store.succeeded_job(owner, job_id)


Succeeded = Annotated[Row, Depends(_succeeded)]


def _viewed(
    job: Succeeded,
    service: Services,
    groups: Annotated[
        int | None, Query(ge=1, description="The view with this many groups, up to the finest level's.")
    ] = None,
) -> Answers:
    if not has_nodes(job):
        raise Refusal(404, f"A {job.kind} job has no answer for each node. Its whole result is at /v1/jobs/{job.id}.")
    return service.store.answers(job.id).viewed(groups)


Viewed = Annotated[Answers, Depends(_viewed)]


@router.get("/nodes.csv", response_class=Response, responses=CSV)
def download_csv(answers: Viewed, escape: Escape = True) -> Response:
    return download(write_csv(answers.frames(), escape=escape), "text/csv", "nodes.csv")


@router.get("/nodes.parquet", response_class=Response, responses=file_of(PARQUET))
def download_parquet(answers: Viewed) -> Response:
    return download([write_parquet(answers.frames())], PARQUET, "nodes.parquet")


@router.get("/graph.graphml", response_class=Response, responses=file_of(GRAPHML))
def download_graphml(
    job: Succeeded, answers: Viewed, service: Services, owner: Owner, loops: Loops = False
) -> Response:
    """The graph with its nodes' attributes and answers, for Gephi and Cytoscape.

    A name in use gets `cavity_` before it.
    """
    network = service.store.network(service.store.graph(owner, job.graph).id)
    return download(graphml_of(network, answers, loops), GRAPHML, "graph.graphml")


@router.get("/report", response_class=Response, responses=file_of("text/html"))
def show_report(job: Succeeded, service: Services) -> Response:
    """One page with the plots, which works by itself, offline."""
    return report_page(report_data(service.store, job))


@router.get("/report.json", response_model=dict[str, object])
def show_report_data(job: Succeeded, service: Services) -> Response:
    """What the report draws. Its fields follow the report's needs, and may change in any release."""
    return json_reply(report_data(service.store, job))


def _add_table_route(name: str, description: str) -> None:
    def download_table(job: Succeeded, service: Services, escape: Escape = True) -> Response:
        if name not in KINDS[job.kind].tables:
            raise Refusal(404, f"A {job.kind} job has no {name}.csv. The `links` of /v1/jobs/{job.id} say what it has.")
        table = service.store.table(job.id, name)
        frames = (table[rows] for rows in pieces(*table.shape))
        return download(write_csv(frames, escape=escape), "text/csv", f"{name}.csv")

    router.add_api_route(
        f"/{name}.csv",
        download_table,
        response_class=Response,
        responses=CSV,
        name=f"download_{name}",
        description=description,
    )


for _kind in KINDS.values():
    for _name, _description in _kind.tables.items():
        _add_table_route(_name, _description)
