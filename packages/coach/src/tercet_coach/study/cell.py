"""One arm with one seed, as a whole run in a sub-folder."""

from dataclasses import dataclass
from typing import Any

from tercet_coach import store
from tercet_coach.config import EvaluateConfig, TrainConfig
from tercet_coach.jobs import PACKAGE
from tercet_core import TercetError
from tercet_core.cluster import Cluster
from tercet_core.files import read_json, reading_back, require_format
from tercet_core.subruns import subrun


@dataclass(frozen=True)
class Cell:
    arm: str
    seed: int  # the study's, which an evaluation's own may differ from
    config: TrainConfig | EvaluateConfig


def run_cell(cluster: Cluster | None, cell: Cell) -> tuple[Cell, dict[str, Any]]:
    """Returns the run's `result.json`."""
    try:
        folder = subrun(PACKAGE.job_of(cell.config), cell.config, cluster)
    except TercetError as error:
        raise type(error)(f"{cell.arm}, seed {cell.seed}: {error}") from None
    path = folder.path / "result.json"
    with reading_back(path, f"Delete {folder.path}, and `tercet resume` runs it again."):
        require_format(result := read_json(path), store.FORMAT, path)
    return cell, result
