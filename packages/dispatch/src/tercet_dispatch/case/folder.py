"""A case as a folder: `case.toml`, and a CSV file for each table."""

import json
from contextlib import suppress
from pathlib import Path

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_toml
from tercet_dispatch.case.delimited import csv_text, escape_formula, read_csv
from tercet_dispatch.case.draft import Draft, Settings
from tercet_dispatch.case.layout import NOTE, REQUIRED_TABLES, TABLES, column_name
from tercet_dispatch.case.lookalikes import table_meant
from tercet_dispatch.case.overlay import NETWORK_TABLES, overlaid

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


def read_folder(folder: Path) -> Draft:
    place = folder / "case.toml"
    given = read_toml(place)
    settings = None if "network" in given else validated(Settings, given, place)
    files = {path.name.lower(): path for path in sorted(folder.glob("[!.]*"))}  # lower case wins
    tables = {
        name: read_csv(files.pop(f"{name}.csv", folder / f"{name}.csv"), layout)
        for name, layout in TABLES.items()
        if (settings and name in REQUIRED_TABLES) or f"{name}.csv" in files
    }
    absent = [name for name in TABLES if name not in tables and (settings or name not in NETWORK_TABLES)]
    others = [path for name, path in files.items() if name.endswith(_TABLE_SUFFIXES) and name[:2] != "~$"]
    for path in others:
        if meant := _table_meant(path, absent):
            raise InputError(
                f"{path}: no table has this name. Did you mean {meant}.csv? Then put its rows there. "
                "If not, move it away."
            )
    notices = [f"{path}: is not used, since no table has this name." for path in others if _is_csv(path)]
    if settings is None:  # the network's own files, such as its load shapes, may lie here too
        return overlaid(folder, given, str(place), tables, [])
    return Draft(
        folder, settings, str(place), tables, to_join="Add or close a line in lines.csv", notices=notices
    )


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _table_meant(path: Path, absent: list[str]) -> str | None:
    """By its name, or else by its header."""
    name = column_name(path.name.partition(".")[0])
    if meant := table_meant(name, absent):
        return meant
    for table in absent if _is_csv(path) and not name.startswith(NOTE) else ():
        with suppress(InputError):
            read_csv(path, TABLES[table])
            return table
    return None


def case_files(draft: Draft) -> dict[str, str]:
    settings = draft.stored_settings()
    files = {"case.toml": "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())}
    for name in TABLES:
        if name in draft.required_tables or draft.rows(name):
            files[f"{name}.csv"] = csv_text([[*map(_csv, row)] for row in draft.grid(name)])
    return files


def _toml(value: str | float) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _csv(cell: str | float) -> str:
    return escape_formula(cell) if isinstance(cell, str) else f"{cell + 0.0:.12g}"
