"""`tercet coach study`: every arm with every seed, each a whole run in a sub-folder."""

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

from tercet_coach import runs
from tercet_coach.config import EvaluateConfig, StudyConfig, TrainConfig
from tercet_coach.report.pages import study_page
from tercet_coach.study.arms import ARMS, ArmName
from tercet_coach.study.cell import Cell, run_cell
from tercet_coach.study.remote import on_cluster
from tercet_coach.study.table import rows
from tercet_coach.train.split import open_split
from tercet_coach.tutor.model import open_model
from tercet_core import Executor, RunFolder
from tercet_core.cluster import connect
from tercet_core.executor import LocalExecutor

logger = logging.getLogger("tercet.coach")

KIND = "coach-study"


def study(config: StudyConfig, executor: Executor | None, folder: RunFolder | None) -> RunFolder:
    plan = config.plan
    seeds = range(config.seed, config.seed + plan.seeds)
    with open_split(config) as split:
        tested, is_held_out = split.evaluation.scenarios, split.is_held_out
    if config.model:
        open_model(config, None)
    # The plan is stored in full, so that a resume outlives a change of preset.
    config = config.model_copy(update={"arms": list(plan.arms), "seeds": plan.seeds, "steps": plan.steps})
    folder = folder or runs.claim(config, KIND, seeds)
    with folder.running(), connect(config.cluster) as cluster:
        step = on_cluster(cluster) if cluster else run_cell
        cells = [_cell(config, arm, seed, tested, folder.path) for seed in seeds for arm in plan.arms]
        done: dict[tuple[str, int], dict[str, Any]] = {}
        for cell, result in (executor or LocalExecutor(config.worker_count)).map(step, cells):
            done[cell.arm, cell.config.seed] = result
            facts = len(done), len(cells), cell.arm, cell.config.seed, 100 * result["survival"]
            logger.info(
                "%d of %d: %s, seed %d, survived %.0f%%.", *facts, extra={"progress": len(done) / len(cells)}
            )
        results = {str(arm): [done[arm, seed] for seed in seeds] for arm in plan.arms}
        arms = rows(results)
        summary = {
            "env": config.env,
            "seeds": list(seeds),
            "survival": fmean(result["survival"] for result in done.values()),
            "episodes": [
                {"arm": arm, **episode}
                for arm, own in results.items()
                for run in own
                for episode in run["episodes"]
            ],
            "held_out": is_held_out,
            "max_steps": config.max_steps,
            "arms": arms,
        }
        headline = ", ".join(f"{arm} {row['survival']['mean']:.0%}" for arm, row in arms.items())
        runs.conclude(folder, summary, study_page(config, summary, results), f"survival: {headline}")
    return folder


def _cell(config: StudyConfig, name: ArmName, seed: int, tested: list[str], parent: Path) -> Cell:
    arm = ARMS[name]
    kind = TrainConfig if arm.trains else EvaluateConfig
    settings = config.model_dump(include=set(kind.model_fields)) | {"seed": seed, "out": None} | arm.changes
    if not arm.trains:
        settings |= {
            "scenarios": config.eval_scenarios or config.scenarios,
            "only": tested if config.hold_out else [],
        }
    return Cell(name, kind.model_validate(settings), parent / f"{name}-{seed}")
