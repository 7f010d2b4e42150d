"""The feeder's equations and the objectives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from relaxation.controls import Controls
from relaxation.devices import Devices
from relaxation.plan import BASE_KVA, Plan, plan_of
from relaxation.rules import network_limits, other_rules
from tercet_dispatch.case import Case
from tercet_dispatch.spec import Spec

DEVIATION_SCALE = 1e6  # brings the mean square to a size that Clarabel's tolerances suit


@dataclass
class Relaxation:
    plan: Plan
    constraints: list[Any]
    series: dict[str, dict[str, Any]]  # in kW, kvar or shares, by quantity and then by device
    totals: dict[str, Any]  # the same for the whole feeder
    voltage_squared: Any

    def objective(self) -> Any:
        """For voltage deviation, which takes no weights, this is the mean square times `DEVIATION_SCALE`."""
        objective: Any = self.plan.spec.objective
        if objective == "voltage_deviation":
            v = self.voltage_squared
            return DEVIATION_SCALE * cp.sum(v - 2 * cp.sqrt(v) + 1) / v.size
        weights = {objective: 1} if isinstance(objective, str) else objective
        return sum(weight * self._figure(name) for name, weight in weights.items())

    def _figure(self, name: str) -> Any:
        case, hours, import_kw = self.plan.case, self.plan.hours, self.totals["import_kw"]
        match name:
            case "cost":
                money = cp.sum(self.totals["cost_per_h"]) * hours
                if case.demand_charge:
                    money += case.demand_charge * _positive(
                        cp.max(import_kw / BASE_KVA) * BASE_KVA - (case.peak_so_far_kw or 0)
                    )
                return money
            case "loss":
                return cp.sum(self.totals["loss_kw"]) * hours
            case "peak_import":
                return cp.max(import_kw / BASE_KVA) * BASE_KVA
            case "curtailment" | "shedding":
                series = self.series["curtailed_kw" if name == "curtailment" else "shed_kw"]
                return sum(cp.sum(kw) for kw in series.values()) * hours
            case "emissions":  # export earns no credit
                is_profile = "co2_kg_per_kwh" in case.profiles
                rate = self.plan.profile("co2_kg_per_kwh") if is_profile else case.co2_kg_per_kwh
                return cp.sum(cp.multiply(rate, _positive(import_kw)) + self.totals["kg_per_h"]) * hours
        raise NotImplementedError(f"a weight on {name}")

    def solve(self, objective: Any = None, **settings: Any) -> float | None:
        """The optimum, or None if there is none. `settings` are Clarabel's."""
        program = cp.Problem(
            cp.Minimize(self.objective() if objective is None else objective), self.constraints
        )
        program.solve(solver=cp.CLARABEL, **settings)
        if program.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return None
        is_deviation = objective is None and self.plan.spec.objective == "voltage_deviation"
        return float(np.sqrt(max(program.value, 0) / DEVIATION_SCALE) if is_deviation else program.value)

    def set_points(self) -> dict[str, dict[str, Any]]:
        return {key: {name: x.value for name, x in self.series[key].items()} for key in ("p_kw", "q_kvar")}


def relax(
    case: Case, spec: Spec, on: Mapping[str, Any] | None = None, binaries: Callable[..., Any] | None = None
) -> Relaxation:
    """`on` is 0 or 1 by step for each generator that may stop. `binaries` makes those of any control."""
    plan = plan_of(case, spec)
    case, devices, steps = plan.case, Devices(plan, on or {}), len(plan.starts)
    index = {bus: row for row, bus in enumerate(case.buses)}

    def incidence(names: list[str]) -> Any:
        places = [index[name] for name in names], range(len(names))
        return sparse.csr_array((np.ones(len(names)), places), shape=(len(index), len(names)))

    near = incidence([line.from_bus for line in case.lines])
    far = incidence([line.to_bus for line in case.lines])
    at_bus, slack = incidence([device.bus for device in case.devices]), incidence([case.slack_bus])
    ohms, load = 1000 * case.base_kv**2 / BASE_KVA, plan.load_kva / BASE_KVA
    r = sparse.diags_array([line.r_ohm / ohms for line in case.lines])
    x = sparse.diags_array([line.x_ohm / ohms for line in case.lines])

    flow_p, flow_q, i2 = (cp.Variable((len(case.lines), steps)) for _ in range(3))
    v, grid_p, grid_q = cp.Variable((len(index), steps)), cp.Variable((1, steps)), cp.Variable((1, steps))
    v_near, controls = near.T @ v, Controls(plan, v, binaries)
    sides = [cp.vec(side, order="F") for side in (2 * flow_p, 2 * flow_q, v_near - i2)]
    constraints = [
        (far - near) @ flow_p - far @ r @ i2 + at_bus @ devices.p + slack @ grid_p == load.real,
        (far - near) @ flow_q - far @ x @ i2 + at_bus @ devices.q + slack @ grid_q
        == load.imag - controls.injected_q,
        (near - far).T @ v == 2 * r @ flow_p + 2 * x @ flow_q - (r @ r + x @ x) @ i2,
        cp.SOC(cp.vec(v_near + i2, order="F"), cp.vstack(sides)),
        slack.T @ v == controls.source_squared,
        *controls.constraints,
    ]
    import_kw = BASE_KVA * grid_p[0]
    totals = {
        "import_kw": import_kw,
        "import_kvar": BASE_KVA * grid_q[0],
        "loss_kw": BASE_KVA * r.diagonal() @ i2,
        "load_kw": BASE_KVA * load.real.sum(axis=0),
        "cost_per_h": _energy_per_h(plan, import_kw) + devices.cost_per_h,
        "kg_per_h": devices.kg_per_h,
    }
    constraints += (
        devices.constraints + network_limits(plan, v, i2) + other_rules(plan, devices.series, totals)
    )
    devices.series |= controls.series
    return Relaxation(plan, constraints, devices.series, totals, v)


def _energy_per_h(plan: Plan, import_kw: Any) -> Any:
    price = plan.profile("price")
    if "export_price" not in plan.case.profiles:
        return cp.multiply(price, import_kw)
    if ((export := plan.profile("price", "export_price")) > price).any():
        raise NotImplementedError("export that earns more than import costs, which is not convex")
    return cp.multiply(export, import_kw) + cp.multiply(price - export, _positive(import_kw))


def _positive(kw: Any) -> Any:
    return BASE_KVA * cp.pos(kw / BASE_KVA)
