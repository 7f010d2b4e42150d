"""Is a program without a schedule the request's doing, or the programmer's?

The request is blamed only if the checker, who has not seen the program, finds it broken at the schedule that
comes nearest, and finds that breach to grow and shrink as the program's own does.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from tercet_dispatch.agents.predicate import Verdict
from tercet_dispatch.arrays import Series
from tercet_dispatch.solve import carry_out
from tercet_dispatch.spec.additions import Additions
from tercet_dispatch.verify import Operation, replay
from tercet_dispatch.verify.additions import added_values
from tercet_dispatch.verify.baseline import supporting

SHARE = 0.3  # of the way from the nearest schedule to another
APART, STILL = 0.5, 0.02  # how far two relative changes may differ: as a share of the larger, and outright
STRETCHED = 1e-6


def agree(nearest: Operation, compiled: Operation, measure: Callable[[Operation], Verdict]) -> bool:
    """`nearest` solves a problem whose additions are elastic."""
    problem, elastic = nearest.problem, nearest.problem.added
    assert elastic
    schedules = [replay(problem, nearest.schedule), *_around(nearest, compiled)]
    ours = np.array([_stretches(each, elastic) for each in schedules])
    if not (stretched := ours[:, ours[0] > STRETCHED]).size:
        return False
    candidates = [*stretched.T, stretched.max(axis=1)]
    breaches = [measure(each).breaches for each in schedules]
    return all(
        any(_move_alike(np.array([each.get(number, 0.0) for each in breaches]), own) for own in candidates)
        for number in breaches[0]
    )


def _move_alike(theirs: Series, ours: Series) -> bool:
    a, b = theirs / theirs[0] - 1, ours / ours[0] - 1
    return bool((abs(a - b) <= APART * np.maximum(abs(a), abs(b)) + STILL).all())


def _around(nearest: Operation, compiled: Operation) -> Iterator[Operation]:
    """Toward the compiler's schedule, toward no control, and toward two at random. They may break limits."""
    problem, schedule, random = nearest.problem, nearest.schedule, np.random.default_rng(0)
    ratings = problem.ratings.items()
    drawn = [
        {
            "p_kw": {name: random.uniform(r.p_min_kw, r.p_max_kw) for name, r in ratings},
            "q_kvar": {name: random.uniform(r.q_min_kvar, r.q_max_kvar) for name, r in ratings},
        }
        for _ in range(2)
    ]
    for other in (vars(compiled.schedule), vars(supporting(problem, 0)), *drawn):
        blend = {
            key: {
                name: (1 - SHARE) * x + SHARE * other[key][name] for name, x in getattr(schedule, key).items()
            }
            for key in ("p_kw", "q_kvar")
        }
        position = {**schedule.position, **other.get("position", {})}
        if operation := carry_out(problem, blend | {"added": schedule.added}, position, schedule.on):
            yield operation


def _stretches(operation: Operation, elastic: Additions) -> Series:
    """The least that each statement must give for this schedule. Squared unknowns keep their values."""
    x, own = added_values(operation, elastic), elastic.linear[:, elastic.known :]
    rest, room = elastic.rows_at(x) - own @ x[elastic.known :], elastic.tolerance_at(x) / 100
    low, high, _, is_binary = elastic.unknowns
    is_squared = abs(elastic.roots[:, elastic.known :]).sum(axis=0) > 0
    found = milp(
        own[[0]].toarray()[0],
        integrality=is_binary,
        bounds=Bounds(*(np.where(is_squared, x[elastic.known :], side) for side in (low, high))),
        constraints=LinearConstraint(own, elastic.low - rest - room, elastic.high - rest + room),
        options={"node_limit": 2000},
    ).x
    count = int(elastic.statement.max()) + 1
    return np.full(count, np.nan) if found is None else np.asarray(found[-count:])
