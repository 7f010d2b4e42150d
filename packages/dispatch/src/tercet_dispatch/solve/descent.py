"""Each tap and capacitor in turn takes its best path, as the power flow scores it with all else held."""

from dataclasses import replace

import numpy as np

from tercet_dispatch.arrays import Positions, Series
from tercet_dispatch.solve.paths import best_path
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify import Operation, Schedule, excess, replay

LOOK_AROUND = 2  # positions beyond those that a control already visits
BREACH_PRICE = 100.0  # of a breach by 1% of a limit's scale, where a step's objective is near 1
COLLAPSE_PRICE = 1e9


def improved(problem: Problem, schedule: Schedule) -> Positions:
    """Taps go first. A capacitor would otherwise cover for a wrong tap, at a cost, and so lock it in."""
    position = dict(schedule.position)
    usual = float(abs(_objective_by_step(replay(problem, schedule))).mean())
    for control in sorted(problem.movable, key=lambda control: control.type != "tap"):
        visited = np.append(position[control.name], control.position_init)
        lowest = max(visited.min() - LOOK_AROUND, control.position_min)
        options = np.arange(lowest, min(visited.max() + LOOK_AROUND, control.position_max) + 1)
        scores = np.empty((len(problem.times), len(options)))
        for column, option in enumerate(options):
            held = position | {control.name: np.full(len(problem.times), option)}
            operation = replay(problem, replace(schedule, position=held))
            objective = _objective_by_step(operation) / (usual if usual > 0 else 1)
            scores[:, column] = objective + BREACH_PRICE * _breach(operation)
        position[control.name] = best_path(
            problem, control, options, np.nan_to_num(scores, nan=COLLAPSE_PRICE)
        )
    return position


def _objective_by_step(operation: Operation) -> Series:
    """Whatever is the devices' doing alone, such as curtailment, is left to the losses to decide."""
    problem, flow = operation.problem, operation.flow
    by_step = {
        "cost": operation.cost_per_h * problem.hours,
        "peak_import": flow.import_kw / problem.steps,
        "voltage_deviation": np.square(flow.voltage - 1).mean(axis=0),
    }
    return np.asarray(
        sum(w * by_step.get(name, flow.loss_kw * problem.hours) for name, w in problem.spec.weights.items())
    )


def _breach(operation: Operation) -> Series:
    """By step, in hundredths of each limit's scale."""
    problem = operation.problem
    total, kva = np.zeros(len(problem.times)), problem.base_kva
    for limit in problem.limits:
        quantity = limit.rule.quantity
        if scale := {"voltage": 1.0, "current_a": 10 * limit.value, "import_kw": 10 * kva}.get(quantity):
            past = excess(operation, limit).max(axis=0) - UNITS[limit.unit].tolerance
            total += 100 * np.maximum(past, 0) / scale
    return total
