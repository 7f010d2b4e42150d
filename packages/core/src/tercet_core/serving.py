"""Serving an ASGI app to the user's own browser, and to no other site's page."""

import ipaddress
import os
import socket
from collections.abc import Collection, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from tercet_core.errors import InputError, TercetError
from tercet_core.executor import meanwhile


def listening(host: str, port: int, password: str = "", variable: str = "") -> socket.socket:
    """Beyond loopback it takes a `password`, which comes from the environment's `variable`."""
    try:
        address = ipaddress.IPv4Address(socket.gethostbyname(host))
    except (OSError, UnicodeError):
        raise InputError(f"--host: {host!r} is not an IPv4 address or a known name.") from None
    if not (address.is_loopback or all(password.partition(":"))):
        raise InputError(
            f"--host {host} would let in anyone who reaches it. "
            f"Set {variable} to NAME:PASSWORD first, or use an SSH tunnel."
        )
    try:
        return socket.create_server((str(address), port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "no such port"
        raise InputError(f"Cannot listen on {host}:{port} ({cause}). Choose another --port.") from None


def address_of(listener: socket.socket) -> str:
    return "http://{}:{}".format(*listener.getsockname()).replace("//0.0.0.0", "//127.0.0.1")


@contextmanager
def serving(app: Any, listener: socket.socket, **settings: Any) -> Iterator[None]:
    """Answer on a thread until the block ends. The `settings` are uvicorn's."""
    from uvicorn import Config, Server

    server = Server(Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2, **settings))
    running = meanwhile(lambda: server.run([listener.dup()]))  # its own, which it closes
    try:
        while not server.started:
            if wait([running], 0.05).done:
                raise TercetError(f"The server for {address_of(listener)} could not start: see above.")
        yield
    finally:
        server.should_exit = True
        running.exception()


def is_own(host: str | None, origin: str | None, names: Collection[str] | None = ()) -> bool:
    """Whether a request with these Host and Origin headers may be answered without a password.

    A site can point its own name at this machine (DNS rebinding), but never an address or `localhost`.
    A page from elsewhere names itself as the origin. The port is free, since a tunnel changes it.
    Behind a password, `names` may be None, for any name.
    """
    host = (host or "").lower()
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return False
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if not (
            names is None or name in ("localhost", *map(str.lower, names)) or name.endswith(".localhost")
        ):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def own_pages_only(app: Any, names: Collection[str] | None = (), variable: str = "") -> Any:
    """An app that answers 403 to whatever is not `is_own`. `variable` names its password, if it takes one."""
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse

    way = f" To reach it by a name, set {variable} to NAME:PASSWORD." if names and variable else ""
    refusal = PlainTextResponse(f"Tercet answers only its own pages.{way}", 403)

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        headers = Headers(raw=scope.get("headers", []))
        is_allowed = scope["type"] == "lifespan" or is_own(headers.get("host"), headers.get("origin"), names)
        await (app if is_allowed else refusal)(scope, receive, send)

    return guarded
