"""The slopes of the power flow at a schedule, by finite differences."""

from dataclasses import replace

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.linearised import Slopes
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import Schedule, replay

NUDGE = 1e-3  # of the problem's base
QUANTITIES = ("voltage", "current_a", "import_kw", "import_kvar", "loss_kw")


def slopes_at(problem: Problem, schedule: Schedule, corner: Corner) -> Slopes:
    """Steps do not act on each other, so one power flow nudges a set-point in all of them."""

    def tables(given: Schedule) -> list[Series]:
        flow = replay(problem, given, corner).flow
        return [np.nan_to_num(np.atleast_2d(getattr(flow, name))) for name in QUANTITIES]

    inputs = tuple(
        (name, power)
        for name, ratings in problem.ratings.items()
        for power, (low, high) in (("p_kw", ratings[:2]), ("q_kvar", ratings[2:4]))
        if (low < high).any() or (power == "p_kw" and name == problem.case.devices[0].name)
    )
    nudge, values, nudged = NUDGE * problem.base_kva, tables(schedule), []
    for name, power in inputs:
        set_points = getattr(schedule, power)
        nudged.append(tables(replace(schedule, **{power: set_points | {name: set_points[name] + nudge}})))
    slopes = [(np.array(moved) - value) / nudge for value, *moved in zip(values, *nudged, strict=True)]
    at = np.array([getattr(schedule, power)[name] for name, power in inputs])
    return Slopes(
        inputs, at, dict(zip(QUANTITIES, values, strict=True)), dict(zip(QUANTITIES, slopes, strict=True))
    )
