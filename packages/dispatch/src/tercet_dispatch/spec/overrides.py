"""A case with what a spec sets. New values are read, and so checked, as the case's own rows are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest, validated
from tercet_dispatch.arrays import Indices
from tercet_dispatch.case import Case, Control, Line
from tercet_dispatch.case.branches import read_line
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import FORMAT, Settings
from tercet_dispatch.case.equipment import read_control, read_device
from tercet_dispatch.case.feeder import IMPORT_LIMITS, by_any_name
from tercet_dispatch.case.layout import FLAG_COLUMNS, TABLES, column_name
from tercet_dispatch.case.topology import Place, in_order, open_ended_kva, turned
from tercet_dispatch.devices import KINDS, Device, Uncontrollable
from tercet_dispatch.spec.horizon import Horizon
from tercet_dispatch.spec.schema import Change, Spec

CASE = "case"
TO_JOIN = "Close a tie for that time"
TIMED_SETTINGS = ("voltage_min", "voltage_max")
SETTINGS = (*TIMED_SETTINGS, "slack_voltage", "demand_charge", "peak_so_far_kw", "co2_kg_per_kwh", "currency",
            *IMPORT_LIMITS, "import_cost_per_kw2h", "import_cost_tiers", "fixed_cost_per_h")  # fmt: skip
LINE_COLUMNS = (
    "r_ohm",
    "x_ohm",
    *(column for column in TABLES["lines"].optional if column not in ("name", "switchable", "open_at")),
)
SWITCH_COLUMNS = ("closed", "max_a")  # all that can be set where an engine holds the impedances
CONTROL_COLUMNS = ("position_min", "position_max", *TABLES["controls"].optional)

Changes = Sequence[tuple[str, Change]]


class Period(NamedTuple):
    """Steps in which the same changes hold. They need not follow each other."""

    steps: Indices
    case: Case


def periods(plan: Horizon, spec: Spec) -> tuple[Case, tuple[Period, ...]]:
    """The case with the changes that hold throughout, and then with each set of timed ones too."""
    every = [(word, change) for word, changes in spec.set.items() for change in changes]
    timed = [(word, change) for word, change in every if change.window or change.days]
    case = _changed(plan.case, [pair for pair in every if pair not in timed])
    for word, change in timed:
        plan.require_steps(change, f"set.{word}")
    island = [spec.island] if spec.island else []
    holds = np.array(
        [np.ones(plan.steps), *map(plan.during, [*(change for _, change in timed), *island])], dtype=bool
    )
    patterns, pattern_of = np.unique(holds, axis=1, return_inverse=True)
    found = []
    for number, pattern in enumerate(patterns.T):
        steps = np.flatnonzero(pattern_of == number)
        try:
            found.append(
                Period(steps, _changed(case, [p for p, on in zip(timed, pattern[1:], strict=False) if on]))
            )
        except InputError as error:
            raise InputError(f"at {plan.times[steps[0]]}, {error}") from None
    return case, tuple(found)


def _changed(case: Case, changes: Changes) -> Case:
    if not changes:
        return case
    units: dict[str, Any] = {unit.name: unit for unit in case.units}
    values: dict[str, dict[str, Any]] = {}
    settings: dict[str, Any] = {}
    lines = []
    for word, change in sorted(changes, key=lambda pair: pair[0] in units):  # a name outranks its type
        is_timed = bool(change.window or change.days)
        called = case.units_called(word)
        for unit in called:
            _require_columns(word, change, *_columns_of(unit), is_timed)
            values[unit.name] = values.get(unit.name, {}) | change.values
        if not called and word == CASE:
            known = [key for key in SETTINGS if not (case.owner and key == "slack_voltage")]
            _require_columns(word, change, known, TIMED_SETTINGS, is_timed)
            settings |= change.values
        elif not called:
            lines.append((word, change))
    units |= {name: _unit(case, units[name], new) for name, new in values.items()}
    devices, controls = (tuple(units[unit.name] for unit in some) for some in (case.devices, case.controls))
    case = replace(case, devices=devices, controls=controls, **_settings(case, settings))
    return _switched(case, lines) if lines else case


def _columns_of(unit: Device | Control) -> tuple[Collection[str], Collection[str]]:
    """Those that can be set, and those that can be set for a window."""
    if isinstance(unit, Control):
        return CONTROL_COLUMNS, ()
    fields = {**KINDS[unit.type].model_fields, **Uncontrollable.model_fields, "controllable": None}
    return [*fields][2:], unit.timed


def _require_columns(
    word: str, change: Change, known: Collection[str], timed: Collection[str], is_timed: bool
) -> None:
    for column in change.values:
        if column not in known:
            raise InputError(f"set.{word}: has no {column!r:.40} to set. {suggest(column, known)}")
        if isinstance(change.values[column], bool) and column not in FLAG_COLUMNS:
            raise InputError(f"set.{word}: {column} cannot be true or false. Give its value.")
        if is_timed and column not in timed:
            some = (
                f"For a window, set {', '.join(timed)}, or write a rule."
                if timed
                else "Leave its window out."
            )
            raise InputError(f"set.{word}: {column} holds for the whole plan. {some}")


def _row(word: str, cells: Mapping[str, Any]) -> Row:
    plain = {
        column: value if isinstance(value, str) else float(value)
        for column, value in cells.items()
        if value is not None
    }
    return Row("set", word, plain)


def _unit(case: Case, unit: Device | Control, values: dict[str, Any]) -> Device | Control:
    if isinstance(unit, Control):
        step = {"step_percent": 100 * unit.step} if unit.type == "tap" else {"step_kvar": unit.step}
        planned = {"automatic": False} if "max_operations" in values else {}
        row = _row(unit.name, vars(unit) | step | planned | values)
        if case.owner and values.keys() & step.keys():
            raise row.error(f"its step is that of the {case.owner.engine} network. Change it there.")
        if (control := read_control(row, unit.bus)).automatic and not case.phased:
            raise row.error("automatic is for a control that an OpenDSS network runs itself.")
        return control
    row = _row(unit.name, unit.model_dump(exclude_unset=True) | {"controllable": unit.controllable} | values)
    if not case.buses_called(bus := row.name("bus")):
        raise row.error(f"unknown bus {bus!r}. {suggest(bus, case.buses)}")
    device = read_device(row, bus, column_name(row.name("profile")) if row.has("profile") else None)
    if device.column not in (None, *case.profiles):
        raise row.error(
            f"{case.name} uses no profile {device.column!r}. {suggest(device.column or '', case.profiles)}"
        )
    if unused := [c for c in values if row.has(c) and c not in (*type(device).model_fields, "controllable")]:
        raise row.error(f"{unused[0]} is not read where controllable is {int(device.controllable)}.")
    return device


def _settings(case: Case, values: dict[str, Any]) -> dict[str, Any]:
    if not values:
        return {}
    now = {key: getattr(case, key) for key in (*SETTINGS, "name", "base_kv", "slack_bus")}
    return validated(Settings, {"format": FORMAT, **now, **values}, f"set.{CASE}").model_dump(
        include={*values}
    )


def _switched(case: Case, changes: Changes) -> Case:
    lines = {
        k.label or k.ends: (k, is_open)
        for is_open in (True, False)
        for k in (case.open_lines if is_open else case.lines)
    }
    by_name = by_any_name([line for line, _ in lines.values()])
    for word, change in changes:
        if (named := by_name.get(word.lower() if case.phased else word)) is None:
            known = [CASE, *(unit.name for unit in case.units), *(line.name for line, _ in lines.values())]
            raise InputError(
                f"set: {case.name} has no device, line or control {word!r:.40}. {suggest(word, known)}"
            )
        columns = SWITCH_COLUMNS if case.owner else LINE_COLUMNS
        _require_columns(word, change, columns, columns, is_timed=False)
        line, is_open = lines.pop(key := named.label or named.ends)
        line = line if line.label or line.name == word else turned(line, case.kv)
        row = _row(word, vars(line) | {"tap_ratio": line.ratio, "closed": not is_open} | change.values)
        for column in change.values.keys() & {"r_ohm", "g_us"}:
            row.optional(column, at_least=0)
        given = read_line(row, line.from_bus, line.to_bus, {bus: case.kv(bus) for bus in line.ends})
        lines[key] = replace(given, label=line.label), not row.is_set("closed")
    place = _row(", ".join(dict.fromkeys(word for word, _ in changes)), {})
    closed = [line for line, is_open in lines.values() if not is_open]
    return with_lines(case, closed, [line for line, is_open in lines.values() if is_open], place)


def with_lines(case: Case, lines: Sequence[Line], open_lines: Sequence[Line], place: Place) -> Case:
    """Closed lines are put in order afresh, since power may now flow the other way along some."""
    if case.phased:
        case = replace(case, lines=tuple(lines), open_lines=tuple(open_lines))
        is_supplied = case.circuit.is_supplied()
        if dark := [place for place, node in case.circuit.places.items() if not is_supplied[node]]:
            raise place.error(f"this leaves {len(dark)} nodes without supply, such as {dark[0]}. {TO_JOIN}.")
        return case
    buses = dict.fromkeys(case.buses, place)
    closed, loops = in_order(
        [(place, line) for line in lines], buses, *case.sources, kv=case.kv, to_join=TO_JOIN
    )
    for tap in case.controls_called("tap"):
        before, after = (_feeding(some, tap.bus) for some in (case.lines, closed))
        if before != after:
            raise place.error(
                f"this changes or turns the line on which {tap.name} stands, which cannot be planned."
            )
    was, now = (open_ended_kva(some, case.kv) for some in (case.open_lines, open_lines))
    shunt_kva = case.shunt_kva | {
        b: case.shunt_kva.get(b, 0) + now.get(b, 0) - was.get(b, 0) for b in was | now
    }
    return replace(case, lines=closed, loops=loops, open_lines=tuple(open_lines), shunt_kva=shunt_kva)


def _feeding(lines: Sequence[Line], bus: str) -> list[tuple[str, float]]:
    return [(line.from_bus, round(line.ratio, 9)) for line in lines if line.to_bus == bus]
