"""Tercet's optional parts: those that are here, and the command that installs each of the others."""

from importlib import metadata
from typing import TYPE_CHECKING, Any, NamedTuple

from tercet_core.errors import InputError

if TYPE_CHECKING:
    from tercet_core.jobs import Job, Package


class Part(NamedTuple):
    distribution: str
    target: str  # for pip, in the checkout


COMMANDS = {
    "dispatch": Part("tercet-dispatch", "./packages/dispatch"),
    "evolve": Part("tercet-evolve", "./packages/evolve"),
    "coach": Part("tercet-coach", "./packages/coach"),
    "llm": Part("tercet-llm", "./shared_llm"),
    "ui": Part("tercet", "."),
}


def packages() -> dict[str, "Package"]:
    """The installed ones, by their command, with Tercet's own first."""
    entries = {entry.name: entry for entry in metadata.entry_points(group="tercet.jobs")}
    return {name: entries[name].load() for name in (*COMMANDS, *sorted(entries)) if name in entries}


def jobs() -> dict[str, "Job[Any, Any]"]:
    return {job.kind: job for package in packages().values() for job in package.jobs}


def how_to_install(target: str) -> str:
    quoted = f'"{target}"' if "[" in target else target
    return f"In Tercet's checkout, run: pip install {quoted}"


def missing(what: str, target: str) -> InputError:
    return InputError(f"{what} is not installed. {how_to_install(target)}")


def version_of(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
