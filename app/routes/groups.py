"""Look into a finished job's answer: what each group is, and which nodes are where."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response

from app.replies import Page, Paging, json_reply
from app.routes.answers import Succeeded, Viewed
from app.service import Services
from worker.groups import Groups, describe_groups
from worker.jobs.classify import LabelledNode
from worker.jobs.grouping import GroupedNode
from worker.node_search import Sort, select_nodes

router = APIRouter(prefix="/jobs/{job_id}", tags=["answers"])


class NodePage(Page):
    nodes: list[GroupedNode] | list[LabelledNode]


class GroupPage(Page, Groups):
    pass


@router.get("/groups", response_model=GroupPage)
def list_groups(job: Succeeded, answers: Viewed, service: Services, paging: Paging) -> Response:
    """What each group is: its size, its edges, its typical members, and the attributes that mark it out.

    A page has 100 groups by default.
    """
    view = None if answers.classes else answers.groups
    page = describe_groups(service.store, job.id, job.graph, view, paging.offset, paging.limit or 100)
    return json_reply(orjson.loads(paging.reply("groups", page["groups"], page["total"]).body) | page)


@router.get("/nodes", response_model=NodePage)
def list_nodes(
    answers: Viewed,
    paging: Paging,
    search: Annotated[
        str | None, Query(description="Text that an id contains, in any case. An exact id first, then prefixes.")
    ] = None,
    group: Annotated[
        str | None, Query(description="A group's number in this view or its label, or a class's name.")
    ] = None,
    sort: Annotated[Sort | None, Query(description="`probability` puts the least sure first.")] = None,
) -> Response:
    rows, total = select_nodes(answers, search, group, sort, paging.offset, paging.limit or 1000)
    return paging.reply("nodes", answers.records(rows), total)
