"""The pages. Each has its own address, and every value in it is escaped."""

import re
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tercet_dispatch.case import BUNDLED
from tercet_dispatch.case.delimited import csv_text
from tercet_dispatch.case.uploads import MAX_PACKED_BYTES, MAX_UNPACKED_BYTES
from tercet_dispatch.console import routes
from tercet_dispatch.console.plans import DOWNLOADS
from tercet_dispatch.console.routes import Console, Own
from tercet_dispatch.report.page import HERE as REPORT

MOST_LISTED = 200

router = APIRouter(include_in_schema=False)
_templates = Environment(
    loader=FileSystemLoader([Path(__file__).with_name("templates"), REPORT]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["csv"] = csv_text
_templates.filters["amount"] = lambda text: float(text.replace(",", "")) if re.match(r"-?\d", text) else None
_templates.globals |= {
    "downloads": DOWNLOADS,
    "examples": BUNDLED,
    "limits": (MAX_PACKED_BYTES, MAX_UNPACKED_BYTES),
}


def page(console: Console, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    values = {"history": console.plans.entries()[:MOST_LISTED], "current": [], **values}
    html = _templates.get_template(template).render(
        values, home=console.home, short=console.feeders.shortened
    )
    return HTMLResponse(html.encode(errors="replace"), status)


@router.get("/")
async def start(console: Own) -> HTMLResponse:
    """On the feeder of the last plan."""
    last = next((entry.feeder.partition(".")[0] for entry in console.plans.entries() if entry.feeder), None)
    newest = console.feeders.newest()
    return await feeder(console, next((entry for entry in newest if entry.name == last), newest[0]).id)


@router.get("/feeders/{id}")
async def feeder(console: Own, id: str) -> HTMLResponse:
    feeder = await console.feeders.get(id)
    has_days = feeder.description.date and (await console.feeders.get(feeder.name)).description.has_other_days
    return page(console, "feeder.html", feeder=feeder, feeders=console.feeders.newest(), has_days=has_days)


@router.get("/plans/{id}")
async def plan(console: Own, id: str) -> HTMLResponse:
    plan = await console.plans.get(id)
    name = (plan.feeder or "").partition(".")[0]
    newer = [each for each in console.feeders.newest() if each.name == name and each.id != plan.feeder]
    return page(console, "plan.html" if plan.view else "unplanned.html", plan=plan, newer=newer, current=[id])


@router.get("/plans/{id}/compare/{other}")
async def compare(console: Own, id: str, other: str) -> HTMLResponse:
    changes = await routes.compare(console, id, other)
    plans = [await console.plans.get(each) for each in (id, other)]
    return page(console, "compare.html", plans=plans, changes=changes, current=[id, other])


@router.get("/history")
async def history(console: Own) -> HTMLResponse:
    return page(console, "history.html")
