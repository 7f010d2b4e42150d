"""`report.html`."""

from collections.abc import Collection
from pathlib import Path

from tercet_core.report import render_page
from tercet_dispatch.model import distflow, linearised
from tercet_dispatch.model.objectives import has_ties
from tercet_dispatch.report import summary
from tercet_dispatch.report.feeder_map import feeder_map
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.report.plots import time_charts
from tercet_dispatch.report.typeset import typeset
from tercet_dispatch.report.view import View, shown
from tercet_dispatch.report.voltage_profile import voltage_profiles
from tercet_dispatch.result import Result
from tercet_dispatch.spec.wording import equipment, weights_words
from tercet_llm import Prompts

HERE = Path(__file__).parent
MOST_ACTIONS_SHOWN = 40


def report_page(result: Result, view: View, written: Collection[str]) -> str:
    case, (operation, name) = result.uncontrolled.problem.case, shown(result)
    layout = Layout(case)
    return render_page(
        HERE / "report.html",
        result=result,
        case=case,
        view=view,
        charts=list(time_charts(result.uncontrolled, operation, name)) if operation else [],
        feeder_map=feeder_map(operation or result.uncontrolled, layout),
        profiles=list(voltage_profiles(operation or result.uncontrolled, layout)),
        shown=f"under the {name}" if operation else "without control",
        most_actions=MOST_ACTIONS_SHOWN,
        files={name: what for name, what in summary.FILES.items() if name in written},
        mathematics=typeset(result.agents.mathematics if result.agents else _compiled_mathematics(result)),
    )


def actions_page(result: Result, view: View) -> str:
    return render_page(HERE / "actions.html", result=result, case=result.uncontrolled.problem.case, view=view)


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
