"""What happens on the feeder when a schedule is carried out. Every reported figure comes from here."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tercet_dispatch.case import Control, Positions, Series
from tercet_dispatch.check.powerflow import PowerFlow, power_flow
from tercet_dispatch.spec import Limit, Objective, Problem, Quantity
from tercet_dispatch.spec.problem import SUBSTATION


@dataclass(frozen=True)
class Schedule:
    """Set-points for every device of the case, by name, one for each step. Positive is injected."""

    times: tuple[str, ...]
    p_kw: dict[str, Series]
    q_kvar: dict[str, Series]
    position: Positions = field(default_factory=dict)  # of each tap and capacitor


@dataclass(frozen=True, eq=False)
class Operation:
    problem: Problem
    schedule: Schedule
    flow: PowerFlow

    @cached_property
    def series(self) -> dict[Quantity, dict[str, Series]]:
        """Each quantity that a rule can name, by bus, line or device."""
        case, p_kw = self.problem.case, self.schedule.p_kw
        return {
            "voltage": dict(zip(case.buses, self.flow.voltage, strict=True)),
            "current_a": dict(zip(case.line_index, self.flow.current_a, strict=True)),
            "import_kw": {SUBSTATION: self.flow.import_kw},
            "p_kw": p_kw,
            "q_kvar": self.schedule.q_kvar,
            "soc": self._battery_levels(),
            "curtailed_kw": {
                d.name: np.maximum(self.problem.forecast_kw(d) - p_kw[d.name], 0)
                for d in case.devices
                if d.follows_weather
            },
        }

    def limited_by(self, limit: Limit) -> dict[str, Series]:
        """What a limit is held against. One on a current holds at both ends of the line."""
        if (limit.rule.quantity, limit.side) == ("current_a", "min"):
            return dict(zip(self.problem.case.line_index, self.flow.least_current_a, strict=True))
        return self.series[limit.rule.quantity]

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
        return {
            bank.name: bank.step * self.schedule.position[bank.name] * self.series["voltage"][bank.bus] ** 2
            for bank in self.problem.controls
            if bank.type == "capacitor"
        }

    @cached_property
    def cost_per_h(self) -> Series:
        p_kw = self.schedule.p_kw
        running = sum(d.cost_per_kwh * np.maximum(p_kw[d.name], 0) for d in self.problem.case.devices)
        return self.problem.profile("price") * self.flow.import_kw + running

    @cached_property
    def objectives(self) -> dict[Objective, float]:
        hours = self.problem.hours
        return {
            "cost": float(self.cost_per_h.sum() * hours),
            "loss": float(self.flow.loss_kw.sum() * hours),
            "peak_import": float(self.flow.import_kw.max()),
            "curtailment": float(sum(kw.sum() for kw in self.series["curtailed_kw"].values()) * hours),
            "voltage_deviation": float(np.sqrt(np.mean((self.flow.voltage - 1) ** 2))),
        }

    @property
    def objective(self) -> float:
        return self.objectives[self.problem.spec.objective]

    def _battery_levels(self) -> dict[str, Series]:
        """From the net set-point alone, so a battery cannot charge and discharge at once."""
        levels = {}
        for battery in (device for device in self.problem.case.devices if device.has_level):
            p_kw = self.schedule.p_kw[battery.name]
            drained_kw = np.where(p_kw > 0, p_kw / battery.efficiency, p_kw * battery.efficiency)
            levels[battery.name] = (
                battery.soc_init - np.cumsum(drained_kw) * self.problem.hours / battery.capacity_kwh
            )
        return levels


def replay(problem: Problem, schedule: Schedule) -> Operation:
    """Steps that collapse hold NaN, which fails the check. A control with no positions stays where it is."""
    case, demand_kva = problem.case, problem.load_kva.copy()
    for device in case.devices:
        demand_kva[case.bus_index[device.bus]] -= (
            schedule.p_kw[device.name] + 1j * schedule.q_kvar[device.name]
        )
    schedule = replace(schedule, position=problem.positions(schedule.position))
    return Operation(problem, schedule, power_flow(case, demand_kva, schedule.position))
