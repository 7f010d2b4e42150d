"""The model with some limits made elastic: it stretches them as little as it can."""

from collections.abc import Collection

import numpy as np

from tercet_dispatch.arrays import Indices
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.assembly import Model
from tercet_dispatch.model.objectives import WEIGHT, Goal, add_additions, thrift
from tercet_dispatch.model.rules import add_limits, bounds
from tercet_dispatch.spec import Limit

DUTY_WEIGHT = 50  # times the usual: a device's own rules give way last
EVERY_STEP_SHARE = 0.01  # a slight pull on every step, so that only the steps that must stretch do


def least_stretch(m: Model, elastic: Collection[int] | None = None) -> Goal:
    """With no `elastic`, every limit is."""
    problem, watched = m.problem, {}
    total = thrift(m)
    if problem.added:
        total += WEIGHT * add_additions(m, problem.added.elastic())
    add_limits(
        m, [limit for index, limit in enumerate(problem.limits) if not (elastic is None or index in elastic)]
    )
    for index, limit in enumerate(problem.limits):
        if elastic is None or index in elastic:
            stretched, watched[index] = _add_elastic(m, limit)
            total += WEIGHT * (DUTY_WEIGHT if limit.source == "device" else 1) * stretched
    return Goal(total, total, watched=watched)


def _add_elastic(m: Model, limit: Limit) -> tuple[Expression, Indices]:
    """How far it is stretched, and its rows."""
    pasts = [(limit.sign * (table - value) / unit, steps) for table, steps, value, unit in bounds(m, limit)]
    if not pasts:  # nothing that the devices can do would break it
        return lift(0), np.empty(0, dtype=np.int64)
    covered = np.unique(np.concatenate([limit.tested_at(block) for block in limit.blocks]))
    size = max([1, *(past.at(m.columns[2]).max() for past, _ in pasts)])
    most = m.variables("most", (), low=0, start=2 * size, size=size)
    by_step = m.variables("stretch", covered.shape, low=0, start=1.5 * size, size=size)
    m.require(by_step <= most)
    lazily = limit.quantity.of in ("bus", "line")
    rows = [
        m.require(past <= by_step[np.searchsorted(covered, steps)], lazily=lazily) for past, steps in pasts
    ]
    return most + EVERY_STEP_SHARE * by_step.sum() / covered.size, np.concatenate([np.empty(0, int), *rows])
