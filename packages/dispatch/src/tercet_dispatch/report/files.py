"""The files of a dispatch run."""

from typing import Any

from tercet_core import InputError, RunFolder, TercetError
from tercet_dispatch.report.page import report_page, stopped_page
from tercet_dispatch.report.summary import assumed_lines, understood_lines, verdict
from tercet_dispatch.report.tables import schedule_csv, schedule_workbook, voltages_csv
from tercet_dispatch.report.timeseries import time_series_files
from tercet_dispatch.result import Result
from tercet_dispatch.spec.schema import FORMAT as SPEC_FORMAT
from tercet_dispatch.verify import Finding

FORMAT = 1


def write_outputs(folder: RunFolder, result: Result) -> None:
    folder.write_json("spec.json", {"format": SPEC_FORMAT, **result.reading.spec.to_json()})
    if result.source:
        folder.write("model.py", result.source)
    if result.agents:
        for name, text in result.agents.files.items():
            folder.write(name, text)
    if result.operation:
        folder.write("schedule.csv", schedule_csv(result.operation))
        folder.write("voltages.csv", voltages_csv(result.operation, result.uncontrolled))
        folder.write("schedule.xlsx", schedule_workbook(result.operation, _remarks(result)))
        if result.operation.problem.case.origin == "pandapower":
            for name, text in time_series_files(result.operation).items():
                folder.write(name, text)
    folder.write_json("result.json", _record(result))
    folder.write("report.html", report_page(result))


def write_stopped(folder: RunFolder, request: str | None, error: TercetError) -> None:
    status = "refused" if isinstance(error, InputError) else "failed"
    record = {"format": FORMAT, "status": status, "objective": None, "bound": None, "error": str(error)}
    folder.write_json("result.json", record)
    folder.write("report.html", stopped_page(request, status, str(error)))


def _remarks(result: Result) -> list[str]:
    problem = result.uncontrolled.problem
    return [
        f"Schedule for {problem.case.name}",
        "A time is the start of its step. Positive power is injected. soc is the level at the step's end.",
        *verdict(result),
        *(f"Understood: {line}" for line in understood_lines(result.reading, problem)),
        *(f"Assumed: {line}" for line in assumed_lines(result.reading, problem)),
        *(f"Notice: {line}" for line in problem.case.notices),
    ]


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
        "notices": list(problem.case.notices),
        "engine": "agents" if result.agents else "compile",
        "uncontrolled": None if result.uncontrolled.collapsed else result.uncontrolled.objectives,
    }
    if result.operation and result.check:
        record["figures"] = result.operation.objectives
        record["checks"] = [_finding(finding) for finding in (*result.check.limits, *result.check.devices)]
    if result.agents:
        record["agents"] = result.agents.to_json()
    elif result.operation:
        record |= {"form": "exact", "solver": "ipopt" if result.by_ipopt else "tercet"}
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
