"""MuJoCo's line in `tercet doctor`."""

import argparse
from importlib import metadata
from pathlib import Path

from tercet_core import InputError, TercetError
from tercet_evolve.environment.making import inspect_task


def check_mujoco(arguments: argparse.Namespace) -> str:
    try:
        inspect_task("HalfCheetah-v5", Path(), None)
    except InputError as error:
        raise TercetError(f'{error} Run: pip install --force-reinstall "gymnasium[mujoco]"') from None
    return f"MuJoCo {metadata.version('mujoco')} stepped HalfCheetah-v5."
