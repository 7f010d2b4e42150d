"""The slopes of the power flow at a schedule."""

from dataclasses import replace

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.linearised import DEVIATION, OF_FEEDER, Inputs, Slopes, Tangent, deviation_by_step
from tercet_dispatch.solve.linearisation import Linearisation
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import Schedule, replay

NUDGE = 1e-3  # of the problem's base, or of a position


def powers_of(problem: Problem) -> Inputs:
    """Those that can move."""
    return tuple(
        (name, power)
        for name, ratings in problem.ratings.items()
        for power, (low, high) in (("p_kw", ratings[:2]), ("q_kvar", ratings[2:4]))
        if (low < high).any()
    )


def slopes_at(problem: Problem, schedule: Schedule, corner: Corner, positions: Inputs = ()) -> Slopes:
    """With the devices' powers and these positions. On a tree, finite differences hold for an island too."""
    inputs = (*powers_of(problem), *positions)
    if not problem.suits_distflow:
        return Linearisation(problem, inputs, corner).stand_at(schedule).slopes()

    def tables(given: Schedule) -> dict[str, Series]:
        flow = replay(problem, given, corner).flow
        return {DEVIATION: deviation_by_step(np.nan_to_num(flow.voltage))} | {
            name: np.nan_to_num(np.atleast_2d(getattr(flow, name)))
            for name in ("voltage", "current_a", *OF_FEEDER)
        }

    # Steps do not act on each other, so one power flow nudges a set-point in all of them.
    nudges = np.array([NUDGE * (1 if what == "position" else problem.base_kva) for _, what in inputs])
    values, nudged = tables(schedule), []
    for (name, power), nudge in zip(inputs, nudges, strict=True):
        set_points = getattr(schedule, power)
        nudged.append(tables(replace(schedule, **{power: set_points | {name: set_points[name] + nudge}})))
    tangents = {}
    for name, value in values.items():
        moved = np.array([each[name] for each in nudged]).reshape(-1, *value.shape)
        tangents[name] = Tangent(
            value, ((moved - value) / nudges[:, None, None]).transpose(2, 0, 1), np.arange(len(value))
        )
    return Slopes(inputs, schedule.values(inputs), tangents)
