"""The web page, its files and its example graphs."""

from typing import Literal

import polars as pl
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from app.assets import PLOTLY, WEB

POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'"
)
_FILES = {path.name: path for path in (PLOTLY, *WEB.glob("*.js"), *WEB.glob("*.css"))}
router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> Response:
    return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": POLICY})


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    return FileResponse(_FILES[name])


@router.get("/examples/{name}.csv")
def example(name: Literal["karate", "karate-clubs", "karate-leaders", "les-miserables"]) -> Response:
    """Zachary's karate club (1977) and Knuth's Les Misérables (1993), as NetworkX ships them."""
    import networkx as nx  # slow to import, and seldom needed

    graph = (
        nx.les_miserables_graph()
        if name == "les-miserables"
        else nx.convert_node_labels_to_integers(nx.karate_club_graph(), 1)
    )
    rows, header = list(graph.edges), ["source", "target"]
    if name in ("karate-clubs", "karate-leaders"):
        rows, header = (
            [row for row in graph.nodes(data="club") if name == "karate-clubs" or row[0] in (1, 34)],
            ["node", "club"],
        )
    return Response(pl.DataFrame(rows, header, orient="row").write_csv(), media_type="text/csv")
