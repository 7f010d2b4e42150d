"""Which scenarios train the agent, and which evaluate it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tercet_coach.config import LearningOptions
from tercet_coach.grid.environment import Grid, open_grid
from tercet_coach.grid.scenarios import fingerprint
from tercet_core import InputError

logger = logging.getLogger("tercet.coach")


@dataclass(frozen=True)
class Part:
    grid: Grid
    scenarios: list[str]


@dataclass(frozen=True)
class Split:
    training: Part
    evaluation: Part
    is_held_out: bool  # no scenario of the evaluation is trained on, under any name


@contextmanager
def open_split(config: LearningOptions) -> Iterator[Split]:
    with ExitStack() as stack:
        grid = stack.enter_context(open_grid(config.env, config.scenarios))
        held = grid.matching(config.hold_out)
        training = Part(grid, [name for name in grid.scenarios if name not in held])
        if not training.scenarios:
            raise InputError(f"--hold-out: leaves no scenario of {grid.folder} to train on. Hold out fewer.")
        if config.eval_scenarios:
            other = stack.enter_context(open_grid(config.env, config.eval_scenarios))
            evaluation = Part(other, list(other.scenarios))
        else:
            evaluation = Part(grid, held) if held else training
        yield Split(training, evaluation, evaluation is not training and _are_apart(training, evaluation))


def _are_apart(training: Part, evaluation: Part) -> bool:
    trained_on = {fingerprint(training.grid.folder / name): name for name in training.scenarios}
    for name in evaluation.scenarios:
        if twin := trained_on.get(fingerprint(scenario := evaluation.grid.folder / name)):
            logger.warning(
                "%s: has the series of the training scenario %s, so it is not held out.", scenario, twin
            )
            return False
    return True
