"""The limits of `distflow.py`, for the vectorised model."""

from collections.abc import Iterator

import numpy as np

from tercet_dispatch.case import Series
from tercet_dispatch.model.program import Numbers
from tercet_dispatch.model.vectorised import Model
from tercet_dispatch.spec import Limit

Bound = tuple[Numbers, int, Series | float]  # variables, +1 for a cap or −1 for a floor, and its value


def add_limit(m: Model, limit: Limit) -> None:
    if (limit.rule.quantity, limit.rule.min) == ("current_a", 0):
        return  # always true, and a bound there would leave an idle line no inside
    for _, (variables, sign, value) in bounds_of(m, limit):
        m.program.narrow(variables, *((-np.inf, value) if sign > 0 else (value, np.inf)))


def bounds_of(m: Model, limit: Limit) -> Iterator[tuple[Numbers, Bound]]:
    """Every limit bounds some variables. Each bound comes with the steps of its last axis."""
    case, sign, value = m.problem.case, limit.sign, limit.value
    for names, steps in limit.blocks:
        match limit.rule.quantity:
            case "voltage":
                yield steps, (m.v[[case.bus_index[name] for name in names]][:, steps], sign, value**2)
            case "current_a":
                lines = [case.line_index[name] for name in names]
                ends = m.end_i2[: 2 if m.y[lines].any() else 1, lines]
                yield steps, (ends[..., steps], sign, (value / m.base_a[lines]) ** 2)
            case "import_kw":
                yield steps, (m.imported[steps], sign, value / m.base_kva)
            case "soc":
                yield steps, (np.array([m.soc[name][steps] for name in names]), sign, value)
            case "curtailed_kw":  # curtailment is forecast − p, so a cap on it is a floor under p
                for unit in (device for device in case.devices if device.name in names):
                    floor = (m.problem.forecast_kw(unit)[steps] - value) / m.base_kva
                    yield steps, (m.p[unit.name][steps], -sign, floor)
            case quantity:
                by_name = m.p if quantity == "p_kw" else m.q
                yield steps, (np.array([by_name[name][steps] for name in names]), sign, value / m.base_kva)
