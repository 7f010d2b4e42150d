"""What happens on the feeder when a schedule is carried out. Every reported figure comes from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet_dispatch.case import Case, Series
from tercet_dispatch.check.powerflow import NoPowerFlowError, PowerFlow, power_flow
from tercet_dispatch.errors import OverloadError
from tercet_dispatch.spec import Objective, Problem, Quantity
from tercet_dispatch.spec.problem import SUBSTATION


@dataclass(frozen=True)
class Schedule:
    """Set-points for every device of the case, by name, one for each step. Positive is injected."""

    times: tuple[str, ...]
    p_kw: dict[str, Series]
    q_kvar: dict[str, Series]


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
            "current_a": {line.name: a for line, a in zip(case.lines, self.flow.current_a, strict=True)},
            "import_kw": {SUBSTATION: self.flow.import_kw},
            "p_kw": p_kw,
            "q_kvar": self.schedule.q_kvar,
            "soc": self._battery_levels(),
            "curtailed_kw": {
                d.name: np.maximum(self.problem.forecast_kw(d) - p_kw[d.name], 0)
                for d in case.devices
                if d.type == "pv"
            },
        }

    @cached_property
    def cost_per_h(self) -> Series:
        running = sum(d.cost_per_kwh * self.schedule.p_kw[d.name] for d in self.problem.case.devices)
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
        for battery in (device for device in self.problem.case.devices if device.type == "bess"):
            p_kw = self.schedule.p_kw[battery.name]
            drained_kw = np.where(p_kw > 0, p_kw / battery.efficiency, p_kw * battery.efficiency)
            levels[battery.name] = (
                battery.soc_init - np.cumsum(drained_kw) * self.problem.hours / battery.capacity_kwh
            )
        return levels


def replay(problem: Problem, schedule: Schedule) -> Operation:
    """Raises `NoPowerFlowError` if the feeder cannot carry the schedule."""
    case = problem.case
    demand_kva = np.outer(case.load_kw + 1j * case.load_kvar, problem.profile("load")).astype(complex)
    for device in case.devices:
        demand_kva[case.bus_index[device.bus]] -= (
            schedule.p_kw[device.name] + 1j * schedule.q_kvar[device.name]
        )
    return Operation(problem, schedule, power_flow(case, demand_kva))


def uncontrolled(problem: Problem) -> Operation:
    """PV at its forecast, and all else off."""
    devices = problem.case.devices
    p_kw = {device.name: problem.forecast_kw(device) for device in devices}
    q_kvar = {device.name: np.zeros(len(problem.times)) for device in devices}
    try:
        return replay(problem, Schedule(problem.times, p_kw, q_kvar))
    except NoPowerFlowError as error:
        when, load = f"at {problem.times[error.step]}", float(problem.profile("load")[error.step])
        pv_kw = sum(forecast[error.step] for forecast in p_kw.values())
        if pv_kw > 2 * load * problem.case.load_kw.sum():
            raise OverloadError(
                f"{problem.case.folder / 'devices.csv'}: no power flow can carry the {pv_kw:,.0f} kW of PV "
                f"forecast {when}. Check that p_max_kw is in kW, and any scaling of PV."
            ) from None
        raise _too_heavy(problem.case, when, load) from None


def nominal_figures(case: Case) -> dict[str, float | str]:
    """The feeder at nominal load, with every device off."""
    try:
        flow = power_flow(case, (case.load_kw + 1j * case.load_kvar)[:, None])
    except NoPowerFlowError:
        raise _too_heavy(case, "at its nominal value", 1.0) from None
    return {
        "load_kw": float(case.load_kw.sum()),
        "load_kvar": float(case.load_kvar.sum()),
        "import_kw": float(flow.import_kw[0]),
        "loss_kw": float(flow.loss_kw[0]),
        "min_voltage": float(flow.voltage.min()),
        "min_voltage_bus": case.buses[flow.voltage.argmin()],
        "max_voltage": float(flow.voltage.max()),
        "max_current_a": float(flow.current_a.max()),
    }


def _too_heavy(case: Case, when: str, multiplier: float) -> OverloadError:
    largest = int(np.hypot(case.load_kw, case.load_kvar).argmax())
    return OverloadError(
        f"{case.folder / 'buses.csv'}: the load {when} ({case.load_kw.sum() * multiplier:,.0f} kW, "
        f"{multiplier:.4g} × nominal) is too heavy for any power flow: the voltage collapses. "
        f"The largest is in the row of bus {case.buses[largest]} ({case.load_kw[largest]:,.0f} kW nominal). "
        "Check that loads are in kW, impedances in ohms and base_kv in kV, and any scaling of load."
    )
