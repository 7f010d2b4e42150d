"""`tercet evolve`. The work is imported only when a command runs, so that `--help` is quick."""

import argparse
from importlib import metadata
from pathlib import Path

from tercet_core import InputError, RunFolder, TercetError
from tercet_core.commands.parsers import EnvironmentJobs
from tercet_evolve import SearchConfig, StudyConfig, TrainConfig, run


def _work(config: TrainConfig | SearchConfig | StudyConfig, folder: RunFolder | None) -> str:
    from tercet_evolve.report.text import describe_run

    return describe_run(run(config, folder=folder))


_JOBS = EnvironmentJobs(
    "evolve",
    "evolve actor-critic architectures for an environment",
    {
        "train": (TrainConfig, "train one actor-critic with PPO"),
        "search": (SearchConfig, "evolve an actor-critic, and prove the winner on fresh seeds"),
        "study": (StudyConfig, "compare search methods with the manual design, at equal budgets"),
    },
    example="HalfCheetah-v5",
    work=_work,
)
register, resume = _JOBS.register, _JOBS.resume


def check_mujoco(arguments: argparse.Namespace) -> str:
    from tercet_evolve.environment.making import inspect_task

    try:
        inspect_task("HalfCheetah-v5", Path(), None)
    except InputError as error:
        raise TercetError(f'{error} Run: pip install --force-reinstall "gymnasium[mujoco]"') from None
    return f"MuJoCo {metadata.version('mujoco')} stepped HalfCheetah-v5."
