"""A case as a folder: `case.toml`, and a CSV file for each table."""

import difflib
import json
import logging
from pathlib import Path

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_toml
from tercet_dispatch.case.delimited import csv_text, escape_formula, read_csv
from tercet_dispatch.case.draft import Draft, Settings
from tercet_dispatch.case.layout import FORMAT_1_TABLES, NEEDS_FORMAT_2, REQUIRED_TABLES, TABLES

logger = logging.getLogger("tercet.dispatch")

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


def read_folder(folder: Path) -> Draft:
    place = folder / "case.toml"
    settings = validated(Settings, read_toml(place), place)
    files = {path.name.lower(): path for path in sorted(folder.glob("[!.]*"))}  # lower case wins
    tables = {
        name: read_csv(files.pop(f"{name}.csv", folder / f"{name}.csv"), layout)
        for name, layout in (FORMAT_1_TABLES if settings.format == 1 else TABLES).items()
        if name in REQUIRED_TABLES or f"{name}.csv" in files
    }
    for name, path in files.items():
        if settings.format == 1 and name.removesuffix(".csv") in TABLES:
            logger.warning("%s: %s", path, NEEDS_FORMAT_2)
        elif settings.format > 1 and name.endswith(_TABLE_SUFFIXES):
            _pass_over(path, absent=TABLES.keys() - tables.keys())
    return Draft(folder, settings, str(place), tables, to_join="Add or close a line in lines.csv")


def _pass_over(path: Path, absent: set[str]) -> None:
    """An optional table under a wrong name must not be missed."""
    if meant := difflib.get_close_matches(path.name.lower().partition(".")[0], absent, n=1, cutoff=0.85):
        raise InputError(
            f"{path}: no table has this name. Did you mean {meant[0]}.csv? If not, move it away."
        )
    if path.suffix.lower() == ".csv":
        logger.warning("%s: is not used, since no table has this name.", path)


def case_files(draft: Draft) -> dict[str, str]:
    settings = draft.stored_settings()
    files = {"case.toml": "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())}
    for name in TABLES:
        if name in REQUIRED_TABLES or draft.rows(name):
            files[f"{name}.csv"] = csv_text([[*map(_csv, row)] for row in draft.grid(name)])
    return files


def _toml(value: str | float) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _csv(cell: str | float) -> str:
    return escape_formula(cell) if isinstance(cell, str) else f"{cell + 0.0:.12g}"
