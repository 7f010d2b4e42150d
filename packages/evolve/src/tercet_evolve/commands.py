"""`tercet evolve`. The work is imported only when a command runs, so that `--help` is quick."""

import argparse
from typing import Any

from tercet_core import InputError, RunFolder
from tercet_core.config import add_flags, config_from
from tercet_evolve import SearchConfig, StudyConfig, TrainConfig, run

_COMMANDS: dict[str, tuple[type[Any], str]] = {
    "train": (TrainConfig, "train one actor-critic with PPO"),
    "search": (SearchConfig, "evolve an actor-critic, and prove the winner on fresh seeds"),
    "study": (StudyConfig, "compare search methods with the manual design, at equal budgets"),
}


def register(commands: Any) -> None:
    evolve = commands.add_parser("evolve", help="evolve actor-critic architectures for an environment")
    verbs = evolve.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for verb, (config_class, purpose) in _COMMANDS.items():
        parser = verbs.add_parser(verb, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        add_flags(parser, config_class, positional=["env"])
        parser.set_defaults(handler=_run, verb=verb)


def resume(folder: RunFolder) -> int:
    from tercet_evolve.search.job import resume_search
    from tercet_evolve.study.job import resume_study
    from tercet_evolve.train import resume_train

    jobs = {"evolve-train": resume_train, "evolve-search": resume_search, "evolve-study": resume_study}
    jobs[folder.record.kind](folder)
    return _show(folder)


def _run(arguments: argparse.Namespace) -> int:
    if arguments.env is None and arguments.config is None and arguments.verb != "study":
        raise InputError(f"Name an environment, as in: tercet evolve {arguments.verb} HalfCheetah-v5")
    return _show(run(config_from(arguments, _COMMANDS[arguments.verb][0])))


def _show(folder: RunFolder) -> int:
    from tercet_evolve.report.text import describe_run

    print(describe_run(folder))
    return 0
