"""Rows of devices and of controls."""

import math
from typing import TypeVar

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.feeder import CONTROL_TYPES, DEVICE_TYPES, Control, Device

MAX_POSITION = 100

Kind = TypeVar("Kind", bound=str)


def read_device(row: Row, bus: str, profile: str | None) -> Device:
    name, kind = row.name("name"), _kind(row, "device", DEVICE_TYPES)
    if kind == "svc" and row.optional("p_max_kw"):
        raise row.error("an svc has no active power. Set p_max_kw to 0.")
    if kind != "bess" and row.optional("capacity_kwh"):
        raise row.error(
            f"capacity_kwh is for a bess, and {name} is a {kind}. Leave it empty, and check that no comma "
            "inside a number has shifted the row."
        )
    if not row.is_set("controllable"):
        return Device(
            name=name,
            type=kind,
            bus=bus,
            p_max_kw=0.0 if kind == "svc" else row.value("p_max_kw"),
            cost_per_kwh=row.optional("cost_per_kwh") or 0.0,
            profile=profile,
            controllable=False,
            q_kvar=row.optional("q_kvar") or 0.0,
        )
    if row.optional("q_kvar"):
        raise row.error(f"q_kvar is for controllable = 0, and {name} is scheduled. Leave it empty.")
    if kind != "dg" and row.optional("p_min_kw"):
        raise row.error(f"p_min_kw is for generators (dg), and {name} is a {kind}. Leave it empty.")
    if profile and kind not in ("pv", "wind"):
        raise row.error(
            f"profile is for pv, wind and controllable = 0, and {name} is a {kind}. Leave it empty."
        )
    p_max_kw = 0.0 if kind == "svc" else row.value("p_max_kw", at_least=0)
    s_max_kva = row.rating("s_max_kva")
    return Device(
        name=name,
        type=kind,
        bus=bus,
        p_max_kw=p_max_kw,
        p_min_kw=row.optional("p_min_kw", 0, min(p_max_kw, s_max_kva or p_max_kw)) or 0.0,
        q_max_kvar=row.value("q_max_kvar", at_least=0),
        s_max_kva=s_max_kva,
        ramp_kw_per_h=row.rating("ramp_kw_per_h"),
        cost_per_kwh=row.optional("cost_per_kwh", 0 if kind == "bess" else -math.inf) or 0.0,
        profile=profile,
        controllable=True,
        **(_storage(row) if kind == "bess" else {}),
    )


def _kind(row: Row, what: str, kinds: tuple[Kind, ...]) -> Kind:
    for kind in kinds:
        if kind == row.text("type").lower():
            return kind
    raise row.error(f"unknown {what} type {row.text('type')!r:.40}. Use one of {', '.join(kinds)}.")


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


def read_control(row: Row, bus: str) -> Control:
    kind = _kind(row, "control", CONTROL_TYPES)
    column, other = ("step_percent", "step_kvar") if kind == "tap" else ("step_kvar", "step_percent")
    if row.optional(other):
        raise row.error(f"a {kind} takes {column}. Leave {other} empty.")
    if not (step := row.value(column)):
        raise row.error(f"{column} is 0, so no position would change anything.")
    lowest = row.whole("position_min", -MAX_POSITION if kind == "tap" else 0, MAX_POSITION)
    highest = row.whole("position_max", lowest, MAX_POSITION)
    if kind == "tap" and (reach := max(-lowest, highest) * abs(step)) > 50:
        raise row.error(f"the furthest position moves the voltage by {reach:g}%. Check step_percent.")
    starts_at_zero = not row.has("position_init") and lowest <= 0 <= highest
    return Control(
        name=row.name("name"),
        type=kind,
        bus=bus,
        step=step / 100 if kind == "tap" else step,
        position_min=lowest,
        position_max=highest,
        position_init=0 if starts_at_zero else row.whole("position_init", lowest, highest),
        max_operations=row.whole("max_operations", at_least=0) if row.has("max_operations") else None,
    )
