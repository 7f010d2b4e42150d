"""The list of jobs, and runs' files, on loopback: a browser follows no link from a web page to a file."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route, Router

from tercet_core import InputError, RunFolder
from tercet_core.runs import DEFAULT_PARENT, WORKING_FILES
from tercet_core.serving import listening, own_pages_only

PORT = 4210  # if it is free, so that the links of earlier runs still work


def listener() -> socket.socket:
    with suppress(InputError):
        return listening("127.0.0.1", PORT)
    return listening("127.0.0.1", 0)


def pages(home: str) -> Any:
    return own_pages_only(Router([Route("/", HTMLResponse(home)), Route("/{path:path}", _file)]))


def _file(request: Request) -> Response:
    with suppress(OSError, ValueError, InputError):
        if (path := _allowed(request.path_params["path"])) and path.is_file():
            return FileResponse(path, filename=None if path.suffix == ".html" else path.name)
    return PlainTextResponse("No such file of a run.", 404)


def _allowed(asked: str) -> Path | None:
    """A report under runs/, or as run/ID/PATH, any result of the flow run with that id."""
    if not asked.startswith("run/"):
        path = (DEFAULT_PARENT / asked).resolve()
        return path if path.name == "report.html" and path.is_relative_to(DEFAULT_PARENT.resolve()) else None
    flow_run, _, rest = asked.removeprefix("run/").partition("/")
    path = Path("/", rest).resolve()
    owners = (RunFolder(above).record.started_by for above in path.parents if (above / "run.json").exists())
    return path if flow_run in owners and path.name not in WORKING_FILES else None
