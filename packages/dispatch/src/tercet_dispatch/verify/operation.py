"""What happens on the feeder when a schedule is carried out. Every reported figure comes from here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tercet_dispatch.arrays import Flags, Positions, Series
from tercet_dispatch.case import Control
from tercet_dispatch.spec import Objective, Problem, Weights
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.spec.quantities import QUANTITIES, SUBSTATION
from tercet_dispatch.verify.additions import added_values
from tercet_dispatch.verify.powerflow import PowerFlow

UNSEEN_KW = 0.01


@dataclass(frozen=True)
class Schedule:
    """Set-points for every device of the case, by name, one for each step. Positive is injected."""

    times: tuple[str, ...]
    p_kw: dict[str, Series]
    q_kvar: dict[str, Series]
    position: Positions = field(default_factory=dict)  # of each tap and capacitor
    on: dict[str, Flags] = field(default_factory=dict)  # of each generator
    added: Series | None = None  # the unknowns of what the agents added

    def values(self, of: Sequence[tuple[str, str]]) -> Series:
        """A row for each name and field."""
        return np.array([getattr(self, what)[name] for name, what in of], dtype=float).reshape(
            -1, len(self.times)
        )


@dataclass(frozen=True, eq=False)
class Operation:
    problem: Problem
    schedule: Schedule
    flow: PowerFlow
    under: Callable[[Corner], "Operation"]  # the same schedule, if the forecasts turn out otherwise
    engine: str | None = None  # that solved the flow, if it is not ours
    mishap: str = ""  # in that engine, such as a fuse that blew, with the remedy

    @cached_property
    def corners(self) -> list["Operation"]:
        """The same schedule, under each of the problem's forecasts."""
        return [self, *map(self.under, self.problem.corners[1:])]

    @cached_property
    def devices(self) -> dict[str, dict[str, Series]]:
        """Each one's series, from its set-points alone."""
        measured, schedule = {}, self.schedule
        for device in self.problem.case.devices:
            given = {"p_kw": schedule.p_kw[device.name], "q_kvar": schedule.q_kvar[device.name]}
            given |= {"on": 1.0 * schedule.on[device.name]} if device.name in schedule.on else {}
            measured[device.name] = given | device.measure(self.problem, given)
        return measured

    @cached_property
    def series(self) -> dict[str, dict[str, Series]]:
        """Each quantity, by bus, line or device."""
        series: dict[str, dict[str, Series]] = defaultdict(dict)
        for name, quantity in QUANTITIES.items():
            if quantity.of != "device":
                table = np.atleast_2d(getattr(self.flow if quantity.is_of_network else self, name))
                places = self.problem.places(name) if quantity.of in ("bus", "line") else [SUBSTATION]
                series[name] = dict(zip(places, table, strict=True))
        for device, measured in self.devices.items():
            for name, values in measured.items():
                series[name][device] = values
        return series

    @property
    def curtailment_spread(self) -> Series:
        """Between the units that have a forecast, leaving out what a meter would not resolve."""
        most, least = np.zeros(self.problem.steps), np.ones(self.problem.steps)
        for unit in (d for d in self.problem.available if d.follows_weather and d.controllable):
            kw, forecast = (
                self.devices[unit.name]["curtailed_kw"],
                self.problem.ratings[unit.name].p_max_kw.clip(1e-9),
            )
            most, least = (
                np.maximum(most, (kw - UNSEEN_KW) / forecast),
                np.minimum(least, (kw + UNSEEN_KW) / forecast),
            )
        return (most - least).clip(0)

    def moves(self, control: Control) -> Series:
        """Its operations in each step."""
        position = np.asarray(self.schedule.position[control.name], dtype=float)
        return abs(np.diff(position, prepend=control.position_init))

    @property
    def collapsed(self) -> bool:
        """Whether some step has no power flow."""
        return bool(self.flow.collapsed.any())

    @cached_property
    def capacitor_kvar(self) -> dict[str, Series]:
        """What each bank injects at the voltage that it meets."""
        voltage, case = self.series["voltage"], self.problem.case
        return {
            bank.name: bank.step
            * self.schedule.position[bank.name]
            * np.mean([voltage[at] ** 2 for at in case.buses_called(bank.bus)], axis=0)
            for bank in self.problem.controls
            if bank.type == "capacitor"
        }

    @cached_property
    def costs(self) -> dict[str, Series]:
        """Money in each step, by part of the bill. The demand charge is spread evenly."""
        problem, case, import_kw = self.problem, self.problem.case, self.flow.import_kw
        parts = {
            "energy bought": problem.profile("price") * import_kw.clip(min=0) * problem.hours,
            "energy sold": problem.export_price * import_kw.clip(max=0) * problem.hours,
        }
        if case.import_cost_per_kw2h or case.import_cost_tiers:
            tiers = sum(rise * (import_kw - kw).clip(0) for kw, rise in case.import_rises)
            parts["import surcharge"] = (
                (case.import_cost_per_kw2h or 0) * import_kw**2 + tiers
            ) * problem.hours
        if case.fixed_cost_per_h:
            parts["fixed costs"] = np.full(problem.steps, case.fixed_cost_per_h * problem.hours)
        if case.demand_charge:
            above_kw = np.maximum(import_kw.max() - (case.peak_so_far_kw or 0), 0)
            parts["demand charge"] = np.full(problem.steps, case.demand_charge * above_kw / problem.steps)
        for device in problem.available:
            for part, money in problem.costs(device, self.devices[device.name]).items():
                parts[part] = parts.get(part, 0) + money
        return parts

    @cached_property
    def cost_per_h(self) -> Series:
        return np.asarray(sum(self.costs.values()) / self.problem.hours)

    @cached_property
    def objectives(self) -> dict[Objective, float]:
        """Emissions and shedding are among them only where the case has what they need."""
        problem, hours = self.problem, self.problem.hours
        figures: dict[Objective, float] = {
            "cost": float(self.cost_per_h.sum() * hours),
            "loss": float(self.flow.loss_kw.sum() * hours),
            "peak_import": float(self.flow.import_kw.max()),
            "curtailment": float(np.sum([*self.series["curtailed_kw"].values()]) * hours),
            "voltage_deviation": float(np.sqrt(np.mean((self.flow.voltage - 1) ** 2))),
        }
        if problem.grid_co2 is not None and not any(d.lacks("emissions") for d in problem.available):
            emitted = [d.emissions_kg(self.devices[d.name], hours) for d in problem.available]
            grid_kg = problem.grid_co2 @ self.flow.import_kw.clip(min=0) * hours
            figures["emissions"] = float(grid_kg + sum(kg.sum() for kg in emitted if kg is not None))
        if self.series["shed_kw"] or any("shedding" in weights for weights in problem.spec.priorities):
            figures["shedding"] = float(np.sum([*self.series["shed_kw"].values()]) * hours)
        return figures

    def value(self, weights: Weights) -> float:
        return sum(weight * self.objectives.get(name, 0.0) for name, weight in weights.items())

    @property
    def objective(self) -> float:
        if (added := self.problem.added) and added.constant is not None:
            return float(added.rows_at(added_values(self, added))[0] + added.constant)
        return self.value(self.problem.spec.weights)
