"""Solve the model once, with each tap and capacitor held at or between given positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.assembly import Model
from tercet_dispatch.model.distflow import DistFlow, Ranges, gain
from tercet_dispatch.model.objectives import Goal
from tercet_dispatch.model.standalone import OVERLAP, RETRIES
from tercet_dispatch.solve.interior import minimise
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Operation, check

Aim = Callable[[Model], Goal]  # adds the limits, and says what to minimise


@dataclass(frozen=True)
class Point:
    """`value` and `bound` are of what was minimised, in the objective's unit."""

    operation: Operation | None  # with positions rounded; None if the voltage then collapses
    position: dict[str, Series]
    value: float
    bound: float
    pulls: dict[int, float]  # how hard each of the goal's watched limits holds the point back

    @cached_property
    def passes(self) -> bool:
        return self.operation is not None and check(self.operation).passed


def build(problem: Problem, ranges: Ranges, *, exact: bool = True) -> Model:
    return Model(problem, partial(DistFlow, ranges=ranges), exact)


def optimise(problem: Problem, ranges: Ranges, aim: Aim, *, exact: bool = True) -> Point | None:
    """Where both of a pair flow at once, as charge and discharge may, the lesser is priced out."""
    goal = aim(m := build(problem, ranges, exact=exact))
    if (first := minimise(m, goal.minimised)) is None:
        return None
    x = first.x
    for price, _ in RETRIES if exact else ():
        if all(np.minimum(a.at(x), b.at(x)).sum() < OVERLAP for a, b in m.pairs):
            break
        lesser = lift(sum(_lesser(m, a, b, x) for a, b in m.pairs))
        x = (
            again.x
            if (again := minimise(m, goal.minimised + price * m.size_of(goal.minimised) * lesser))
            else x
        )
    position, figures = _positions(m, ranges, x), [float(goal.minimised.at(x)), first.bound]
    set_points = {
        key: {name: each[key].at(x) for name, each in m.devices.items()} for key in ("p_kw", "q_kvar")
    }
    value, bound = figures if goal.power == 1 else [max(figure, 0) ** goal.power for figure in figures]
    operation = carry_out(
        problem, set_points, {name: at.round().astype(int) for name, at in position.items()}
    )
    pulls = {index: float(first.multipliers[rows].sum()) for index, rows in goal.watched.items()}
    return Point(operation, position, value, bound, pulls)


def _lesser(m: Model, a: Expression, b: Expression, x: Series) -> Expression:
    is_a = a.at(x) < b.at(x)
    return (a * is_a / m.size_of(a) + b * ~is_a / m.size_of(b)).sum()


def _positions(m: Model, ranges: Ranges, x: Series) -> dict[str, Series]:
    assert isinstance(m.network, DistFlow)
    positions = {}
    for control in m.problem.controls:
        whole = np.arange(control.position_min, control.position_max + 1.0)
        gains, (output, given) = gain(m.problem, control, whole), m.network.gains[control.name]
        rising = np.argsort(gains)
        found = np.interp(output.at(x) / given.at(x), gains[rising], whole[rising])
        positions[control.name] = found.clip(*ranges[control.name])
    return positions
