"""`tercet runs`: list runs, or set some side by side."""

import argparse
import json
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tercet_core.commands.parsers import Commands, add_command
from tercet_core.errors import InputError
from tercet_core.files import read_json, write_whole
from tercet_core.runs import DEFAULT_PARENT, RunFolder
from tercet_core.terminal import aligned

logger = logging.getLogger("tercet.runs")

WIDEST_CELL = 48


@dataclass(frozen=True)
class Entry:
    folder: Path
    kind: str
    status: str
    started: datetime
    seconds: int | None
    outcome: str

    @property
    def when(self) -> str:
        return f"{self.started.astimezone():%Y-%m-%d %H:%M}"

    @property
    def took(self) -> str:
        return "" if self.seconds is None else str(timedelta(seconds=self.seconds))


def register(commands: Commands) -> None:
    summary = "list runs, or compare some"
    parser = add_command(commands, "runs", summary, _runs)
    parser.add_argument(
        "folders", nargs="*", type=Path, metavar="DIR", help="runs, or folders that hold runs (default: runs)"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--compare", action="store_true", help="show their results, and settings that differ")
    form.add_argument("--json", action="store_true", help="print the list as JSON")
    form.add_argument("--page", type=Path, metavar="FILE", help="also write a page that links their reports")


def _runs(arguments: argparse.Namespace) -> int:
    parents = arguments.folders or [path for path in [DEFAULT_PARENT] if path.is_dir()]
    entries = sorted((entry for path in parents for entry in _find(path)), key=lambda entry: entry.started)
    if arguments.json:
        print(json.dumps([asdict(entry) for entry in entries], indent=2, default=str))
    elif arguments.compare:
        print(_comparison(entries))
    elif entries:
        rows = [[str(e.folder), e.kind, e.status, e.when, e.took, _shortened(e.outcome, 80)] for e in entries]
        print(aligned([["run", "kind", "status", "started", "took", "outcome"], *rows]))
    else:
        logger.info("There are no runs in %s.", ", ".join(map(str, parents or [DEFAULT_PARENT])))
    if arguments.page:
        _write_page(entries, arguments.page)
        print(f"Page: {arguments.page}")
    return 0


def _find(path: Path) -> Iterator[Entry]:
    if not path.is_dir():
        raise InputError(f"{path}: no such folder.")
    if (path / "run.json").exists():
        yield _entry(RunFolder(path))
        return
    for record in sorted(path.glob("*/run.json")):
        try:
            yield _entry(RunFolder(record.parent))
        except InputError as error:  # one damaged run must not hide the rest
            logger.warning("Left out: %s", error)


def _entry(folder: RunFolder) -> Entry:
    record = folder.record
    status = "killed" if record.status == "running" and not folder.is_held else record.status
    seconds = round((record.ended - record.started).total_seconds()) if record.ended else None
    return Entry(
        folder.path, record.kind, status, record.started, seconds, record.error or record.headline or ""
    )


def _comparison(entries: Sequence[Entry]) -> str:
    if len(entries) < 2:
        raise InputError("--compare needs two or more runs, as in: tercet runs --compare runs/a runs/b")
    records = [RunFolder(entry.folder).record for entry in entries]
    results = [entry.folder / "result.json" for entry in entries]
    settings = [{key: value for key, value in record.config.items() if key != "out"} for record in records]
    rows = [["", *(str(entry.folder) for entry in entries)]]
    rows += [["kind", *(e.kind for e in entries)], ["status", *(e.status for e in entries)]]
    for title, own in (
        ("Settings that differ", _differing(_side_by_side(settings))),
        ("Versions that differ", _differing(_side_by_side([record.versions for record in records]))),
        ("Results", _side_by_side([read_json(path) if path.exists() else {} for path in results])),
    ):
        rows += [[], [title], *([f"  {name}", *map(_cell, values)] for name, *values in own)] if own else []
    return aligned(rows)


def _side_by_side(values: Sequence[Any]) -> list[list[Any]]:
    columns = [dict(_leaves(value, "")) for value in values]
    names = dict.fromkeys(name for column in columns for name in column)
    return [[name, *(column.get(name) for column in columns)] for name in names]


def _differing(rows: list[list[Any]]) -> list[list[Any]]:
    return [row for row in rows if any(value != row[1] for value in row[2:])]


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each value by its dotted name. A list of tables is too long for a cell, and is left out."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}" if name else key)
    elif not (isinstance(value, list) and any(isinstance(item, dict | list) for item in value)):
        yield name, value


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return _shortened(" ".join(map(_cell, value)) or "–", WIDEST_CELL)
    if isinstance(value, float):
        return f"{value:.6g}"
    return "–" if value is None else _shortened(str(value), WIDEST_CELL)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _write_page(entries: Sequence[Entry], path: Path) -> None:
    from tercet_core.report import render_page

    def link(entry: Entry) -> str | None:
        report = entry.folder / "report.html"
        return quote(Path(os.path.relpath(report, path.parent)).as_posix()) if report.exists() else None

    page = render_page(
        Path(__file__).with_name("runs.html"), rows=[(entry, link(entry)) for entry in entries]
    )
    try:
        write_whole(path, page)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from None
