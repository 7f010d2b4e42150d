"""A job as a command."""

import argparse
import os
from functools import partial
from typing import Any

from tercet_core.commands.parsers import Commands, add_command
from tercet_core.config import add_settings, config_from
from tercet_core.errors import InputError
from tercet_core.jobs import Job, Package
from tercet_core.runs import RunFolder

UNMET = 3


def register(commands: Commands, name: str, package: Package, with_flags: bool) -> None:
    """`tercet NAME JOB` for each job. A package that has none adds its commands to `tercet` itself."""
    if package.jobs:
        parent = add_command(commands, name, package.about, None)
        if not with_flags:
            return
        commands = parent.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for job in package.jobs:
        usage = job.usage or f"{(job.argument or '').upper()} [options]".strip()
        parser = add_command(commands, command_of(job)[1], job.about, partial(_start, job), usage)
        add_settings(parser, job.config, job.argument)
    if package.commands:
        package.commands(commands)


def command_of(job: Job[Any, Any]) -> tuple[str, str]:
    package, _, name = job.kind.partition("-")
    return package, name or "run"


def carry_out(job: Job[Any, Any], config: Any, folder: RunFolder | None = None) -> int:
    os.environ.update({**job.variables, **os.environ})
    summary = job.summarise(job(config, folder=folder, **job.at_terminal))
    print(summary)
    return UNMET if summary.unmet else 0


def _start(job: Job[Any, Any], arguments: argparse.Namespace) -> int:
    if (name := job.argument) and not job.usage and name not in arguments and not arguments.config:
        example = f"tercet {' '.join(command_of(job))} {job.example[name]}"
        raise InputError(
            f"{name.upper()} is missing: {job.config.model_fields[name].description}. Try: {example}"
        )
    return carry_out(job, config_from(arguments, job.config, name))
