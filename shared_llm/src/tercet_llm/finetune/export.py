"""Gather the confirmed examples of runs. Each job says what is confirmed."""

import logging
from collections.abc import Iterable
from pathlib import Path

from tercet_core import InputError, RunFolder
from tercet_core.files import reading_back
from tercet_core.installs import jobs
from tercet_llm.client.calls import digest
from tercet_llm.finetune.examples import Example

logger = logging.getLogger("tercet.llm")


def export(runs: Iterable[Path]) -> list[Example]:
    """The examples of every run in or under these folders, each once."""
    exporters = {kind: job.confirmed for kind, job in jobs().items() if job.confirmed}
    unique: dict[str, Example] = {}
    found = 0
    for path in runs:
        folders = _runs_under(path)
        examples: list[Example] = []
        for folder in folders:
            if confirmed := exporters.get(folder.record.kind):
                with reading_back(folder.path, "Restore its files, or leave this run out."):
                    examples += confirmed(folder)
        logger.info("%s: %d confirmed.", path, len(examples))
        parents = {folder.path.parent for folder in folders}  # a study's examples are those of its runs
        if left := {f.record.kind for f in folders if f.path not in parents} - exporters.keys():
            logger.info("No installed package exports its runs of the kind %s.", " or ".join(sorted(left)))
        found += len(examples)
        for example in examples:
            unique.setdefault(digest(example.messages), example)
    if not unique:
        raise InputError(
            "These runs hold no confirmed example. They come from dispatch runs that ended in a checked "
            "schedule, and from evolve searches and coach runs that had a --model."
        )
    if found > len(unique):
        logger.info("Left out as duplicates: %d.", found - len(unique))
    return list(unique.values())


def _runs_under(path: Path) -> list[RunFolder]:
    if not (records := sorted(path.rglob("run.json"))):
        raise InputError(f"{path}: not a run folder, and none is under it.")
    return [RunFolder(record.parent) for record in records]
