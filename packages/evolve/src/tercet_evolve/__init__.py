"""Evolve actor-critic architectures for a Gymnasium environment, and prove the winner on fresh seeds."""

from tercet_core import Executor, RunFolder
from tercet_evolve.config import SearchConfig, StudyConfig, TrainConfig

__all__ = ["SearchConfig", "StudyConfig", "TrainConfig", "run"]


def run(
    config: TrainConfig | SearchConfig | StudyConfig,
    executor: Executor | None = None,
    *,
    folder: RunFolder | None = None,
) -> RunFolder:
    """Do what the settings describe, and return the finished run's folder. Given a `folder`, carry it on."""
    # Imported here, so that `tercet --help` does not wait for Gymnasium.
    from tercet_evolve.search.job import search
    from tercet_evolve.study.job import study
    from tercet_evolve.train import train

    if folder and "rescale_actions" not in folder.record.config:  # its stored trials were trained without
        config = config.model_copy(update={"rescale_actions": False})
    if isinstance(config, TrainConfig):
        return train(config, executor, folder)
    if isinstance(config, SearchConfig):
        return search(config, executor, folder)
    return study(config, executor, folder)
