"""`tercet doctor`: try each thing that Tercet depends on, and say how to mend what fails.

A check takes the command's arguments and returns what it found, or raises a TercetError that says what to do.
"""

import argparse
import sys
import tempfile

from tercet_core.commands.parsers import Commands, add_command
from tercet_core.errors import TercetError
from tercet_core.installs import COMMANDS, how_to_install, packages, version_of

# What each check needs. One whose package is absent is not a fault.
_OWNERS = {"solver": "dispatch", "model": "llm", "MuJoCo": "evolve", "grid data": "coach"}


class Absent(TercetError):
    """Something optional is not there. The message says how to get it."""


def register(commands: Commands) -> None:
    summary = "check the solver, sandbox, model, MuJoCo, grid data and GPU"
    parser = add_command(commands, "doctor", summary, _doctor)
    parser.add_argument("--model", help="the model to try, with one short call (default: $TERCET_MODEL)")
    parser.add_argument("--api-base", help="address of that model's server")


def _doctor(arguments: argparse.Namespace) -> int:
    print(f"Tercet {version_of('tercet-core')}, Python {sys.version.split()[0]}, {sys.platform}")
    verdicts = []
    checks = {name: check for package in packages().values() for name, check in package.checks.items()}
    checks |= {"sandbox": _sandbox, "GPU": _gpu}
    for name in dict.fromkeys(["solver", "sandbox", *_OWNERS, *checks]):
        part = COMMANDS[_OWNERS.get(name, "ui")]
        try:
            if name not in checks:
                raise Absent(f"{part.distribution} is not installed. {how_to_install(part.target)}")
            verdict, words = "ok", checks[name](arguments)
        except Absent as absent:
            verdict, words = "absent", str(absent)
        except TercetError as error:
            verdict, words = "FAILED", str(error)
        except Exception as error:  # such as a library that no longer imports
            advice = how_to_install(f"--force-reinstall {part.target}")
            verdict, words = "FAILED", f"{type(error).__name__}: {error}. {advice}"
        print(f"{verdict:<7} {name:<10} {words}", flush=True)
        verdicts.append(verdict)
    return int("FAILED" in verdicts)


def _sandbox(arguments: argparse.Namespace) -> str:
    from tercet_core.sandbox import Failure, Sandbox

    advice = "Use Linux 5.13 or later, or WSL 2, with Landlock in the kernel's lsm= list."
    try:
        sandbox = Sandbox()
    except TercetError as error:
        raise TercetError(f"{error} {advice}") from None
    with tempfile.NamedTemporaryFile() as outside:
        script = sandbox.run({"main.py": f"open({outside.name!r})"})
    if script.failure is not Failure.FILE_ACCESS:
        raise TercetError(f"A script in it was not kept from a file outside. {script.detail} {advice}")
    return f"{sandbox.isolation} kept a script from reading a file outside."


def _gpu(arguments: argparse.Namespace) -> str:
    optional = "Everything works without one."
    if not version_of("torch"):
        raise Absent(f"torch is not installed, so nothing here would use one. {optional}")
    import torch

    if not torch.version.cuda:
        raise Absent(f"This torch is built for the CPU. {optional} For CUDA, see pytorch.org/get-started.")
    if not torch.cuda.is_available():
        raise Absent(f"torch finds none. {optional} If there is one, see that nvidia-smi lists it.")
    try:
        torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        raise TercetError(
            f"{error}. Install the torch that fits your driver: pytorch.org/get-started."
        ) from None
    return f"{torch.cuda.get_device_name()} did a sum. Use it with --device cuda."
