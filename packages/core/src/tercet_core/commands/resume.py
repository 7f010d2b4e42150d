"""`tercet resume`"""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, create_model

from tercet_core.commands.jobs import carry_out
from tercet_core.commands.parsers import Commands, add_command
from tercet_core.config import ADJUSTABLE, EXTENSIBLE, add_flags, flag
from tercet_core.errors import InputError
from tercet_core.installs import COMMANDS, jobs, missing, version_of
from tercet_core.runs import RunFolder


def register(commands: Commands, with_flags: bool) -> None:
    parser = add_command(commands, "resume", "finish a run that was interrupted, or extend a search", _resume)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument(
        "--redo", action="store_true", help="write a finished run's files again, from its stored work"
    )
    if with_flags:
        add_flags(parser, create_model("Changes", **_adjustable()))


def _adjustable() -> dict[str, Any]:
    """The settings that any job lets a resume change. Left out, each stays as the run has it."""
    return {
        name: (field.annotation, Field(None, description=(field.description or "").partition(" (default")[0]))
        for name, field in _fields()
        if ADJUSTABLE in field.metadata
    }


def _fields() -> list[tuple[str, Any]]:
    return [item for job in jobs().values() for item in job.config.model_fields.items()]


def _resume(arguments: argparse.Namespace) -> int:
    folder = RunFolder(arguments.folder)
    record = folder.record
    changes = {name: getattr(arguments, name) for name in _adjustable() if name in arguments}
    if record.status == "done" and not arguments.redo:
        _check_results(folder)
        if not any(EXTENSIBLE in field.metadata for name, field in _fields() if name in changes):
            print(f"{folder.path}: this run has already finished.", file=sys.stderr)
            return 0
    if not (job := jobs().get(record.kind)):
        if (part := COMMANDS.get(record.kind.partition("-")[0])) and not version_of(part.distribution):
            raise missing(f"{folder.path}: {part.distribution}, which made this run,", part.target)
        raise InputError(f"{folder.path}: no installed package resumes runs of the kind {record.kind!r}.")
    for name in changes:
        if ADJUSTABLE not in getattr(job.config.model_fields.get(name), "metadata", ()):
            raise InputError(f"{flag(name)}: a run of the kind {record.kind!r} has no such setting.")
    home = record.started_in
    if home and home.is_dir() and not home.samefile("."):  # where the run's relative paths lead from
        folder = RunFolder(folder.path.resolve())
        os.chdir(home)
    return carry_out(job, replace(folder, changes=changes).settings(job.config), folder)


def _check_results(folder: RunFolder) -> None:
    """Nothing is written over unasked, since a file may have been edited on purpose."""
    runs = [folder, *(RunFolder(record.parent) for record in sorted(folder.path.glob("*/run.json")))]
    if altered := [str(path) for run in runs for path in run.altered()]:
        raise InputError(
            f"{', '.join(altered)}: damaged, edited or deleted since the run finished. "
            f"To write its files again, run: tercet resume {folder.path} --redo"
        )
