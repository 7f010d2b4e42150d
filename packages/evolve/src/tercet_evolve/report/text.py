"""A finished run in a few lines, for the terminal."""

from typing import Any

from tercet_core import RunFolder
from tercet_core.files import read_json
from tercet_evolve.search.evidence import Estimate, Evidence
from tercet_evolve.study.methods import TITLES


def describe_run(folder: RunFolder) -> str:
    result = read_json(folder.path / "result.json")
    describe = {"evolve-train": _training, "evolve-search": _search, "evolve-study": _study}[
        folder.record.kind
    ]
    return "\n".join([*describe(result), f"Report: {folder.path / 'report.html'}"])


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def interval(estimate: Estimate | None, digits: int | None = None) -> str:
    if estimate is None:
        return "–"
    parts = (estimate.value, estimate.low, estimate.high)
    return "{} [{}, {}]".format(*(number(part) if digits is None else f"{part:.{digits}f}" for part in parts))


def _training(result: dict[str, Any]) -> list[str]:
    return [
        f"Return {number(result['return'])}, the mean of {len(result['episode_returns'])} episodes, "
        f"after {result['steps']:,} steps at {result['steps_per_second']:,} a second."
    ]


def _search(result: dict[str, Any]) -> list[str]:
    best = result["best"]
    return [
        f"Designer: {result['designer']}.",
        f"Best of {result['candidates']} ({result['failed']} failed): {best['id']}, in best.py.",
        best["rationale"],
        *_table(result, {best["id"]: result["winner"]}),
    ]


def _study(result: dict[str, Any]) -> list[str]:
    spent = result["spent"]
    return [
        f"Designer: {result['designer']}.",
        *_table(result, {TITLES[method]: own["winner"] for method, own in result["methods"].items()}),
        *result["without_winner"],
        f"In all: {spent['steps']:,} steps, {spent['core_hours']:.2f} core-hours.",
    ]


def _table(result: dict[str, Any], winners: dict[str, Any]) -> list[str]:
    if (seeds := len(result["fresh_seeds"])) < 2:
        return ["Not compared with the manual design: that takes --fresh-seeds of 2 or more."]
    rows = [["", "IQM return", "× manual", "P(better)", ""]]
    rows.append([TITLES["manual"], interval(Evidence(**result["manual"]).iqm), "", "", ""])
    for name, stored in winners.items():
        evidence = Evidence(**stored)
        relative = [interval(evidence.ratio, 2), interval(evidence.probability_of_improvement, 2)]
        rows.append([name, interval(evidence.iqm), *relative, evidence.verdict])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        f"On {seeds} fresh seeds at {result['final_steps']:,} steps, with 95% bootstrap intervals:",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
    ]
