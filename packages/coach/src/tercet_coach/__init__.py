"""Agents that keep a transmission grid alive: one that searches, one that a tutor coaches, and a bench."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tercet_coach.config import CompareConfig, DrillConfig, EvaluateConfig, StudyConfig, TrainConfig
from tercet_coach.jobs import PACKAGE
from tercet_core import Executor, InputError, RunFolder
from tercet_core.errors import validated

if TYPE_CHECKING:
    from grid2op.Agent import BaseAgent
    from grid2op.Environment import Environment

__all__ = [
    "CompareConfig",
    "DrillConfig",
    "EvaluateConfig",
    "StudyConfig",
    "TrainConfig",
    "load_agent",
    "run",
]

# Numba would speed up grid2op's pandapower back end, which coach does not use.
warnings.filterwarnings("ignore", "Numba cannot be loaded")

# The work is imported where it is needed, so that `tercet --help` does not wait for grid2op and torch.


def run(
    config: TrainConfig | EvaluateConfig | CompareConfig | DrillConfig | StudyConfig,
    executor: Executor | None = None,
    *,
    folder: RunFolder | None = None,
) -> RunFolder:
    """Do what the settings describe, and return the finished run's folder. Given a `folder`, carry it on."""
    finished: RunFolder = PACKAGE.job_of(config)(config, executor, folder=folder)
    return finished


def load_agent(
    env: "Environment",
    source: str | Path = "pretrained",
    *,
    simulate: int = 5,
    danger: float | None = None,
    **settings: Any,
) -> "BaseAgent":
    """A Grid2Op agent for an environment on LightSim2Grid, by any name that `--agent` takes.

    `simulate`, `danger` and any other `settings` are those of `EvaluateConfig`, such as `model` for "llm".
    """
    if simulate < 0 or not (danger is None or danger > 0):
        raise InputError(f"load_agent: needs simulate ≥ 0 and danger > 0, not {simulate} and {danger}.")
    from tercet_coach.evaluate.agents import recipe

    config = validated(EvaluateConfig, {"agent": str(source), **settings}, "load_agent")
    return recipe(config.agent, config.model_copy(update={"simulate": simulate, "danger": danger})).make(env)
