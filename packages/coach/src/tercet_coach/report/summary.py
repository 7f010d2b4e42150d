"""A finished run in a few lines, for the terminal and the Prefect UI."""

from functools import partial
from typing import Any

from tercet_coach.report import pages, sentences, tables
from tercet_core import RunFolder
from tercet_core.files import read_json
from tercet_core.summary import Summary, Table


def of_evaluation(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    parts: list[str | Table]
    if tables.is_comparison(result):
        parts = [
            tables.standings(result),
            tables.leads(result),
            tables.operating_costs(result),
            tables.efforts(result),
        ]
    else:
        blackouts = [
            f"  - {e['scenario']}: {sentences.cause(e['blackout'])}"
            for e in result["episodes"]
            if e["blackout"]
        ]
        parts = [
            tables.episodes(result),
            "\n".join(["Blackouts:", *blackouts]) if blackouts else "",
            tables.operating_costs(result),
            _survival(result) + sentences.score(result) + _refusals(result),
        ]
    about = [f"{name}: {own['about']}" for name, own in tables.standings_of(result).items() if own["about"]]
    parts.append("\n".join([*about, *sentences.notes(result)]))
    parts += [
        f"For Grid2Viz: --agents_path {path}" for path in sorted(folder.path.glob("grid2viz/seed-*"))[:1]
    ]
    return Summary(
        folder.path, parts, partial(pages.evaluation_plots, result), {"episodes.jsonl": "Episodes"}
    )


def of_training(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    tuning = tables.coevolution(result["coevolution"]) if result["coevolution"] else ""
    parts: list[str | Table] = [
        _training(result["training"]),
        tuning,
        tables.episodes(result),
        _survival(result) + sentences.score(result) + _caveats(result, trained=True),
    ]
    plots = partial(pages.learning_plots, {"agent": [result["training"]]})
    return Summary(
        folder.path, parts, plots, {"agent.safetensors": "Agent", "corrections.jsonl": "Corrections"}
    )


def of_comparison(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    models = [f"{name}: {own['by']}" for name, own in result["proposers"].items() if name.startswith("llm")]
    parts: list[str | Table] = [tables.proposers(result), *models]
    return Summary(folder.path, parts, lambda: {"Reward gained": pages.gains_plot(result)})


def of_study(folder: RunFolder) -> Summary:
    result = read_json(folder.path / "result.json")
    models = [f"{arm}: {row['by']}" for arm, row in result["arms"].items() if row["llm_calls"]]
    learning = tables.learning(result)
    method = f"Means over the seeds, with 95% intervals.{_caveats(result, bool(learning))}"
    parts: list[str | Table] = [
        tables.outcomes(result),
        tables.over_controls(result),
        tables.checks(result),
        learning,
        tables.costs(result),
        *models,
        method,
    ]
    return Summary(folder.path, parts, lambda: {"Survival": pages.arms_plot(result)})


def _survival(result: dict[str, Any]) -> str:
    count = result["simulations"]
    return f"Survived {result['survival']:.1%} of the steps, with {count:,} simulation{'s' * (count != 1)}."


def _refusals(result: dict[str, Any]) -> str:
    count = sum(episode["refused"] or 0 for episode in result["episodes"])
    return f" The environment refused {count:,} of the agent's actions, and did nothing instead." * bool(
        count
    )


def _training(training: dict[str, Any]) -> str:
    text = f"Trained on {training['samples']:,} decisions"
    if training.get("moves"):
        text += f", and has {training['moves']} splits to choose from"
    if not training["tutor"]:
        return f"{text}. It had no tutor." if training.get("moves") else f"{text}, with no tutor."
    text += f". Tutor: {training['tutor']}"
    if training["guidance"] == "kl":
        return f"{text}; it advised on {training['lessons']} bad moves, with no simulation."
    return f"{text}; it corrected {training['confirmed']} of {training['lessons']} bad moves."


def _caveats(result: dict[str, Any], trained: bool) -> str:
    text = f" Scenarios were cut at {result['max_steps']:,} steps." if result["max_steps"] else ""
    if trained and not result["held_out"]:
        text += " These scenarios were trained on: see --hold-out."
    return text
