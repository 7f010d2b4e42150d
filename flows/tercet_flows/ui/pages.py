"""The list of jobs, and runs' files, on loopback: a browser follows no link from a web page to a file."""

import mimetypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from tercet_core import InputError, RunFolder
from tercet_core.origins import is_own
from tercet_core.runs import DEFAULT_PARENT, WORKING_FILES

PORT = 4210  # if it is free, so that the links of earlier runs still work


class Pages(ThreadingHTTPServer):
    home = "Tercet is starting."

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


@contextmanager
def serving_pages() -> Iterator[Pages]:
    try:
        server = Pages(("127.0.0.1", PORT), _Handler)
    except OSError:
        server = Pages(("127.0.0.1", 0), _Handler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Pages

    def do_GET(self) -> None:
        asked, content = unquote(urlsplit(self.path).path), None
        if is_own(self.headers["Host"], self.headers["Origin"]):
            with suppress(OSError, ValueError, InputError):
                content = self.server.home.encode() if asked == "/" else _file(asked)
        if content is None:
            self.send_error(404, "No such file of a run")
            return
        self.send_response(200)
        self.send_header("Content-Type", mimetypes.guess_type(asked)[0] or "text/html")
        if not asked.endswith(("/", ".html")):
            self.send_header("Content-Disposition", "attachment")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args: Any) -> None:
        pass


def _file(asked: str) -> bytes | None:
    """A report under runs/, or as /run/ID/PATH, any result of the flow run with that id."""
    if not asked.startswith("/run/"):
        path = (DEFAULT_PARENT / asked.lstrip("/")).resolve()
        is_open = path.name == "report.html" and path.is_relative_to(DEFAULT_PARENT.resolve())
        return path.read_bytes() if is_open else None
    flow_run, _, rest = asked.removeprefix("/run/").partition("/")
    path = Path("/", rest).resolve()
    owners = (
        RunFolder(parent).record.started_by for parent in path.parents if (parent / "run.json").exists()
    )
    return path.read_bytes() if flow_run in owners and path.name not in WORKING_FILES else None
