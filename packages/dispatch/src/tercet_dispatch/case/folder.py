"""Load a case folder, and check all of it at the door."""

import logging
import re
from collections.abc import Mapping
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tercet_core import InputError
from tercet_core.errors import describe, suggest
from tercet_core.files import read_toml
from tercet_dispatch.case.feeder import DEVICE_TYPES, Case, Device, Line
from tercet_dispatch.case.table import Row, read_table
from tercet_dispatch.case.topology import radial_order
from tercet_dispatch.clock import DAY, clock, parse_clock

log = logging.getLogger("tercet.dispatch")

DATA = Path(str(resources.files("tercet_dispatch_data") / "cases")).parent
BUNDLED = ("valley", "railway", "business")

_SWITCH_STATES = {"": True, "1": True, "true": True, "yes": True, "closed": True,
                  "0": False, "false": False, "no": False, "open": False}  # fmt: skip
_DEVICE_COLUMNS = ("name", "type", "bus", "p_max_kw", "q_max_kvar", "s_max_kva", "capacity_kwh",
                   "soc_min", "soc_max", "soc_init", "efficiency", "cost_per_kwh")  # fmt: skip
_DATE_FIRST = re.compile(r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}),?[ T](.+)")


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    format: Literal[1]
    name: str
    base_kv: float = Field(gt=0, le=1200)
    slack_bus: str
    slack_voltage: float = Field(ge=0.5, le=1.5)
    voltage_min: float = Field(0.95, ge=0.5, le=1.5)
    voltage_max: float = Field(1.05, ge=0.5, le=1.5)

    @model_validator(mode="after")
    def _band_is_in_order(self) -> Self:
        if self.voltage_min > self.voltage_max:
            raise ValueError(f"voltage_min {self.voltage_min} is above voltage_max {self.voltage_max}")
        return self


def load_case(name_or_path: str | Path) -> Case:
    """A bundled case by name, or a case folder. Raises `InputError`, naming file, row and cause."""
    folder = _locate(name_or_path)
    try:
        settings = _Settings.model_validate(read_toml(folder / "case.toml"))
    except ValidationError as error:
        raise InputError(f"{folder / 'case.toml'}: {describe(error)}.") from None
    buses = _by_name(read_table(folder / "buses.csv", ("bus", "p_kw", "q_kvar")), "bus")
    slack_bus = _plain_name(settings.slack_bus)
    if slack_bus not in buses:
        raise InputError(
            f"{folder / 'case.toml'}: slack_bus {slack_bus!r} is not in buses.csv. "
            + suggest(slack_bus, buses)
        )
    return Case(
        **settings.model_dump(exclude={"format", "slack_bus"}),
        folder=folder,
        slack_bus=slack_bus,
        buses=tuple(buses),
        load_kw=np.array([row.value("p_kw") for row in buses.values()]),
        load_kvar=np.array([row.value("q_kvar") for row in buses.values()]),
        lines=radial_order(_closed_lines(folder / "lines.csv", buses), buses, slack_bus),
        devices=_devices(folder / "devices.csv", buses),
        **_profiles(folder / "profiles.csv"),
    )


def _locate(name_or_path: str | Path) -> Path:
    folder = Path(name_or_path).expanduser()
    if isinstance(name_or_path, str) and name_or_path in BUNDLED:
        if not (folder / "case.toml").exists():
            return DATA / "cases" / name_or_path
        log.warning("Using the folder ./%s, not the bundled case of that name.", name_or_path)
    if folder.name == "case.toml" and folder.is_file():
        return folder.parent
    if not folder.is_dir():
        raise InputError(f"{folder}: neither a case folder nor a bundled case ({', '.join(BUNDLED)}).")
    return folder


