"""A drill's page, and its summary."""

from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from tercet_coach.config import DrillConfig
from tercet_coach.report import charts
from tercet_coach.search.learnt.attacks import LAGS
from tercet_core import RunFolder
from tercet_core.files import read_json
from tercet_core.report import chart, render_page
from tercet_core.summary import Summary, Table

Result = dict[str, Any]


def drill_page(config: DrillConfig, result: Result) -> str:
    parts: dict[str, Any] = {
        "lines": _lines(result),
        "rhythm": _rhythm(result),
        "tutoring": _tutoring(result),
        "fit": _fit(result),
        "plots": _plots(result),
    }
    return render_page(Path(__file__).with_name("drill.html"), config=config, result=result, **parts)


def summary(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    advice = f"To judge it: tercet coach evaluate {result['env']} --agent {folder.path} --against search"
    advice += " --scenarios OTHERS"
    parts: list[str | Table] = [_lines(result), _rhythm(result), _fit(result), _tutoring(result), advice]
    return Summary(folder.path, parts, partial(_plots, result), {"risk.json": "Risks"})


def _lines(result: Result) -> Table:
    columns = {"line": "line", "attacks": "attacks met", "drills": "drills", "blackouts": "lost"}
    columns["remedies"] = "remedies kept"
    return [[*columns.values()], *([str(line[name]) for name in columns] for line in result["lines"])]


def _rhythm(result: Result) -> str:
    period, rates, total = (result["attacks"][name] for name in ("period", "rates", "counts"))
    if not period:
        return (
            f"It found no rhythm in the attacks (it met {sum(total):.0f}), so it guards alike at every hour."
        )
    return (
        f"Attacks come once in {period} steps. The chance at a step is {rates[0]:.2%} before one is due, "
        f"{rates[1]:.2%} just after, and {rates[-1]:.2%} once it is {LAGS[-1]:.0%} of a period late."
    )


def _fit(result: Result) -> Table:
    if not result["validation"]:
        return []
    losses = result["validation"]["log_loss"]
    return [["foretold from", "log loss"], *([name, f"{loss:.3f}"] for name, loss in losses.items())]


def _tutoring(result: Result) -> str:
    if not (lessons := result["lessons"]):
        return "No language model took part."
    saved = sum(lesson["remedy"] is not None for lesson in lessons)
    by_luck = sum(lesson["waiting_saves"] for lesson in lessons)
    return (
        f"Tutor: {lessons[0]['proposer']}; its remedies saved {saved} of {len(lessons)} lost drills. "
        f"Waiting for one step instead saved {by_luck}."
    )


def _plots(result: Result) -> dict[str, Markup]:
    title = "Blackouts against the risk that was foretold"
    if not result["validation"]:
        return {}
    return {title: chart(partial(charts.calibration, bands=result["validation"]["bands"]), title)}
