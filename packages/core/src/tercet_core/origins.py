"""Telling the user's own requests from those that another site's page makes their browser send."""

import ipaddress
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from typing import Any
from urllib.parse import urlsplit

Scope = MutableMapping[str, Any]
App = Callable[[Scope, Any, Any], Awaitable[None]]  # of ASGI


def is_own(host: str | None, origin: str | None, names: Collection[str] | None = ()) -> bool:
    """Whether a request with these Host and Origin headers may be answered without a password.

    A site can point its own name at this machine (DNS rebinding), but never an address or `localhost`.
    A page from elsewhere names itself as the origin. The port is free, since a tunnel changes it.
    Behind a password, `names` may be None, for any name.
    """
    host = (host or "").lower()
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return False
    if names is None:
        return True
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name not in ("localhost", *map(str.lower, names)) and not name.endswith(".localhost"):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def own_pages_only(app: App, names: Collection[str] | None, password_variable: str) -> App:
    """An ASGI app that answers 403 to whatever is not `is_own`."""
    refusal = "Tercet answers only its own pages" + (
        "."
        if names is None
        else ", at localhost or an IP address. To reach it by another name, "
        f"start it with {password_variable} set to NAME:PASSWORD."
    )

    async def guarded(scope: Scope, receive: Any, send: Any) -> None:
        headers = {name: value.decode("latin-1") for name, value in scope.get("headers", ())}
        if scope["type"] == "lifespan" or is_own(headers.get(b"host"), headers.get(b"origin"), names):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before the handshake, this is a 403
        else:
            plain = [(b"content-type", b"text/plain; charset=utf-8")]
            await send({"type": "http.response.start", "status": 403, "headers": plain})
            await send({"type": "http.response.body", "body": refusal.encode()})

    return guarded
