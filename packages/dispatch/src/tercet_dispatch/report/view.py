"""`view.json` and `plots.json`: a result as the report and the console show it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from tercet_core.errors import validated
from tercet_core.files import read_json, require_format
from tercet_dispatch.language.amending import AFRESH
from tercet_dispatch.language.conclusion import PASSED_OVER
from tercet_dispatch.loosening import Loosening, loosenings
from tercet_dispatch.report import summary
from tercet_dispatch.report.actions import action_sheet
from tercet_dispatch.report.diagram import diagram
from tercet_dispatch.report.figures import Figure, plan_figures, time_axis
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.result import Result, Status
from tercet_dispatch.spec.wording import amount, sentence
from tercet_dispatch.stored import AS_PLANNED, GOES_ON
from tercet_dispatch.verify import Finding, Operation, check

FORMAT = 1
MOST_RATINGS_SHOWN = 10
VIEW, PLOTS = "view.json", "plots.json"

Row = tuple[str, str, str]


class Margin(BaseModel):
    what: str
    worst_words: str
    margin_words: str
    passed: bool
    binds: bool


class Action(BaseModel):
    start: str
    end: str
    who: str
    does: str
    kw: str
    kvar: str


class Way(BaseModel):
    """A way to loosen an impossible request."""

    limits: list[tuple[str, str, str]] = Field(description="each that gives, how it fails, and its new value")
    spec: dict[str, Any] = Field(description="the spec with them loosened")


class Changes(BaseModel):
    asked: list[str]
    rows: list[tuple[str, str, str, str]] = Field(description="label, before, now and change")
    done: list[str]


class View(BaseModel):
    """The contents of `view.json`. Figures are written out, as they are shown."""

    format: int = FORMAT
    title: str
    case: str
    currency: str | None
    made_up: list[str] = Field(description="what in the case is not the user's own")
    status: Status
    verdict: list[str] = Field(description="the headline, and then what backs it")
    proof: list[str] = Field(description="how a schedule was found, and how good it is")
    reader: str | None
    understood: list[str]
    assumed: list[str]
    remarks: list[str] = Field(description="those of `assumed` that are the reader's own choices")
    notices: list[str]
    times: list[str] = Field(description="the start of each step")
    figures: list[Row] = Field(description="label, without control, and under the schedule")
    bill: list[Row] = Field(description="the same for each part of the cost")
    load_margin: str | None
    limits: list[Margin]
    ratings_left_out: int = Field(description="of lines that are less loaded than those in `limits`")
    own: list[Margin] = Field(description="the devices' own ratings and rules")
    actions: list[Action]
    if_held: str | None
    ways: list[Way]
    advice: list[str] = Field(description="the rest of the verdict on an impossible request")
    measurable: list[tuple[str, str]] = Field(description="each unit and column that a re-plan carries on")
    changes: Changes | None = Field(description="since the run that this one follows")

    @property
    def passed_over(self) -> list[str]:
        """Those of its `remarks` that quote words from which nothing was read."""
        return [note for note in self.remarks if note.startswith(PASSED_OVER)]

    @property
    def replanned(self) -> str | None:
        """The folder of the plan whose rest this is."""
        notes = (note for note in self.remarks if note.startswith(GOES_ON))
        return next((note.removeprefix(GOES_ON).removesuffix(AS_PLANNED) for note in notes), None)

    @property
    def main_figures(self) -> list[Row]:
        """Three of them, with what was minimised first."""
        return sorted(self.figures, key=lambda row: not row[0].endswith(", minimised"))[:3]


def stored_view(folder: Path) -> View:
    require_format(stored := read_json(path := folder / VIEW), FORMAT, path)
    return validated(View, stored, path)


def shown(result: Result) -> tuple[Operation | None, str]:
    """The schedule, or else the nearest to the request, and what to call it."""
    if result.operation:
        return result.operation, "schedule"
    return result.explanation.nearest if result.explanation else None, "nearest schedule"


def view_of(result: Result) -> View:
    sheet = action_sheet(result.operation) if result.operation else None
    problem, reading, (operation, _) = result.uncontrolled.problem, result.reading, shown(result)
    checked = result.check or (check(operation) if operation else None)
    tested = list(zip(problem.limits, checked.limits, strict=True)) if checked else []
    by_loading = sorted(tested, key=lambda pair: -pair[1].worst / (pair[0].value or 1))
    ratings = [finding for limit, finding in by_loading if limit.source == "rating"]
    limits = [finding for limit, finding in tested if limit.source not in ("rating", "device")]
    own = [finding for limit, finding in tested if limit.source == "device"]
    understood, moved = summary.understood_lines(reading, problem), result.changes
    verdict = [line.removeprefix("  - ") for line in summary.verdict(result)]
    margins = summary.margin_lines(result)
    # A spec would drop whatever the request asks beyond it.
    found = [*loosenings(problem, result.explanation)] if result.explanation and reading.is_whole else []
    offered = {str(remedy) for way in found for remedy in way.remedies}
    return View(
        title=_title(result, understood),
        case=problem.case.name,
        currency=problem.case.currency,
        made_up=[*problem.case.caveats],
        status=result.status,
        verdict=verdict,
        proof=[line for line in verdict[1:] if line not in margins] if result.operation else [],
        reader=reading.reader if reading.request else None,
        understood=understood,
        assumed=summary.assumed_lines(reading, problem),
        remarks=[*reading.notes],
        notices=[*problem.case.notices],
        times=[*problem.times],
        figures=summary.comparison(result),
        bill=summary.bill(result),
        load_margin=margins[0] if margins else None,
        limits=[*map(_margin, limits + ratings[:MOST_RATINGS_SHOWN])],
        ratings_left_out=len(ratings[MOST_RATINGS_SHOWN:]),
        own=[*map(_margin, (*own, *(checked.devices if checked else ())))],
        actions=[
            Action(
                start=problem.times[a.first],
                end=problem.ends[a.last],
                who=a.who,
                does=a.does,
                kw=a.kw,
                kvar=a.kvar,
            )
            for a in (sheet.actions if sheet else ())
        ],
        if_held=sheet.if_held if sheet else None,
        ways=[*map(_way, found)],
        advice=[line for line in verdict[2:] if line not in offered] if result.explanation else [],
        measurable=[*_measurable(result.operation)] if result.operation else [],
        changes=Changes(asked=[*moved.asked], rows=moved.rows, done=[*moved.done]) if moved else None,
    )


def plan_plots(result: Result) -> str:
    operation, name = shown(result)
    figures = plan_figures(result.uncontrolled, operation, name) if operation else ()
    return plots_json(operation or result.uncontrolled, figures)


def plots_json(operation: Operation, figures: Iterable[Figure]) -> str:
    plots = {
        "format": FORMAT,
        "time": time_axis(operation.problem),
        "figures": [*figures],
        "feeder": diagram(operation, Layout(operation.problem.case)),
    }
    return json.dumps(plots, default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _plain(part: Any) -> Any:
    if is_dataclass(part):
        return {field.name: getattr(part, field.name) for field in fields(part)}
    return np.where(np.isfinite(part), np.round(part, 4), np.array(None)).tolist()


def _title(result: Result, understood: list[str]) -> str:
    if any(note.startswith(GOES_ON) for note in result.reading.notes):
        return f"Re-plan from {result.uncontrolled.problem.times[0]}"
    return (result.reading.request or "").removeprefix(AFRESH).strip() or " ".join(understood)


def _measurable(operation: Operation) -> Iterator[tuple[str, str]]:
    problem = operation.problem
    for device in problem.available if problem.steps > 1 else ():
        yield from (
            (device.name, column) for column in device.state(problem, operation.devices[device.name], 1)
        )
    yield from ((control.name, "position_init") for control in problem.movable)


def _margin(found: Finding) -> Margin:
    return Margin(
        what=found.what,
        worst_words=found.worst_words,
        margin_words=found.margin_words,
        passed=found.passed,
        binds=found.binds,
    )


def _way(loosening: Loosening) -> Way:
    limits = [
        (
            f"{each.limit.says}." if each.limit.source == "device" else sentence(each.limit.says),
            f"It fails {each.during}, worst at {each.where} at {each.when}.",
            amount(each.nearest, each.limit.unit),
        )
        for each in loosening.remedies
    ]
    return Way(limits=limits, spec=loosening.spec.to_json())
