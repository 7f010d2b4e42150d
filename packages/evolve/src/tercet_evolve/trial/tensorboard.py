"""A training's progress as TensorBoard's event files, written as it comes."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from tercet_evolve.trial.records import Progress, Score

FLUSH_SECONDS = 2


@contextmanager
def logging_to(folder: Path) -> Iterator[Progress]:
    """A training that starts again replaces what it had logged."""
    from tensorboardX import SummaryWriter

    def log(steps: int, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            writer.add_scalar(name if "/" in name else f"training/{name}", value, steps)
        writer.flush()

    shutil.rmtree(folder, ignore_errors=True)
    with closing(SummaryWriter(str(folder), flush_secs=FLUSH_SECONDS)) as writer:
        yield log


def conclude(log: Progress, score: Score, was_live: bool) -> None:
    """A cluster tells nothing of a training until its end."""
    for steps, value in () if was_live else score.curve:
        log(steps, {"return": value})
    if score.returns:
        log(score.steps, {"evaluation/return": score.value})
