"""A finished job's answers: each node's, and the report."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.exports import graphml_of
from app.openapi import CSV, file_of
from app.replies import Escape, Loops, download, has_nodes, json_reply
from app.report import report_data, report_page
from app.service import Owner, Services, Stream
from core.formats.export import pieces, write_csv, write_parquet
from worker.answers import Answers
from worker.database import Row
from worker.errors import Refusal
from worker.jobs import KINDS
from worker.store import Store

PARQUET, GRAPHML = "application/vnd.apache.parquet", "application/graphml+xml"
router = APIRouter(prefix="/jobs/{job_id}", tags=["answers"])


def _succeeded(job_id: str, service: Services, owner: Owner) -> Row:
    return service.store.succeeded_job(owner, job_id)


Succeeded = Annotated[Row, Depends(_succeeded)]
View = Annotated[int | None, Query(ge=1, description="The view with this many groups, up to the finest level's.")]


def _answers(store: Store, job: Row, groups: int | None) -> Answers:
    if not has_nodes(job):
        raise Refusal(404, f"A {job.kind} job has no answer for each node. Its whole result is at /v1/jobs/{job.id}.")
    return store.answers(job.id).viewed(groups)


def _viewed(job: Succeeded, service: Services, groups: View = None) -> Answers:
    return _answers(service.store, job, groups)


Viewed = Annotated[Answers, Depends(_viewed)]


@router.get("/nodes.csv", response_class=Response, responses=CSV)
async def download_csv(
    job: Succeeded, service: Services, owner: Owner, groups: View = None, escape: Escape = True
) -> Response:
    return download(await service.aside(owner, _csv, job, groups, escape), "text/csv", "nodes.csv")


def _csv(store: Store, job: Row, groups: int | None, escape: bool) -> Stream:
    yield from write_csv(_answers(store, job, groups).frames(), escape=escape)


@router.get("/nodes.parquet", response_class=Response, responses=file_of(PARQUET))
async def download_parquet(job: Succeeded, service: Services, owner: Owner, groups: View = None) -> Response:
    return download(await service.aside(owner, _parquet, job, groups), PARQUET, "nodes.parquet")


def _parquet(store: Store, job: Row, groups: int | None) -> Stream:
    yield write_parquet(_answers(store, job, groups).frames())


@router.get("/graph.graphml", response_class=Response, responses=file_of(GRAPHML))
async def download_graphml(
    job: Succeeded, service: Services, owner: Owner, groups: View = None, loops: Loops = False
) -> Response:
    """The graph with its nodes' attributes and answers, for Gephi and Cytoscape.

    A name in use gets `cavity_` before it.
    """
    return download(await service.aside(owner, _graphml, owner, job, groups, loops), GRAPHML, "graph.graphml")


def _graphml(store: Store, owner: str, job: Row, groups: int | None, loops: bool) -> Stream:
    answers, network = _answers(store, job, groups), store.network(store.graph(owner, job.graph).id)
    yield from graphml_of(network, answers, loops)


@router.get("/report", response_class=Response, responses=file_of("text/html"))
async def show_report(job: Succeeded, service: Services, owner: Owner) -> Response:
    """One page with the plots, which works by itself, offline."""
    return await service.aside(owner, _report, job)


def _report(store: Store, job: Row) -> Response:
    return report_page(report_data(store, job))


@router.get("/report.json", response_model=dict[str, object])
async def show_report_data(job: Succeeded, service: Services, owner: Owner) -> Response:
    """What the report draws. Its fields follow the report's needs, and may change in any release."""
    return await service.aside(owner, _report_data, job)


def _report_data(store: Store, job: Row) -> Response:
    return json_reply(report_data(store, job))


def _table(store: Store, job_id: str, name: str, escape: bool) -> Stream:
    table = store.table(job_id, name)
    yield from write_csv((table[rows] for rows in pieces(*table.shape)), escape=escape)


def _add_table_route(name: str, description: str) -> None:
    async def download_table(job: Succeeded, service: Services, owner: Owner, escape: Escape = True) -> Response:
        if name not in KINDS[job.kind].tables:
            raise Refusal(404, f"A {job.kind} job has no {name}.csv. The `links` of /v1/jobs/{job.id} say what it has.")
        return download(await service.aside(owner, _table, job.id, name, escape), "text/csv", f"{name}.csv")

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
