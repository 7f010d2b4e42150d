"""What every run does: check at the door, claim a folder, and hold it while running."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from tercet_core import InputError, RunFolder
from tercet_core.errors import describe
from tercet_core.sandbox import WarmSandbox
from tercet_evolve.config import SearchConfig, SearchOptions, StudyConfig, TrainConfig
from tercet_evolve.designer.mutator import MUTATOR
from tercet_evolve.environment.making import inspect_task
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.trial.records import Rules
from tercet_llm import Client, Prompts

logger = logging.getLogger("tercet.evolve")

Config = TypeVar("Config", TrainConfig, SearchConfig, StudyConfig)
DEFAULT_HORIZON = 1000
PACKAGES = ("tercet-evolve", "torch", "gymnasium", "mujoco")
STARTED_IN = "started_in"  # the working folder, kept beside the settings


def admit(config: Config, home: Path) -> Rules:
    """The rules of a run's trials, or an InputError before any work has started."""
    task = inspect_task(config.env, home, config.horizon)
    if not task.horizon:
        logger.info(
            "%s has no time limit, so episodes are cut at %d steps (--horizon).", task.name, DEFAULT_HORIZON
        )
        task = replace(task, horizon=DEFAULT_HORIZON)
    if config.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise InputError("--device cuda: torch finds no GPU. Leave the flag out to train on the CPU.")
    foreign_code = bool(config.program) if isinstance(config, TrainConfig) else config.uses_model
    if isinstance(config, SearchOptions):
        Prompts(Path(), config.prompts)  # this and the client raise if their folder or file is missing
        logger.info("Designer: %s.", Client(config).name if foreign_code else MUTATOR)
    ppo = PPOSettings(**{name: getattr(config, name) for name in PPOSettings.model_fields})
    unisolated = config.allow_unisolated or not foreign_code  # Tercet's own programs need no consent
    rules = Rules(task, home, ppo, config.max_parameters, config.time_limit, unisolated)
    if isolation(rules) == "none":
        risk = "with access to your files, keys and network" if foreign_code else "but all are Tercet's own"
        logger.warning("Programs run without isolation here, %s.", risk)
    return rules


def isolation(rules: Rules) -> str:
    return WarmSandbox.isolation(allow_unisolated=rules.allow_unisolated, gpu=rules.ppo.device == "cuda")


def claim(config: Config, kind: str, seeds: Iterable[int], home: Path) -> RunFolder:
    stored: dict[str, Any] = config.model_dump(mode="json") | {STARTED_IN: str(home)}
    if isinstance(config, SearchOptions):
        stored |= asdict(config.budget)  # so that a resume outlives a change of preset
    return RunFolder.create(config.out, kind, stored, seeds=tuple(seeds), packages=PACKAGES)


def recall(folder: RunFolder, config_class: type[Config]) -> tuple[Config, Path]:
    """A run's settings and working folder. Its relative paths still mean what they meant there."""
    stored = dict(folder.record.config)
    home = Path(stored.pop(STARTED_IN, "."))
    stored |= {name: home / stored[name] for name in ("prompts", "cache") if stored.get(name)}
    if (model := stored.get("model") or "").startswith(("replay/", "local/")):
        kind, _, path = model.partition("/")
        stored["model"] = f"{kind}/{home / path}" if (home / path).exists() else model
    try:
        return config_class.model_validate(stored), home
    except ValidationError as error:
        raise InputError(f"{folder.path / 'run.json'}: {describe(error)}.") from None


@contextmanager
def holding(folder: RunFolder) -> Iterator[None]:
    """Run in the folder, unless another process does. The kernel lets go of the lock however we end."""
    import fcntl

    descriptor = os.open(folder.path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{folder.path}: this run is still going. Wait for it, or stop it first."
            ) from None
        except OSError:
            pass  # some network file systems have no locks
        with folder.running():
            yield
    finally:
        os.close(descriptor)
