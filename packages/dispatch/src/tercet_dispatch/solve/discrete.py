"""Whole positions for taps and capacitors, within their caps on daily operations.

This is a search, not a proof. Each control in turn takes its best path through the day, as the power flow
scores it with all else held; then the devices are solved again around those positions.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tercet_dispatch.arrays import Positions
from tercet_dispatch.model.assembly import Ranges, Switches
from tercet_dispatch.model.objectives import Aim
from tercet_dispatch.solve.commitment import commit
from tercet_dispatch.solve.continuous import Point
from tercet_dispatch.solve.descent import improved
from tercet_dispatch.solve.paths import best_path
from tercet_dispatch.solve.positions import decided_together
from tercet_dispatch.spec import Problem

ROUNDS = 4
CLOSE = 1e-3


def reach(problem: Problem) -> Ranges:
    """The positions that each control could have reached by each step."""
    days = problem.day - problem.day[0] + 1
    ranges = {}
    for c in problem.controls:
        cap = np.inf if c.max_operations is None else float(c.max_operations)
        moves = days * cap - min(c.operations_init, cap)
        low, high = c.position_init - moves, c.position_init + moves
        ranges[c.name] = np.maximum(low, c.position_min), np.minimum(high, c.position_max)
    return ranges | dict(fixed_at(problem.found))


def fixed_at(position: Positions) -> Ranges:
    return {name: (path.astype(float), path.astype(float)) for name, path in position.items()}


def whole_points(
    problem: Problem, loose: Point, aim: Aim, solve: Callable[[Ranges, Switches], Point | None]
) -> list[Point]:
    """Candidates in which every decision is whole: first those of yes or no, and then positions."""
    committed = commit(problem, loose, aim, reach(problem), partial(solve, reach(problem)))
    if not problem.movable or not committed:
        return committed
    best = min(committed, key=lambda point: (not point.passes, point.value))
    found = list(_with_whole_positions(problem, best, lambda ranges: solve(ranges, best.decided)))
    if problem.added and not _comes_close(found, best):
        found += decided_together(
            problem, best, aim, reach(problem), lambda position, decided: solve(fixed_at(position), decided)
        )
    return found


def _comes_close(found: list[Point], loose: Point) -> bool:
    return any(math.isclose(point.value, loose.value, rel_tol=CLOSE) and point.passes for point in found)


def _with_whole_positions(
    problem: Problem, loose: Point, solve: Callable[[Ranges], Point | None]
) -> Iterator[Point]:
    """Candidates, from the point that was found with every control free to stand between positions."""
    tried: list[Positions] = []

    def attempt(position: Positions) -> Point | None:
        if any(all((position[name] == other[name]).all() for name in position) for other in tried):
            return None
        tried.append(position)
        return solve(fixed_at(position))

    def descend(start: Point | None, position: Positions, rounds: int = ROUNDS) -> Iterator[Point]:
        for _ in range(rounds):
            if start is None or start.operation is None:
                return
            position = improved(problem, replace(start.operation.schedule, position=position))
            if start := attempt(position):
                yield start

    nearest = _nearest(problem, loose)
    rounded = attempt(nearest)
    found = [*filter(None, [rounded]), *descend(loose, nearest), *descend(rounded, nearest)]
    yield from found
    if _comes_close(found, loose):
        return
    # A tap moves every voltage, so taps are rounded first, each way, and the capacitors then make up for it.
    taps = [control.name for control in problem.controls if control.type == "tap"]
    for lean in (-0.5, 0.5) if taps else ():
        position = _nearest(problem, loose, lean)
        if len(taps) < len(problem.controls):
            held = fixed_at({name: position[name] for name in taps})
            if again := solve({**reach(problem), **held}):
                position = _nearest(problem, again)
        if leaning := attempt(position):
            found.append(leaning)
            yield leaning
        if not any(point.passes for point in found):
            # Positions at which the solver failed are still a place to descend from.
            yield from descend(leaning or loose, position, rounds=1)


def _nearest(problem: Problem, loose: Point, lean: float = 0.0) -> Positions:
    paths = dict(problem.found)
    for control in (control for control in problem.controls if not control.automatic):
        options = np.arange(control.position_min, control.position_max + 1)
        wanted = loose.position[control.name][:, None] + lean * (control.type == "tap")
        paths[control.name] = best_path(problem, control, options, (wanted - options) ** 2)
    return paths
