"""Evolve's jobs."""

from functools import partial
from typing import Any

from tercet_core import RunFolder
from tercet_core.jobs import Job, Lazy, Package
from tercet_evolve.config import SearchConfig, SearchOptions, StudyConfig, TrainConfig


def _waiting_steps(options: SearchOptions) -> int:
    """Steps only wait, on a worker or on the model. The pool and --concurrency set the real limits."""
    return max(8, options.worker_count, options.concurrency)


_job = partial(
    Job[Any, RunFolder],
    argument="env",
    packages=("tercet-evolve", "torch", "gymnasium", "mujoco"),
    former={"rescale_actions": False, "baseline": "plain", "video": False},
)
_searching = partial(
    _job,
    width=_waiting_steps,
    confirmed=Lazy("tercet_evolve.confirmed:examples"),
    former=_job.keywords["former"] | {"strategy": "paper", "explain": 0, "tuned": False},
)

TRAIN = _job(
    "evolve-train",
    "train one actor-critic with PPO",
    TrainConfig,
    Lazy("tercet_evolve.train:train"),
    Lazy("tercet_evolve.report.summary:of_training"),
    example={"env": "HalfCheetah-v5", "steps": 200_000},
    main=("program", "seed"),
)
SEARCH = _searching(
    "evolve-search",
    "evolve an actor-critic, and prove the winner on fresh seeds",
    SearchConfig,
    Lazy("tercet_evolve.search.job:search"),
    Lazy("tercet_evolve.report.summary:of_search"),
    example={"env": "HalfCheetah-v5", "preset": "quick"},
    main=("model", "baseline", "seed"),
)
STUDY = _searching(
    "evolve-study",
    "compare search methods with the baseline and with Optuna, at equal budgets",
    StudyConfig,
    Lazy("tercet_evolve.study.job:study"),
    Lazy("tercet_evolve.report.summary:of_study"),
    example={"preset": "quick"},
    main=("model", "methods"),
    usage="[ENV] [options]",
)

PACKAGE = Package(
    "evolve actor-critic architectures for an environment",
    [TRAIN, SEARCH, STUDY],
    checks={"MuJoCo": Lazy("tercet_evolve.doctor:check_mujoco")},
)
