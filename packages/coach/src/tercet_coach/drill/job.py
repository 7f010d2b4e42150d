"""`tercet coach drill`: learn a grid's risks, for the search agent to choose by."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from tercet_coach import store
from tercet_coach.config import DrillConfig, PromptOptions
from tercet_coach.drill.episode import Episode, play
from tercet_coach.drill.fitting import fitted, validation
from tercet_coach.drill.tutor import RemedyTutor
from tercet_coach.grid.environment import open_grid
from tercet_coach.report.drills import drill_page
from tercet_coach.search.learnt.risk import FILE, Risk
from tercet_coach.tutor.model import Model
from tercet_core import InputError, RunFolder
from tercet_core.files import reading_back
from tercet_core.jobs import Run
from tercet_llm import Client

logger = logging.getLogger("tercet.coach")

PLAYED = "drills.jsonl"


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
            with reading_back(path, "Delete it to drill again from the start."):
                episodes = TypeAdapter(list[Episode]).validate_python(store.read_rows(path))
            for number in range(len(episodes), total):
                given = sum(len(episode.lessons) for episode in episodes)
                allowed = config.tutor_budget * (number + 1) // total - given
                episodes.append(last := play(config, grid, number, tutor, allowed))
                store.write_rows(folder, PLAYED, map(asdict, episodes))
                facts = last.scenario, last.seed, len(last.drills), sum(d.blackout for d in last.drills)
                logger.info(
                    "%s, seed %d: %d drills, %d lost.", *facts, extra={"progress": (number + 1) / total}
                )
            if not any(drill.blackout for episode in episodes for drill in episode.drills):
                raise InputError(
                    f"{grid.folder}: no drill ended in a blackout, so there is no risk to learn. "
                    "Use --agent search, or give more --passes or --scenarios."
                )
            folder.write_json(FILE, (risk := fitted(grid, episodes)).model_dump())
            result = _result(config, episodes, risk) | {"llm_calls": store.count_calls(folder)}
            headline = f"{result['blackouts']} of {result['drills']} drills lost"
            store.conclude(folder, result, drill_page(config, result), headline)
    return folder


def _result(config: DrillConfig, episodes: Sequence[Episode], risk: Risk) -> dict[str, Any]:
    drills = [drill for episode in episodes for drill in episode.drills]
    return {
        "env": config.env,
        "drills": len(drills),
        "blackouts": sum(drill.blackout for drill in drills),
        "lines": [
            {
                "line": line,
                "attacks": int(risk.attacks.counts[line]),
                "drills": sum(drill.line == line for drill in drills),
                "blackouts": sum(drill.blackout for drill in drills if drill.line == line),
                "remedies": len(remedies),
            }
            for line, remedies in risk.remedies.items()
        ],
        "attacks": risk.attacks.model_dump(),
        "validation": validation(episodes),
        "lessons": [{"scenario": e.scenario, **lesson} for e in episodes for lesson in e.lessons],
    }
