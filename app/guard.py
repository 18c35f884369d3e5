"""What is checked before a request's body is read: who sent it, from where, and its size."""

import ipaddress
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.aside import serving
from app.problems import reply_to
from app.service import Service
from worker.refusal import Refusal
from worker.tokens import NOBODY

LONGEST_CHANGE = 1 << 17  # bytes of a PUT or PATCH, which the API parses itself
_REPLY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"private, no-cache"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _foreign(headers: Headers) -> str | None:
    """Any web page can send a form to localhost, or make a name of its own point there."""
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        return "Host"
    return None if headers.get("origin", f"//{host}").partition("//")[2] == host else "Origin"


class Guard:
    """It also turns any error that no route has handled into a problem."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received, replied = 0, False

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(scope, received)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal replied
            if message["type"] == "http.response.start":
                replied, message["headers"] = True, [*message.get("headers", ()), *_REPLY_HEADERS]
            await send(message)

        try:
            await self._admit(scope, Headers(scope=scope))
            with serving(receive):
                await self._app(scope, receive_within_limit, send_with_headers)
        except ClientDisconnect:
            return None
        except Exception as error:
            if replied:
                raise
            await reply_to(error)(scope, receive, send_with_headers)

    async def _admit(self, scope: Scope, headers: Headers) -> None:
        private, foreign = scope["path"].startswith("/v1"), _foreign(headers)
        if private or (foreign and scope["path"] != "/healthz"):
            scheme, _, token = headers.get("authorization", "").partition(" ")
            owner = await run_in_threadpool(
                self._service.tokens.owner, token.strip() if scheme.lower() == "bearer" else None
            )
            if owner == NOBODY and foreign:
                detail = (
                    f"The {foreign} header names another site. Without tokens this server answers only on localhost"
                )
                raise Refusal(403, f"{detail}; to share it, run `cavity token add NAME`.")
            if owner is None and private:
                detail = "That token is unknown or revoked." if token else "This server needs a token."
                raise Refusal(
                    401,
                    f"{detail} Send `Authorization: Bearer TOKEN`; "
                    "its administrator makes one with `cavity token add NAME`.",
                )
            scope.setdefault("state", {})["owner"] = owner
        self._check_size(scope, int(headers.get("content-length", 0)))

    def _check_size(self, scope: Scope, size: int) -> None:
        if scope["method"] in ("PUT", "PATCH") and size > LONGEST_CHANGE:
            raise Refusal(413, f"A {scope['method']} may have {LONGEST_CHANGE:,} bytes. To send a graph, use POST.")
        if size > (limit := self._service.settings.max_upload_bytes):
            raise Refusal(
                413,
                f"The request is past the limit of {limit:,} bytes (CAVITY_MAX_UPLOAD_BYTES). "
                "Gzip the file, or have the limit raised.",
            )
