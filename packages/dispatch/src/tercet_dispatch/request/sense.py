"""What a spec demands, point by point: to find contradictions, and to compare two specs."""

import math
from collections.abc import Iterator
from itertools import permutations

from tercet_dispatch.spec import Limit, Problem

Point = tuple[str, str, int]


def contradictions(problem: Problem) -> Iterator[str]:
    requested = [limit for limit in problem.limits if limit.source == "request"]
    for low in (limit for limit in requested if limit.side == "min"):
        for high in (limit for limit in requested if limit.side == "max"):
            crossed = high.rule.quantity == low.rule.quantity and high.value < low.value
            if crossed and _points(low) & _points(high):
                first, second = low.says, high.says
                yield f"it asks both that {first}, and that {second}"
    for narrow, wide in permutations(requested, 2):
        is_looser = narrow.value < wide.value if narrow.side == "min" else narrow.value > wide.value
        is_alike = (narrow.rule.quantity, narrow.side) == (wide.rule.quantity, wide.side)
        if is_alike and is_looser and _points(narrow) < _points(wide):
            first, second = narrow.says, wide.says
            yield f"that {first} reads as an exception, yet {second}. Give each its own time or place"
    for limit in requested:
        needs_power = limit.value > 0 if limit.side == "min" else limit.value < 0
        if limit.rule.quantity in ("p_kw", "q_kvar") and needs_power and limit.rule.of in problem.unavailable:
            yield f"{limit.rule.of} is out of service, yet it asks that {limit.says}"


def _points(limit: Limit) -> set[tuple[str, int]]:
    return {(name, t) for name, steps in limit.points for t in steps}


def same_meaning(one: Problem, other: Problem) -> bool:
    """Whether two specs demand the same of a case, however their rules are worded, split or ordered."""
    if (one.spec.objective, one.starts, one.unavailable, one.controls) != (
        other.spec.objective,
        other.starts,
        other.unavailable,
        other.controls,
    ):
        return False
    if any(
        not math.isclose(one.spec.scale.get(p, 1), other.spec.scale.get(p, 1))
        for p in ("load", "pv", "wind", "price")
    ):
        return False
    first, second = _demands(one), _demands(other)
    return first.keys() == second.keys() and all(
        math.isclose(first[key], second[key], rel_tol=1e-4, abs_tol=1e-9) for key in first
    )


def _demands(problem: Problem) -> dict[tuple[Point, str], float]:
    """The tightest bound at each point, leaving out what a device cannot break anyway."""
    devices = {device.name: device for device in problem.case.devices}
    tightest: dict[tuple[Point, str], float] = {}
    for limit in (limit for limit in problem.limits if limit.source != "device"):
        quantity, tighter = limit.rule.quantity, max if limit.side == "min" else min
        for name, steps in limit.points:
            if quantity in ("p_kw", "q_kvar", "curtailed_kw", "current_a") and limit.value == 0:
                kind = devices[name].type if quantity in ("p_kw", "q_kvar") else None
                never_negative = quantity != "q_kvar" and kind != "bess"
                never_moves = kind and not (
                    devices[name].p_max_kw if quantity == "p_kw" else devices[name].q_max_kvar
                )
                if never_moves or (never_negative and limit.side == "min"):
                    continue
            for t in steps:
                key = (quantity, name, t), limit.side
                tightest[key] = tighter(tightest.get(key, limit.value), limit.value)
    return tightest
