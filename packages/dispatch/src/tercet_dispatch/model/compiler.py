"""Turn a problem into the data that `distflow.py` solves, and both into a `model.py` that runs alone."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tercet_dispatch.case import Device, Line, Positions
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.wording import limit_words

WIDTH = 100

_MAIN = """
if __name__ == "__main__":
    solution = solve(PROBLEM)
    print("status:", solution["status"])
    print("objective:", solution["objective"])
    for device, p_kw in solution["p_kw"].items():
        print(device, "p_kw", [round(kw, 1) for kw in p_kw])
        print(device, "q_kvar", [round(kvar, 1) for kvar in solution["q_kvar"][device]])
    raise SystemExit(solution["status"] not in SOLVED)
"""


def compile_problem(
    problem: Problem, position: Positions | None = None, *, exact: bool, fast: bool = True
) -> dict[str, Any]:
    """A control with no `position` stays where it is."""
    case, position = problem.case, problem.positions(position)
    named = {name for limit in problem.limits if limit.rule.of for name, _ in limit.points}
    # A device that is out leaves the model, unless a rule names it: then it stays, unable to move.
    idle = [
        replace(device, p_min_kw=0.0, p_max_kw=0.0, q_max_kvar=0.0)
        for device in case.devices
        if device.name in problem.unavailable & named
    ]
    return {
        "objective": problem.spec.objective,
        "exact": exact,
        "fast": fast,
        "limits": [entry for limit in problem.limits for entry in _limit_entries(problem, limit)],
        "base_kva": base_kva(problem),
        "hours": problem.hours,
        "times": list(problem.times),
        "price": problem.profile("price").tolist(),
        "devices": [_device_entry(problem, device) for device in (*problem.available, *idle)],
        "controls": [
            {
                "name": c.name,
                "type": c.type,
                "bus": c.bus,
                "step": c.step,
                "position": position[c.name].tolist(),
            }
            for c in problem.controls
        ],
        "sources": dict(case.sources),
        "loads": [
            {
                "profile": problem.profile("load", column).tolist(),
                "nominal": {
                    bus: (s.real, s.imag) for bus, s in zip(case.buses, kva.tolist(), strict=True) if s
                },
            }
            for column, kva in case.load_kva_by_profile.items()
        ],
        "shunts": {bus: (kva.real, kva.imag) for bus, kva in case.shunt_kva.items()},
        "bus_kv": {bus: case.kv(bus) for bus in case.buses},
        "lines": {line.name: _line_entry(line) for line in case.lines},
    }


def base_kva(problem: Problem) -> float:
    load_kva = np.hypot(problem.case.load_kw, problem.case.load_kvar).sum()
    largest_device = max((d.rating_kva for d in problem.available), default=0)
    return float(f"{max(load_kva / 4, largest_device / 4, 1):.1g}")


def _device_entry(problem: Problem, device: Device) -> dict[str, Any]:
    entry = {key: value for key, value in asdict(device).items() if key not in ("profile", "q_kvar")}
    if not device.controllable:
        entry["forecast_kvar"] = problem.forecast_kvar(device).tolist()
    entry["stopped"] = np.flatnonzero(~problem.is_running(device)).tolist() if device.p_min_kw else []
    has_forecast = device.follows_weather or not device.controllable
    return entry | ({"forecast_kw": problem.forecast_kw(device).tolist()} if has_forecast else {})


def _line_entry(line: Line) -> dict[str, Any]:
    entry = {"from": line.from_bus, "to": line.to_bus, "r_ohm": line.r_ohm, "x_ohm": line.x_ohm}
    usual = {"g_us": 0, "b_us": 0, "ratio": 1}
    return entry | {key: getattr(line, key) for key, value in usual.items() if getattr(line, key) != value}


def _limit_entries(problem: Problem, limit: Limit) -> Iterator[dict[str, Any]]:
    for names, steps in limit.blocks:
        unbroken = steps[-1] - steps[0] + 1 == len(steps)
        yield {
            "says": limit_words(limit, problem.case),
            "quantity": limit.rule.quantity,
            "side": limit.side,
            "value": limit.value,
            "of": names,
            "steps": range(steps[0], steps[-1] + 1) if unbroken else steps.tolist(),
        }


def standalone_source(data: dict[str, Any]) -> str:
    """Names reach the file only as Python literals, so they stay text."""
    code = Path(__file__).with_name("distflow.py").read_text(encoding="utf-8")
    heading = (
        "# The problem. Nominal loads and shunts are (kW, kvar), drawn; a series has one value per step."
    )
    with np.printoptions(legacy="1.25"):  # writes NumPy's numbers as Python's
        return f"{code}\n\n{heading}\n\nPROBLEM = {_literal(data)}\n{_MAIN}"


def _literal(value: Any, indent: str = "") -> str:
    """One line if it fits. Otherwise an item to a line, or as many as fit where all are short."""
    if len(indent + (text := repr(value))) <= WIDTH or not isinstance(value, list | dict):
        return text
    inner = indent + "    "
    if isinstance(value, dict):
        items = [f"{key!r}: {_literal(item, inner)}," for key, item in value.items()]
    else:
        items = [f"{_literal(item, inner)}," for item in value]
    if (each_line := WIDTH // (max(map(len, items)) + 1)) > 1:
        items = [" ".join(items[first : first + each_line]) for first in range(0, len(items), each_line)]
    return "".join([text[0], *(f"\n{inner}{item}" for item in items), f"\n{indent}{text[-1]}"])
