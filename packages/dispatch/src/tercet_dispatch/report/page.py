"""`report.html`."""

from collections.abc import Collection
from pathlib import Path

from tercet_core.report import render_page
from tercet_dispatch.model import distflow, linearised
from tercet_dispatch.model.objectives import has_ties
from tercet_dispatch.report import summary
from tercet_dispatch.report.actions import ActionSheet
from tercet_dispatch.report.feeder_map import feeder_map
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.report.plots import time_charts
from tercet_dispatch.report.typeset import typeset
from tercet_dispatch.report.voltage_profile import voltage_profiles
from tercet_dispatch.result import Result
from tercet_dispatch.spec.wording import equipment, weights_words
from tercet_dispatch.verify import check
from tercet_llm import Prompts

HERE = Path(__file__).parent
MOST_RATINGS_SHOWN = 10
MOST_ACTIONS_SHOWN = 40

_FILES = {
    "actions.html": "Action sheet",
    "schedule.xlsx": "Schedule (Excel)",
    "schedule.csv": "Schedule (CSV)",
    "schedule.dss": "Schedule (OpenDSS)",
    "voltages.csv": "Voltages",
    "spec.json": "Spec",
    "model.py": "Model",
    "result.json": "Result",
}


def report_page(result: Result, sheet: ActionSheet | None, written: Collection[str]) -> str:
    problem, layout = result.uncontrolled.problem, Layout(result.uncontrolled.problem.case)
    shown = result.operation or (result.explanation.nearest if result.explanation else None)
    name = "schedule" if result.operation else "nearest schedule"
    checked = result.check or (check(shown) if shown else None)
    tested = list(zip(problem.limits, checked.limits, strict=True)) if checked else []
    by_loading = sorted(tested, key=lambda pair: -pair[1].worst / (pair[0].value or 1))
    ratings = [finding for limit, finding in by_loading if limit.source == "rating"]
    return render_page(
        HERE / "report.html",
        result=result,
        case=problem.case,
        verdict=[line.removeprefix("  - ") for line in summary.verdict(result)],
        understood=summary.understood_lines(result.reading, problem),
        assumed=summary.assumed_lines(result.reading, problem),
        comparison=summary.comparison(result),
        charts=list(time_charts(result.uncontrolled, shown, name)) if shown else [],
        feeder_map=feeder_map(shown or result.uncontrolled, layout),
        profiles=list(voltage_profiles(shown or result.uncontrolled, layout)),
        shown=f"under the {name}" if shown else "without control",
        checked=checked,
        own=[
            *(found for limit, found in tested if limit.source == "device"),
            *(checked.devices if checked else ()),
        ],
        bill=summary.bill(result),
        sheet=sheet,
        most_actions=MOST_ACTIONS_SHOWN,
        files={name: what for name, what in _FILES.items() if name in written},
        ratings=ratings[:MOST_RATINGS_SHOWN],
        rating_count=len(ratings),
        limits=[finding for limit, finding in tested if limit.source not in ("rating", "device")],
        mathematics=typeset(result.agents.mathematics if result.agents else _compiled_mathematics(result)),
    )


def actions_page(result: Result, sheet: ActionSheet) -> str:
    problem = result.uncontrolled.problem
    return render_page(
        HERE / "actions.html",
        result=result,
        case=problem.case,
        sheet=sheet,
        understood=summary.understood_lines(result.reading, problem),
        verdict=summary.verdict(result)[0],
        margins=" ".join(summary.margin_lines(result)),
    )


def stopped_page(request: str | None, status: str, error: str) -> str:
    return render_page(HERE / "stopped.html", request=request, status=status, error=error)


def _compiled_mathematics(result: Result) -> str:
    problem = result.uncontrolled.problem
    return Prompts(HERE).render(
        "mathematics.md",
        ranks=[weights_words(weights, problem.case) for weights in problem.spec.priorities],
        used={name for weights in problem.spec.priorities for name in weights},
        has_ties=has_ties(problem.spec.weights),
        equipment=equipment(problem),
        power_flow=distflow.MATHEMATICS if problem.suits_distflow else linearised.MATHEMATICS,
        has_controls=bool(problem.controls),
    )
