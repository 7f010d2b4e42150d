"""A finished run in a few lines, for the terminal and the Prefect UI."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from tercet_core import RunFolder
from tercet_core.files import read_json
from tercet_core.report import chart
from tercet_core.summary import Summary, Table
from tercet_evolve.evidence import Evidence
from tercet_evolve.methods import TITLES
from tercet_evolve.report import charts
from tercet_evolve.report.text import interval, number

FILES = {"best.py": "Program", "best.safetensors": "Weights", "candidates.jsonl": "Candidates"}


def of_training(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    text = (
        f"Return {number(result['return'])}, the mean of {len(result['episode_returns'])} episodes, "
        f"after {result['steps']:,} steps at {result['steps_per_second']:,} a second."
    )
    draw = partial(charts.mean_curves, rows={"training": [result["curve"]]})
    return Summary(folder.path, [text], lambda: {charts.CURVE: chart(draw, charts.CURVE)}, FILES)


def of_search(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    best = result["best"]
    found = f"Best of {result['candidates']} ({result['failed']} failed): {best['id']}, in best.py."
    return _compared(folder, result, {best["id"]: result}, [found, best["rationale"]])


def of_study(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    spent = "In all: {steps:,} steps, {core_hours:.2f} core-hours.".format_map(result["spent"])
    winners = {TITLES[method]: own for method, own in result["methods"].items()}
    return _compared(folder, result, winners, [*result["without_winner"], spent])


def _compared(
    folder: RunFolder, result: dict[str, Any], winners: Mapping[str, Any], lines: list[str]
) -> Summary:
    """`winners` holds each search's figures, by the name to show."""
    lead = "\n".join([f"Designer: {result['designer']}.", *lines])
    if (seeds := len(result["fresh_seeds"])) < 2:
        unproven = "Not compared with the manual design: that takes --fresh-seeds of 2 or more."
        return Summary(folder.path, [lead, unproven], files=FILES)
    rows = {TITLES["manual"]: Evidence(**result["manual"])}
    rows |= {name: Evidence(**search["winner"]) for name, search in winners.items()}
    verdicts = {TITLES["manual"]: "baseline"}
    verdicts |= {
        name: "the manual design won" for name, s in winners.items() if s["best"]["operator"] == "manual"
    }
    table: Table = [
        ["", "IQM return", "× manual", "P(better)", "verdict"],
        *(
            [
                name,
                interval(row.iqm),
                interval(row.ratio, 2),
                interval(row.probability_of_improvement, 2),
                verdicts.get(name, row.verdict) + _failures(row),
            ]
            for name, row in rows.items()
        ),
    ]
    method = f"On {seeds} fresh seeds at {result['final_steps']:,} steps, with 95% bootstrap intervals:"
    draw = partial(charts.fresh_returns, rows=rows)
    return Summary(
        folder.path, [lead, method, table], lambda: {charts.FRESH: chart(draw, charts.FRESH)}, FILES
    )


def _failures(evidence: Evidence) -> str:
    failed = evidence.returns.count(None)
    return f"; {failed} of {len(evidence.returns)} seeds failed" if failed else ""
