"""How far the load can be off its forecast before a schedule, left as it is, breaks a limit."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify.findings import excess
from tercet_dispatch.verify.operation import Operation
from tercet_dispatch.verify.replay import replay

FURTHEST = 500  # in thousandths of the load
MOST_SECANTS = 6  # and then halves


@dataclass(frozen=True)
class Margin:
    share: float  # of the load, to a thousandth; negative for less load
    breaks: str | None  # the limit that gives way next; None if none does within 50%


def load_margins(operation: Operation) -> tuple[Margin, Margin]:
    """For less load and for more. In an island the error falls on its former, which this leaves out."""
    limits = [
        replace(limit, blocks=tuple(block for block in limit.blocks if not block.corner))
        for limit in operation.problem.limits
        if limit.quantity.is_of_network and limit.source != "island"
    ]
    return _margin(operation, limits, -1), _margin(operation, limits, 1)


def _margin(operation: Operation, limits: list[Limit], way: int) -> Margin:
    """Each point's excess is nearly linear in the load, so secants soon find the first to break."""

    def past(each: Operation) -> list[Series]:
        return [excess(each, limit) - UNITS[limit.unit].tolerance for limit in limits]

    holds, fails, breaks, at = 0, FURTHEST + 1, None, 1
    earlier, before = 0, past(operation)
    for number in count():
        now = past(replay(operation.problem, operation.schedule, Corner(load=1 + way * at / 1000)))
        if broken := next(
            (k.says for k, table in zip(limits, now, strict=True) if not table.max() <= 0), None
        ):
            fails, breaks = at, broken
        else:
            holds = at
        if fails - holds == 1:
            break
        crossing = min(map(partial(_crossing, earlier, at), before, now), default=np.inf)
        guess = (
            crossing
            if number < MOST_SECANTS and not any(np.isnan(table).any() for table in now)
            else (holds + fails) / 2
        )
        earlier, before, at = at, now, int(np.clip(guess, holds + 1, fails - 1))
    return Margin(way * holds / 1000 + 0.0, breaks)


def _crossing(earlier: int, later: int, before: Series, now: Series) -> float:
    with np.errstate(all="ignore"):
        slope = (now - before) / (later - earlier)
        return float(np.min(later - now / slope, where=slope > 0, initial=np.inf))
