"""Training's environment steps a second, as a share of bare stepping on LightSim2Grid.

    python benchmarks/training_speed.py [--config FILE] [--scenarios DIR] [--steps 2000] [--seeds 3]

The file holds settings of `tercet coach train` or of a study. Bare stepping does nothing, with no trips.
Times are CPU seconds, once the scenarios have been read, and leave out checks and the evaluation.
"""

import argparse
import time
import tomllib
from contextlib import closing
from pathlib import Path
from statistics import median

from tercet_coach.agent.backbone import one_thread
from tercet_coach.agent.kinds import untrained
from tercet_coach.agent.sac import Sac
from tercet_coach.config import TrainConfig
from tercet_coach.grid.environment import Grid, open_grid
from tercet_coach.grid.rules import Rules
from tercet_coach.train.loop import Trainer
from tercet_coach.train.progress import Progress
from tercet_coach.tutor.tutor import Tutor

BARE_STEPS = 2000
LESSONS_IN = 25  # decisions for each that may be tutored


def bare_rate(grid: Grid, seed: int) -> float:
    grid.reset(grid.scenarios[0], seed)
    with closing(grid.env.copy()) as env:
        parameters = env.parameters
        parameters.NO_OVERFLOW_DISCONNECTION = True
        env.change_parameters(parameters)
        env.reset(seed=seed)
        nothing, steps, is_over, began = env.action_space({}), 0, False, time.process_time()
        while not is_over and steps < BARE_STEPS:
            is_over, steps = env.step(nothing)[2], steps + 1
        return steps / (time.process_time() - began)


def training_rates(grid: Grid, config: TrainConfig) -> tuple[float, float]:
    """Environment steps and decisions, a second."""
    rules = Rules(grid.layout, config.danger)
    backbone = untrained(config.backbone, rules, config.shortlist, config.seed)
    progress = Progress(Sac(backbone, config.learning_rate, config.entropy))
    tutor = (
        None if config.tutor == "none" else Tutor(config, backbone, progress.replay, progress.records, None)
    )
    began = time.process_time()
    for _ in Trainer(config, grid, rules, grid.scenarios, progress, tutor).episodes():
        pass
    seconds = time.process_time() - began
    return progress.environment_steps / seconds, progress.samples / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--scenarios", type=Path)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backbones", nargs="+", default=["model-free", "screened"])
    arguments = parser.parse_args()

    stored = tomllib.loads(arguments.config.read_text("utf-8")) if arguments.config else {}
    settings = {name: stored[name] for name in stored.keys() & TrainConfig.model_fields.keys() - {"model"}}
    settings |= {"steps": arguments.steps, "tutor_budget": arguments.steps // LESSONS_IN}
    print("| backbone | tutor | decisions/s | steps/s | bare steps/s | share: median (range) |")
    print("| --- | --- | --- | --- | --- | --- |")
    with open_grid(TrainConfig.model_validate(settings).env, arguments.scenarios) as grid, one_thread():
        for scenario in grid.scenarios:
            grid.reset(scenario, 0)
        for backbone in arguments.backbones:
            for proposer in ("none", "screen"):
                runs = []
                for seed in range(arguments.seeds):
                    config = TrainConfig.model_validate(
                        settings | {"backbone": backbone, "proposer": proposer, "seed": seed}
                    )
                    before, (steps, decisions) = bare_rate(grid, seed), training_rates(grid, config)
                    runs.append((decisions, steps, (before + bare_rate(grid, seed)) / 2))
                rates = " | ".join(f"{median(column):,.0f}" for column in zip(*runs, strict=True))
                shares = [steps / bare for _, steps, bare in runs]
                share = f"{median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"
                print(f"| `{backbone}` | `{proposer}` | {rates} | {share} |", flush=True)


if __name__ == "__main__":
    main()
