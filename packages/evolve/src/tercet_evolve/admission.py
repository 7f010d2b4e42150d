"""The checks at the door of every run, and the rules that its trials then keep."""

import logging
from dataclasses import replace
from pathlib import Path

from tercet_core import InputError
from tercet_core.files import read_text
from tercet_core.sandbox import Sandbox, WarmSandbox
from tercet_evolve.config import SearchConfig, SearchOptions, StudyConfig, TrainConfig, TrialOptions
from tercet_evolve.designer.design import default_baseline
from tercet_evolve.environment.making import inspect_task
from tercet_evolve.environment.task import Task
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.source import MANUAL, problem_in, without_loader
from tercet_evolve.trial.records import Rules
from tercet_llm import Client, Prompts

logger = logging.getLogger("tercet.evolve")

DEFAULT_HORIZON = 1000


def admit(config: TrainConfig | SearchConfig | StudyConfig) -> Rules:
    """The rules of a run's trials, or an InputError before any work has started."""
    home = Path.cwd()
    task = replace(inspect_task(config.env, home, config.horizon), rescale_actions=config.rescale_actions)
    if not task.horizon:
        logger.info(
            "%s has no time limit, so episodes are cut at %d steps (--horizon).", task.name, DEFAULT_HORIZON
        )
        task = replace(task, horizon=DEFAULT_HORIZON)
    cluster = config.cluster if isinstance(config, SearchOptions) else None
    if config.device == "cuda" and not cluster:
        import torch

        if not torch.cuda.is_available():
            raise InputError("--device cuda: torch finds no GPU. Leave the flag out to train on the CPU.")
    is_foreign = bool(config.program) if isinstance(config, TrainConfig) else config.uses_model
    if isinstance(config, SearchOptions):
        Prompts(Path(), config.prompts)  # this and the client raise if their folder or file is missing
        if is_foreign:
            logger.info("Designer: %s.", Client(config).name)
    foreign_code = is_foreign or bool(config.baseline_file)
    ppo = PPOSettings(**{name: getattr(config, name) for name in PPOSettings.model_fields})
    unisolated = config.allow_unisolated or not foreign_code  # Tercet's own programs need no consent
    rules = Rules(task, home, ppo, config.time_limit, unisolated, cluster)
    if isolation(rules) == "none":
        risk = "with access to your files, keys and network" if foreign_code else "but all are Tercet's own"
        logger.warning("Programs run without isolation here, %s.", risk)
    return rules


def baseline_of(config: TrialOptions, task: Task) -> str:
    if config.baseline_file:
        return read_program(config.baseline_file)
    return MANUAL if config.baseline == "plain" else default_baseline(task)


def read_program(path: Path) -> str:
    """It may be a run's best.py."""
    source = without_loader(read_text(path))
    if problem := problem_in(source, "network"):
        raise InputError(f"{path}: {problem}")
    return source


def isolation(rules: Rules) -> str:
    if rules.cluster:
        return Sandbox.isolation_on_workers(rules.allow_unisolated)
    return WarmSandbox.isolation(allow_unisolated=rules.allow_unisolated, gpu=rules.ppo.device == "cuda")
