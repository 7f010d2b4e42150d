"""Gather the confirmed examples of runs. Each job says what is confirmed."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tercet_core import InputError, RunFolder
from tercet_core.installs import jobs
from tercet_llm.client.calls import digest
from tercet_llm.finetune.examples import Example

logger = logging.getLogger("tercet.llm")

Exporters = dict[str, Callable[[RunFolder], Iterable[Example]]]  # by the kind of run


def export(runs: Iterable[Path]) -> list[Example]:
    """The examples of every run in or under these folders, each once."""
    exporters = {kind: job.confirmed for kind, job in jobs().items() if job.confirmed}
    unique: dict[str, Example] = {}
    found = 0
    for path in runs:
        folders = _runs_under(path)
        examples = [example for folder in folders for example in _examples_of(folder, exporters)]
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


def _examples_of(folder: RunFolder, exporters: Exporters) -> Iterator[Example]:
    kind = folder.record.kind
    if kind in exporters:
        try:
            yield from exporters[kind](folder)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{folder.path}: its files are not as a {kind} run leaves them ({error!r:.200})."
            ) from None
