"""The model with some limits made elastic: it stretches them as little as it can."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from tercet_dispatch.case import Series
from tercet_dispatch.check import Operation
from tercet_dispatch.model import goals
from tercet_dispatch.model.goals import Goal
from tercet_dispatch.model.limits import add_limit, bounds_of
from tercet_dispatch.model.program import Numbers, Terms
from tercet_dispatch.model.vectorised import Model
from tercet_dispatch.solve.continuous import optimise
from tercet_dispatch.solve.discrete import reach, with_whole_positions
from tercet_dispatch.spec import Limit, Problem

WEIGHT = 1000.0
EVERY_STEP_SHARE = 0.01  # a slight pull on every step, so that only the steps that must stretch do
THRIFT = 3e-3  # a slight cost settles the set-points that no limit cares about, and keeps the cones tight
LOOSE_PULL = 0.02


@dataclass(frozen=True)
class Stretched:
    operation: Operation
    in_conflict: list[int]  # the elastic limits that hold the solution back, strongest first


def stretch(problem: Problem, elastic: Collection[int]) -> Stretched | None:
    """`elastic` indexes the problem's limits. None if stretching those is not enough."""
    solve = partial(optimise, problem, aim=partial(least_stretch, elastic=elastic))
    loose = solve(reach(problem))
    points = with_whole_positions(problem, loose, solve) if loose else ()
    best = min((point for point in points if point.operation), key=lambda point: point.value, default=None)
    if best is None or best.operation is None:
        return None
    in_conflict = [index for index, pull in best.pulls.items() if pull > LOOSE_PULL * WEIGHT]
    return Stretched(best.operation, sorted(in_conflict, key=lambda index: -best.pulls[index]))


def least_stretch(m: Model, elastic: Collection[int] | None = None) -> Goal:
    """With no `elastic`, every limit is. One that stops a generator never is: no value lies near it."""
    terms = goals.weighted(THRIFT, [*goals.loss(m).terms, *goals.cost(m).terms])
    watched = {}
    for index, limit in enumerate(m.problem.limits):
        if (elastic is None or index in elastic) and not m.problem.stopped_by(limit):
            watched[index] = _add_elastic(m, limit, terms)
        else:
            add_limit(m, limit)
    return Goal(terms, watched=watched)


def _add_elastic(m: Model, limit: Limit, terms: Terms) -> Numbers:
    program, rows = m.program, []
    covered = np.unique(np.concatenate([steps for _, steps in limit.blocks]))
    bounds = [(steps, x, sign / _give(m, limit, x), bound) for steps, (x, sign, bound) in bounds_of(m, limit)]
    size = max(1, *(np.max(unit * (program.start[x] - bound)) for _, x, unit, bound in bounds))
    most = program.variables(1, low=0, start=2 * size, size=size)
    by_step = program.variables(len(covered), low=0, start=1.5 * size, size=size)
    program.between([(by_step, 1), (most, -1)], -np.inf, 0, size)
    terms += [(most, WEIGHT), (by_step, WEIGHT * EVERY_STEP_SHARE / len(covered))]
    for steps, x, unit, bound in bounds:
        past: Terms = [(x, unit), (by_step[np.searchsorted(covered, steps)], -1)]
        rows.append(program.between(past, -np.inf, unit * bound, size).ravel())
    return np.concatenate(rows)


def _give(m: Model, limit: Limit, variables: Numbers) -> Series | float:
    """One unit of stretch: about 5% of voltage, a line's usual current, or a quarter of the feeder's load."""
    if limit.rule.quantity == "current_a":
        return m.program.size[variables]
    return 0.1 if limit.rule.quantity == "voltage" else 1.0
