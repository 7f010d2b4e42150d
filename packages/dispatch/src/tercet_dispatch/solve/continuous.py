"""Solve the model once, with each whole-numbered decision either given or left loose."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.assembly import Model, Ranges, Switches, running
from tercet_dispatch.model.distflow import DistFlow, gain
from tercet_dispatch.model.objectives import Aim
from tercet_dispatch.model.program import Form
from tercet_dispatch.solve.pairs import minimise_apart
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.solve.successive import settle
from tercet_dispatch.spec import Problem, Weights
from tercet_dispatch.spec.objectives import OBJECTIVES
from tercet_dispatch.verify import Operation, check

PAST_CEILING = 1e-4  # as a share of it, or else a tenth of the least that matters: set-points are rounded


@dataclass(frozen=True)
class Point:
    """`value` and `bound` are of what was minimised, in the objective's unit."""

    operation: Operation | None  # with positions rounded; None if the voltage then collapses
    position: dict[str, Series]
    switches: dict[str, Series]
    value: float
    bound: float
    pulls: dict[int, float]  # how hard each of the goal's watched limits holds the point back
    worth: Series  # what one more kW of load at the substation would add to it, by step

    @cached_property
    def passes(self) -> bool:
        if self.operation is None or not check(self.operation).passed:
            return False
        reached = (
            (self.operation.value(weights), most, weights)
            for weights, most in self.operation.problem.ceilings
        )
        return all(
            value - most < max(PAST_CEILING * abs(most), least_of(weights) / 10)
            for value, most, weights in reached
        )

    @property
    def decided(self) -> Switches:
        return {name: values > 0.5 for name, values in self.switches.items()}


def least_of(weights: Weights) -> float:
    """The least change in this objective that matters."""
    return sum(weight * OBJECTIVES[name].least for name, weight in weights.items())


def build(problem: Problem, ranges: Ranges, decided: Switches | None = None, form: Form = "exact") -> Model:
    return Model(problem, partial(DistFlow, ranges=ranges), decided, form)


def optimise(
    problem: Problem, aim: Aim, ranges: Ranges, decided: Switches | None = None, form: Form = "exact"
) -> Point | None:
    if problem.suits_distflow:
        goal = aim(m := build(problem, ranges, decided, form))
        if (found := minimise_apart(m, goal.minimised)) is None:
            return None
        assert isinstance(m.network, DistFlow)
        position, worth = (
            _positions(m.network, found.x),
            -found.multipliers[m.network.supply_rows] / problem.base_kva,
        )
    elif settled := settle(problem, aim, ranges, decided):
        m, goal, found = settled
        position = {
            name: m.positions[name].at(found.x) if name in m.positions else low
            for name, (low, _) in ranges.items()
        }
        worth = -found.multipliers[m.network.supply_rows]
    else:
        return None

    x, figures = found.x, [float(goal.minimised.at(found.x)), found.bound]
    set_points: dict[str, Any] = {
        key: {name: each[key].at(x) for name, each in m.devices.items()} for key in ("p_kw", "q_kvar")
    }
    if problem.added:  # a stretch of them has further unknowns, which come last
        set_points["added"] = m.unknowns.at(x)[: len(problem.added.unknowns.low)]
    value, bound = figures if goal.power == 1 else [max(figure, 0) ** goal.power for figure in figures]
    on = running(problem, m.decided)
    return Point(
        carry_out(problem, set_points, {name: at.round().astype(int) for name, at in position.items()}, on),
        position,
        {name: switch.at(x) for name, switch in m.switches.items()},
        value,
        bound,
        pulls={index: float(found.multipliers[rows].sum()) for index, rows in goal.watched.items()},
        worth=worth,
    )


def _positions(network: DistFlow, x: Series) -> dict[str, Series]:
    positions = {}
    for control in network.problem.controls:
        whole = np.arange(control.position_min, control.position_max + 1.0)
        gains, (output, given) = gain(network.problem, control, whole), network.gains[control.name]
        rising = np.argsort(gains)
        found = np.interp(output.at(x) / given.at(x), gains[rising], whole[rising])
        positions[control.name] = found.clip(*network.ranges[control.name])
    return positions
