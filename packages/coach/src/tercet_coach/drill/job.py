"""`tercet coach drill`: learn a grid's risks, for the search agent to choose by."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from itertools import cycle
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tercet_coach import store
from tercet_coach.config import DrillConfig, PromptOptions
from tercet_coach.drill.episode import Episode, play
from tercet_coach.drill.fitting import fitted, validation
from tercet_coach.drill.tutor import RemedyTutor
from tercet_coach.grid.environment import Grid, open_grid
from tercet_coach.report.drills import drill_page
from tercet_coach.search.learnt.risk import FILE, Risk
from tercet_coach.tutor.model import Model
from tercet_core import InputError, RunFolder
from tercet_core.files import reading_back
from tercet_core.jobs import Run
from tercet_llm import Client

logger = logging.getLogger("tercet.coach")

PLAYED = "drills.jsonl"
FEW_LOSSES = 20


def drill(config: DrillConfig, run: Run) -> RunFolder:
    prompting = PromptOptions(prompts=config.prompts, form="text")
    if config.model:  # refuses a missing replay or prompts' folder before a folder is claimed
        Model(Client(config, None), prompting)
    with open_grid(config.env, config.scenarios) as grid:
        folder = run.claim(config, [config.seed])
        with folder.running():
            tutor = None
            if config.model:
                model = Model(Client(config, folder.path / "calls.jsonl"), prompting)
                tutor = RemedyTutor(model, grid.layout, config.rounds)
            path, total = folder.path / PLAYED, config.passes * len(grid.scenarios)
            episodes = _played(path, grid, total)
            for number in range(len(episodes), total):
                given = sum(len(episode.lessons) for episode in episodes)
                allowed = config.tutor_budget * (number + 1) // total - given
                episodes.append(last := play(config, grid, number, tutor, allowed))
                store.write_rows(folder, PLAYED, map(asdict, episodes))
                facts = last.scenario, last.seed, len(last.drills), sum(d.blackout for d in last.drills)
                logger.info(
                    "%s, seed %d: %d drills, %d lost.", *facts, extra={"progress": (number + 1) / total}
                )
            _require_losses(config, grid, episodes)
            folder.write_json(FILE, (risk := fitted(grid, episodes)).model_dump())
            result = _result(config, episodes, risk) | {"llm_calls": store.count_calls(folder)}
            headline = f"{result['blackouts']} of {result['drills']} drills lost"
            store.conclude(folder, result, drill_page(config, result), headline)
    return folder


def _played(path: Path, grid: Grid, total: int) -> list[Episode]:
    """Before a resume. An episode's number sets its scenario, so none may have moved."""
    with reading_back(path, "Delete it to drill again from the start."):
        episodes = TypeAdapter(list[Episode]).validate_python(store.read_rows(path))
        for episode in episodes:
            lines = [*(line for _, line in episode.attacks), *(n for d in episode.drills for n in d.alike)]
            if not all(0 <= line < grid.layout.n_lines for line in lines):
                raise ValueError(f"{episode.scenario} names a line that the grid does not have")
    if len(episodes) > total or any(
        e.scenario != name for e, name in zip(episodes, cycle(grid.scenarios), strict=False)
    ):
        raise InputError(
            f"{path}: the scenarios have changed since this run began. "
            "Put them back as they were, or start a new run."
        )
    return episodes


def _require_losses(config: DrillConfig, grid: Grid, episodes: Sequence[Episode]) -> None:
    drills = [drill for episode in episodes for drill in episode.drills]
    if not drills:
        raise InputError(
            f"{grid.folder}: there was nothing to drill. That takes an opponent or maintenance whose outage "
            f"would overload a line, and scenarios longer than --horizon ({config.horizon}). "
            "Use --agent search."
        )
    if not (lost := sum(drill.blackout for drill in drills)):
        raise InputError(
            f"{grid.folder}: no drill ended in a blackout, so there is no risk to learn. "
            "Use --agent search, or start a run with more --passes or --scenarios."
        )
    if lost < FEW_LOSSES:
        logger.warning("Only %d of the drills ended in a blackout, so the risks are a rough guess.", lost)


def _result(config: DrillConfig, episodes: Sequence[Episode], risk: Risk) -> dict[str, Any]:
    drills = [drill for episode in episodes for drill in episode.drills]
    return {
        "env": config.env,
        "drills": len(drills),
        "blackouts": sum(drill.blackout for drill in drills),
        "lines": [
            {
                "line": line,
                "attacks": int(attacks),
                "drills": sum(drill.line == line for drill in drills),
                "blackouts": sum(drill.blackout for drill in drills if drill.line == line),
                "remedies": len(risk.remedies.get(line, ())),
            }
            for line, attacks in enumerate(risk.attacks.counts)
            if attacks or line in risk.remedies
        ],
        "attacks": risk.attacks.model_dump(),
        "validation": validation(episodes),
        "lessons": [{"scenario": e.scenario, **lesson} for e in episodes for lesson in e.lessons],
    }
