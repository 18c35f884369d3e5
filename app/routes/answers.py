"""A finished job's answers: each node's, and the report."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.exports import graphml_of
from app.openapi import CSV, file_of
from app.replies import Escape, Loops, download, has_nodes, json_reply
from app.report import report_data, report_page
from app.service import Services, Stream, User
from core.formats.export import pieces, write_csv, write_parquet
from worker.answers import Answers
from worker.database import Row
from worker.jobs import KINDS
from worker.refusal import Refusal
from worker.store import Store

PARQUET, GRAPHML = "application/vnd.apache.parquet", "application/graphml+xml"
router = APIRouter(prefix="/jobs/{job_id}", tags=["answers"])


def _succeeded(job_id: str, service: Services, user: User) -> Row:
    return service.store.succeeded_job(user, job_id)


Succeeded = Annotated[Row, Depends(_succeeded)]
View = Annotated[int | None, Query(ge=1, description="The view with this many groups, up to the finest level's.")]


def check_has_nodes(job: Row) -> None:
    if not has_nodes(job):
        raise Refusal(404, f"A {job.kind} job has no answer for each node. Its whole result is at /v1/jobs/{job.id}.")


def answers_of(store: Store, job: Row, groups: int | None) -> Answers:
    check_has_nodes(job)
    return store.answers(job.id).viewed(groups)


@router.get("/nodes.csv", response_class=Response, responses=CSV)
async def download_csv(
    job: Succeeded, service: Services, user: User, groups: View = None, escape: Escape = True
) -> Response:
    return download(await service.aside(user, _csv, job, groups, escape), "text/csv", "nodes.csv")


def _csv(store: Store, job: Row, groups: int | None, escape: bool) -> Stream:
    yield from write_csv(answers_of(store, job, groups).frames(), escape=escape)


@router.get("/nodes.parquet", response_class=Response, responses=file_of(PARQUET))
async def download_parquet(job: Succeeded, service: Services, user: User, groups: View = None) -> Response:
    return download(await service.aside(user, _parquet, job, groups), PARQUET, "nodes.parquet")


def _parquet(store: Store, job: Row, groups: int | None) -> Stream:
    yield write_parquet(answers_of(store, job, groups).frames())


@router.get("/graph.graphml", response_class=Response, responses=file_of(GRAPHML))
async def download_graphml(
    job: Succeeded, service: Services, user: User, groups: View = None, loops: Loops = False
) -> Response:
    """The graph with its nodes' attributes and answers, for Gephi and Cytoscape.

    A name in use gets `cavity_` before it.
    """
    return download(await service.aside(user, _graphml, user, job, groups, loops), GRAPHML, "graph.graphml")


def _graphml(store: Store, user: str, job: Row, groups: int | None, loops: bool) -> Stream:
    answers, network = answers_of(store, job, groups), store.network(store.graph(user, job.graph).id)
    yield from graphml_of(network, answers, loops)


@router.get("/report", response_class=Response, responses=file_of("text/html"))
async def show_report(job: Succeeded, service: Services, user: User) -> Response:
    """One page with the plots, which works by itself, offline."""
    return await service.aside(user, _report, user, job)


def _report(store: Store, user: str, job: Row) -> Response:
    return report_page(report_data(store, user, job))


@router.get("/report.json", response_model=dict[str, object])
async def show_report_data(job: Succeeded, service: Services, user: User) -> Response:
    """What the report draws. Its fields follow the report's needs, and may change in any release."""
    return await service.aside(user, _report_data, user, job)


def _report_data(store: Store, user: str, job: Row) -> Response:
    return json_reply(report_data(store, user, job))


def _table(store: Store, job_id: str, name: str, escape: bool) -> Stream:
    table = store.table(job_id, name)
    yield from write_csv((table[rows] for rows in pieces(*table.shape)), escape=escape)


def _add_table_route(name: str, description: str) -> None:
    async def download_table(job: Succeeded, service: Services, user: User, escape: Escape = True) -> Response:
        if name not in KINDS[job.kind].tables:
            raise Refusal(404, f"A {job.kind} job has no {name}.csv. The `links` of /v1/jobs/{job.id} say what it has.")
        return download(await service.aside(user, _table, job.id, name, escape), "text/csv", f"{name}.csv")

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
