"""`tercet llm`. torch is imported only once training starts."""

import argparse
import logging
import sys
from pathlib import Path

from tercet_core import InputError, RunFolder
from tercet_core.commands.parsers import Commands, add_command, add_group
from tercet_core.config import add_flags, config_from
from tercet_core.files import read_toml, write_whole
from tercet_llm.client.adapter import read_card
from tercet_llm.finetune import FinetuneConfig, export, finetune
from tercet_llm.finetune.examples import as_lines
from tercet_llm.finetune.job import ADAPTER
from tercet_llm.finetune.report import text

logger = logging.getLogger("tercet.llm")


def register(commands: Commands) -> None:
    group = add_group(commands, "llm", "train a local model on what the simulators and solvers confirmed")

    summary = "write the confirmed examples of runs as chat JSONL"
    parser = add_command(group, "export", summary, _export)
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new file (default: stdout)")

    summary = "train a LoRA adapter on chat JSONL, and report before and after"
    parser = add_command(group, "finetune", summary, _finetune, "DATA [options]")
    add_flags(parser, FinetuneConfig, positional=["data"])


def resume(folder: RunFolder) -> int:
    return _show(finetune(folder.settings(FinetuneConfig), folder=folder))


def _export(arguments: argparse.Namespace) -> int:
    out: Path | None = arguments.out
    if out and out.exists():
        raise InputError(f"{out}: exists, and is never overwritten. Choose another --out.")
    examples = export(arguments.runs)
    if out is None:
        sys.stdout.buffer.write(as_lines(examples).encode())  # UTF-8, whatever the console's encoding
        return 0
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_whole(out, as_lines(examples))
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}).") from None
    logger.info("Wrote %d examples. Next: tercet llm finetune %s", len(examples), out)
    return 0


def _finetune(arguments: argparse.Namespace) -> int:
    if arguments.data is None and not (arguments.config and "data" in read_toml(arguments.config)):
        raise InputError("Name a file of examples, as in: tercet llm finetune examples.jsonl")
    return _show(finetune(config_from(arguments, FinetuneConfig)))


def _show(folder: RunFolder) -> int:
    card = read_card(folder.path / ADAPTER)
    assert card
    print(text(card, folder.path / ADAPTER))
    return 0
