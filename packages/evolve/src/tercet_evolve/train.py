"""Train one program, with one seed."""

import logging
import time
from pathlib import Path
from typing import Any

from tercet_core import Executor, InputError, RunFolder, TercetError
from tercet_core.files import read_text
from tercet_core.jobs import Run
from tercet_evolve.admission import admit, isolation
from tercet_evolve.config import TrainConfig
from tercet_evolve.program.export import export
from tercet_evolve.program.source import MANUAL, problem_in, without_loader
from tercet_evolve.report.pages import train_page
from tercet_evolve.report.text import number
from tercet_evolve.store import FORMAT
from tercet_evolve.trial.pool import open_pool
from tercet_evolve.trial.records import Progress, Rules, Trial

logger = logging.getLogger("tercet.evolve")

PROGRAM = "program.py"
PROGRESS_SECONDS = 5


def train(config: TrainConfig, run: Run) -> RunFolder:
    """In a folder that was interrupted, training starts again, and being seeded, ends where it would have."""
    path = run.folder.kept(PROGRAM, lambda: _source(config.program)) if run.folder else config.program
    source = _source(path)
    if problem := problem_in(source, "network"):
        raise InputError(f"{path}: {problem}")
    rules = admit(config)
    folder = run.claim(config, [config.seed])
    folder.kept(PROGRAM, lambda: source)
    _train(config, source, rules, folder, run.executor)
    return folder


def _source(program: Path | None) -> str:
    return without_loader(read_text(program)) if program else MANUAL


def _train(config: TrainConfig, source: str, rules: Rules, folder: RunFolder, executor: Executor) -> None:
    name = config.program or "The manual design"
    trial = Trial(source, "network", config.steps, config.seed, config.episodes)
    with open_pool(rules, folder, 1) as pool:
        score = executor.run(pool.score, trial, _progress(config.steps))
        result: dict[str, Any] = {
            "format": FORMAT,
            "status": score.status,
            "return": None,
            "steps": score.steps,
        }
        if score.status == "ok":
            export(folder, source, pool.weights(trial))
            result |= {
                "return": score.value,
                "episode_returns": score.returns,
                "training_return": score.curve[-1][1] if score.curve else None,
                "curve": score.curve,
                "steps_per_second": round(score.steps / score.training_seconds),
                "parameters": score.parameters,
            }
        folder.write_json("result.json", result)
        folder.write("report.html", train_page(config, source, score, isolation(rules)))
        if score.status != "ok":
            raise (TercetError if score.steps else InputError)(f"{name}: {score.status}. {score.detail}")
        folder.set_headline(f"{config.env}: return {number(score.value)} after {score.steps:,} steps")


def _progress(total: int) -> Progress:
    next_time = time.monotonic() + PROGRESS_SECONDS

    def report(steps: int, recent: float | None) -> None:
        nonlocal next_time
        if (now := time.monotonic()) >= next_time:
            next_time = now + PROGRESS_SECONDS
            news = "" if recent is None else f", recent return {recent:,.1f}"
            logger.info(
                "%s of %s steps%s", f"{steps:,}", f"{total:,}", news, extra={"progress": steps / total}
            )

    return report
