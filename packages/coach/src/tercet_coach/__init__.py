"""A tutor coaches a SAC agent on a transmission grid during training; the agent then runs alone."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from tercet_coach.config import CompareConfig, EvaluateConfig, StudyConfig, TrainConfig
from tercet_core import Executor, InputError, RunFolder
from tercet_core.executor import LocalExecutor

if TYPE_CHECKING:
    from grid2op.Agent import BaseAgent
    from grid2op.Environment import Environment

__all__ = ["CompareConfig", "EvaluateConfig", "StudyConfig", "TrainConfig", "load_agent", "run"]

# Numba would speed up grid2op's pandapower back end, which coach does not use.
warnings.filterwarnings("ignore", "Numba cannot be loaded")

# The work is imported inside these functions, so that `tercet --help` does not wait for grid2op and torch.


def run(
    config: TrainConfig | EvaluateConfig | CompareConfig | StudyConfig,
    executor: Executor | None = None,
    *,
    folder: RunFolder | None = None,
) -> RunFolder:
    """Do what the settings describe, and return the finished run's folder. Given a `folder`, carry it on."""
    from tercet_coach.evaluate.compare import compare
    from tercet_coach.evaluate.job import evaluate
    from tercet_coach.study.job import study
    from tercet_coach.train.job import train

    if isinstance(config, StudyConfig):
        return study(config, executor, folder)
    executor = executor or LocalExecutor()
    if isinstance(config, TrainConfig):
        return executor.run(train, config, folder)
    if isinstance(config, EvaluateConfig):
        return executor.run(evaluate, config, folder)
    return executor.run(compare, config, folder)


def load_agent(
    env: "Environment", source: str | Path = "pretrained", *, simulate: int = 5, danger: float | None = None
) -> "BaseAgent":
    """A Grid2Op agent for an environment on LightSim2Grid, from "pretrained" or a training run's folder.

    It simulates its top `simulate` choices and chooses among them again, or with 0 acts on its first. It acts
    at the loading that it was trained for, unless `danger` gives another.
    """
    if simulate < 0 or not (danger is None or danger > 0):
        raise InputError(f"load_agent: needs simulate ≥ 0 and danger > 0, not {simulate} and {danger}.")
    from tercet_coach.agent import weights
    from tercet_coach.agent.operators import Coached
    from tercet_coach.grid.layout import Layout
    from tercet_coach.grid.rules import Rules

    rules = Rules(
        Layout.of(env, env.name.removesuffix("LightSimBackend")), danger or weights.danger_of(source)
    )
    return Coached(env.action_space, rules, weights.load(source, rules), simulate)
