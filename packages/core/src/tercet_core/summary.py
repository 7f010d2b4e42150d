"""What came of a job, said once for the terminal and the Prefect UI."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tercet_core.terminal import aligned, without_controls

Table = Sequence[Sequence[str]]  # headings first; the first column holds names, and the others figures


@dataclass(frozen=True)
class Summary:
    """Its headline is the one in the folder's `run.json`."""

    folder: Path
    parts: Sequence[str | Table]  # in a paragraph, a line that starts "  - " is an item of a list
    plots: Callable[[], Mapping[str, str]] = dict  # SVG by title, drawn only for one who shows them
    files: Mapping[str, str] = field(default_factory=dict)  # what each is, by its name in the folder
    unmet: str | None = None  # why what was asked for cannot be had

    def __str__(self) -> str:
        parts = [part if isinstance(part, str) else _columns(part) for part in self.parts if part]
        return without_controls("\n\n".join([*parts, f"Report: {self.folder / 'report.html'}"]))


def _columns(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return aligned([[row[0], *map(str.rjust, row[1:], widths[1:])] for row in table])
