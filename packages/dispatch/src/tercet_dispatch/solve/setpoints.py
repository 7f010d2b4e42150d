"""A solver's numbers as the schedule that is checked and then written, digit for digit."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Flags, Positions, Series
from tercet_dispatch.devices import Device
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Operation, Schedule, replay

NOISE, MOST_NOISE = 2e-5, 0.01  # of a rating, and in kW or kvar


def carry_out(
    problem: Problem,
    set_points: dict[str, Any],
    position: Positions | None = None,
    on: dict[str, Flags] | None = None,
) -> Operation | None:
    """Replay `p_kw` and `q_kvar`; devices that they leave out are off. None if the voltage collapses."""
    decimals, off = _decimals(problem), np.zeros(problem.steps)

    def written(device: Device, values: Series) -> Series:
        noise = (
            min(NOISE * device.rating_kva, MOST_NOISE) if device.has("on") else 0
        )  # would count as running
        return np.where(np.abs(values) < noise, 0.0, np.round(values, decimals)) + 0.0

    p_kw, q_kvar = (
        {d.name: written(d, set_points[key].get(d.name, off)) for d in problem.case.devices}
        for key in ("p_kw", "q_kvar")
    )
    operation = replay(
        problem, Schedule(problem.times, p_kw, q_kvar, position or {}, on or {}, set_points.get("added"))
    )
    running = {name: x["on"] > 0 for name, x in operation.devices.items() if "on" in x}
    return (
        None if operation.collapsed else replace(operation, schedule=replace(operation.schedule, on=running))
    )


def _decimals(problem: Problem) -> int:
    """Watts, or finer where rounding would add up in a store's level: a small one's, or over many days."""
    smallest_kwh = min((d.stores_kwh for d in problem.available if d.stores_kwh), default=1000)
    days = max(problem.steps * problem.hours / 25, 1)
    return max(3, 6 - math.floor(math.log10(min(smallest_kwh, 1000) / days)))
