"""Redirects that keep the client's own scheme and host."""

from starlette.datastructures import URL, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RelativeRedirects:
    """The router redirects `/v1/jobs/` to a whole address. Behind a proxy that ends TLS, it would begin `http://`.

    A relative one is right behind any proxy, and needs no trust in `X-Forwarded-Proto`.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_relative(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 307:
                headers = MutableHeaders(scope=message)
                headers["location"] = str(URL(headers["location"]).replace(scheme="", netloc=""))
            await send(message)

        await self._app(scope, receive, send_relative)
