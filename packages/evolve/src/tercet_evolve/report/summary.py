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
from tercet_evolve.report import charts, tables
from tercet_evolve.report.text import number
from tercet_evolve.schedule import LONG

FILES = {"best.py": "Program", "best.safetensors": "Weights", "candidates.jsonl": "Candidates"}
Parts = list[str | Table]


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
    more: Parts = [tables.changes(result.get("changes", ()))]
    if long := result.get("long"):
        more += [f"At {LONG} times the steps:", tables.evidence(_rows(long, {best["id"]: long}))]
    return _compared(folder, result, {best["id"]: result}, [found, best["rationale"]], more)


def of_study(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    spent = "In all: {steps:,} steps, {core_hours:.2f} core-hours.".format_map(result["spent"])
    winners = {TITLES[method]: own for method, own in result["methods"].items()}
    more: Parts = []
    if result["over_searches"]:
        more += ["That was the first search. Over all of them, with Student's intervals:"]
        more += [tables.over_searches(result["over_searches"])]
    elif beside_tuned := {TITLES[name]: Evidence(**own) for name, own in result["over_tuned"].items()}:
        more += [tables.evidence(beside_tuned, "tuned")]
    if result["long"]:
        more += [f"At {LONG} times the steps:", tables.over_searches(result["long"])]
    return _compared(folder, result, winners, [*result["without_winner"], spent], more)


def _compared(
    folder: RunFolder, result: dict[str, Any], winners: Mapping[str, Any], lines: list[str], more: Parts
) -> Summary:
    """`winners` holds each search's figures, by the name to show."""
    lead = "\n".join([f"{folder.record.headline}.", f"Designer: {result['designer']}.", *lines])
    if (seeds := len(result["fresh_seeds"])) < 2:
        return Summary(folder.path, [lead, "A comparison takes --fresh-seeds of 2 or more."], files=FILES)
    rows = _rows(result, winners)
    method = f"On {seeds} fresh seeds at {result['final_steps']:,} steps, with 95% bootstrap intervals:"
    draw = partial(charts.fresh_returns, rows=rows)
    parts: Parts = [lead, method, tables.evidence(rows), *more]
    return Summary(folder.path, parts, lambda: {charts.FRESH: chart(draw, charts.FRESH)}, FILES)


def _rows(result: Mapping[str, Any], winners: Mapping[str, Any]) -> dict[str, Evidence]:
    rows = {TITLES["manual"]: Evidence(**result["manual"])}
    return rows | {name: Evidence(**search["winner"]) for name, search in winners.items()}
