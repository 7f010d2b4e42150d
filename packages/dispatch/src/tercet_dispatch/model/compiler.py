"""Turn a problem into the data that `distflow.py` solves, and both into a `model.py` that runs alone."""

import pprint
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.wording import limit_words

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


def compile_problem(problem: Problem, *, exact: bool, fast: bool = True) -> dict[str, Any]:
    case = problem.case
    named = {name for limit in problem.limits if limit.rule.of for name, _ in limit.points}
    # A device that is out leaves the model, unless a rule names it: then it stays, unable to move.
    idle = [
        replace(device, p_min_kw=0.0, p_max_kw=0.0, q_max_kvar=0.0)
        for device in case.devices
        if device.name in problem.unavailable & named
    ]
    load_kva = np.hypot(case.load_kw, case.load_kvar).sum()
    largest_device = max((max(d.p_max_kw, d.q_max_kvar) for d in problem.available), default=0)
    return {
        "objective": problem.spec.objective,
        "exact": exact,
        "fast": fast,
        "limits": [entry for limit in problem.limits for entry in limit_entries(problem, limit)],
        "base_kva": float(f"{max(load_kva / 4, largest_device / 4, 1):.1g}"),
        "base_kv": case.base_kv,
        "slack_bus": case.slack_bus,
        "slack_voltage": case.slack_voltage,
        "hours": problem.hours,
        "times": list(problem.times),
        "load": problem.profile("load").tolist(),
        "pv": problem.profile("pv").tolist(),
        "price": problem.profile("price").tolist(),
        "devices": [asdict(device) for device in (*problem.available, *idle)],
        "buses": {
            bus: (float(kw), float(kvar))
            for bus, kw, kvar in zip(case.buses, case.load_kw, case.load_kvar, strict=True)
        },
        "lines": {
            line.name: {"from": line.from_bus, "to": line.to_bus, "r_ohm": line.r_ohm, "x_ohm": line.x_ohm}
            for line in case.lines
        },
    }


def limit_entries(problem: Problem, limit: Limit) -> Iterator[dict[str, Any]]:
    names_by_steps = defaultdict(list)
    for name, steps in limit.points:
        names_by_steps[steps].append(name)
    for steps, names in names_by_steps.items():
        unbroken = steps[-1] - steps[0] + 1 == len(steps)
        yield {
            "says": limit_words(limit, problem.case),
            "quantity": limit.rule.quantity,
            "side": limit.side,
            "value": limit.value,
            "of": names,
            "steps": range(steps[0], steps[-1] + 1) if unbroken else list(steps),
        }


def standalone_source(data: dict[str, Any]) -> str:
    """Names reach the file only as Python literals, so they stay text."""
    code = Path(__file__).with_name("distflow.py").read_text(encoding="utf-8")
    heading = "# The problem. Buses give nominal (kW, kvar); load, pv and price give one value per step."
    entries = "".join(f"    {key!r}: {_literal(value)},\n" for key, value in data.items())
    return f"{code}\n\n{heading}\n\nPROBLEM = {{\n{entries}}}\n{_MAIN}"


def _literal(value: Any) -> str:
    text = pprint.pformat(value, width=100, compact=True, sort_dicts=False)
    if "\n" not in text or not isinstance(value, list | dict):
        return repr(value)
    return f"{text[0]}\n{textwrap.indent(' ' + text[1:-1], ' ' * 7)},\n    {text[-1]}"
