"""The web application, and what stands in front of it."""

import base64
import secrets
import threading
from collections.abc import Awaitable, Callable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from tercet_core import InputError, TercetError
from tercet_core.errors import describe
from tercet_dispatch.case.uploads import MAX_PACKED_BYTES
from tercet_dispatch.console import pages, routes
from tercet_dispatch.console.feeders import Feeders, UnknownError
from tercet_dispatch.console.plans import Plans
from tercet_dispatch.console.routes import Console
from tercet_dispatch.console.schema import Problem

OTHER_TASKS = 4
HEADERS = {
    # Plotly writes styles, and the report has pictures inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'self'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def create_app(
    runs: Path, limit: int, options: dict[str, Any], password: str = "", home: str = ""
) -> FastAPI:
    runs, places = runs.absolute(), threading.Semaphore(OTHER_TASKS)
    feeders = Feeders(runs / "feeders", places)
    # FastAPI's own pages of docs would fetch their scripts from another host.
    app = FastAPI(
        title="Tercet dispatch", version=metadata.version("tercet-dispatch"), docs_url=None, redoc_url=None
    )
    app.state.console = console = Console(feeders, Plans(runs, feeders, limit), places, options, home)
    app.include_router(routes.router)
    app.include_router(pages.router)

    @app.get("/plotly.js", include_in_schema=False)
    async def plotly() -> FileResponse:
        package = find_spec("plotly")
        assert package
        return FileResponse(Path(str(package.origin)).with_name("package_data") / "plotly.min.js")

    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    def refuse(request: Request, error: TercetError, status: int) -> Response:
        problem = Problem.of(error, feeders.shortened(str(error)))
        if request.url.path.startswith("/api/"):
            return JSONResponse(problem.model_dump(), status)
        return pages.page(console, "problem.html", status, problem=problem)

    @app.exception_handler(TercetError)
    async def failed(request: Request, error: TercetError) -> Response:
        return refuse(
            request,
            error,
            404 if isinstance(error, UnknownError) else 422 if isinstance(error, InputError) else 500,
        )

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: Any) -> Response:
        return refuse(request, InputError(f"{describe(error)}."), 422)

    @app.middleware("http")
    async def admit(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response: Response
        if password and not _knows(password, request.headers.get("authorization", "")):
            asking = {"WWW-Authenticate": 'Basic realm="Tercet", charset="UTF-8"'}
            response = PlainTextResponse("This console needs its name and password.", 401, asking)
        elif "transfer-encoding" in request.headers:
            response = refuse(request, InputError("Give a Content-Length."), 411)
        elif int(request.headers.get("content-length", 0)) > MAX_PACKED_BYTES:
            response = refuse(
                request, InputError(f"That is over the limit of {MAX_PACKED_BYTES >> 20} MB."), 413
            )
        else:
            response = await answer(request)
        response.headers.update(HEADERS)
        return response

    return app


def _knows(password: str, authorization: str) -> bool:
    return secrets.compare_digest(authorization.encode(), b"Basic " + base64.b64encode(password.encode()))
