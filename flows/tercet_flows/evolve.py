"""Evolve's jobs as flows. Each design and each training is a task."""

from pathlib import Path

from prefect import flow

from tercet_evolve import SearchConfig, StudyConfig, TrainConfig, run
from tercet_flows.executor import PrefectExecutor


@flow(name="evolve-train")
def evolve_train(config: TrainConfig) -> Path:
    """Train one actor-critic with PPO. Returns the run's folder."""
    return run(config, PrefectExecutor()).path


@flow(name="evolve-search")
def evolve_search(config: SearchConfig) -> Path:
    """Evolve an actor-critic, and prove the winner on fresh seeds. Returns the run's folder."""
    return run(config, PrefectExecutor()).path


@flow(name="evolve-study")
def evolve_study(config: StudyConfig) -> Path:
    """Compare search methods with the manual design, at equal budgets. Returns the run's folder."""
    return run(config, PrefectExecutor()).path
