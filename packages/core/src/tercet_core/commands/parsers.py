"""How a system declares its part of `tercet`, so that all commands read alike."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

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
