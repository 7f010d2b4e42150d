"""The JSON API. The console's pages use it too."""

import io
import zipfile
from dataclasses import dataclass
from functools import partial
from threading import Semaphore
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from tercet_dispatch import api
from tercet_dispatch.comparison import Comparison
from tercet_dispatch.console import work
from tercet_dispatch.console.feeders import Feeders, UnknownError
from tercet_dispatch.console.plans import DOWNLOADS, PANDAPOWER, Plans
from tercet_dispatch.console.schema import (
    Cell,
    Feeder,
    FeederEntry,
    Plan,
    PlanEntry,
    Problem,
    Read,
    ToDate,
    ToLoosen,
    ToPlan,
    ToRead,
    ToReplan,
    ToRevise,
    Why,
)
from tercet_dispatch.console.workers import Task
from tercet_dispatch.report.view import PLOTS


@dataclass(frozen=True)
class Console:
    feeders: Feeders
    plans: Plans
    places: Semaphore  # for all work but plans, which therefore cannot hold it up
    options: dict[str, Any]  # of every run, such as its model
    home: str  # the address of a page that links here

    async def settings(self, given: ToRead | ToPlan) -> dict[str, Any]:
        return self.options | {
            "request": given.request,
            "case": None if given.feeder is None else self.feeders.source(given.feeder),
            "after": None if given.after is None else await self.plans.finished(given.after),
        }


async def _console(request: Request) -> Console:
    return request.app.state.console  # type: ignore[no-any-return]


Own = Annotated[Console, Depends(_console)]
Wait = Annotated[float, Query(ge=0, le=600, description="seconds to wait while it is planning")]
Name = Annotated[str, Query(description="the file's name, whose ending tells its format")]
Main = Annotated[str | None, Query(description="of a zip with several: one of the refusal's `feeders`")]

_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {}}}}}
router = APIRouter(
    prefix="/api", responses={"4XX": {"model": Problem, "description": "Bad or unknown input"}}
)


@router.post("/read", tags=["plans"])
async def read(console: Own, given: ToRead) -> Read:
    """Read a request, and solve nothing. A question comes as status 422, with its choices."""
    return await Task(
        partial(work.read, await console.settings(given), given.answers), console.places
    ).result()


@router.post("/plans", tags=["plans"])
async def plan(console: Own, given: ToPlan, wait: Wait = 0) -> Plan:
    """Start a plan. Fetch it until its `state` is no longer planning."""
    how = partial(api.run, spec=given.spec, **await console.settings(given))
    return await console.plans.get(console.plans.start(given.request or "A spec", how, given.answers), wait)


@router.get("/plans", tags=["plans"])
async def plans(console: Own) -> list[PlanEntry]:
    return console.plans.entries()


@router.get("/plans/{id}", tags=["plans"])
async def fetch(console: Own, id: str, wait: Wait = 0) -> Plan:
    return await console.plans.get(id, wait)


@router.post("/plans/{id}/revise", tags=["plans"])
async def revise(console: Own, id: str, given: ToRevise, wait: Wait = 0) -> Plan:
    """Start a plan from edited sentences."""
    how = partial(api.revise, await console.plans.finished(id), given.sentences, **console.options)
    return await console.plans.get(console.plans.start(" ".join(given.sentences), how, given.answers), wait)


@router.post("/plans/{id}/loosen", tags=["plans"])
async def loosen(console: Own, id: str, given: ToLoosen, wait: Wait = 0) -> Plan:
    """Start a plan in which a limit that was in the way has given."""
    how = partial(api.loosen, await console.plans.finished(id), given.way, **console.options)
    return await console.plans.get(console.plans.start("With a looser limit", how), wait)


@router.post("/plans/{id}/replan", tags=["plans"])
async def replan(console: Own, id: str, given: ToReplan, wait: Wait = 0) -> Plan:
    """Start a plan for the rest of this one, from what was measured."""
    case = None if given.feeder is None else console.feeders.source(given.feeder)
    how = partial(api.replan, await console.plans.finished(id), at=given.at, set=given.set, case=case)
    return await console.plans.get(console.plans.start(f"Re-plan from {given.at}", how), wait)


