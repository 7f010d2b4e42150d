"""`tercet llm`. torch is imported only once training starts."""

import argparse
import logging
import sys
from pathlib import Path

from tercet_core import InputError
from tercet_core.commands.parsers import Commands, add_command
from tercet_core.files import write_whole
from tercet_core.jobs import Lazy, Package
from tercet_llm.finetune import export
from tercet_llm.finetune.examples import as_lines
from tercet_llm.finetune.job import FINETUNE

logger = logging.getLogger("tercet.llm")


def _add_export(group: Commands) -> None:
    summary = "write the confirmed examples of runs as chat JSONL"
    parser = add_command(group, "export", summary, _export)
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new file (default: stdout)")


def _export(arguments: argparse.Namespace) -> int:
    out: Path | None = arguments.out
    if out and out.exists():
        raise InputError(f"{out}: exists, and is never overwritten. Choose another --out.")
    examples = export(arguments.runs)
    if out is None:
        sys.stdout.buffer.write(as_lines(examples).encode())  # UTF-8, whatever the console's encoding
        return 0
    try:
        write_whole(out, as_lines(examples))
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}).") from None
    logger.info("Wrote %d examples. Next: tercet llm finetune %s", len(examples), out)
    return 0


PACKAGE = Package(
    "train a local model on what the simulators and solvers confirmed",
    [FINETUNE],
    _add_export,
    checks={"model": Lazy("tercet_llm.doctor:check_model")},
)
