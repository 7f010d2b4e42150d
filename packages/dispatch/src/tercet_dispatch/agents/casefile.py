"""`case.json`: the case as a model-written program sees it."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from tercet_dispatch.case import Case, Positions, Series
from tercet_dispatch.spec import Problem

_SETTINGS = ("name", "base_kv", "slack_bus", "slack_voltage", "voltage_min", "voltage_max", "step_minutes")


def is_plain(case: Case) -> bool:
    """One day, source and voltage level, with series impedances alone and the three usual profiles."""
    return not (
        case.days > 1
        or case.other_sources
        or case.shunt_kva
        or case.controls
        or len(case.load_kva_by_profile) > 1
        or any(kv != case.base_kv for kv in case.bus_kv.values())
        or any(line.b_us or line.g_us or line.ratio != 1 for line in case.lines)
        or any(device.profile or device.type == "wind" for device in case.devices)
    )


def case_json(problem: Problem, position: Positions) -> str:
    """Outages and scaling are left for the program to apply, and so is the window of a plain case."""
    case = problem.case
    buses = zip(case.buses, case.load_kw.tolist(), case.load_kvar.tolist(), strict=True)
    data = {
        "format": 1,
        **{name: getattr(case, name) for name in _SETTINGS},
        "times": [case.time_label(start) for start in case.starts],
        **{name: case.profiles[name] for name in ("load", "pv", "price")},
        "buses": [{"bus": bus, "p_kw": kw, "q_kvar": kvar} for bus, kw, kvar in buses],
        "lines": [{"name": line.name, **_without(line, "b_us", "g_us", "ratio")} for line in case.lines],
        "devices": [_without(device, "profile", "controllable", "q_kvar") for device in case.devices],
    }
    return json.dumps(
        data if is_plain(case) else _extended(data, problem, position), default=np.ndarray.tolist
    )


def _extended(data: dict[str, Any], problem: Problem, position: Positions) -> dict[str, Any]:
    case = problem.case
    profiles = {name: values[problem.planned] for name, values in case.profiles.items()}

    def moved(kind: str, bus: str) -> Series:
        there = (
            c.step * position[c.name].astype(float) for c in case.controls if (c.type, c.bus) == (kind, bus)
        )
        return sum(there, np.zeros(len(problem.starts)))

    for index, (entry, bus) in enumerate(zip(data["buses"], case.buses, strict=True)):
        parts = ((name, kva[index]) for name, kva in case.load_kva_by_profile.items())
        shunt = case.shunt_kva.get(bus, 0j)
        entry["loads"] = [{"p_kw": s.real, "q_kvar": s.imag, "profile": name} for name, s in parts if s]
        entry |= {
            "kv": case.kv(bus),
            "shunt_kw": shunt.real,
            "shunt_kvar": shunt.imag - moved("capacitor", bus),
        }
    for entry, line in zip(data["lines"], case.lines, strict=True):
        entry |= {"b_us": line.b_us, "g_us": line.g_us, "ratio": line.ratio * (1 - moved("tap", line.to_bus))}
    for entry, device in zip(data["devices"], case.devices, strict=True):
        entry["profile"] = (device.profile or device.type) if device.follows_weather else None
    return data | {
        "times": problem.times,
        "day": problem.day,
        **{name: profiles[name] for name in ("load", "pv", "price")},
        "profiles": profiles,
        "sources": {bus: pu * (1 + moved("tap", bus)) for bus, pu in case.sources.items()},
    }


def _without(record: Any, *names: str) -> dict[str, Any]:
    return {name: value for name, value in asdict(record).items() if name not in names}
