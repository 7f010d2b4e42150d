"""A finished run in a few lines, for stdout."""

from typing import Any

from tercet_coach.report import tables
from tercet_core import RunFolder
from tercet_core.files import read_json
from tercet_core.terminal import aligned


def describe_run(folder: RunFolder) -> str:
    result = read_json(folder.path / "result.json")
    if "arms" in result:
        models = [f"{arm}: {row['by']}" for arm, row in result["arms"].items() if row["llm_calls"]]
        learning = tables.learning(result)
        shown = [tables.outcomes(result), learning, tables.costs(result)]
        parts = [*(_aligned(table) for table in shown if table), *models]
        parts.append(
            f"Means over {len(result['seeds'])} seeds, with 95% intervals.{_caveats(result, bool(learning))}"
        )
    elif "proposers" in result:
        models = [
            f"{name}: {own['by']}" for name, own in result["proposers"].items() if name.startswith("llm")
        ]
        parts = [_aligned(tables.proposers(result)), *models]
    else:
        survival = (
            f"Survived {result['survival']:.1%} of the steps, with {result['simulations']:,} simulations."
        )
        parts = [_aligned(tables.episodes(result)), survival + _caveats(result, "training" in result)]
        if training := result.get("training"):
            parts.insert(0, _training(training))
        if result.get("coevolution"):
            parts.insert(1, _aligned(tables.coevolution(result["coevolution"])))
    return "\n\n".join(parts) + f"\nReport: {folder.path / 'report.html'}"


def _training(training: dict[str, Any]) -> str:
    text = f"Trained on {training['samples']:,} decisions"
    if not training["tutor"]:
        return f"{text}, with no tutor."
    text += f". Tutor: {training['tutor']}"
    if training["guidance"] == "kl":
        return f"{text}; it advised on {training['lessons']} bad moves, with no simulation."
    return f"{text}; it corrected {training['confirmed']} of {training['lessons']} bad moves."


def _caveats(result: dict[str, Any], trained: bool) -> str:
    text = f" Scenarios were cut at {result['max_steps']:,} steps." if result["max_steps"] else ""
    if trained and not result["held_out"]:
        text += " These scenarios were trained on: see --hold-out."
    return text


def _aligned(table: tables.Table) -> str:
    """Figures stand to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return aligned([[row[0], *map(str.rjust, row[1:], widths[1:])] for row in table])
