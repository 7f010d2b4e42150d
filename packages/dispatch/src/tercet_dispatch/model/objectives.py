"""What is minimised, whatever the formulation."""

from collections.abc import Mapping
from typing import NamedTuple

from tercet_dispatch.arrays import Indices
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.assembly import Model
from tercet_dispatch.model.rules import add_limits

HAS_TIES = ("peak_import", "curtailment")
TIE_WEIGHT = 1e-3


class Goal(NamedTuple):
    minimised: Expression
    objective: Expression  # without what breaks ties; to this `power`, it is in the objective's unit
    power: float = 1.0
    watched: Mapping[int, Indices] = {}  # the rows of some limits, by their index


def cost(m: Model) -> Expression:
    problem = m.problem
    money = (m.given("price", problem.profile("price")) * m.network.import_kw).sum() * problem.hours
    for device in problem.available:
        for part in device.costs(m.devices[device.name], problem.hours).values():
            money += part.sum()
    return money


def loss(m: Model) -> Expression:
    return m.network.loss_kw.sum() * m.problem.hours


def peak_import(m: Model) -> Expression:
    imported = m.network.import_kw
    peak = m.variables("peak_kw", (), size=m.size_of(imported).max())
    m.guess(peak, imported.at(m.columns[2]).max())
    m.require(imported <= peak)
    return peak


def curtailment(m: Model) -> Expression:
    spilled = (series["curtailed_kw"].sum() for series in m.devices.values() if "curtailed_kw" in series)
    return lift(sum(spilled)) * m.problem.hours


def voltage_deviation(m: Model) -> Expression:
    """Squared."""
    return m.network.squared_deviation()


OBJECTIVES = {each.__name__: each for each in (cost, loss, peak_import, curtailment, voltage_deviation)}


def best(m: Model, *, break_ties: bool = True) -> Goal:
    """Every limit holds, and the objective is minimised."""
    problem, name = m.problem, m.problem.spec.objective
    add_limits(m, problem.limits)
    m.remark("The objective")
    objective = m.define(name, OBJECTIVES[name](m))
    if break_ties and name in HAS_TIES:
        m.remark("Many schedules share the optimum. A slight cost picks one that burns no fuel without need.")
        per_kwh = 1 / (problem.steps * problem.hours) if name == "peak_import" else 0.1
        return Goal(objective + TIE_WEIGHT * per_kwh / problem.dearest_kwh * cost(m), objective)
    return Goal(objective, objective, 0.5 if name == "voltage_deviation" else 1.0)
