"""One arm with one seed, in a process of its own that ends when the study's does."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tercet_coach import run, runs
from tercet_coach.config import EvaluateConfig, TrainConfig
from tercet_core import InputError, TercetError
from tercet_core.files import read_json, reading_back, require_format
from tercet_core.processes import ONE_THREAD, end_with_parent
from tercet_core.runs import reclaim, run_at

# Ctrl-C ends it without a traceback. However else the study ends, its input closes, and that ends it too.
_CHILD = f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); import {__name__} as c; c._serve()"


@dataclass(frozen=True)
class Cell:
    arm: str
    config: TrainConfig | EvaluateConfig
    folder: Path


def run_cell(cell: Cell) -> tuple[Cell, dict[str, Any]]:
    """Leave a whole run in the cell's folder, carrying on from what is there. Returns its `result.json`."""
    if not is_done(cell.folder):
        _in_own_process(cell)
    path = cell.folder / "result.json"
    with reading_back(path, f"Delete {cell.folder}, and `tercet resume` runs it again."):
        require_format(result := read_json(path), runs.FORMAT, path)
    return cell, result


def is_done(path: Path) -> bool:
    """A run whose results have been damaged since is not: it writes them again from its stored work."""
    folder = run_at(path)
    return folder is not None and folder.record.status == "done" and not folder.altered()


def _in_own_process(cell: Cell) -> None:
    command = [sys.executable, "-P", "-c", _CHILD]
    pipe, environment = subprocess.PIPE, ONE_THREAD | dict(os.environ)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as child:
        assert child.stdin
        assert child.stdout
        pickle.dump(cell, child.stdin)
        child.stdin.flush()
        answer = child.stdout.read()
    if not answer:
        raise TercetError(
            f"{cell.folder}: its process ended with status {child.returncode}. Use `tercet resume`."
        )
    if failure := pickle.loads(answer):
        kind, message = failure
        raise kind(f"{cell.arm}, seed {cell.config.seed}: {message}")


def _serve() -> None:
    cell: Cell = pickle.load(sys.stdin.buffer)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not garble the answer
    end_with_parent()
    failure: tuple[type[TercetError], str] | None = None
    try:
        run(cell.config.model_copy(update={"out": cell.folder}), folder=reclaim(cell.folder))
    except Exception as error:
        if isinstance(error, InputError):
            failure = (InputError, str(error))
        else:
            cause = str(error) if isinstance(error, TercetError) else f"unexpected {error!r}"
            failure = (TercetError, cause)
    pickle.dump(failure, answers)
    answers.close()
    os._exit(0)
