"""The files of a dispatch run."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tercet_core import InputError, RunFolder, TercetError
from tercet_dispatch.check import Finding, Operation
from tercet_dispatch.report.page import report_page, stopped_page
from tercet_dispatch.report.summary import assumed_lines, understood_lines
from tercet_dispatch.result import Result
from tercet_dispatch.spec.schema import FORMAT as SPEC_FORMAT

FORMAT = 1


def write_outputs(folder: RunFolder, result: Result) -> None:
    folder.write_json("spec.json", {"format": SPEC_FORMAT, **result.reading.spec.to_json()})
    if result.source:
        folder.write("model.py", result.source)
    if result.agents:
        for name, text in result.agents.files.items():
            folder.write(name, text)
    if result.operation:
        folder.write("schedule.csv", _schedule(result.operation))
        folder.write("voltages.csv", _voltages(result.operation, result.uncontrolled))
    folder.write_json("result.json", _record(result))
    folder.write("report.html", report_page(result))


def write_stopped(folder: RunFolder, request: str | None, error: TercetError) -> None:
    status = "refused" if isinstance(error, InputError) else "failed"
    record = {"format": FORMAT, "status": status, "objective": None, "bound": None, "error": str(error)}
    folder.write_json("result.json", record)
    folder.write("report.html", stopped_page(request, status, str(error)))


def _record(result: Result) -> dict[str, Any]:
    reading, problem = result.reading, result.uncontrolled.problem
    record: dict[str, Any] = {
        "format": FORMAT,
        "status": result.status,
        "objective": result.objective,
        "bound": result.bound,
        "gap": result.gap,
        "case": problem.case.name,
        "request": reading.request,
        "reader": reading.reader if reading.request else None,
        "understood": understood_lines(reading, problem),
        "assumed": assumed_lines(reading, problem),
        "engine": "agents" if result.agents else "compile",
        "uncontrolled": result.uncontrolled.objectives,
    }
    if result.operation and result.check:
        record["figures"] = result.operation.objectives
        record["checks"] = [_finding(finding) for finding in (*result.check.limits, *result.check.devices)]
    if result.agents:
        record["agents"] = result.agents.to_json()
    elif result.operation:
        record["form"] = "exact" if result.exact else "relaxed"
    if explanation := result.explanation:
        record["explanation"] = {
            "proven": explanation.proven,
            "all_needed": explanation.all_needed,
            "remedies": [
                {
                    "rule": remedy.limit.rule.model_dump(mode="json", exclude_none=True),
                    "where": remedy.where,
                    "when": remedy.when,
                    "nearest": remedy.nearest,
                    "says": str(remedy),
                }
                for remedy in explanation.remedies
            ],
        }
    return record


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "limit": finding.what,
        "passed": finding.passed,
        "worst": finding.worst,
        "where": finding.where,
        "when": finding.when,
    }


def _schedule(operation: Operation) -> str:
    schedule, levels = operation.schedule, operation.series["soc"]
    rows = (
        (
            time,
            _as_text(name),
            _in_full(p_kw[t]),
            _in_full(schedule.q_kvar[name][t]),
            f"{levels[name][t]:.6f}" if name in levels else "",
        )
        for t, time in enumerate(schedule.times)
        for name, p_kw in schedule.p_kw.items()
    )
    return _csv(("time", "device", "p_kw", "q_kvar", "soc"), rows)


def _voltages(operation: Operation, uncontrolled: Operation) -> str:
    rows = (
        (time, _as_text(bus), f"{operation.flow.voltage[b, t]:.6f}", f"{uncontrolled.flow.voltage[b, t]:.6f}")
        for t, time in enumerate(operation.schedule.times)
        for b, bus in enumerate(operation.problem.case.buses)
    )
    return _csv(("time", "bus", "voltage", "uncontrolled"), rows)


def _in_full(set_point: float) -> str:
    return np.format_float_positional(set_point, min_digits=3)


def _as_text(name: str) -> str:
    """A spreadsheet would run a name such as =A1 as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name


def _csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
