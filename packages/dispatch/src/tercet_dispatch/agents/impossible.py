"""Is a program without a schedule the request's doing, or the programmer's?

The request is blamed only if the checker, who has not seen the program, finds it broken at the schedule that
comes nearest, finds that breach to grow and shrink as the program's own does, and finds no nearer schedule
where the program's other constraints give way.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from tercet_dispatch.agents.predicate import Verdict
from tercet_dispatch.arrays import Positions, Series
from tercet_dispatch.solve import carry_out
from tercet_dispatch.spec.additions import Additions
from tercet_dispatch.verify import Operation, check, replay
from tercet_dispatch.verify.additions import added_values
from tercet_dispatch.verify.baseline import supporting

SHARE, STEP = 0.3, 0.1  # of the way from the nearest schedule to another
APART, STILL = 0.5, 0.02  # how far two relative changes may differ: as a share of the larger, and outright
MOST_FOCUSED = 4
STRETCHED, ALMOST_FREE = 1e-6, 1e-4


def is_the_requests_doing(
    nearest: Operation,
    compiled: Operation,
    measure: Callable[[Operation], Verdict],
    solve: Callable[[Additions], Operation | None],
) -> bool:
    """`nearest` solves a problem whose additions are elastic, and the checker finds it broken."""
    problem, elastic = nearest.problem, nearest.problem.added
    assert elastic
    schedules = [replay(problem, nearest.schedule), *_around(nearest, compiled)]
    ours, verdicts = np.array([_stretches(each, elastic) for each in schedules]), [*map(measure, schedules)]
    if not (is_stretched := ours[0] > STRETCHED).any():
        return False
    candidates = [*ours.T[is_stretched], ours.T[is_stretched].max(axis=0)]
    for number in verdicts[0].breaches:
        theirs = np.array([each.breaches.get(number, 0.0) for each in verdicts])
        if not any(_move_alike(theirs, own) for own in candidates):
            return False
    # Another statement may be what holds it back. If that is right, any step past it breaks something.
    for statement in np.flatnonzero(is_stretched)[:MOST_FOCUSED] if len(is_stretched) > 1 else ():
        if freer := solve(_focused(elastic, statement)):
            step = _toward(nearest, vars(freer.schedule), STEP, nearest.schedule.position)
            if any(_is_nearer(each, measure(each), verdicts[0]) for each in filter(None, (step, freer))):
                return False
    return True


def _focused(elastic: Additions, statement: int) -> Additions:
    """The other statements give way almost for free."""
    linear, count = elastic.linear.tolil(), int(elastic.statement.max()) + 1
    linear[0, -1 - count :] = np.where(np.arange(-1, count) == statement, 1, ALMOST_FREE)
    return replace(elastic, linear=linear.tocsr())


def _is_nearer(operation: Operation, verdict: Verdict, than: Verdict) -> bool:
    broken, before = ({each.what for each in v.measurements if not each.passed} for v in (verdict, than))
    gains = [1 - verdict.breaches.get(number, 0) / excess for number, excess in than.breaches.items()]
    is_better = broken <= before and min(gains) > -STILL / 10 and max(gains) > STILL
    return is_better and check(replace(operation, problem=replace(operation.problem, added=None))).passed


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
        position = {**schedule.position, **other.get("position", {})}
        if operation := _toward(nearest, other, SHARE, position):
            yield operation


def _toward(nearest: Operation, other: dict[str, Any], share: float, position: Positions) -> Operation | None:
    own = vars(nearest.schedule)
    blend = {
        key: {name: (1 - share) * x + share * other[key][name] for name, x in own[key].items()}
        for key in ("p_kw", "q_kvar")
    }
    return carry_out(nearest.problem, own | blend, position, nearest.schedule.on)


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
