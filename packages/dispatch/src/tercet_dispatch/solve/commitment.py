"""Decisions of yes or no: which generators run, and which way power crosses the substation.

They are made in a small mixed-integer program, on the slopes of the power flow at the last schedule. The
exact model is then solved with them held, which gives the next schedule. The first round is rough: it leaves
out most limits of the network, and is enough where the exact model comes close to what it expected.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tercet_dispatch.model.algebra import Expression
from tercet_dispatch.model.assembly import Model, Ranges, Switches
from tercet_dispatch.model.linearised import Linearised
from tercet_dispatch.model.objectives import Aim, Goal
from tercet_dispatch.solve.continuous import Point
from tercet_dispatch.solve.milp import minimise_whole
from tercet_dispatch.solve.slopes import slopes_at
from tercet_dispatch.spec import Problem

ROUNDS = 4
CLOSE = 1e-3
WHOLE = 1e-4
CALM = 1e-3  # of the steepest slope: a start costs this much, and a step of running a tenth of it


def commit(
    problem: Problem, loose: Point, aim: Aim, ranges: Ranges, solve: Callable[[Switches], Point | None]
) -> list[Point]:
    """Candidates, from the point at which each decision may lie between no and yes."""
    if not loose.switches:
        return [loose]
    is_whole = all(abs(values - values.round()).max() < WHOLE for values in loose.switches.values())
    if is_whole and (point := solve(loose.decided)):
        return [point]
    found: list[Point] = []
    around = loose
    for rough in (True, *[False] * ROUNDS):
        if (decision := _decide(problem, around, aim, ranges, rough)) is None:
            break
        decided, expected = decision
        if any(all((decided[name] == old.decided.get(name)).all() for name in decided) for old in found):
            break
        if (point := solve(decided)) is None:
            if rough:
                continue
            break
        found.append(around := point)
        if point.passes and any(
            math.isclose(point.value, other, rel_tol=CLOSE) for other in (expected, loose.value)
        ):
            break
    return found


def calmed(m: Model, goal: Goal) -> Expression:
    restless = sum((x["starts"] + x["on"] / 10).sum() for x in m.devices.values() if "starts" in x)
    return goal.minimised + CALM * m.size_of(goal.objective) * restless


def _decide(
    problem: Problem, around: Point, aim: Aim, ranges: Ranges, rough: bool
) -> tuple[Switches, float] | None:
    if around.operation is None:
        return None
    if not (
        problem.case.devices or problem.added
    ):  # then only the direction is open, and the power flow has settled that
        return {
            name: corner.flow.import_kw > 0
            for name, corner in zip(around.switches, around.operation.corners, strict=False)
        }, around.value
    schedule = replace(around.operation.schedule, position=around.position)  # type: ignore[arg-type]
    m = Model(
        problem, lambda m, corner: Linearised(m, slopes_at(problem, schedule, corner), ranges), form="linear"
    )
    goal = aim(m)
    if (x := minimise_whole(m, calmed(m, goal), rough=rough)) is None:
        return None
    decided = {name: switch.at(x) > 0.5 for name, switch in m.switches.items()}
    return decided, float(np.abs(goal.minimised.at(x)) ** goal.power * np.sign(goal.minimised.at(x)))
