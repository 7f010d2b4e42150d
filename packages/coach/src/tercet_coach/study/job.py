"""`tercet coach study`: every arm with every seed, each a whole run in a sub-folder."""

import logging
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from tercet_coach import store
from tercet_coach.config import EvaluateConfig, StudyConfig, TrainConfig
from tercet_coach.report.pages import study_page
from tercet_coach.study.arms import ARMS, ArmName
from tercet_coach.study.cell import Cell, run_cell
from tercet_coach.study.table import rows
from tercet_coach.train.split import open_split
from tercet_coach.tutor.model import open_model
from tercet_core import RunFolder
from tercet_core.jobs import Run

logger = logging.getLogger("tercet.coach")


def study(config: StudyConfig, run: Run) -> RunFolder:
    plan = config.plan
    seeds = range(config.seed, config.seed + plan.seeds)
    with open_split(config) as split:
        tested, is_held_out = split.evaluation.scenarios, split.is_held_out
    if config.model:
        open_model(config.model_copy(update={"model": _model_for(config, config.seed)}), None)
    # The plan is stored in full, so that a resume outlives a change of preset.
    config = config.model_copy(update={"arms": list(plan.arms), "seeds": plan.seeds, "steps": plan.steps})
    folder = run.claim(config, seeds)
    with folder.running():
        cells = [
            _cell(config, arm, seed, tested, folder.path)
            for seed in seeds
            for arm in plan.arms
            if not _calls_model(config, arm) or seed in seeds[: config.model_seeds]
        ]
        done: dict[tuple[str, int], dict[str, Any]] = {}
        for cell, result in run.executor.map(partial(run_cell, run.cluster), cells):
            done[cell.arm, cell.seed] = result
            facts = len(done), len(cells), cell.arm, cell.seed, 100 * result["survival"]
            logger.info(
                "%d of %d: %s, seed %d, survived %.0f%%.", *facts, extra={"progress": len(done) / len(cells)}
            )
        results = {str(arm): [done[arm, seed] for seed in seeds if (arm, seed) in done] for arm in plan.arms}
        arms = rows(results)
        summary = {
            "env": config.env,
            "seeds": list(seeds),
            "survival": fmean(result["survival"] for result in done.values()),
            "episodes": [
                {"arm": arm, **episode}
                for arm, own in results.items()
                for result in own
                for episode in result["episodes"]
            ],
            "held_out": is_held_out,
            "max_steps": config.max_steps,
            "arms": arms,
        }
        headline = ", ".join(f"{arm} {row['survival']['mean']:.0%}" for arm, row in arms.items())
        store.conclude(folder, summary, study_page(config, summary, results), f"survival: {headline}")
    return folder


def _model_for(config: StudyConfig, seed: int) -> str | None:
    """Two seeds may meet the same prompt and get different replies, so each can have its own recording."""
    return config.model and config.model.replace("{seed}", str(seed))


def _calls_model(config: StudyConfig, name: ArmName) -> bool:
    """An ablation names no tutor, and so takes the model if one is set."""
    arm = ARMS[name]
    return arm.needs_model or bool(config.model and not arm.changes.keys() & {"proposer", "agent"})


def _cell(config: StudyConfig, name: ArmName, seed: int, tested: list[str], parent: Path) -> Cell:
    arm = ARMS[name]
    kind = TrainConfig if arm.trains else EvaluateConfig
    settings = (
        config.model_dump(include=set(kind.model_fields))
        | {"seed": seed, "model": _model_for(config, seed), "out": parent / f"{name}-{seed}"}
        | arm.changes
    )
    if config.eval_seed is not None:  # so that no two episodes of an arm share their times of attack
        first = config.eval_seed + (seed - config.seed) * len(tested) * config.eval_passes
        settings["eval_seed" if arm.trains else "seed"] = first
    if not arm.trains:
        settings |= {
            "scenarios": config.eval_scenarios or config.scenarios,
            "only": tested if config.hold_out else [],
            **{"seeds": config.eval_passes, "workers": 1},  # the study's own are for its runs
        }
    return Cell(name, seed, kind.model_validate(settings))
