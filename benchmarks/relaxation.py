"""The cone relaxation of DistFlow in cvxpy, vectorised over lines and steps.

It shares no code with Tercet's model. It is the peer in the speed benchmark, and the source of the
reference optima in `datasets/bench`.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from tercet_dispatch.devices.battery import Battery
from tercet_dispatch.spec import Problem
from tercet_dispatch.verify import Schedule

BASE_KVA = 1000.0


@dataclass
class Relaxation:
    problem: Problem
    constraints: list[Any]
    series: dict[str, dict[str, Any]]  # in kW, kvar or shares, by quantity and then by device
    totals: dict[str, Any]  # the same for the whole feeder
    voltage_squared: Any

    def objective(self) -> Any:
        hours, spec = self.problem.hours, self.problem.spec
        match spec.objective:
            case "cost":
                return cp.sum(self.totals["cost_per_h"]) * hours
            case "loss":
                return cp.sum(self.totals["loss_kw"]) * hours
            case "peak_import":
                return cp.max(self.totals["import_kw"])
            case "curtailment":
                return sum(cp.sum(kw) for kw in self.series["curtailed_kw"].values()) * hours
        v = self.voltage_squared
        return 1e6 * cp.sum(v - 2 * cp.sqrt(v) + 1) / v.size

    def solve(self, objective: Any = None) -> float | None:
        """The optimum, or None if there is none."""
        program = cp.Problem(
            cp.Minimize(self.objective() if objective is None else objective), self.constraints
        )
        program.solve(solver=cp.CLARABEL)
        if program.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return None
        is_deviation = objective is None and self.problem.spec.objective == "voltage_deviation"
        return float(np.sqrt(max(program.value, 0) / 1e6) if is_deviation else program.value)

    def schedule(self) -> Schedule:
        p_kw, q_kvar = ({name: x.value for name, x in self.series[key].items()} for key in ("p_kw", "q_kvar"))
        return Schedule(self.problem.times, p_kw, q_kvar)


def relax(problem: Problem) -> Relaxation:
    case, steps = problem.case, len(problem.times)
    buses, lines, devices = len(case.buses), len(case.lines), len(case.devices)

    def incidence(names: list[str]) -> Any:
        rows = [case.bus_index[name] for name in names]
        return sparse.csr_array((np.ones(len(rows)), (rows, range(len(rows)))), shape=(buses, len(rows)))

    near = incidence([line.from_bus for line in case.lines])
    far = incidence([line.to_bus for line in case.lines])
    at_bus, slack = incidence([device.bus for device in case.devices]), incidence([case.slack_bus])
    ohms = 1000 * case.base_kv**2 / BASE_KVA
    r = sparse.diags_array([line.r_ohm / ohms for line in case.lines])
    x = sparse.diags_array([line.x_ohm / ohms for line in case.lines])
    load = problem.profile("load") / BASE_KVA

    flow_p, flow_q, i2 = (cp.Variable((lines, steps)) for _ in range(3))
    v, p, q = cp.Variable((buses, steps)), cp.Variable((devices, steps)), cp.Variable((devices, steps))
    grid_p, grid_q = cp.Variable((1, steps)), cp.Variable((1, steps))
    v_near = near.T @ v
    sides = [cp.vec(side, order="C") for side in (2 * flow_p, 2 * flow_q, v_near - i2)]
    constraints = [
        far @ (flow_p - r @ i2) - near @ flow_p + at_bus @ p + slack @ grid_p == np.outer(case.load_kw, load),
        far @ (flow_q - x @ i2) - near @ flow_q + at_bus @ q + slack @ grid_q
        == np.outer(case.load_kvar, load),
        far.T @ v == v_near - 2 * (r @ flow_p + x @ flow_q) + (r @ r + x @ x) @ i2,
        cp.SOC(cp.vec(v_near + i2, order="C"), cp.vstack(sides)),
        slack.T @ v == case.slack_voltage**2,
    ]
    running_costs = np.array([device.cost_per_kwh for device in case.devices])
    totals = {
        "import_kw": BASE_KVA * grid_p[0],
        "import_kvar": BASE_KVA * grid_q[0],
        "loss_kw": BASE_KVA * r.diagonal() @ i2,
        "load_kw": BASE_KVA * case.load_kw.sum() * load,
        "cost_per_h": BASE_KVA * (cp.multiply(problem.profile("price"), grid_p[0]) + running_costs @ p),
    }
    relaxation = Relaxation(problem, constraints, {}, totals, v)
    _add_devices(relaxation, p, q)
    _add_limits(relaxation, i2)
    return relaxation


def _add_devices(relaxation: Relaxation, all_p: Any, all_q: Any) -> None:
    problem, constraints = relaxation.problem, relaxation.constraints
    keys = ("p_kw", "q_kvar", "soc", "curtailed_kw", "charge_kw", "discharge_kw")
    series = relaxation.series = {key: {} for key in keys}
    for index, device in enumerate(problem.case.devices):
        name, p, q = device.name, all_p[index], all_q[index]
        series["p_kw"][name], series["q_kvar"][name] = BASE_KVA * p, BASE_KVA * q
        if name in problem.unavailable:
            constraints += [p == 0, q == 0]
            continue
        constraints += [q <= device.q_max_kvar / BASE_KVA, q >= -device.q_max_kvar / BASE_KVA]
        if device.s_max_kva:
            constraints.append(cp.norm(cp.vstack([p, q]), axis=0) <= device.s_max_kva / BASE_KVA)
        if device.ramp_kw_per_h:
            constraints.append(cp.abs(cp.diff(p)) <= device.ramp_kw_per_h * problem.hours / BASE_KVA)
        if isinstance(device, Battery):
            charge, discharge = (
                cp.Variable(p.size, bounds=[0, device.p_max_kw / BASE_KVA]) for _ in range(2)
            )
            stored = cp.cumsum(device.efficiency * charge - discharge / device.efficiency)
            soc = series["soc"][name] = (
                device.soc_init + stored * problem.hours * BASE_KVA / device.capacity_kwh
            )
            series["charge_kw"][name], series["discharge_kw"][name] = BASE_KVA * charge, BASE_KVA * discharge
            constraints += [p == discharge - charge, soc >= device.soc_min, soc <= device.soc_max]
            constraints.append(soc[-1] >= device.soc_init)
            continue
        most = device.p_max_kw * problem.profile("pv") if device.type == "pv" else device.p_max_kw
        constraints += [p >= getattr(device, "p_min_kw", 0) / BASE_KVA, p <= most / BASE_KVA]
        if device.type == "pv":
            series["curtailed_kw"][name] = most - BASE_KVA * p


def _add_limits(relaxation: Relaxation, i2: Any) -> None:
    case = relaxation.problem.case
    line_index = {line.name: index for index, line in enumerate(case.lines)}
    for limit in (limit for limit in relaxation.problem.limits if limit.source != "device"):
        quantity, sign = limit.rule.quantity, 1 if limit.side == "max" else -1
        if quantity in ("voltage", "current_a"):
            matrix, index = (
                (relaxation.voltage_squared, case.bus_index) if quantity == "voltage" else (i2, line_index)
            )
            base = 1 if quantity == "voltage" else BASE_KVA / np.sqrt(3) / case.base_kv
            rows, columns = np.array([(index[name], t) for name, steps in limit.points for t in steps]).T
            relaxation.constraints.append(sign * (matrix[rows, columns] - (limit.value / base) ** 2) <= 0)
            continue
        for name, steps in limit.points:
            values = (
                relaxation.totals[quantity] if quantity == "import_kw" else relaxation.series[quantity][name]
            )
            scale = 1 if quantity == "soc" else BASE_KVA
            relaxation.constraints.append(sign * (values[list(steps)] - limit.value) / scale <= 0)
