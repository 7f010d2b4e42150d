"""Positions of taps and capacitors under constraints that the agents added, which no path of one can see.

All whole-numbered decisions are made together, in a mixed-integer program on the slopes of the power flow.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tercet_dispatch.arrays import Positions, Series
from tercet_dispatch.model.assembly import Model, Ranges, Switches
from tercet_dispatch.model.linearised import Linearised
from tercet_dispatch.model.objectives import Aim
from tercet_dispatch.solve.commitment import calmed
from tercet_dispatch.solve.continuous import Point
from tercet_dispatch.solve.milp import minimise_whole
from tercet_dispatch.solve.slopes import slopes_at
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Schedule, replay

ROUNDS = 4
MOVE_PRICE = 1e-5  # of the steepest slope


def decided_together(
    problem: Problem,
    around: Point,
    aim: Aim,
    ranges: Ranges,
    solve: Callable[[Positions, Switches], Point | None],
) -> Iterator[Point]:
    """Candidates, each on the slopes at the one before."""
    tried: list[Any] = []
    for _ in range(ROUNDS):
        if (decision := _decide(problem, around, aim, ranges)) is None:
            return
        flat = np.concatenate([values for part in decision for values in part.values()])
        if any((flat == other).all() for other in tried) or (point := solve(*decision)) is None:
            return
        tried.append(flat)
        yield (around := point)


def _decide(problem: Problem, around: Point, aim: Aim, ranges: Ranges) -> tuple[Positions, Switches] | None:
    if around.operation is None:
        return None
    schedule = replace(around.operation.schedule, position=around.position)  # type: ignore[arg-type]
    loose = [c for c in problem.movable if np.less(*ranges[c.name]).any()]
    inputs = tuple((control.name, "position") for control in loose)
    m = Model(
        problem,
        lambda m, corner: Linearised(m, slopes_at(problem, schedule, corner, inputs), ranges),
        form="linear",
    )
    total = calmed(m, goal := aim(m))
    slope = np.bincount(goal.minimised.variable, goal.minimised.coefficient, m.count)
    worth = abs(around.worth) + abs(slope[m.network.loss_kw.variable])
    for control in loose:
        moves, options = m.moves(control.name), np.arange(control.position_min, control.position_max + 1)
        for day in np.unique(problem.day) if control.max_operations is not None else ():
            used = min(control.operations_init, control.max_operations or 0) * (day == problem.day[0])
            m.require(moves[problem.day == day].sum() <= control.max_operations - used)
        # Slopes alone would drive each control to an end of its range.
        at, squared = around.position[control.name], m.variables("away", moves.shape, low=0)
        away = options[:, None] - at
        m.require(squared >= 2 * away * (m.positions[control.name] - at) - away**2, lazily=True)
        total += (worth * _bend_kw(problem, schedule, control.name) * squared).sum()
        total += MOVE_PRICE * m.size_of(goal.minimised) * moves.sum()
    if (x := minimise_whole(m, total, whole=m.positions.values())) is None:
        return None
    position = {name: low.astype(int) for name, (low, _) in ranges.items()}
    position |= {control.name: m.positions[control.name].at(x).round().astype(int) for control in loose}
    return position, {name: switch.at(x) > 0.5 for name, switch in m.switches.items()}


def _bend_kw(problem: Problem, schedule: Schedule, control: str) -> Series:
    """What a move by one position adds to the losses, beyond their slope."""
    down, here, up = (
        replay(
            problem,
            replace(schedule, position={**schedule.position, control: schedule.position[control] + by}),
        )
        for by in (-1, 0, 1)
    )
    return np.nan_to_num((down.flow.loss_kw + up.flow.loss_kw) / 2 - here.flow.loss_kw).clip(0)
