"""The action sheet: the schedule in blocks that a person can act on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.clock import stretches
from tercet_dispatch.devices import Device
from tercet_dispatch.devices.renewable import UNCURTAILED
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.spec.wording import amount
from tercet_dispatch.verify import Operation, check, replay

BAND = 0.2  # of a device's rating in kW, or in kvar: how far its set-points may spread within one block


@dataclass(frozen=True)
class Action:
    first: int  # step
    last: int
    who: str
    does: str
    kw: str = ""
    kvar: str = ""


@dataclass(frozen=True)
class ActionSheet:
    actions: list[Action]  # in order of time
    if_held: str  # what happens if each block is held at its one figure


def action_sheet(operation: Operation) -> ActionSheet:
    problem, schedule = operation.problem, operation.schedule
    actions = [*_switching(operation), *_positions(operation)]
    held = replace(schedule, p_kw=dict(schedule.p_kw), q_kvar=dict(schedule.q_kvar))
    for device in (device for device in problem.available if device.controllable):
        p, q = (by_name[device.name].copy() for by_name in (schedule.p_kw, schedule.q_kvar))
        for steps, mode in _blocks(operation, device):
            kw = "" if mode == UNCURTAILED else _figure(abs(p[steps]), device)
            actions.append(
                Action(steps.start, steps.stop - 1, device.name, mode, kw, _figure(q[steps], device, "+"))
            )
            p[steps], q[steps] = p[steps] if mode == UNCURTAILED else p[steps].mean(), q[steps].mean()
        ratings = problem.ratings[device.name]
        held.p_kw[device.name], held.q_kvar[device.name] = p.clip(ratings.p_min_kw, ratings.p_max_kw), q
    return ActionSheet(sorted(actions, key=lambda action: action.first), _if_held(replay(problem, held)))


def _blocks(operation: Operation, device: Device) -> Iterator[tuple[slice, str]]:
    x = operation.devices[device.name]
    modes, first = device.modes(operation.problem, x), 0
    both = np.array([np.where(np.array(modes) == UNCURTAILED, 0, x["p_kw"]), x["q_kvar"]])
    most = BAND * np.abs(operation.problem.ratings[device.name][:4]).reshape(2, -1).max(axis=1)
    for step in range(1, len(modes) + 1):
        ends = step == len(modes) or modes[step] != modes[first]
        if ends or (np.ptp(both[:, first : step + 1], axis=1) > most).any():
            yield slice(first, step), modes[first]
            first = step


def _figure(values: Series, device: Device, sign: str = "") -> str:
    """The mean, and the range where the steps differ. Nothing for zero."""
    decimals = 0 if device.rating_kva >= 50 else 1 if device.rating_kva >= 5 else 2
    mean, low, high = (
        f"{round(float(x), decimals) + 0:{sign},.{decimals}f}"
        for x in (values.mean(), values.min(), values.max())
    )
    if not values.round(decimals).any():
        return ""
    return mean if np.ptp(values) < device.rating_kva / 100 else f"{mean} ({low} to {high})"


def _positions(operation: Operation) -> Iterator[Action]:
    for control in operation.problem.movable:
        path = operation.schedule.position[control.name]
        for position in np.unique(path):
            for first, last in stretches(np.flatnonzero(path == position).tolist()):
                yield Action(first, last, control.name, f"position {position}")


def _switching(operation: Operation) -> Iterator[Action]:
    """Only lines that change within the plan."""
    problem = operation.problem
    closed = np.zeros((len(problem.lines), problem.steps), dtype=bool)
    for steps, standing in problem.periods:
        rows = [[problem.line_index[problem.line_names[line.name]]] for line in standing.lines]
        closed[np.array(rows), steps] = True
    states = {f"line {name}": row for name, row in zip(problem.lines, closed, strict=True) if not row.all()}
    for who, is_closed in (
        states | ({"substation": ~problem.islanded} if problem.spec.island else {})
    ).items():
        for does, holds in (("closed", is_closed), ("open", ~is_closed)):
            yield from (
                Action(first, last, who, does) for first, last in stretches(np.flatnonzero(holds).tolist())
            )
    if island := problem.spec.island:
        for first, last in stretches(np.flatnonzero(problem.islanded).tolist()):
            yield Action(first, last, island.formed_by, f"form the grid, at {island.voltage:g} p.u.")


def _if_held(held: Operation) -> str:
    if held.collapsed:
        return "Do not hold a block at its one figure: the voltage would collapse."
    if not (
        broken := sorted(check(held).failures, key=lambda found: found.margin / UNITS[found.unit].tolerance)
    ):
        return "With each block held at its one figure, the power flow still finds every limit kept."
    worst = broken[0]
    others = f", and {len(broken) - 1} more by less" if len(broken) > 1 else ""
    return (
        f'With each block held at its one figure, "{worst.what}" would be passed by '
        f"{amount(float(f'{-worst.margin:.2g}'), worst.unit)} at {worst.when}{others}. "
        "schedule.csv has the confirmed set-point of every step."
    )
