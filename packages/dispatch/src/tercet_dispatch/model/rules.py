"""Limits as constraints, whatever the formulation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Indices
from tercet_dispatch.model.algebra import Expression, Operand, lift, stack
from tercet_dispatch.model.assembly import Model, as_index
from tercet_dispatch.model.exchange import bought_kw
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.limit import Block

LEEWAY_KW = 1e-3  # so that equal shares have an inside
# A floor on one of these could be met by flowing both ways at once, so it is put on the net power.
_NET = {"charge_kw": -1, "discharge_kw": 1}


class Bound(NamedTuple):
    table: Expression  # its last axis is `steps`, unless it is a sum
    steps: Indices
    value: Operand
    stretch: (
        ArrayLike  # one unit of it: about 5% of voltage, a line's usual current, or a quarter of the load
    )


def add_limits(m: Model, limits: Sequence[Limit]) -> None:
    """A floor and a cap of one value become an equation."""
    floors = {_covers(limit): limit for limit in limits if limit.side == "min" and not _is_net(limit)}
    caps = {_covers(limit) for limit in limits if limit.side == "max"}
    for limit in limits:
        is_equal = _covers(limit) in caps and _covers(limit) in floors
        if is_equal and limit.side == "min":
            continue
        m.remark(f"{floors[_covers(limit)].says}, and {limit.says}" if is_equal else limit.says)
        for table, _, value, _ in bounds(m, limit):
            constraint = (
                table == value if is_equal else table <= value if limit.side == "max" else table >= value
            )
            m.require(constraint, lazily=limit.quantity.of in ("bus", "line"))


def _covers(limit: Limit) -> object:
    places = tuple((block.names, block.steps.tobytes(), block.corner) for block in limit.blocks)
    return limit.series, limit.rule.take, limit.rule.total, limit.value, places


def _is_net(limit: Limit) -> bool:
    is_one = not limit.rule.total or len(limit.blocks[0].names) == 1
    is_floor = limit.side == "min" and limit.value > 0 and limit.rule.take in ("each", "last")
    return limit.series in _NET and is_floor and is_one


def bounds(m: Model, limit: Limit) -> Iterator[Bound]:
    base, hours = m.problem.base_kva, m.problem.hours
    stretch = {"kW": base, "kvar": base, "kWh": 4 * base, "kvarh": 4 * base, "h": 8}.get(limit.unit, 1)
    for block in limit.blocks:
        network = m.networks[block.corner]
        tables: list[tuple[Expression, Any, Any]]
        if limit.series in _NONLINEAR:
            past = _NONLINEAR[limit.series](m, limit.value, block)
            tables = [(limit.sign * table, 0, base) for table in past]
        elif limit.quantity.of in ("bus", "line"):
            tables = list(network.bounded(limit, block.names))
        elif limit.quantity.of == "feeder":
            tables = [(getattr(network, limit.series), limit.value, stretch)]
        else:
            devices = [m.devices[name] for name in block.names]
            rows = [_NET[limit.series] * x["p_kw"] if _is_net(limit) else x[limit.series] for x in devices]
            tables = [(stack(rows) if len(rows) > 1 else rows[0], limit.value, stretch)]
        for table, value, unit in tables:
            value, unit = (
                x[:, block.steps] if lift(x).shape[1:] == (m.problem.steps,) else x for x in (value, unit)
            )
            yield Bound(limit.taken(table, block, hours, as_index), limit.tested_at(block), value, unit)


def _power_factor(m: Model, least: float, block: Block) -> list[Expression]:
    """|Q| ≤ tan φ·|P|"""
    network, held = m.networks[block.corner], np.isin(np.arange(m.problem.steps), block.steps)
    allowed = (
        math.tan(math.acos(least)) * (2 * bought_kw(m, held, block.corner) - network.import_kw) + LEEWAY_KW
    )
    return [network.import_kvar - allowed, -network.import_kvar - allowed]


def _curtailment_spread(m: Model, most: float, block: Block) -> list[Expression]:
    """Each unit's curtailed share lies between the least and `most` above it."""
    if not (units := [d.name for d in m.problem.available if d.follows_weather and d.controllable]):
        return []
    least = m.variables("least_share", (m.problem.steps,), low=0, high=1, start=0.5)
    forecast = m.given("forecast_kw", [m.problem.ratings[name].p_max_kw for name in units])
    beyond = stack([m.devices[name]["curtailed_kw"] for name in units]) - least * forecast
    return [-beyond - LEEWAY_KW, beyond - most * forecast - LEEWAY_KW]


# Each gives series in kW or kvar, by step, that are at most 0 where the limit holds.
_NONLINEAR = {"power_factor": _power_factor, "curtailment_spread": _curtailment_spread}
