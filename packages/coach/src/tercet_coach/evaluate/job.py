"""`tercet coach evaluate`: one agent or several, over every scenario of a folder with one seed or several."""

import logging
from collections.abc import Sequence
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any

from tercet_coach import store
from tercet_coach.config import EvaluateConfig, PlayOptions
from tercet_coach.evaluate import agents
from tercet_coach.evaluate.episodes import Episode, headline
from tercet_coach.evaluate.players import Player, Task
from tercet_coach.evaluate.score import reward_note
from tercet_coach.evaluate.standings import lead, standing
from tercet_coach.grid.environment import open_grid
from tercet_coach.report.pages import evaluate_page
from tercet_core import InputError, RunFolder
from tercet_core.jobs import Run

logger = logging.getLogger("tercet.coach")

PLAYED = "episodes.jsonl"


def evaluate(config: EvaluateConfig, run: Run) -> RunFolder:
    if run.folder and "score" not in run.folder.record.config:
        config = _begun_by_0_1(config)
    recipes = {name: agents.recipe(name, config) for name in config.agents}
    if len(dangers := {recipe.settings.get("danger") for recipe in recipes.values()} - {None}) == 1:
        config = config.model_copy(update={"danger": dangers.pop()})
    if (
        config.simulate != PlayOptions().simulate
        and not run.folder
        and all("simulate" not in r.settings for r in recipes.values())
    ):
        logger.info("--simulate is for sac, shortlist and a training run's agent. It changes nothing here.")
    with open_grid(config.env, config.scenarios) as grid:
        player = Player(config, grid)
        for name in config.agents:  # refuses a bad agent before a folder is claimed
            player.agent(name)
        tasks = _tasks(config, grid.matching(config.only) or grid.scenarios)
        folder = run.claim(config, sorted({task.first_seed for task in tasks}))
        with folder.running():
            if player.agents.pop("llm", None):
                player.agent("llm", folder.path / "calls.jsonl")
            played = _played(folder.path / PLAYED, config, tasks)
            for task, episode in player.play_all([t for t in tasks if t not in played], folder.path):
                played[task] = episode
                store.write_rows(
                    folder, PLAYED, ({"agent": t.agent, **asdict(played[t])} for t in tasks if t in played)
                )
                logger.info(
                    "%s on %s, seed %d: survived %d of %d steps.",
                    *(task.agent, task.scenario, task.seed, episode.steps, episode.length),
                    extra={"progress": len(played) / len(tasks)},
                )
            episodes = {
                name: [played[task] for task in tasks if task.agent == name] for name in config.agents
            }
            result = _result(player, recipes, episodes) | {"llm_calls": store.count_calls(folder)}
            store.conclude(folder, result, evaluate_page(config, result, grid.layout), _headline(result))
    return folder


def _begun_by_0_1(config: EvaluateConfig) -> EvaluateConfig:
    """Such a run is finished as it began: its episodes have no costs, and `pretrained` was the network."""
    return config.model_copy(
        update={"score": False, "agent": "sac" if config.agent == "pretrained" else config.agent}
    )


def _tasks(config: EvaluateConfig, scenarios: Sequence[str]) -> list[Task]:
    """No two episodes of an agent share a seed, which would give them the same times of attack."""
    firsts = range(config.seed, config.seed + config.seeds * len(scenarios), len(scenarios))
    return [
        Task(agent, scenario, first + number, first)
        for agent in config.agents
        for first in firsts
        for number, scenario in enumerate(scenarios)
    ]


def _played(path: Path, config: EvaluateConfig, tasks: Sequence[Task]) -> dict[Task, Episode]:
    """Those that were finished before a resume. A scenario's place sets its seed, so none may have moved."""
    planned, played = {task[:3]: task for task in tasks}, {}
    for row in store.read_rows(path, [field.name for field in fields(Episode) if field.default is MISSING]):
        episode = Episode(**{field.name: row[field.name] for field in fields(Episode) if field.name in row})
        if not (task := planned.get((row.get("agent", config.agent), episode.scenario, episode.seed))):
            raise InputError(
                f"{path}: the scenarios have changed since this run played {episode.scenario}. "
                "Put them back as they were, or start a new run."
            )
        played[task] = episode
    return played


def _result(
    player: Player, recipes: dict[str, agents.Recipe], episodes: dict[str, list[Episode]]
) -> dict[str, Any]:
    """The first agent's figures stand at the top, and the others' under `against`."""
    config, challenge = player.config, player.challenge
    standings = {
        name: {
            "about": recipe.about_of(player.agents[name]),
            "simulate": recipe.settings.get("simulate"),
            **standing(episodes[name]),
        }
        for name, recipe in recipes.items()
    }
    first = standings.pop(config.agent)
    return {
        "env": config.env,
        "agent": player.agents["llm"].actor.proposer.name if config.agent == "llm" else config.agent,
        "seeds": config.seeds,
        "max_steps": config.max_steps,
        "challenge": challenge and challenge.card,
        "unscored": "this grid's generators have no costs" if config.score and not challenge else None,
        "reward_note": reward_note(player.grid.env),
        **first,
        "against": {
            name: {"lead": lead(episodes[config.agent], episodes[name]), **own}
            for name, own in standings.items()
        },
    }


def _headline(result: dict[str, Any]) -> str:
    if result["against"]:
        survivals = {result["agent"]: result, **result["against"]}
        return "survival: " + ", ".join(f"{name} {own['survival']:.0%}" for name, own in survivals.items())
    return headline(result) + ("" if result["score"] is None else f", score {result['score']:z.1f}")
