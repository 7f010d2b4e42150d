"""Reports over HTTP, on loopback, since a browser follows no link from a web page to a file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from tercet_core.origins import is_own

PORT = 4210  # if it is free, so that the links of earlier runs still work


@contextmanager
def serving_reports(runs: Path) -> Iterator[str]:
    """Serve every report.html under `runs`, and nothing else. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            page = _report(runs, unquote(urlsplit(self.path).path))
            if page is None or not is_own(self.headers["Host"], self.headers["Origin"]):
                self.send_error(404, "No such report")
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, *args: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _report(runs: Path, asked: str) -> bytes | None:
    with suppress(OSError, ValueError):
        path = (runs / asked.lstrip("/")).resolve()
        if path.name == "report.html" and path.is_relative_to(runs.resolve()):
            return path.read_bytes()
    return None
