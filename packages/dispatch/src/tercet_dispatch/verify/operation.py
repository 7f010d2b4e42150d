"""What happens on the feeder when a schedule is carried out. Every reported figure comes from here."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tercet_dispatch.arrays import Positions, Series
from tercet_dispatch.case import Control
from tercet_dispatch.spec import Objective, Problem
from tercet_dispatch.spec.quantities import QUANTITIES, SUBSTATION
from tercet_dispatch.verify.powerflow import PowerFlow, power_flow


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
    def devices(self) -> dict[str, dict[str, Series]]:
        """Each one's series, from its set-points alone."""
        measured = {}
        for device in self.problem.case.devices:
            given = {"p_kw": self.schedule.p_kw[device.name], "q_kvar": self.schedule.q_kvar[device.name]}
            measured[device.name] = given | device.measure(self.problem, given)
        return measured

    @cached_property
    def series(self) -> dict[str, dict[str, Series]]:
        """Each quantity, by bus, line or device."""
        series: dict[str, dict[str, Series]] = defaultdict(dict)
        places = {
            "bus": self.problem.case.buses,
            "line": self.problem.case.line_index,
            "feeder": [SUBSTATION],
        }
        for name, quantity in QUANTITIES.items():
            if quantity.of in places:
                series[name] = dict(
                    zip(places[quantity.of], np.atleast_2d(getattr(self.flow, name)), strict=True)
                )
        for device, measured in self.devices.items():
            for name, values in measured.items():
                series[name][device] = values
        return series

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
        parts = [part for d in self.problem.available for part in d.costs(self.devices[d.name], 1).values()]
        return np.asarray(self.problem.profile("price") * self.flow.import_kw + sum(parts))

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


def replay(problem: Problem, schedule: Schedule) -> Operation:
    """Steps that collapse hold NaN, which fails the check. A control with no positions stays where it is."""
    case, demand_kva = problem.case, problem.load_kva.copy()
    for device in case.devices:
        demand_kva[case.bus_index[device.bus]] -= (
            schedule.p_kw[device.name] + 1j * schedule.q_kvar[device.name]
        )
    schedule = replace(schedule, position=problem.positions(schedule.position))
    return Operation(problem, schedule, power_flow(case, demand_kva, schedule.position))
