"""The files that coach keeps in a run's folder."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from tercet_core import InputError, RunFolder
from tercet_core.files import check_format, read_json_lines, reading_back

FORMAT = 1  # of result.json, and of each line of a .jsonl


def conclude(folder: RunFolder, result: dict[str, Any], page: str, headline: str) -> None:
    folder.write("report.html", page)
    folder.write_json("result.json", {"format": FORMAT, **result})
    folder.set_headline(headline)


def write_rows(folder: RunFolder, name: str, rows: Iterable[dict[str, Any]]) -> None:
    folder.write(name, "".join(json.dumps({"format": FORMAT, **row}) + "\n" for row in rows))


def read_rows(path: Path, keys: Collection[str] = ()) -> list[dict[str, Any]]:
    """What `write_rows` wrote, if anything. Each row must have these `keys`."""
    rows = []
    with reading_back(path, "Delete the damaged line and those after it."):
        for number, row in read_json_lines(path) if path.exists() else ():
            check_format(row, FORMAT, f"{path}, line {number}")  # a released episodes.jsonl may name none
            if not isinstance(row, dict) or not row.keys() >= {*keys}:
                raise InputError(f"{path}, line {number}: is damaged.")
            rows.append({key: value for key, value in row.items() if key != "format"})
    return rows


def count_calls(folder: RunFolder) -> int:
    """Calls to a model, those before a resume included."""
    log = folder.path / "calls.jsonl"
    return log.read_bytes().count(b"\n") if log.exists() else 0
