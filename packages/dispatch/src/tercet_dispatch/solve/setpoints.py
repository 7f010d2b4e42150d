"""A solver's numbers as the schedule that is checked and then written, digit for digit."""

import math
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Positions
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Operation, Schedule, replay


def carry_out(
    problem: Problem, set_points: dict[str, Any], position: Positions | None = None
) -> Operation | None:
    """Replay `p_kw` and `q_kvar`; devices that they leave out are off. None if the voltage collapses."""
    decimals = _decimals(problem)
    off = np.zeros(len(problem.times))
    p_kw, q_kvar = (
        {d.name: np.round(set_points[key].get(d.name, off), decimals) + 0.0 for d in problem.case.devices}
        for key in ("p_kw", "q_kvar")
    )
    operation = replay(problem, Schedule(problem.times, p_kw, q_kvar, position or {}))
    return None if operation.collapsed else operation


def _decimals(problem: Problem) -> int:
    """Watts, or finer where rounding would show in the level of a small store."""
    smallest_kwh = min((d.stores_kwh for d in problem.available if d.stores_kwh), default=1000)
    return max(3, 6 - math.floor(math.log10(smallest_kwh)))
