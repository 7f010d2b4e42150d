"""The `tercet` command. Each installed package adds its own part."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import metadata

from tercet_core.commands import doctor, jobs, resume, runs
from tercet_core.commands.parsers import Commands
from tercet_core.errors import TercetError
from tercet_core.installs import COMMANDS, missing, packages

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    debug = "--debug" in words  # accepted anywhere on the line
    words = [word for word in words if word != "--debug"]
    arguments = build_parser(words[0] if words else "").parse_args(words)
    _prepare_streams()
    try:
        status: int = arguments.handler(arguments)
    except KeyboardInterrupt:
        print("tercet: interrupted.", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)  # a normal exit would wait for threads that are blocked on a model
    except BrokenPipeError:
        return 1
    except Exception as error:
        if debug:
            raise
        if isinstance(error, TercetError):
            print(f"tercet: {error}", file=sys.stderr)
            return error.exit_status
        print(f"tercet: unexpected {type(error).__name__}: {error}. --debug shows where.", file=sys.stderr)
        return 1
    return status


def build_parser(chosen: str | None = None) -> argparse.ArgumentParser:
    """Flags take time to make, so if one command is `chosen`, the others get none."""
    parser = argparse.ArgumentParser(
        prog="tercet",
        description="A language model proposes; a simulator or solver checks.",
        epilog="Exit status: 0 done, 1 failed while running, 2 bad or not-understood input, "
        "3 no schedule can meet the request.",
    )
    parser.add_argument("--version", action="version", version=f"tercet {metadata.version('tercet-core')}")
    parser.add_argument("--debug", action="store_true", help="show a traceback on errors")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    installed = packages()
    for name in dict.fromkeys([*COMMANDS, *installed]):
        if name in installed:
            jobs.register(commands, name, installed[name], chosen in (None, name))
        else:
            _stand_in(commands, name)
    resume.register(commands, chosen in (None, "resume"))
    runs.register(commands)
    doctor.register(commands)
    return parser


def _stand_in(commands: Commands, name: str) -> None:
    """A command that is not installed says how to install it, whatever follows it."""

    def refuse(arguments: argparse.Namespace) -> int:
        raise missing(f"`tercet {name}`", COMMANDS[name].target)

    parser = commands.add_parser(name, help="(not installed)", add_help=False, prefix_chars="\0")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    parser.set_defaults(handler=refuse)


class _Notices(logging.Handler):
    """Progress and notices go to whatever stderr is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


def _prepare_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console has ≤ and ±
    logger = logging.getLogger("tercet")
    logger.handlers = [_Notices()]
    logger.setLevel(logging.INFO)
