"""Store, list, download and delete graphs."""

import orjson
from fastapi import APIRouter, Request, Response

from app.body import RawBody, receive_body
from app.openapi import CSV, body_of
from app.replies import Escape, Loops, Page, Paging, download, json_reply
from app.service import Owner, Services, Stream
from core.formats.export import edge_frames, node_frame, pieces, write_csv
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
async def upload_graph(request: Request, service: Services, owner: Owner) -> Response:
    """The body is a form, JSON, or the bare file with its options in the query. The reply says how it was read."""
    async with receive_body(request, service.store.drafts) as body:
        summary = await service.aside(owner, _add_graph, owner, body)
    return json_reply(summary.model_dump(), 201, {"Location": f"/v1/graphs/{summary.id}"})


def _add_graph(store: Store, owner: str, body: RawBody) -> GraphSummary:
    return add_graph(store, owner, body.fields(GraphFields, store.settings.limits))


@router.get("", response_model=GraphPage)
def list_graphs(service: Services, owner: Owner, paging: Paging) -> Response:
    """Newest first."""
    rows, total = service.store.page(graphs, owner, paging.offset, paging.limit or 100)
    return paging.reply("graphs", [orjson.Fragment(row.summary) for row in rows], total)


@router.get("/{graph_id}", response_model=GraphSummary)
def show_graph(graph_id: str, service: Services, owner: Owner) -> Response:
    return json_reply(orjson.Fragment(service.store.graph(owner, graph_id).summary))


@router.delete("/{graph_id}", status_code=204)
def delete_graph(graph_id: str, service: Services, owner: Owner) -> None:
    """Jobs that still need it fail. Finished jobs keep their answers."""
    service.store.delete_graph(owner, graph_id)


@router.get("/{graph_id}/edges.csv", response_class=Response, responses=CSV)
async def download_edges(
    graph_id: str, service: Services, owner: Owner, escape: Escape = True, loops: Loops = False
) -> Response:
    """The edges as stored, with repeated rows joined. Their weights are added up, or else they are counted."""
    return download(await service.aside(owner, _edges_csv, owner, graph_id, escape, loops), "text/csv", "edges.csv")


def _edges_csv(store: Store, owner: str, graph_id: str, escape: bool, loops: bool) -> Stream:
    network = store.network(store.graph(owner, graph_id).id)
    yield from write_csv(edge_frames(network.graph, network.ids, loops), escape=escape)


@router.get("/{graph_id}/nodes.csv", response_class=Response, responses=CSV)
async def download_graph_nodes(graph_id: str, service: Services, owner: Owner, escape: Escape = True) -> Response:
    """Every node, with its attributes, and its `side` if the graph has two."""
    return download(await service.aside(owner, _nodes_csv, owner, graph_id, escape), "text/csv", "nodes.csv")


def _nodes_csv(store: Store, owner: str, graph_id: str, escape: bool) -> Stream:
    network = store.network(store.graph(owner, graph_id).id)
    nodes = node_frame(network.graph, network.nodes)
    yield from write_csv((nodes[rows] for rows in pieces(*nodes.shape)), escape=escape)
