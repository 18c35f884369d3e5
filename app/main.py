"""Put the API together, and serve it."""

import tempfile
from importlib.metadata import version
from types import FrameType

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.h11_impl import H11Protocol

from app import openapi, problems
from app.guard import Guard
from app.redirects import RelativeRedirects
from app.routes import answers, graphs, groups, health, jobs, page, submit
from app.service import Service
from core.things.errors import InputError

LONGEST_HEAD = 1 << 17  # bytes of a request's address and headers. Its query may hold a model
DESCRIPTION = (
    "Finds the groups in a network, and says how far to trust them. "
    "Each job route takes JSON or a form with the same fields."
)


def create_app(service: Service) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="Cavity",
        version=version("cavity"),
        description=DESCRIPTION,
        redoc_url=None,
        lifespan=service.running,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(RelativeRedirects)
    app.add_middleware(Guard, service=service)
    for error in (HTTPException, RequestValidationError):
        app.add_exception_handler(error, problems.handle)
    for routes in (submit, graphs, jobs, groups, answers):
        app.include_router(routes.router, prefix="/v1", dependencies=[Depends(_refuse_unknown_query)])
    app.include_router(health.router)
    app.include_router(page.router)
    openapi.complete(app)
    return app


async def _refuse_unknown_query(request: Request) -> None:
    """A mistyped `nodes.csv?group=2` must not give another view in silence.

    Where a route takes a body, its query joins the body's fields, and is checked there.
    """
    if not request.query_params:
        return
    operations = (operation for path in request.app.openapi()["paths"].values() for operation in path.values())
    operation = next(operation for operation in operations if operation["operationId"] == request.scope["route"].name)
    if "requestBody" not in operation:
        known = [parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
        for name in request.query_params.keys() - set(known):
            raise InputError(problems.unknown_field(name, known))


class _Protocol(H11Protocol):
    """Java's client and `curl --http2` offer `Upgrade: h2c`, which a server may pass over (RFC 9110, 7.8).

    uvicorn's default parser, httptools, takes such a request to end with its headers, and so loses its body.
    """

    def _unsupported_upgrade_warning(self) -> None:
        """The offer is no fault, and no WebSocket library would help."""


class _Server(uvicorn.Server):
    service: Service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Those who wait for a job get it as it stands. uvicorn's own handler would end by raising the signal again."""
        self.service.closing = self.should_exit = True


def serve(service: Service, host: str, port: int) -> None:
    tempfile.tempdir = str(service.store.drafts)  # uploads wait here: /tmp is often small, or in memory
    config = uvicorn.Config(
        create_app(service),
        host,
        port,
        http=_Protocol,
        h11_max_incomplete_event_size=LONGEST_HEAD,
        ws="none",
        timeout_graceful_shutdown=10,
        timeout_keep_alive=75,
    )
    server = _Server(config)
    server.service = service
    server.run()
