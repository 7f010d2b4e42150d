"""A network's tables as rows of plain cells.

pandapower's own loader imports the modules and calls the classes that a file names. This reads only JSON.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_core.files import read_json, read_text
from tercet_dispatch.case.cells import Cell, Row, tidy
from tercet_dispatch.case.layout import MAX_ROWS
from tercet_dispatch.clock import DAY

MAX_VALUES = 5_000_000
SAVE_AGAIN = "Save it with to_json in pandapower 2 or later."


@dataclass(frozen=True)
class Frames:
    path: Path
    tables: dict[str, dict[str, Row]]  # the rows of each, by index
    name: str
    f_hz: float
    options: Mapping[str, Any]  # of its power flow
    profiles: dict[str, list[Row]]  # the first day of each table in SimBench's `net.profiles`

    def __getitem__(self, table: str) -> dict[str, Row]:
        return self.tables.get(table, {})

    def bus(self, row: Row, column: str = "bus") -> str:
        if (bus := row.name(column)) not in self["bus"]:
            raise row.error(f"unknown bus {bus:.40} in {column}: it is not in the bus table.")
        return bus


def note(row: Row) -> str | None:
    """Names need not be given or unique, so an element goes by its index, and its name becomes a note."""
    return row.text("name") if row.has("name") else None


def file_frames(path: Path) -> Frames:
    if read_text(path).count(",") > MAX_VALUES:
        raise InputError(
            f"{path}: more than the limit of {MAX_VALUES:,} values. Save it without time series."
        )
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("_class") != "pandapowerNet":
        raise InputError(f"{path}: not a pandapower network. {SAVE_AGAIN}")
    try:
        net = _inside(stored)
        tables = {
            name: _inside(value)
            for name, value in net.items()
            if isinstance(value, dict) and "DataFrame" in str(value.get("_class")) and _is_input(name)
        }
        profiles = {name: _inside(value) for name, value in _profiles(net).items()}
        return _frames(path, net, tables, profiles, default_name=path.stem)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: a damaged pandapower network ({error!r:.80}). {SAVE_AGAIN}") from None


def live_frames(net: Mapping[str, Any]) -> Frames:
    tables = {
        name: frame.to_dict("split")
        for name, frame in net.items()
        if hasattr(frame, "columns") and _is_input(name)
    }
    if "bus" not in tables:
        raise InputError("case: neither a name, a path nor a pandapower network.")
    profiles = {name: frame.head(DAY).to_dict("split") for name, frame in _profiles(net).items()}
    return _frames(Path("<pandapower network>"), net, tables, profiles, default_name="network")


def _profiles(net: Mapping[str, Any]) -> dict[str, Any]:
    profiles = net.get("profiles")
    return profiles if isinstance(profiles, dict) and "_class" not in profiles else {}


def _first_day(path: Path, table: str, frame: dict[str, Any]) -> list[Row]:
    """Times are written with their date first, as in 01.01.2016 00:15."""
    rows: list[Row] = []
    for label, values in zip(frame["index"][:DAY], frame["data"], strict=False):
        given = dict(zip(map(str, frame["columns"]), values, strict=True))
        cells = {column: _cell(str(value) if column == "time" else value) for column, value in given.items()}
        rows.append(Row(str(path), f"profiles, {table} {label}", cells, "."))
    dates = [re.sub(r"[ T]?\d+:.*", "", str(row.cells.get("time"))) for row in rows]
    return [row for row, date in zip(rows, dates, strict=True) if date == dates[0]]


def _is_input(table: str) -> bool:
    return not table.startswith(("_", "res_"))


def _inside(wrapped: dict[str, Any]) -> Any:
    inner = wrapped["_object"]
    return json.loads(inner) if isinstance(inner, str) else inner


def _frames(
    path: Path, net: Mapping[str, Any], tables: dict[str, Any], profiles: dict[str, Any], default_name: str
) -> Frames:
    hertz, name = net.get("f_hz", 50), net.get("name")
    f_hz = float(hertz["_object"] if isinstance(hertz, dict) else hertz)  # a numpy number is saved wrapped
    if not 1 <= f_hz <= 1000:
        raise InputError(f"{path}: f_hz is {f_hz:g}, but must be a frequency such as 50.")
    rows = {table: _rows(path, table, frame) for table, frame in tables.items()}
    name = _cell(name) if isinstance(name, str) else ""
    days = {table: _first_day(path, table, frame) for table, frame in profiles.items()}
    return Frames(path, rows, str(name) or default_name, f_hz, dict(net.get("user_pf_options") or {}), days)


def _rows(path: Path, table: str, frame: dict[str, Any]) -> dict[str, Row]:
    if "columns" not in frame:  # saved by column, as tables with an index of several levels are
        labels = list(dict.fromkeys(label for column in frame.values() for label in column))
        frame = {
            "columns": list(frame),
            "index": labels,
            "data": [[c.get(i) for c in frame.values()] for i in labels],
        }
    if len(frame["index"]) > MAX_ROWS:
        raise InputError(f"{path}: the table {table:.40} has more than the limit of {MAX_ROWS:,} rows.")
    columns = [str(column) for column in frame["columns"]]
    rows: dict[str, Row] = {}
    for label, values in zip(frame["index"], frame["data"], strict=True):
        index = str(label).removesuffix(".0")
        row = Row(str(path), f"{table} {index}", dict(zip(columns, map(_cell, values), strict=True)), ".")
        if rows.setdefault(index, row) is not row:
            raise row.error("this index is given twice. Reindex the table.")
    return rows


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return "".join(filter(str.isprintable, tidy(value[:200])))
    return float(value) if isinstance(value, Real) and math.isfinite(value) else ""
