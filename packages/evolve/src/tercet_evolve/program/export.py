"""Handing a trained program to its user."""

from pathlib import Path

from tercet_core import RunFolder
from tercet_evolve.program.source import with_loader


def export(folder: RunFolder, source: str, weights: Path | None) -> None:
    """Write `best.py`, and for a network `best.safetensors`."""
    if weights:
        folder.write("best.safetensors", weights.read_bytes())
    folder.write("best.py", with_loader(source) if weights else source)
