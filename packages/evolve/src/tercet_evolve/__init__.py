"""Evolve actor-critic architectures for a Gymnasium environment, and prove the winner on fresh seeds."""

from typing import TYPE_CHECKING

from tercet_evolve.config import SearchConfig, StudyConfig, TrainConfig

if TYPE_CHECKING:
    from tercet_core import Executor, RunFolder

__all__ = ["SearchConfig", "StudyConfig", "TrainConfig", "run"]


def run(config: TrainConfig | SearchConfig | StudyConfig, executor: "Executor | None" = None) -> "RunFolder":
    """Do what the settings describe, and return the finished run's folder."""
    # Imported here, so that `tercet --help` does not wait for Gymnasium.
    from tercet_evolve.search.job import search
    from tercet_evolve.study.job import study
    from tercet_evolve.train import train

    if isinstance(config, TrainConfig):
        return train(config, executor)
    return search(config, executor) if isinstance(config, SearchConfig) else study(config, executor)
