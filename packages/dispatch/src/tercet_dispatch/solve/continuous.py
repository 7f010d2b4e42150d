"""Solve the vectorised model once, with each tap and capacitor held at or between given positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tercet_dispatch.case import Series
from tercet_dispatch.check import Operation, check
from tercet_dispatch.model.distflow import RETRIES, WASTE
from tercet_dispatch.model.goals import Goal
from tercet_dispatch.model.program import Terms
from tercet_dispatch.model.vectorised import Model, Ranges, build, gain
from tercet_dispatch.solve.interior import Optimum, minimise
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Problem

Aim = Callable[[Model], Goal]  # adds the limits, and says what to minimise


@dataclass(frozen=True)
class Point:
    """`value` and `bound` are in the goal's units."""

    operation: Operation | None  # with positions rounded; None if the voltage then collapses
    position: dict[str, Series]
    value: float
    bound: float
    pulls: dict[int, float]  # how hard each of the goal's watched limits holds the point back

    @cached_property
    def passes(self) -> bool:
        return self.operation is not None and check(self.operation).passed


def optimise(problem: Problem, ranges: Ranges, aim: Aim, *, exact: bool = True) -> Point | None:
    """Where a battery of the exact model charges and discharges at once, the lesser flow is priced out."""
    m = build(problem, ranges, exact=exact)
    goal = aim(m)
    if (first := minimise(m.program, goal)) is None:
        return None
    optimum, penalty = first, 0.0
    for price, _ in RETRIES if exact else ():
        if _wasted_share(m, optimum.x) < WASTE:
            break
        lesser: Terms = [
            (np.where(optimum.x[charge] < optimum.x[m.discharge[name]], charge, m.discharge[name]), price)
            for name, charge in m.charge.items()
        ]
        if (again := minimise(m.program, replace(goal, terms=[*goal.terms, *lesser]))) is not None:
            optimum, penalty = again, float(m.program.vector(lesser) @ again.x)
    position = _positions(m, ranges, optimum)
    set_points = {
        key: {name: optimum.x[variables] * m.base_kva for name, variables in by_name.items()}
        for key, by_name in (("p_kw", m.p), ("q_kvar", m.q))
    }
    return Point(
        operation=carry_out(
            problem, set_points, {name: at.round().astype(int) for name, at in position.items()}
        ),
        position=position,
        value=float(goal.in_units(optimum.value - penalty)),
        bound=float(goal.in_units(first.bound)),
        pulls={index: float(optimum.multipliers[rows].sum()) for index, rows in goal.watched.items()},
    )


def _wasted_share(m: Model, x: Series) -> float:
    """The most that any battery's level is understated by charging and discharging at once."""
    shares = [0.0]
    for battery in (device for device in m.problem.available if device.has_level):
        overlap = np.minimum(x[m.charge[battery.name]], x[m.discharge[battery.name]]).sum()
        lost = 1 / battery.efficiency - battery.efficiency
        shares.append(overlap * m.base_kva * m.problem.hours * lost / battery.capacity_kwh)
    return max(shares)


def _positions(m: Model, ranges: Ranges, optimum: Optimum) -> dict[str, Series]:
    positions = {}
    for control in m.problem.controls:
        whole = np.arange(control.position_min, control.position_max + 1.0)
        gains, (output, given) = gain(m, control, whole), m.controlled[control.name]
        rising = np.argsort(gains)
        found = np.interp(optimum.x[output] / optimum.x[given], gains[rising], whole[rising])
        positions[control.name] = found.clip(*ranges[control.name])
    return positions
