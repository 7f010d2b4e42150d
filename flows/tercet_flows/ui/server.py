"""Prefect's server, closed to the pages of other sites."""

import sys

import uvicorn
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from tercet_flows.ui.origins import is_own

REFUSAL = (
    "Tercet answers only its own pages, at localhost or an IP address. "
    "To reach it by another name, start it with PREFECT_SERVER_API_AUTH_STRING set to NAME:PASSWORD."
)


def own_pages_only(app: ASGIApp, name: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        if scope["type"] == "lifespan" or is_own(headers.get("host"), headers.get("origin"), [name]):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)  # before the handshake, this is a 403
        else:
            await PlainTextResponse(REFUSAL, status_code=403)(scope, receive, send)

    return guarded


if __name__ == "__main__":
    _, name, address, port = sys.argv
    settings, prefect = get_current_settings().server, create_app(final=True)
    uvicorn.run(
        # Another site lacks the password, and a proxy in front may bring any name.
        prefect if settings.api.auth_string else own_pages_only(prefect, name),
        host=address,
        port=int(port),
        headers=[("Content-Security-Policy", "frame-ancestors 'self'")],  # no site may lure a click on Run
        timeout_keep_alive=settings.api.keepalive_timeout,
        log_level=settings.logging_level.lower(),
    )
