"""Handing a trained program to its user."""

import logging

from tercet_core import RunFolder, TercetError
from tercet_evolve.program.source import with_loader
from tercet_evolve.trial.pool import Pool
from tercet_evolve.trial.records import Trial

logger = logging.getLogger("tercet.evolve")

VIDEO = "best.webp"


def export(folder: RunFolder, pool: Pool, trial: Trial, with_video: bool) -> bytes | None:
    """Write `best.py`, for a network `best.safetensors`, and a video if there can be one. Returns that."""
    if trial.kind == "network":
        folder.write("best.safetensors", pool.weights(trial).read_bytes())
    folder.write("best.py", with_loader(trial.source) if trial.kind == "network" else trial.source)
    (folder.path / VIDEO).unlink(missing_ok=True)  # of the winner before an extension
    if not (with_video and pool.rules.task.fps):
        return None
    try:
        folder.write(VIDEO, video := pool.film(trial))
    except TercetError as error:
        logger.warning("There is no video. %s Give --no-video to skip the attempt.", error)
        return None
    return video
