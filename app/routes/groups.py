"""Look into a finished job's answer: what each group is, and which nodes are where."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from app.replies import Page, Paging
from app.routes.answers import Succeeded, View, answers_of, check_has_nodes
from app.service import Services, User
from worker.database import Row
from worker.groups import Groups, describe_groups
from worker.jobs.classify import LabelledNode
from worker.jobs.grouping import GroupedNode
from worker.node_search import Sort, select_nodes
from worker.store import Store

router = APIRouter(prefix="/jobs/{job_id}", tags=["answers"])


class NodePage(Page):
    nodes: list[GroupedNode] | list[LabelledNode]


class GroupPage(Page, Groups):
    pass


@router.get("/groups", response_model=GroupPage)
async def list_groups(job: Succeeded, service: Services, user: User, paging: Paging, groups: View = None) -> Response:
    """What each group is: its size, its edges, its typical members, and the attributes that mark it out.

    A page has 100 groups by default.
    """
    graph = await run_in_threadpool(service.store.graph_if_any, user, job.graph or "")
    graph_id, size = (graph.id, job.bytes + graph.bytes) if graph else (None, job.bytes)
    return await service.aside_unless_small(user, size, _groups, job, graph_id, groups, paging)


def _groups(store: Store, job: Row, graph_id: str | None, groups: int | None, paging: Paging) -> Response:
    check_has_nodes(job)
    page = describe_groups(store, job.id, graph_id, groups, paging.offset, paging.limit or 100)
    return paging.reply("groups", page.pop("groups"), **page)


@router.get("/nodes", response_model=NodePage)
async def list_nodes(
    job: Succeeded,
    service: Services,
    user: User,
    paging: Paging,
    groups: View = None,
    search: Annotated[
        str | None, Query(description="Text that an id contains, in any case. An exact id first, then prefixes.")
    ] = None,
    group: Annotated[
        str | None, Query(description="A group's number in this view or its label, or a class's name.")
    ] = None,
    sort: Annotated[Sort | None, Query(description="`probability` puts the least sure first.")] = None,
) -> Response:
    return await service.aside_unless_small(user, job.bytes, _nodes, job, groups, paging, search, group, sort)


def _nodes(
    store: Store, job: Row, groups: int | None, paging: Paging, search: str | None, group: str | None, sort: Sort | None
) -> Response:
    answers = answers_of(store, job, groups)
    rows, total = select_nodes(answers, search, group, sort, paging.offset, paging.limit or 1000)
    return paging.reply("nodes", answers.records(rows), total)
