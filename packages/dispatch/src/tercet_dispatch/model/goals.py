"""The objectives of `distflow.py`, with the same weights, for the vectorised model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tercet_dispatch.model.distflow import WEIGHT
from tercet_dispatch.model.program import Numbers, Terms
from tercet_dispatch.model.vectorised import Model


@dataclass(frozen=True)
class Goal:
    """Σ terms + deviation_weight·Σ (√v − 1)²"""

    terms: Terms
    in_units: Callable[[float], float] = float
    deviating: Numbers = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    deviation_weight: float = 0.0
    watched: dict[int, Numbers] = field(default_factory=dict)  # the rows of some limits, by their index


def cost(m: Model) -> Goal:
    price, devices = m.problem.profile("price"), m.problem.available
    unit = (max([abs(price).max(), *(abs(device.cost_per_kwh) for device in devices)]) or 1) / WEIGHT
    terms: Terms = [(m.imported, price / unit)]
    for device in devices:  # each pays on what it delivers, and earns nothing on what it draws
        delivers = m.problem.p_range_kw(device)[1] > 0
        terms.append((m.discharge.get(device.name, m.p[device.name]), delivers * device.cost_per_kwh / unit))
    return Goal(terms, lambda value: value * unit * m.base_kva * m.problem.hours)


def loss(m: Model) -> Goal:
    weight = 10 * WEIGHT
    terms: Terms = [(m.i2, weight * m.z.real), (m.u, weight * m.y.real), (m.v[m.far], weight * m.y.real)]
    return Goal(terms, lambda value: value / weight * m.base_kva * m.problem.hours)


def peak_import(m: Model) -> Goal:
    size, weight = m.program.size[m.imported[0]], WEIGHT * m.steps
    peak = m.program.variables(1, start=m.program.start[m.imported].max(), size=size)
    m.program.between([(m.imported, 1), (peak, -1)], -np.inf, 0, size)
    return Goal([(peak, weight)], lambda value: value / weight * m.base_kva)


def curtailment(m: Model) -> Goal:
    weight, units = 10 * WEIGHT, [device for device in m.problem.available if device.follows_weather]
    forecast_kw = sum(float(m.problem.forecast_kw(unit).sum()) for unit in units)
    terms: Terms = [(m.p[unit.name], -weight) for unit in units]
    return Goal(terms, lambda value: (forecast_kw + value / weight * m.base_kva) * m.problem.hours)


def voltage_deviation(m: Model) -> Goal:
    weight = 1000 * WEIGHT / len(m.v)
    return Goal([], lambda value: math.sqrt(max(value, 0) / weight / m.v.size), m.v.ravel(), weight)


GOALS = {goal.__name__: goal for goal in (cost, loss, peak_import, curtailment, voltage_deviation)}


def weighted(weight: float, terms: Terms) -> Terms:
    return [(variables, weight * np.asarray(coefficient)) for variables, coefficient in terms]