def _plain_name(text: str) -> str:
    """Spreadsheets turn bus 1 into 1.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def _by_name(rows: list[Row], column: str) -> dict[str, Row]:
    named: dict[str, Row] = {}
    for row in rows:
        name = _plain_name(row.text(column))
        if name in named:
            raise row.error(f"duplicate {column} {name!r}, already in row {named[name].number}. Rename one.")
        named[name] = row
    return named


def _bus(row: Row, column: str, buses: Mapping[str, Row]) -> str:
    bus = _plain_name(row.text(column))
    if bus not in buses:
        raise row.error(f"unknown bus {bus!r} in {column}: it is not in buses.csv. {suggest(bus, buses)}")
    return bus


def _closed_lines(path: Path, buses: Mapping[str, Row]) -> list[tuple[Row, Line]]:
    lines = []
    for row in read_table(path, ("from_bus", "to_bus", "r_ohm", "x_ohm"), ("closed", "max_a")):
        ends = _bus(row, "from_bus", buses), _bus(row, "to_bus", buses)
        line = Line(*ends, row.value("r_ohm", at_least=0), row.value("x_ohm"), _rating(row, "max_a"))
        state = _plain_name(row.cells.get("closed", "")).lower()
        if state not in _SWITCH_STATES:
            raise row.error(f"closed is {state!r:.40}, but must be 1 or 0.")
        if _SWITCH_STATES[state]:
            lines.append((row, line))
    if not lines:
        raise InputError(f"{path}: has no closed line. A feeder needs at least one.")
    return lines


def _rating(row: Row, column: str) -> float | None:
    rating = row.optional(column, at_least=0)
    if rating == 0:  # some tools write 0 for "no limit", others mean it
        raise row.error(f"{column} is 0. Give a rating above 0, or leave it empty for no limit.")
    return rating


def _devices(path: Path, buses: Mapping[str, Row]) -> tuple[Device, ...]:
    rows = _by_name(read_table(path, _DEVICE_COLUMNS, ("p_min_kw", "ramp_kw_per_h")), "name")
    devices = tuple(_device(name, row, buses) for name, row in rows.items())
    for device in devices:
        if device.name in DEVICE_TYPES and {d for d in devices if d.type == device.name} != {device}:
            raise rows[device.name].error(f"the name {device.name!r} also means a type of device. Rename it.")
    return devices


def _device(name: str, row: Row, buses: Mapping[str, Row]) -> Device:
    kind = next((kind for kind in DEVICE_TYPES if kind == row.text("type").lower()), None)
    if kind is None:
        raise row.error(f"unknown device type {row.text('type')!r}. Use one of {', '.join(DEVICE_TYPES)}.")
    if kind == "svc" and row.optional("p_max_kw"):
        raise row.error("an svc has no active power. Set p_max_kw to 0.")
    if kind != "dg" and row.optional("p_min_kw"):
        raise row.error(f"p_min_kw is for generators (dg), and {name} is a {kind}. Leave it empty.")
    if kind == "dg" and row.optional("cost_per_kwh") is None:
        log.warning("%s, row %d: %s has no cost_per_kwh, so it runs for free.", row.path, row.number, name)
    p_max_kw = 0.0 if kind == "svc" else row.value("p_max_kw", at_least=0)
    s_max_kva = _rating(row, "s_max_kva")
    return Device(
        name=name,
        type=kind,
        bus=_bus(row, "bus", buses),
        p_max_kw=p_max_kw,
        p_min_kw=row.optional("p_min_kw", 0, min(p_max_kw, s_max_kva or p_max_kw)) or 0.0,
        q_max_kvar=row.value("q_max_kvar", at_least=0),
        s_max_kva=s_max_kva,
        ramp_kw_per_h=_rating(row, "ramp_kw_per_h"),
        cost_per_kwh=row.optional("cost_per_kwh") or 0.0,
        **(_storage(row) if kind == "bess" else {}),
    )


def _storage(row: Row) -> dict[str, float]:
    soc_min, soc_max = row.value("soc_min", 0, 1), row.value("soc_max", 0, 1)
    if soc_min > soc_max:
        raise row.error(f"soc_min {soc_min:g} is above soc_max {soc_max:g}.")
    return {
        "capacity_kwh": row.value("capacity_kwh", at_least=0.001),
        "soc_min": soc_min,
        "soc_max": soc_max,
        "soc_init": row.value("soc_init", soc_min, soc_max),
        "efficiency": row.value("efficiency", 0.01, 1),
    }


def _profiles(path: Path) -> dict[str, Any]:
    rows = read_table(path, ("time", "load", "pv", "price"))
    if not rows:
        raise InputError(f"{path}: has no rows. It needs one for each time step.")
    starts = [_start(row, rows[0]) for row in rows]
    step = starts[1] - starts[0] if len(rows) > 1 else min(60, DAY - starts[0])
    if len(rows) == 1:
        log.warning("%s: has one row, which is taken to last %d minutes.", path, step)
    for row, (before, start) in zip(rows[1:], pairwise(starts), strict=True):
        if start <= before:
            raise row.error(
                f"time {clock(start)} does not come after {clock(before)}. List one day, in order."
            )
        if start - before != step:
            raise row.error(
                f"uneven time steps: {clock(start)} comes {start - before} minutes after {clock(before)}, "
                f"but the first step lasts {step}."
            )
    profiles = {
        "load": np.array([row.value("load", at_least=0) for row in rows]),
        "pv": np.array([row.value("pv", 0, 1.5) for row in rows]),
        "price": np.array([row.value("price") for row in rows]),
    }
    return {"starts": tuple(starts), "step_minutes": step, "profiles": profiles}


def _start(row: Row, first: Row) -> int:
    def date_and_time(of: Row) -> tuple[str, str]:
        match = _DATE_FIRST.fullmatch(of.text("time"))
        return (match[1], match[2]) if match else ("", of.text("time"))

    date, time = date_and_time(row)
    if date != date_and_time(first)[0]:
        raise row.error(f"time {row.text('time')!r} is not on the first row's day. A case covers one day.")
    try:
        start = parse_clock(time)
    except ValueError as error:
        raise row.error(f"time {error}.") from None
    if start == DAY:
        raise row.error("time is the start of a step, so the day's last cannot be 24:00. Begin at 00:00.")
    return start
