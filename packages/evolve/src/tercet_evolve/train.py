"""Train one program, with one seed."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from tercet_core import Executor, InputError, RunFolder, TercetError
from tercet_core.config import flag
from tercet_core.jobs import Run
from tercet_evolve.admission import admit, baseline_of, isolation, read_program
from tercet_evolve.config import TrainConfig
from tercet_evolve.export import export
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.source import settings_in
from tercet_evolve.report.pages import train_page
from tercet_evolve.report.text import number
from tercet_evolve.store import FORMAT
from tercet_evolve.trial.pool import open_pool
from tercet_evolve.trial.records import MAX_PARAMETERS, Progress, Rules, Trial

logger = logging.getLogger("tercet.evolve")

PROGRAM = "program.py"
PROGRESS_SECONDS = 5


def train(config: TrainConfig, run: Run) -> RunFolder:
    """In a folder that was interrupted, training starts again, and being seeded, ends where it would have."""
    rules = admit(config)

    def original() -> str:
        return read_program(config.program) if config.program else baseline_of(config, rules.task)

    source = read_program(run.folder.kept(PROGRAM, original)) if run.folder else original()
    for name in settings_in(source):
        if name in PPOSettings.model_fields and getattr(config, name) != getattr(PPOSettings(), name):
            logger.warning("The program sets its own %s, so %s has no effect.", name, flag(name))
    folder = run.claim(config, [config.seed])
    folder.kept(PROGRAM, lambda: source)
    _train(config, source, rules, folder, run.executor)
    return folder


def _train(config: TrainConfig, source: str, rules: Rules, folder: RunFolder, executor: Executor) -> None:
    name = config.program or config.baseline_file or "The baseline"
    cap = (config.program and config.max_parameters) or MAX_PARAMETERS
    trial = Trial(source, "network", config.steps, config.seed, config.episodes, max_parameters=cap)
    log, video = folder.path / "tensorboard" if config.tensorboard else None, None
    with open_pool(rules, folder, 1) as pool:
        score = executor.run(pool.score, trial, _progress(config.steps), log)
        result: dict[str, Any] = {
            "format": FORMAT,
            "status": score.status,
            "return": None,
            "steps": score.steps,
        }
        if score.status == "ok":
            video = export(folder, pool, trial, config.video)
            result |= {
                "return": score.value,
                "episode_returns": score.returns,
                "training_return": score.curve[-1][1] if score.curve else None,
                "curve": score.curve,
                "steps_per_second": round(score.steps / score.training_seconds),
                "parameters": score.parameters,
            }
        folder.write_json("result.json", result)
        folder.write("report.html", train_page(config, source, score, isolation(rules), video))
        if score.status != "ok":
            raise (TercetError if score.steps else InputError)(f"{name}: {score.status}. {score.detail}")
        folder.set_headline(f"{config.env}: return {number(score.value)} after {score.steps:,} steps")


def _progress(total: int) -> Progress:
    next_time = time.monotonic() + PROGRESS_SECONDS
    recent: float | None = None

    def report(steps: int, figures: Mapping[str, float]) -> None:
        nonlocal next_time, recent
        recent = figures.get("return", recent)
        if (now := time.monotonic()) >= next_time:
            next_time = now + PROGRESS_SECONDS
            news = "" if recent is None else f", recent return {recent:,.1f}"
            logger.info(
                "%s of %s steps%s", f"{steps:,}", f"{total:,}", news, extra={"progress": steps / total}
            )

    return report
