"""`tercet coach compare`: proposers on the same overloads, with no agent and no training in the way.

The bad move that each must improve on is to wait.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tercet_coach import store
from tercet_coach.config import CompareConfig, Entrant, PromptOptions
from tercet_coach.grid.environment import Grid, open_grid
from tercet_coach.grid.moves import WAIT
from tercet_coach.grid.overloads import OverloadFinder, Start
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.situation import Situation
from tercet_coach.report.pages import compare_page
from tercet_coach.tutor.actor import Actor, Task
from tercet_coach.tutor.case import Proposer
from tercet_coach.tutor.controls import CONTROLS
from tercet_coach.tutor.model import Model, ModelProposer
from tercet_coach.tutor.queue import TaskQueue
from tercet_coach.tutor.records import record
from tercet_core import InputError, RunFolder
from tercet_core.errors import validated
from tercet_core.files import read_json
from tercet_core.jobs import Run
from tercet_core.statistics import bootstrap_interval, wilson_interval
from tercet_llm import Client

logger = logging.getLogger("tercet.coach")

TRIALS = "trials.jsonl"
TRIAL_KEYS = ("proposer", "overload", "rounds", "refused", "simulations", "gain", "reward", "correction")
_PROMPTINGS: dict[str, dict[str, Any]] = {
    "llm": {"form": "text"},
    "llm-plain": {"form": "text", "assist": False},
    "llm-choice": {"form": "choice"},
}


class Saved(BaseModel):
    """The contents of `overloads.json`."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    env: str
    overloads: list[Start] = Field(min_length=1)


def compare(config: CompareConfig, run: Run) -> RunFolder:
    saved = validated(Saved, read_json(config.saved), config.saved) if config.saved else None
    _proposers(config, None)  # refuses a missing replay or prompts' folder before a folder is claimed
    with open_grid(config.env, config.scenarios) as grid:
        overloads = _overloads(config, grid, saved)
        folder = run.claim(config, [config.seed])
        with folder.running():
            starts = [start for start, _ in overloads]
            folder.write_json(
                "overloads.json", Saved(format=1, env=config.env, overloads=starts).model_dump()
            )
            proposers = _proposers(config, folder.path / "calls.jsonl")
            trials = store.read_rows(folder.path / TRIALS, TRIAL_KEYS)
            queue = TaskQueue(config.concurrency if any(name in _PROMPTINGS for name in proposers) else 0)
            queue.work_through(_tasks(config, proposers, overloads, trials, folder))

            trials.sort(key=lambda trial: trial["overload"])
            corrections = [trial["correction"] for trial in trials if trial["correction"]]
            store.write_rows(folder, "corrections.jsonl", corrections)
            scores = {
                name: {"by": proposer.name, **_scores([t for t in trials if t["proposer"] == name])}
                for name, proposer in proposers.items()
            }
            result = {
                "env": config.env,
                "overloads": len(overloads),
                "proposers": scores,
                "over_screen": _over_screen({name: own["gains"] for name, own in scores.items()}),
            }
            headline = ", ".join(f"{name} {own['confirmed']}" for name, own in scores.items())
            page = compare_page(config, result, grid.layout, corrections)
            store.conclude(folder, result, page, f"confirmed of {len(overloads)}: {headline}")
    return folder


def _overloads(config: CompareConfig, grid: Grid, saved: Saved | None) -> list[tuple[Start, Situation]]:
    rules = Rules(grid.layout, config.danger)
    finder = OverloadFinder(grid, rules, grid.scenarios)
    if saved and saved.env != config.env:
        raise InputError(
            f"{config.saved}: these overloads are of the grid {saved.env}, not {config.env}. "
            "Name that grid, or leave out --saved."
        )
    found = (
        ((start, finder.revisit(start)) for start in saved.overloads)
        if saved
        else finder.distinct(config.overloads, config.seed)
    )
    return [(start, Situation(rules, obs, config.shortlist)) for start, obs in found]


def _proposers(config: CompareConfig, log: Path | None) -> dict[Entrant, Proposer]:
    client = Client(config, log)
    return {
        name: CONTROLS.get(name)
        or ModelProposer(Model(client, PromptOptions(prompts=config.prompts, **_PROMPTINGS[name])))
        for name in config.entrants
    }


def _tasks(
    config: CompareConfig,
    proposers: dict[Entrant, Proposer],
    overloads: Sequence[tuple[Start, Situation]],
    trials: list[dict[str, Any]],
    folder: RunFolder,
) -> Iterator[Task[None]]:
    """One for each pair that `trials` lacks. Each adds its own."""

    def trial(name: Entrant, number: int) -> Task[None]:
        start, situation = overloads[number]
        actor = Actor(proposers[name], config, config.danger)
        lesson = yield from actor.correct(situation, WAIT, (config.seed, number))
        correction, bad = record(actor, lesson, start.scenario), lesson.case.bad
        assert bad
        reached = (lesson.accepted and lesson.accepted.outcome) or bad
        trials.append(
            {
                "proposer": name,
                "overload": number,
                "rounds": len(lesson.case.attempts),
                "refused": sum(bool(attempt.objection) for attempt in lesson.case.attempts),
                "simulations": lesson.simulations,
                "gain": reached.reward(config.danger) - bad.reward(config.danger),
                "reward": reached.reward(config.danger),
                "correction": correction,
            }
        )
        store.write_rows(folder, TRIALS, trials)
        if len(trials) % len(proposers) == 0:
            total = len(proposers) * len(overloads)
            logger.info("%d of %d trials.", len(trials), total, extra={"progress": len(trials) / total})

    done = {(row["proposer"], row["overload"]) for row in trials}
    return (trial(name, n) for n in range(len(overloads)) for name in proposers if (name, n) not in done)


def _scores(trials: Sequence[dict[str, Any]]) -> dict[str, Any]:
    confirmed = [trial for trial in trials if trial["correction"] and trial["correction"]["confirmed"]]
    gains = [trial["gain"] for trial in trials]
    return {
        "confirmed": len(confirmed),
        "confirmed_interval": wilson_interval(len(confirmed) / len(trials), len(trials)),
        "first_round": sum(trial["rounds"] == 1 for trial in confirmed),
        "cleared": sum(trial["reward"] > 0 for trial in trials),
        "gain": fmean(gains),
        "gain_interval": bootstrap_interval(fmean, gains),
        "gains": gains,
        "proposals": sum(trial["rounds"] for trial in trials),
        "refused": sum(trial["refused"] for trial in trials),
        "simulations": sum(trial["simulations"] for trial in trials),
    }


def _over_screen(gains: dict[Entrant, list[float]]) -> dict[str, dict[str, float]]:
    """Paired by overload, since overloads differ far more than proposers do. Empty without `screen`."""
    estimates: dict[str, dict[str, float]] = {}
    for name, own in gains.items():
        if "screen" in gains and name != "screen":
            differences = [a - b for a, b in zip(own, gains["screen"], strict=True)]
            low, high = bootstrap_interval(fmean, differences)
            estimates[name] = {"mean": fmean(differences), "low": low, "high": high}
    return estimates
