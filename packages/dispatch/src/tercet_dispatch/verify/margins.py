"""How far the load can be off its forecast before a schedule, left as it is, breaks a limit."""

from dataclasses import dataclass, replace

from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify.findings import excess
from tercet_dispatch.verify.operation import Operation
from tercet_dispatch.verify.replay import replay

FURTHEST = 500  # in thousandths of the load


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
    def broken(thousandths: int) -> str | None:
        off = replay(operation.problem, operation.schedule, Corner(load=1 + way * thousandths / 1000))
        return next((k.says for k in limits if not excess(off, k).max() <= UNITS[k.unit].tolerance), None)

    if breaks := broken(1):
        return Margin(0.0, breaks)
    holds, fails, breaks = 1, FURTHEST, broken(FURTHEST)
    while breaks and fails - holds > 1:
        if found := broken(middle := (holds + fails) // 2):
            fails, breaks = middle, found
        else:
            holds = middle
    return Margin(way * (holds if breaks else FURTHEST) / 1000, breaks)
