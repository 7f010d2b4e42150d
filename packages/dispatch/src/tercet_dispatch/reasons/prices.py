"""The limits that bind, and what loosening each would save."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tercet_dispatch.reasons.answers import Price
from tercet_dispatch.reasons.multipliers import CURVED, WHOLE, Multipliers
from tercet_dispatch.reasons.solved import Solved, planned
from tercet_dispatch.solve.continuous import least_of
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.quantities import SUMMED
from tercet_dispatch.spec.wording import amount, place_words
from tercet_dispatch.verify import Operation, excess

STEPS = {"p.u.": 0.001, "A": 1.0, "%": 0.01, "pf": 0.001, "": 1.0}
WORTH_SAYING = 0.005  # of the least change in the objective that matters


def prices(solved: Solved, limits: Iterable[Limit]) -> tuple[Price, ...]:
    """Each is priced in the first objective that it holds back. One that holds none back is left out."""
    found = []
    for limit in limits:
        step, price = _step(solved.problem, limit), Price(limit.says, _where(solved, limit))
        if not solved.is_whole:
            found.append((0, 0.0, price))
            continue
        for order, rank in enumerate(solved.ranks):
            if (saves := _saving(solved, rank, limit, step)) > WORTH_SAYING * least_of(rank.weights):
                by = f"{amount(step, limit.unit)} {'higher' if limit.sign > 0 else 'lower'}"
                priced = replace(price, by=by, saves=saves, objective=solved.label(rank.weights))
                found.append((order, -saves, priced if _can_give(limit, step) else price))
                break
    return tuple(price for *_, price in sorted(found, key=lambda each: each[:2]))


def _saving(solved: Solved, rank: Multipliers, limit: Limit, step: float) -> float:
    """A limit with no multiplier in its own unit is moved, and the plan made again."""
    if limit.series not in (*WHOLE, *CURVED):
        return rank.price(limit) * step
    if not _can_give(limit, step) or rank.weights != solved.problem.spec.weights:
        return 0.0
    limits = (k.moved_to(k.value + k.sign * step) if k is limit else k for k in solved.problem.limits)
    eased = planned(replace(solved.problem, limits=tuple(limits), near=solved.operation.schedule))
    return solved.operation.objective - eased.objective if isinstance(eased, Operation) else 0.0


def _step(problem: Problem, limit: Limit) -> float:
    """For power and energy, a round figure of up to a quarter per cent of the load."""
    if limit.unit == "h":
        return problem.hours
    if limit.series == "unbalance":
        return STEPS["%"] / 10
    return STEPS.get(limit.unit) or 10.0 ** math.floor(math.log10(problem.base_kva / 100) + 1e-9)


def _can_give(limit: Limit, step: float) -> bool:
    """No battery is less than empty."""
    moved, quantity = limit.value + limit.sign * step, limit.quantity
    return limit.rule.take == "change" or quantity.low - 1e-9 <= moved <= quantity.high + 1e-9


def _where(solved: Solved, limit: Limit) -> str:
    if limit.rule.take in SUMMED:
        return ""
    when = solved.when(np.flatnonzero(solved.binding[limit]))
    names = [name for block in limit.blocks for name in block.names]
    if len({*names}) == 1 or limit.rule.total:
        return when
    past = excess(solved.operation, limit)
    nearest = dict.fromkeys(names[row] for row in past.argmax(axis=0)[solved.binding[limit]])
    first, *others = (place_words(limit, name) for name in nearest)
    return f"at {' and '.join([first, *others] if len(others) < 2 else [first, 'elsewhere'])}, {when}"
