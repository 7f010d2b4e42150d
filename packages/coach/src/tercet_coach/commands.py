"""`tercet coach`. The work is imported only when a command runs, so that `--help` is quick."""

import argparse
import os
from importlib import metadata

from tercet_coach import CompareConfig, EvaluateConfig, StudyConfig, TrainConfig, run
from tercet_coach.report.text import describe_run
from tercet_core import RunFolder
from tercet_core.commands.parsers import EnvironmentJobs


def _work(
    config: TrainConfig | EvaluateConfig | CompareConfig | StudyConfig, folder: RunFolder | None
) -> str:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # screening's matrices are too small for more
    return describe_run(run(config, folder=folder))


_JOBS = EnvironmentJobs(
    "coach",
    "train an agent that keeps a transmission grid alive",
    {
        "train": (TrainConfig, "train an agent, with a tutor that corrects its bad moves"),
        "evaluate": (EvaluateConfig, "play whole scenarios with a trained agent or a baseline"),
        "compare": (CompareConfig, "compare proposers on the same overloads"),
        "study": (StudyConfig, "compare tutors, controls and baselines over several seeds"),
    },
    example="l2rpn_neurips_2020_track1",
    work=_work,
)
register, resume = _JOBS.register, _JOBS.resume


def check_grid_data(arguments: argparse.Namespace) -> str:
    from tercet_coach.grid.environment import BUNDLED, open_grid

    home = BUNDLED / TrainConfig().env
    with open_grid(str(home), home / "chronics") as grid:
        grid.reset(grid.scenarios[0], 0)
    return (
        f"grid2op {metadata.version('grid2op')} ran its sample of {home.name} on LightSim2Grid. "
        "For more scenarios, see docs/coach.md."
    )