@router.post("/plans/{id}/cancel", tags=["plans"])
async def cancel(console: Own, id: str) -> Plan:
    await console.plans.cancel(id)
    return await console.plans.get(id)


@router.post("/plans/{id}/resume", tags=["plans"])
async def resume(console: Own, id: str, wait: Wait = 0) -> Plan:
    """Carry on a plan that was stopped, in its own folder."""
    return await console.plans.get(console.plans.resume(id), wait)


@router.get("/plans/{id}/why", tags=["plans"])
async def why(console: Own, id: str, question: str = "") -> Why:
    """Why a unit does what it does. With no question, what each limit that binds costs."""
    task = Task(partial(work.why, await console.plans.finished(id), question), console.places)
    return Why(answer=console.feeders.shortened(await task.result()))


@router.get("/plans/{id}/compare/{other}", tags=["plans"])
async def compare(console: Own, id: str, other: str) -> Comparison:
    folders = [await console.plans.finished(each) for each in (id, other)]
    return await run_in_threadpool(api.compare, *folders)


@router.get("/plans/{id}/files/{name}", tags=["plans"], response_class=FileResponse)
async def file(console: Own, id: str, name: str) -> Response:
    """One of the plan's `files`."""
    folder = console.plans.path(id)
    if name in DOWNLOADS and not (folder / name).is_file():
        await console.plans.finished(id)
    if name == PANDAPOWER and (series := folder / name.removesuffix(".zip")).is_dir():
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(series.rglob("*")):
                archive.write(path, path.relative_to(folder))
        return Response(packed.getvalue(), media_type="application/zip")
    if name not in (*DOWNLOADS, PLOTS) or not (folder / name).is_file():
        raise UnknownError(f"This plan has no file {name!r:.60}.")
    return FileResponse(folder / name, filename=None if name.endswith(".html") else name)


@router.get("/feeders", tags=["feeders"])
async def feeders(console: Own) -> list[FeederEntry]:
    """The newest version of each."""
    return console.feeders.newest()


@router.post("/feeders", tags=["feeders"], openapi_extra=_FILE)
async def upload(console: Own, name: Name, request: Request, main: Main = None) -> Feeder:
    """Add a workbook, a MATPOWER, pandapower or OpenDSS file, or a zipped OpenDSS or case folder."""
    return await console.feeders.upload(name, await request.body(), main)


@router.get("/feeders/{id}", tags=["feeders"])
async def feeder(console: Own, id: str) -> Feeder:
    return await console.feeders.get(id)


@router.get("/feeders/{id}/plots", include_in_schema=False)
async def feeder_plots(console: Own, id: str) -> Response:
    return Response((await console.feeders.get(id)).description.plots, media_type="application/json")


@router.post("/feeders/{id}/devices", tags=["feeders"])
async def devices(console: Own, id: str, rows: list[dict[Cell, Cell | float]]) -> Feeder:
    """Make a new version with these devices, each a row of devices.csv."""
    return await console.feeders.edit(id, work.with_devices, rows)


@router.post("/feeders/{id}/forecasts", tags=["feeders"], openapi_extra=_FILE)
async def forecasts(console: Own, id: str, request: Request, name: Name = "forecasts") -> Feeder:
    """Make a new version with these profiles, as CSV or a workbook."""
    return await console.feeders.edit(id, work.with_forecasts, name, await request.body())


@router.post("/feeders/{id}/date", tags=["feeders"])
async def date(console: Own, id: str, given: ToDate) -> Feeder:
    """Make a new version on another day of the profiles that an uploaded pandapower network holds."""
    upload = console.feeders.source(console.feeders.entry(id).name)
    return await console.feeders.edit(id, work.on_day, upload, given.date)
