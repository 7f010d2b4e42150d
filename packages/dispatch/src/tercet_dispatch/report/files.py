"""The files of a dispatch run."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tercet_core import InputError, RunFolder, TercetError
from tercet_dispatch.comparison import compared
from tercet_dispatch.report.opendss import schedule_dss
from tercet_dispatch.report.page import actions_page, report_page, stopped_page
from tercet_dispatch.report.summary import assumed_lines, made_up, understood_lines, verdict
from tercet_dispatch.report.tables import schedule_csv, schedule_workbook, voltages_csv
from tercet_dispatch.report.timeseries import changes_network, time_series_files
from tercet_dispatch.report.view import PLOTS, VIEW, plan_plots, view_of
from tercet_dispatch.result import Result
from tercet_dispatch.spec.schema import FORMAT as SPEC_FORMAT
from tercet_dispatch.stored import FORMAT, StoredRun
from tercet_dispatch.verify import Finding, Operation


def write_outputs(folder: RunFolder, result: Result, earlier: StoredRun | None = None) -> Result:
    """Returns the result with what has changed since the `earlier` run."""
    folder.write_json("spec.json", {"format": SPEC_FORMAT, **result.reading.spec.to_json()})
    files: dict[str, str | bytes] = {"model.py": result.source} if result.source else {}
    files |= result.agents.files if result.agents else {}
    if operation := result.operation:
        files["schedule.csv"] = schedule_csv(operation)
        files["voltages.csv"] = voltages_csv(operation, result.uncontrolled)
        if operation.problem.case.origin == "pandapower" and not changes_network(operation.problem):
            files |= time_series_files(operation)
        if operation.problem.case.phased:
            files["schedule.dss"] = schedule_dss(operation)
    for name, content in files.items():
        folder.write(name, content)
    folder.write_json("result.json", _record(result) | ({"after": earlier.name} if earlier else {}))
    if earlier:
        result = replace(result, changes=compared(earlier, StoredRun(folder)))
    view = view_of(result)
    if operation:
        folder.write("actions.html", files.setdefault("actions.html", actions_page(result, view)))
    folder.write(PLOTS, plan_plots(result))
    folder.write(VIEW, view.model_dump_json())  # the console shows it while the slow files are written
    if operation:
        files["schedule.xlsx"] = schedule_workbook(operation, _remarks(result))
        folder.write("schedule.xlsx", files["schedule.xlsx"])
    folder.write("report.html", report_page(result, view, {"spec.json", "result.json", *files}))
    return result


def write_stopped(folder: RunFolder, request: str | None, error: TercetError) -> None:
    status = "refused" if isinstance(error, InputError) else "failed"
    record = {"format": FORMAT, "status": status, "objective": None, "bound": None, "error": str(error)}
    folder.write_json("result.json", record)
    folder.write("report.html", stopped_page(request, status, str(error)))


def _remarks(result: Result) -> list[str]:
    problem = result.uncontrolled.problem
    return [
        f"Schedule for {problem.case.name}",
        *made_up(problem.case),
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
        "currency": problem.case.currency,
        "made_up": list(problem.case.caveats),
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
        record["costs"] = {part: float(money.sum()) for part, money in result.operation.costs.items()}
        record["by_step"] = _by_step(result.operation)
        record["load_margins"] = [asdict(margin) for margin in result.margins or ()]
        record["checks"] = [_finding(finding) for finding in (*result.check.limits, *result.check.devices)]
    if result.agents:
        record["agents"] = result.agents.to_json()
    elif result.operation:
        record |= {
            "form": "exact" if problem.suits_distflow else "linearised",
            "solver": "ipopt" if result.by_ipopt else "tercet",
            "confirmed_by": result.operation.engine or "tercet",
        }
    if explanation := result.explanation:
        record["explanation"] = {
            "proven": explanation.proven,
            "all_needed": explanation.all_needed,
            "remedies": [
                {
                    "rule": remedy.limit.rule.model_dump(mode="json", exclude_defaults=True),
                    "source": remedy.limit.source,
                    "where": remedy.where,
                    "when": remedy.when,
                    "nearest": remedy.nearest,
                    "says": str(remedy),
                }
                for remedy in explanation.remedies
            ],
            "beyond_spec": [asdict(unmet) | {"says": str(unmet)} for unmet in explanation.unmet],
        }
    return record


def _by_step(operation: Operation) -> dict[str, Any]:
    """So that plans of different lengths can be compared. A step pays the demand charge on what it adds."""
    case, flow, costs = operation.problem.case, operation.flow, dict(operation.costs)
    if case.demand_charge:
        peaks_kw = np.maximum.accumulate(np.append(case.peak_so_far_kw or 0, flow.import_kw))
        costs["demand charge"] = case.demand_charge * np.diff(peaks_kw)
    return {
        "minutes": case.step_minutes,
        "import_kw": flow.import_kw.round(4).tolist(),
        "loss_kwh": (flow.loss_kw * operation.problem.hours).round(6).tolist(),
        "costs": {part: money.round(6).tolist() for part, money in costs.items()},
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "limit": finding.what,
        "passed": finding.passed,
        "worst": finding.worst,
        "where": finding.where,
        "when": finding.when,
        "margin": finding.margin if math.isfinite(finding.margin) else None,
    }
