"""Limits as constraints, whatever the formulation."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Indices
from tercet_dispatch.model.algebra import Expression, Operand, stack
from tercet_dispatch.model.assembly import Model, as_index
from tercet_dispatch.spec import Limit


class Bound(NamedTuple):
    table: Expression  # its last axis is `steps`
    steps: Indices
    value: Operand
    stretch: (
        ArrayLike  # one unit of it: about 5% of voltage, a line's usual current, or a quarter of the load
    )


def add_limits(m: Model, limits: Iterable[Limit]) -> None:
    for limit in limits:
        m.remark(limit.says)
        for table, _, value, _ in bounds(m, limit):
            m.require(table <= value if limit.side == "max" else table >= value)


def bounds(m: Model, limit: Limit) -> Iterator[Bound]:
    stretch = m.problem.base_kva if limit.quantity.unit in ("kW", "kvar") else 1.0
    for names, steps in limit.blocks:
        if limit.quantity.of in ("bus", "line"):
            tables = list(m.network.bounded(limit, names))
        elif limit.quantity.of == "feeder":
            tables = [(getattr(m.network, limit.series), limit.value, stretch)]
        else:
            rows = [m.devices[name][limit.series] for name in names]
            tables = [(stack(rows) if len(rows) > 1 else rows[0], limit.value, stretch)]
        for table, value, unit in tables:
            yield Bound(limit.taken(table, steps, as_index), steps, value, unit)
