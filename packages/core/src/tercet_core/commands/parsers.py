"""How a system declares its part of `tercet`, so that all commands read alike."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import BaseModel

from tercet_core.config import add_flags, config_from
from tercet_core.errors import InputError
from tercet_core.runs import RunFolder

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler = Callable[[argparse.Namespace], int]  # returns the exit status


def add_command(
    commands: Commands, name: str, summary: str, handler: Handler | None, usage: str | None = None
) -> argparse.ArgumentParser:
    sentence = f"{summary[0].upper()}{summary[1:]}."
    parser = commands.add_parser(
        name, help=summary, description=sentence, usage=usage and f"%(prog)s {usage}"
    )
    parser.set_defaults(handler=handler)
    return parser


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    """A command that only holds others."""
    parser = add_command(commands, name, summary, None)
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True)


@dataclass(frozen=True)
class EnvironmentJobs:
    """The commands `tercet SYSTEM JOB ENV`, whose runs are of the kind `SYSTEM-JOB`."""

    system: str
    summary: str
    jobs: Mapping[str, tuple[type[BaseModel], str]]  # the settings and the summary of each
    example: str  # of an ENV
    work: Callable[[Any, RunFolder | None], str]  # does the job, or carries it on, and says what came of it

    def register(self, commands: Commands) -> None:
        group = add_group(commands, self.system, self.summary)
        for job, (config_class, summary) in self.jobs.items():
            usage = "[ENV] [options]" if job == "study" else "ENV [options]"
            parser = add_command(group, job, summary, self._start, usage)
            parser.set_defaults(job=job)
            add_flags(parser, config_class, positional=["env"])

    def resume(self, folder: RunFolder) -> int:
        config_class, _ = self.jobs[folder.record.kind.removeprefix(f"{self.system}-")]
        print(self.work(folder.settings(config_class), folder))
        return 0

    def _start(self, arguments: argparse.Namespace) -> int:
        job = arguments.job
        if arguments.env is None and arguments.config is None and job != "study":
            raise InputError(f"Name an environment, as in: tercet {self.system} {job} {self.example}")
        config_class, _ = self.jobs[job]
        print(self.work(config_from(arguments, config_class), None))
        return 0
