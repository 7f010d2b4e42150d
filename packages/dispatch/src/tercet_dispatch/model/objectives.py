"""What is minimised, whatever the formulation."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tercet_dispatch.arrays import Indices, Series
from tercet_dispatch.model.additions import add
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.assembly import Model
from tercet_dispatch.model.exchange import bought_kw, surcharge_per_h
from tercet_dispatch.model.rules import add_limits
from tercet_dispatch.spec import Problem, Weights
from tercet_dispatch.spec.additions import OF_PLAN, Additions

TIE_WEIGHT = 1e-3
WEIGHT = 1000.0  # of stretching a limit
THRIFT = 0.03
_DEVIATION: Weights = {"voltage_deviation": 1.0}


class Goal(NamedTuple):
    minimised: Expression
    objective: Expression  # without what breaks ties; to this `power`, it is in the objective's unit
    power: float = 1.0
    watched: Mapping[int, Indices] = {}  # the rows of some limits, by their index


Aim = Callable[[Model], Goal]  # adds the limits, and says what to minimise


def cost(m: Model) -> Expression:
    problem, imported = m.problem, m.network.import_kw
    price, export = problem.profile("price"), problem.export_price
    if (price == export).all():
        money = (m.given("price", price) * imported).sum() * problem.hours
    else:
        bought = bought_kw(m, exactly=export > price)
        money = (
            m.given("price", price) * bought - m.given("export_price", export) * (bought - imported)
        ).sum()
        money *= problem.hours
    if problem.case.import_cost_per_kw2h or problem.case.import_cost_tiers:
        money += surcharge_per_h(m).sum() * problem.hours
    if problem.case.fixed_cost_per_h:
        money += problem.case.fixed_cost_per_h * problem.steps * problem.hours
    if charge := problem.case.demand_charge:
        so_far = problem.case.peak_so_far_kw or 0.0
        money += charge * (peak_import(m, at_least=so_far) - so_far)
    for device in problem.available:
        for part in problem.costs(device, m.devices[device.name]).values():
            money += part.sum()
    return money


def loss(m: Model) -> Expression:
    return m.network.loss_kw.sum() * m.problem.hours


def peak_import(m: Model, at_least: float = -np.inf) -> Expression:
    imported = m.network.import_kw
    peak = m.variables("peak_kw", (), low=at_least, size=max(m.size_of(imported).max(), at_least))
    m.guess(peak, imported.at(m.columns[2]).max())
    m.require(imported <= peak)
    return peak


def curtailment(m: Model) -> Expression:
    return _of_devices(m, "curtailed_kw").sum() * m.problem.hours


def shedding(m: Model) -> Expression:
    return _of_devices(m, "shed_kw").sum() * m.problem.hours


def emissions(m: Model) -> Expression:
    """Export earns no credit."""
    problem = m.problem
    assert problem.grid_co2 is not None
    kg = (
        m.given("grid_co2", problem.grid_co2) * bought_kw(m, np.zeros(problem.steps, bool))
    ).sum() * problem.hours
    emitted = (device.emissions_kg(m.devices[device.name], problem.hours) for device in problem.available)
    return sum((each.sum() for each in emitted if each is not None), kg)


def voltage_deviation(m: Model) -> Expression:
    return m.network.deviation()


OBJECTIVES = {
    each.__name__: each
    for each in (cost, loss, peak_import, curtailment, shedding, emissions, voltage_deviation)
}


def _of_devices(m: Model, quantity: str) -> Expression:
    return sum(
        (series[quantity] for series in m.devices.values() if quantity in series),
        lift(np.zeros(m.problem.steps)),
    )


def _weighted(m: Model, weights: Weights) -> tuple[Expression, float]:
    """The objective, and the power that brings it to its unit. Deviation by itself is convex when squared."""
    if weights.keys() == _DEVIATION.keys():
        return m.network.squared_deviation() * weights["voltage_deviation"] ** 2, 0.5
    terms = [(weight, m.define(name, OBJECTIVES[name](m))) for name, weight in weights.items()]
    return lift(sum(term if weight == 1 else weight * term for weight, term in terms)), 1.0


def worth_of_kwh(problem: Problem) -> float:
    """Roughly what a kWh more or less changes in the objective. It is the scale of whatever breaks ties."""
    worth = {
        "cost": problem.dearest_kwh,
        "peak_import": 1 / (problem.steps * problem.hours),
        "emissions": 0.5,
    }
    worth |= {"curtailment": 0.1, "shedding": 0.1, "loss": 0.1, "voltage_deviation": 0}
    return sum(weight * worth[name] for name, weight in problem.spec.weights.items())


def has_ties(weights: Weights) -> bool:
    return not weights.keys() & {"cost", "loss", "voltage_deviation"}


def add_ceilings(m: Model) -> None:
    for weights, most in m.problem.ceilings:
        m.remark("An objective of higher priority keeps what it has reached")
        if weights.keys() == {"shedding"} and not most:  # a sum held at 0 would have no inside
            for series in (series for series in m.devices.values() if "shed_kw" in series):
                m.require(series["shed_kw"] == 0)
            continue
        value, power = _weighted(m, weights)
        m.require(value <= most ** (1 / power))


def thrift(m: Model) -> Expression:
    """A slight cost, which settles the set-points that no limit cares about, and keeps the cones tight."""
    problem = m.problem
    return THRIFT * (10 * loss(m) + cost(m) / problem.dearest_kwh) / (problem.base_kva * problem.hours)


def add_additions(m: Model, added: Additions) -> Expression:
    totals = {name: m.define(name, OBJECTIVES[name](m)) for name in OF_PLAN if added.names(name)}
    return add(m, added, totals)


def best(m: Model, waste_price: Series | None = None, *, break_ties: bool = True) -> Goal:
    """Every limit holds, and the objective is minimised. `waste_price` is for a kW lost, by step."""
    problem = m.problem
    add_limits(m, problem.limits)
    add_ceilings(m)
    if added := problem.added:
        own = add_additions(m, added)
        if added.has_goal:
            return Goal(WEIGHT * own + thrift(m) if added.is_elastic else own, own)
    m.remark("The objective")
    objective, power = _weighted(m, problem.spec.weights)
    minimised = objective
    if break_ties and has_ties(problem.spec.weights):
        m.remark("Many schedules share the optimum. A slight cost picks one that burns no fuel without need.")
        minimised += TIE_WEIGHT * worth_of_kwh(problem) / problem.dearest_kwh * m.define("tie", cost(m))
    if waste_price is not None and waste_price.any():
        m.remark(
            "Where energy is worth nothing or less, losses have a price, so that none is burnt on purpose."
        )
        wasted = m.define("wasted_kw", m.network.loss_kw + _of_devices(m, "wasted_kw"))
        minimised += (m.given("waste_price", waste_price) * wasted).sum()
    return Goal(minimised, objective, power)
