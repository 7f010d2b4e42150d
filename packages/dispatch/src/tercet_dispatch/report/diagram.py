"""What the map of the feeder shows, over the whole plan and step by step."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.case import Line
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.spec.limit import SIDES
from tercet_dispatch.verify import Operation

MOST_UNITS_NAMED = 24
NEAR = 0.005  # p.u., of a limit
MOST_VALUES = 500_000  # beyond which only every so many steps are kept

Point = tuple[float, float]


@dataclass(frozen=True)
class Bus:
    name: str
    at: Point
    is_equipped: bool
    label: str  # the substation and the units that stand there


@dataclass(frozen=True)
class Branch:
    name: str
    path: tuple[Point, ...]
    is_rated: bool
    full_a: float  # its rating, or else the current at which it would carry as much as any line does


@dataclass(frozen=True)
class State:
    voltage: Series  # by bus: that of its phase furthest from nominal
    current_a: Series  # by branch
    low: Indices  # the buses that are near or past a least voltage
    high: Indices


@dataclass(frozen=True)
class Diagram:
    buses: tuple[Bus, ...]
    branches: tuple[Branch, ...]
    ties: tuple[tuple[Point, ...], ...]
    aspect: float | None  # None for a schematic
    band: tuple[float, float]  # the case's own, which sets the scale of colours
    extremes: State
    every: int  # of the steps, one in so many has a state
    states: tuple[State, ...]


def diagram(operation: Operation, layout: Layout) -> Diagram:
    problem, place, case = operation.problem, layout.places, layout.case

    def path(line: Line) -> tuple[Point, ...]:
        ends = [(by, far) for far in line.ends if (by := layout.feeding.get(far, [""])[0]) in line.ends]
        near, far = (place[bus] for bus in (ends[0] if ends else (line.from_bus, line.to_bus)))
        return (near, (near[0], far[1]), far) if ends and not layout.is_geographic else (near, far)

    closed, ties = ([k for k in lines if k.ends <= place.keys()] for lines in (case.lines, case.open_lines))
    flowing = np.vstack([np.nan_to_num(operation.flow.current_a), np.zeros(problem.steps)])
    amperes = flowing[[problem.line_index.get(line.name, -1) for line in closed]]
    kv = [case.kv(line.to_bus) for line in closed]
    most_kva = (amperes.max(axis=1) * kv).max(initial=0) or 1
    nodes = [[case.bus_index[at] for at in layout.phases[bus]] for bus in place]
    voltage = np.array([_furthest(operation.flow.voltage[rows]) for rows in nodes])
    low, high = (np.array([near[rows].any(axis=0) for rows in nodes]) for near in _near_limits(operation))
    every = math.ceil((voltage.size + amperes.size) / MOST_VALUES)
    return Diagram(
        buses=_buses(operation, layout),
        branches=tuple(
            Branch(line.name, path(line), line.max_a is not None, line.max_a or most_kva / level)
            for line, level in zip(closed, kv, strict=True)
        ),
        ties=tuple(map(path, ties)) if layout.is_geographic else (),  # a schematic has no room for them
        aspect=layout.aspect if layout.is_geographic else None,
        band=(case.voltage_min, case.voltage_max),
        extremes=State(
            _furthest(voltage.T),
            amperes.max(axis=1),
            *(np.flatnonzero(near.any(axis=1)) for near in (low, high)),
        ),
        every=every,
        states=tuple(
            State(
                voltage[:, t], amperes[:, t].round(2), np.flatnonzero(low[:, t]), np.flatnonzero(high[:, t])
            )
            for t in range(0, problem.steps, every)
        ),
    )


def _near_limits(operation: Operation) -> tuple[Flags, Flags]:
    """By node and step, for floors and for caps. A request's limits count as the case's band does."""
    voltage, index = operation.flow.voltage, operation.problem.case.bus_index
    near = {side: np.zeros(voltage.shape, dtype=bool) for side in SIDES}
    for limit in operation.problem.limits:
        if limit.series == "voltage" and limit.rule.take in ("each", "last") and not limit.rule.total:
            for block in limit.blocks:
                at = np.ix_(np.array([index[name] for name in block.names], dtype=int), block.steps)
                near[limit.side][at] |= limit.sign * (voltage[at] - limit.value) > -NEAR
    return near["min"], near["max"]


def _furthest(voltage: Series) -> Series:
    """In each column, from nominal."""
    rows = np.nan_to_num(abs(voltage - 1), nan=-1).argmax(axis=0, keepdims=True)
    return np.take_along_axis(voltage, rows, axis=0).ravel()


def _buses(operation: Operation, layout: Layout) -> tuple[Bus, ...]:
    case, place, out = operation.problem.case, layout.places, operation.problem.unavailable

    def bus_of(at: str) -> str:
        return at.partition(".")[0].lower() if case.phased else at

    names = defaultdict(list)
    for source in case.sources:
        names[place[source]].append("substation")
    units = next((some for some in (case.units, case.devices) if len(some) <= MOST_UNITS_NAMED), ())
    for unit in (unit for unit in units if bus_of(unit.bus) in place):
        names[place[bus_of(unit.bus)]].append(unit.name + " (out)" * (unit.name in out))
    equipped = {*case.sources, *(bus_of(unit.bus) for unit in case.units)}
    return tuple(Bus(bus, at, bus in equipped, ", ".join(names.pop(at, ()))) for bus, at in place.items())
