"""Carry a schedule out in a power flow: ours, or that of the engine that owns the network."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.network.flow import solved
from tercet_dispatch.network.loading import Loading
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.overrides import Period
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify.nodal import Injected, loading_of, measured
from tercet_dispatch.verify.operation import Operation, Schedule
from tercet_dispatch.verify.powerflow import PowerFlow, power_flow


def replay(problem: Problem, schedule: Schedule, corner: Corner | None = None) -> Operation:
    """Steps that collapse hold NaN, which fails the check. A control with no positions stays where it is."""
    schedule, corner = replace(schedule, position=problem.positions(schedule.position)), corner or Corner()
    if problem.suits_distflow:
        flows = _swept(problem, schedule, corner)
    else:
        each = zip(problem.periods, loadings(problem, schedule, corner), strict=True)
        flows = (measured(period.case, solved(loading)) for period, loading in each)
    return Operation(problem, schedule, joined(problem, flows), partial(replay, problem, schedule))


def replay_by_owner(problem: Problem, schedule: Schedule, corner: Corner | None = None) -> Operation:
    """Every figure is then the engine's, and so are the positions of the controls that it runs itself.

    The engine's module has `play(problem, schedule, corner)`, for a flow, those positions and any mishap.
    """
    assert problem.case.owner
    engine = import_module(f"tercet_dispatch.verify.{problem.case.owner.engine.lower()}")
    schedule = replace(schedule, position=problem.positions(schedule.position))
    flow, found, mishap = engine.play(problem, schedule, corner or Corner())
    played = replace(schedule, position={**schedule.position, **found})
    again = partial(replay_by_owner, problem, schedule)
    return Operation(replace(problem, found=found), played, flow, again, problem.case.owner.engine, mishap)


def injected(problem: Problem, schedule: Schedule, corner: Corner) -> Injected:
    """By each device, and by each load that the spec adds. One that is out of service holds no voltage."""
    return [
        *(
            (d.name, d.bus, corner.of(d) * schedule.p_kw[d.name] + 1j * schedule.q_kvar[d.name])
            for d in problem.case.devices
            if d.name not in problem.unavailable or not d.holds_voltage
        ),
        *(("", bus, -corner.load * kva) for bus, kva in problem.added_loads),
    ]


def loadings(problem: Problem, schedule: Schedule, corner: Corner) -> Iterator[Loading]:
    """One for each of the problem's periods."""
    every = injected(problem, schedule, corner)
    for period in problem.periods:
        some = [(name, bus, kva[period.steps]) for name, bus, kva in every]
        yield loading_of(
            period.case, corner.load * problem.port_kva[:, period.steps], some, _in(period, schedule)
        )


def _in(period: Period, schedule: Schedule) -> dict[str, Any]:
    return {name: np.asarray(path)[period.steps] for name, path in schedule.position.items()}


def _swept(problem: Problem, schedule: Schedule, corner: Corner) -> Iterator[PowerFlow]:
    case, demand_kva = problem.case, problem.load_kva * corner.load
    for device in case.devices:
        kva = corner.of(device) * schedule.p_kw[device.name] + 1j * schedule.q_kvar[device.name]
        demand_kva[case.bus_index[device.bus]] -= kva
    for period in problem.periods:
        island = problem.spec.island if problem.islanded[period.steps[0]] else None
        formed = (case.devices_called(island.formed_by)[0].bus, island.voltage) if island else None
        yield power_flow(period.case, demand_kva[:, period.steps], _in(period, schedule), formed)


def joined(problem: Problem, flows: Iterable[PowerFlow]) -> PowerFlow:
    """From one for each period, over that period's closed lines."""
    whole: dict[str, Series] = {}
    for (steps, standing), flow in zip(problem.periods, flows, strict=True):
        closed = np.array([[problem.line_index[problem.line_names[line.name]]] for line in standing.lines])
        for name in (field.name for field in fields(PowerFlow)):
            part, is_by_line = getattr(flow, name), name.endswith("current_a")
            rows = (len(problem.lines),) if is_by_line else part.shape[:-1]
            table = whole.setdefault(name, np.zeros((*rows, problem.steps)))
            table[(closed, steps) if is_by_line else (..., steps)] = part
    return PowerFlow(**whole)
