"""Evolve actor-critic architectures for a Gymnasium environment, and prove the winner on fresh seeds."""

from tercet_core import Executor, RunFolder
from tercet_evolve.config import SearchConfig, StudyConfig, TrainConfig
from tercet_evolve.jobs import PACKAGE

__all__ = ["SearchConfig", "StudyConfig", "TrainConfig", "run"]


def run(
    config: TrainConfig | SearchConfig | StudyConfig,
    executor: Executor | None = None,
    *,
    folder: RunFolder | None = None,
) -> RunFolder:
    """Do what the settings describe, and return the finished run's folder. Given a `folder`, carry it on."""
    finished: RunFolder = PACKAGE.job_of(config)(config, executor, folder=folder)
    return finished
