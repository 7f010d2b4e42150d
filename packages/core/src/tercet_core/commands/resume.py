"""`tercet resume`"""

import argparse
import os
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from tercet_core.commands.parsers import Commands, add_command
from tercet_core.config import PLACEHOLDERS, flag
from tercet_core.errors import InputError
from tercet_core.installs import COMMANDS, missing, version_of
from tercet_core.runs import RunFolder

# Settings that decide whether and where a run can go on, and not what it finds.
ADJUSTABLE = {
    "max_calls": int,
    "max_cost": float,
    "max_tokens": int,
    "timeout_s": float,
    "api_base": str,
    "workers": int,
    "cluster": str,
}


def register(commands: Commands) -> None:
    summary = "finish a run that was interrupted"
    parser = add_command(commands, "resume", summary, _resume)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument(
        "--redo", action="store_true", help="write a finished run's files again, from its stored work"
    )
    group = parser.add_argument_group("settings that may change")
    for name, kind in ADJUSTABLE.items():
        group.add_argument(flag(name), type=kind, metavar=PLACEHOLDERS.get(kind))


def _resume(arguments: argparse.Namespace) -> int:
    folder = RunFolder(arguments.folder)
    record = folder.record
    if record.status == "done" and not arguments.redo:
        _check_results(folder)
        print(f"{folder.path}: this run has already finished.", file=sys.stderr)
        return 0
    changes = {name: value for name in ADJUSTABLE if (value := getattr(arguments, name)) is not None}
    if foreign := [name for name in changes if name not in record.config]:
        raise InputError(f"{flag(foreign[0])}: a run of the kind {record.kind!r} has no such setting.")
    for entry in metadata.entry_points(group="tercet.resume", name=record.kind):
        home = record.started_in
        if home and home.is_dir() and not home.samefile("."):  # where the run's relative paths lead from
            folder = RunFolder(folder.path.resolve())
            os.chdir(home)
        status: int = entry.load()(replace(folder, changes=changes))
        return status
    if (part := COMMANDS.get(record.kind.partition("-")[0])) and not version_of(part.distribution):
        raise missing(f"{folder.path}: {part.distribution}, which made this run,", part.target)
    raise InputError(f"{folder.path}: no installed package resumes runs of the kind {record.kind!r}.")


def _check_results(folder: RunFolder) -> None:
    """Nothing is written over unasked, since a file may have been edited on purpose."""
    runs = [folder, *(RunFolder(record.parent) for record in sorted(folder.path.glob("*/run.json")))]
    if altered := [str(path) for run in runs for path in run.altered()]:
        raise InputError(
            f"{', '.join(altered)}: damaged, edited or deleted since the run finished. "
            f"To write its files again, run: tercet resume {folder.path} --redo"
        )
