"""Coach's jobs."""

import argparse
from functools import partial
from operator import attrgetter
from typing import Any

from tercet_coach.config import (
    CompareConfig,
    DrillConfig,
    EvaluateConfig,
    ExportConfig,
    StudyConfig,
    TrainConfig,
)
from tercet_core import RunFolder
from tercet_core.commands.parsers import Commands, add_command
from tercet_core.config import add_settings, config_from
from tercet_core.jobs import Job, Lazy, Package

_GRID = {"env": "l2rpn_neurips_2020_track1"}
_EXAMPLES = Lazy("tercet_coach.confirmed:examples")

_job = partial(
    Job[Any, RunFolder],
    example=_GRID,
    argument="env",
    packages=("tercet-coach", "torch", "grid2op", "lightsim2grid"),
    variables={"OPENBLAS_NUM_THREADS": "1"},  # screening's matrices are too small for more
)

TRAIN = _job(
    "coach-train",
    "train an agent, with a tutor that corrects its bad moves",
    TrainConfig,
    Lazy("tercet_coach.train.job:train"),
    Lazy("tercet_coach.report.summary:of_training"),
    example=_GRID | {"steps": 300},
    main=("scenarios", "model"),
    inputs=("env", "scenarios", "eval_scenarios", "prompts", "model"),
    confirmed=_EXAMPLES,
)
EVALUATE = _job(
    "coach-evaluate",
    "score and compare agents, ours or your own, over whole scenarios",
    EvaluateConfig,
    Lazy("tercet_coach.evaluate.job:evaluate"),
    Lazy("tercet_coach.report.summary:of_evaluation"),
    main=("agent", "against", "scenarios", "seeds"),
    inputs=("env", "scenarios", "prompts", "model"),
)
COMPARE = _job(
    "coach-compare",
    "compare proposers on the same overloads",
    CompareConfig,
    Lazy("tercet_coach.evaluate.compare:compare"),
    Lazy("tercet_coach.report.summary:of_comparison"),
    main=("scenarios", "model"),
    confirmed=_EXAMPLES,
)
DRILL = _job(
    "coach-drill",
    "learn a grid's risks from outages tried on a copy, for the search agent to choose by",
    DrillConfig,
    Lazy("tercet_coach.drill.job:drill"),
    Lazy("tercet_coach.report.drills:summary"),
    example=_GRID | {"passes": 1, "every": 12},
    main=("scenarios", "model"),
    inputs=("env", "scenarios", "prompts", "model"),
    confirmed=Lazy("tercet_coach.confirmed:remedies"),
)
STUDY = _job(
    "coach-study",
    "compare tutors, controls and baselines over several seeds",
    StudyConfig,
    Lazy("tercet_coach.study.job:study"),
    Lazy("tercet_coach.report.summary:of_study"),
    example=_GRID | {"preset": "quick"},
    main=("scenarios", "model"),
    usage="[ENV] [options]",
    width=attrgetter("worker_count"),
)


def _add_export(group: Commands) -> None:
    about = "write an agent as a submission's folder, which runs without Tercet"
    add_settings(add_command(group, "export", about, _export, "[options]"), ExportConfig, None)


def _export(arguments: argparse.Namespace) -> int:
    from tercet_coach.evaluate.export import export

    export(config := config_from(arguments, ExportConfig))
    print(
        f"Wrote {config.out}. Its make_agent(env) gives the agent, and requirements.txt lists what it needs."
    )
    return 0


PACKAGE = Package(
    "run, train and compare agents that keep a transmission grid alive",
    [TRAIN, EVALUATE, COMPARE, DRILL, STUDY],
    commands=_add_export,
    checks={"grid data": Lazy("tercet_coach.doctor:check_grid_data")},
)
