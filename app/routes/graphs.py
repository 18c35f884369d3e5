"""Store, list, download, share and delete graphs."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from app.body import RawBody, receive_body
from app.openapi import CSV, body_of
from app.replies import Escape, Exactly, Key, Loops, Page, Paging, Shared, download, graph_fields, json_reply
from app.routes.owned import add_owners_routes
from app.service import Service, Services, Stream, User
from core.formats.export import edge_frames, node_frame, pieces, write_csv
from worker.database import Row
from worker.intake import add_graph
from worker.jobs.fields import GraphFields
from worker.jobs.infer import TRIANGLES
from worker.store import Store
from worker.summary import GraphSummary
from worker.tables import graphs

router = APIRouter(prefix="/graphs", tags=["graphs"])


class GraphPage(Page):
    graphs: list[GraphSummary]


@router.post("", status_code=201, response_model=GraphSummary, openapi_extra=body_of(GraphFields, {"graph": TRIANGLES}))
async def upload_graph(request: Request, service: Services, user: User, idempotency_key: Key = None) -> Response:
    """The body is a form, JSON, or the bare file with its options in the query. The reply says how it was read."""
    async with receive_body(request, service.store.drafts) as body:
        return await service.aside(user, _add_graph, user, body, idempotency_key)


def _add_graph(store: Store, user: str, body: RawBody, key: str | None) -> Response:
    graph_id = add_graph(store, user, body.fields(GraphFields, store.settings.limits), key)
    return json_reply(graph_fields(store.graph(user, graph_id)), 201, {"Location": f"/v1/graphs/{graph_id}"})


@router.get("", response_model=GraphPage)
def list_graphs(
    service: Services, user: User, paging: Paging, name: Exactly = None, shared: Shared = False
) -> Response:
    """Newest first."""
    rows, total = service.store.page(graphs, user, paging.offset, paging.limit or 100, shared=shared, name=name)
    return paging.reply("graphs", list(map(graph_fields, rows)), total)


@router.get("/{graph_id}", response_model=GraphSummary)
def show_graph(graph_id: str, service: Services, user: User) -> Response:
    return json_reply(graph_fields(service.store.graph(user, graph_id)))


async def _graph_reply(_service: Service, _user: str, graph: Row) -> Response:
    return json_reply(await run_in_threadpool(graph_fields, graph))


add_owners_routes(router, graphs, GraphSummary, _graph_reply)


@router.delete("/{graph_id}", status_code=204)
def delete_graph(graph_id: str, service: Services, user: User) -> None:
    """Jobs that still need it fail. Finished jobs keep their answers."""
    service.store.delete_graph(user, graph_id)


@router.get("/{graph_id}/edges.csv", response_class=Response, responses=CSV)
async def download_edges(
    graph_id: str, service: Services, user: User, escape: Escape = True, loops: Loops = False
) -> Response:
    """The edges as stored, with repeated rows joined. Their weights are added up, or else they are counted."""
    return download(await service.aside(user, _edges_csv, user, graph_id, escape, loops), "text/csv", "edges.csv")


def _edges_csv(store: Store, user: str, graph_id: str, escape: bool, loops: bool) -> Stream:
    network = store.network(store.graph(user, graph_id).id)
    yield from write_csv(edge_frames(network.graph, network.ids, loops), escape=escape)


@router.get("/{graph_id}/nodes.csv", response_class=Response, responses=CSV)
async def download_graph_nodes(graph_id: str, service: Services, user: User, escape: Escape = True) -> Response:
    """Every node, with its attributes, and its `side` if the graph has two."""
    return download(await service.aside(user, _nodes_csv, user, graph_id, escape), "text/csv", "nodes.csv")


def _nodes_csv(store: Store, user: str, graph_id: str, escape: bool) -> Stream:
    network = store.network(store.graph(user, graph_id).id)
    nodes = node_frame(network.graph, network.nodes)
    yield from write_csv((nodes[rows] for rows in pieces(*nodes.shape)), escape=escape)
