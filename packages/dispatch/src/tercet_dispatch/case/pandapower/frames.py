"""A network's tables as rows of plain cells.

pandapower's own loader imports the modules and calls the classes that a file names. This reads only JSON.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_core.files import read_json, read_text
from tercet_dispatch.case.cells import Cell, Row, tidy
from tercet_dispatch.case.layout import MAX_ROWS

MAX_VALUES = 15_000_000
SAVE_AGAIN = "Save it with to_json in pandapower 2 or later."


@dataclass(frozen=True)
class Frames:
    path: Path
    tables: dict[str, dict[str, Row]]  # the rows of each, by index
    name: str
    f_hz: float
    version: str  # of its format
    options: Mapping[str, Any]  # of its power flow
    profiles: dict[str, Any]  # SimBench's `net.profiles`: data frames

    def __getitem__(self, table: str) -> dict[str, Row]:
        return self.tables.get(table, {})

    def bus(self, row: Row, column: str = "bus") -> str:
        return self.index(row, column, "bus")

    def index(self, row: Row, column: str, table: str) -> str:
        if (index := row.name(column)) not in self[table]:
            raise row.error(f"unknown {table} {index:.40} in {column}: it is not in the {table} table.")
        return index


def note(row: Row) -> str | None:
    """Names need not be given or unique, so an element goes by its index, and its name becomes a note."""
    return row.text("name") if row.has("name") else None


def file_frames(path: Path) -> Frames:
    import pandas

    if read_text(path).count(",") > MAX_VALUES:
        raise InputError(f"{path}: more than the limit of {MAX_VALUES:,} values. Save it with fewer days.")
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("_class") != "pandapowerNet":
        raise InputError(f"{path}: not a pandapower network. {SAVE_AGAIN}")
    place = "the network"
    try:
        net, tables, profiles = _inside(stored), {}, {}
        for place, value in net.items():
            if isinstance(value, dict) and "DataFrame" in str(value.get("_class")) and _is_input(place):
                tables[place] = _rows(path, place, _inside(value))
        for name, value in _profiles(net).items():
            place, frame = f"profiles, {name}", _inside(value)
            values = np.array(frame["data"], dtype=object).reshape(len(frame["index"]), len(frame["columns"]))
            profiles[name] = pandas.DataFrame(values, frame["index"], frame["columns"])
        place = "its settings"
        return _frames(path, net, tables, profiles, default_name=path.stem)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}, {place:.60}: is damaged ({error!r:.80}). {SAVE_AGAIN}") from None


def live_frames(net: Mapping[str, Any]) -> Frames:
    path = Path("<pandapower network>")
    tables = {
        name: _rows(path, name, frame.to_dict("split"))
        for name, frame in net.items()
        if hasattr(frame, "columns") and _is_input(name)
    }
    if "bus" not in tables:
        raise InputError("case: neither a name, a path nor a pandapower network.")
    return _frames(path, net, tables, _profiles(net), default_name="network")


def cell(value: object) -> Cell:
    """A list, such as the points of a cost curve, stays JSON."""
    if isinstance(value, str):
        return "".join(filter(str.isprintable, tidy(value[:200])))
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str)
    return float(value) if isinstance(value, Real | np.bool_) and math.isfinite(value) else ""


def _profiles(net: Mapping[str, Any]) -> dict[str, Any]:
    profiles = net.get("profiles")
    return profiles if isinstance(profiles, dict) and "_class" not in profiles else {}


def _is_input(table: str) -> bool:
    return not table.startswith(("_", "res_"))


def _inside(wrapped: dict[str, Any]) -> Any:
    inner = wrapped["_object"]
    return json.loads(inner) if isinstance(inner, str) else inner


def _unwrapped(value: Any) -> Any:
    """A numpy number is saved with its class."""
    return value["_object"] if isinstance(value, dict) else value


def _frames(
    path: Path, net: Mapping[str, Any], tables: dict[str, Any], profiles: dict[str, Any], default_name: str
) -> Frames:
    f_hz, name = float(_unwrapped(net.get("f_hz", 50))), net.get("name")
    if not 1 <= f_hz <= 1000:
        raise InputError(f"{path}: f_hz is {f_hz:g}, but must be a frequency such as 50.")
    name = cell(name) if isinstance(name, str) else ""
    version = str(net.get("format_version") or net.get("version"))[:40]
    options = dict(net.get("user_pf_options") or {})
    return Frames(path, tables, str(name) or default_name, f_hz, version, options, profiles)


def _rows(path: Path, table: str, frame: dict[str, Any]) -> dict[str, Row]:
    if "columns" not in frame:  # saved by column, as tables with an index of several levels are
        labels = list(dict.fromkeys(label for column in frame.values() for label in column))
        if len(labels) * len(frame) > MAX_VALUES:
            raise InputError(f"{path}: the table {table:.40} has more than {MAX_VALUES:,} cells.")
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
        row = Row(str(path), f"{table} {index}", dict(zip(columns, map(cell, values), strict=True)), ".")
        if rows.setdefault(index, row) is not row:
            raise row.error("this index is given twice. Reindex the table.")
    return rows
