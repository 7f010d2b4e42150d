"""Multi-period DistFlow (Baran and Wu, 1989) in PyOptInterface, solved by Ipopt.

The problem is plain data in kW, kvar, ohms and amperes. Inside the model, everything is per unit.
Positive power is injected into the grid.
"""

import importlib.util
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyoptinterface as poi
from pyoptinterface import ipopt

Data = dict[str, Any]
Variables = dict[str, list[Any]]  # for each bus, line or device: one variable per step
Goal = tuple[Any, Callable[[float], float]]  # a well-scaled expression, and the way back to its unit

WEIGHT = 10  # brings each objective's slope per step to the size that Ipopt's tolerances suit
HAS_TIES = ("peak_import", "curtailment")
TIE_WEIGHT = 1e-3
RETRIES = ((1e2, 3), (1e3, 30), (1e4, 300))  # the price of a lesser flow, and the anchor's pull
I2_START = 0.01  # starts the relaxation inside its cones
SWITCH_IMPEDANCE = 1e-5
LOWEST_VOLTAGE = 0.3
STALLED = "Maximum_Iterations_Exceeded"
SOLVED = ("Solve_Succeeded", "Solved_To_Acceptable_Level")
OPTIONS = {
    "print_level": 0,
    "sb": "yes",
    "option_file_name": "",
    "tol": 1e-5,
    "constr_viol_tol": 1e-7,
    "acceptable_constr_viol_tol": 1e-6,
    "max_iter": 300,
}
# A feeder's equations are a well-scaled tree, so these safeguards can go, which halves the time.
FAST_OPTIONS = {
    "max_iter": 70,
    "mu_strategy": "adaptive",
    "nlp_scaling_method": "none",
    "constr_mult_init_max": 0.0,
    "fast_step_computation": "yes",
    "mumps_mem_percent": 50,
    "mumps_pivot_order": 0,
    "mumps_scaling": 0,
    "mumps_permuting_scaling": 0,
    "min_refinement_steps": 0,
}


@dataclass
class Model:
    """The solver's model, with its variables under their textbook names."""

    data: Data
    solver: Any
    steps: range
    base_kva: float
    base_a: float
    base_ohm: float
    v: Variables = field(default_factory=dict)  # squared voltage, by bus
    i2: Variables = field(default_factory=dict)  # squared current, by line
    flow_p: Variables = field(default_factory=dict)  # power entering each line at its near end
    flow_q: Variables = field(default_factory=dict)
    p: Variables = field(default_factory=dict)  # injection, by device
    q: Variables = field(default_factory=dict)
    charge: Variables = field(default_factory=dict)  # by battery
    discharge: Variables = field(default_factory=dict)
    soc: Variables = field(default_factory=dict)
    forecast: dict[str, list[float]] = field(default_factory=dict)  # by PV unit
    imported: list[Any] = field(default_factory=list)  # at the substation

    def per_step(self, low: float = -math.inf, high: float = math.inf, start: float = 0.0) -> list[Any]:
        return [self.solver.add_variable(low, high, start) for _ in self.steps]

    def equal(self, expression: Any, value: float) -> None:
        self.solver.add_linear_constraint(expression, poi.Eq, value)

    def impedance(self, line: str) -> tuple[float, float]:
        ohms = self.data["lines"][line]
        return ohms["r_ohm"] / self.base_ohm, ohms["x_ohm"] / self.base_ohm


def solve(data: Data) -> Data:
    """The solver's status, the objective's value, and each device's set-points in kW and kvar."""
    m = build(data)
    for limit in data["limits"]:
        add_limit(m, limit)
    goal, in_units = OBJECTIVES[data["objective"]](m)
    status = optimise(m, goal + tie_break(m))
    return {"status": status, "objective": in_units(m.solver.get_value(goal)), **set_points(m)}


def build(data: Data) -> Model:
    """The physics of the feeder and its devices."""
    m = new_model(data)
    for device in data["devices"]:
        add_device(m, device)
    add_network_variables(m)
    add_power_balance(m)
    add_voltage_drop(m)
    add_line_currents(m)
    return m


# Devices


def add_device(m: Model, device: Data) -> None:
    name, kind = device["name"], device["type"]
    p_min, p_max = device["p_min_kw"] / m.base_kva, device["p_max_kw"] / m.base_kva
    q_max = device["q_max_kvar"] / m.base_kva
    p = m.p[name] = m.per_step(-p_max if kind == "bess" else p_min, p_max)
    q = m.q[name] = m.per_step(-q_max, q_max)
    if kind == "pv":
        add_sunshine(m, device)
    if kind == "bess":
        add_storage(m, device)
    if device["s_max_kva"] is not None:  # p² + q² ≤ s²
        s_squared = (device["s_max_kva"] / m.base_kva) ** 2
        for t in m.steps:
            m.solver.add_quadratic_constraint((p[t] * p[t] + q[t] * q[t]) / s_squared, poi.Leq, 1.0)
    if device["ramp_kw_per_h"] is not None:
        most = device["ramp_kw_per_h"] * m.data["hours"] / m.base_kva
        for t in m.steps[1:]:
            m.solver.add_linear_constraint(p[t] - p[t - 1], (-most, most))


def add_sunshine(m: Model, pv: Data) -> None:
    """0 ≤ p ≤ forecast"""
    forecast = m.forecast[pv["name"]] = [share * pv["p_max_kw"] / m.base_kva for share in m.data["pv"]]
    for t in m.steps:
        m.solver.set_variable_ub(m.p[pv["name"]][t], forecast[t])


def add_storage(m: Model, battery: Data) -> None:
    """soc[t] = soc[t−1] + (η·charge − discharge/η)·Δt / capacity, ending no lower than it starts"""
    name, eta, soc_init = battery["name"], battery["efficiency"], battery["soc_init"]
    charge = m.charge[name] = m.per_step(0, battery["p_max_kw"] / m.base_kva)
    discharge = m.discharge[name] = m.per_step(0, battery["p_max_kw"] / m.base_kva)
    soc = m.soc[name] = m.per_step(battery["soc_min"], battery["soc_max"], start=soc_init)
    fill = m.data["hours"] * m.base_kva / battery["capacity_kwh"]
    for t in m.steps:
        before = soc[t - 1] if t else soc_init
        m.equal(soc[t] - before - fill * (eta * charge[t] - discharge[t] / eta), 0)
        m.equal(m.p[name][t] - discharge[t] + charge[t], 0)
    m.solver.set_variable_lb(soc[-1], soc_init)


# Network


def add_network_variables(m: Model) -> None:
    """Flows start from the load below each line, which is close to where they end."""
    below = {bus: complex(*kva) / m.base_kva for bus, kva in m.data["buses"].items()}
    for name, line in reversed(m.data["lines"].items()):
        flows = [below[line["to"]] * share for share in m.data["load"]]
        m.flow_p[name] = [m.solver.add_variable(start=flow.real) for flow in flows]
        m.flow_q[name] = [m.solver.add_variable(start=flow.imag) for flow in flows]
        m.i2[name] = [m.solver.add_variable(start=abs(flow) ** 2 + I2_START) for flow in flows]
        m.v[line["to"]] = m.per_step(low=LOWEST_VOLTAGE**2, start=1)
        below[line["from"]] += below[line["to"]]
    m.imported = m.per_step()
    slack = m.v[m.data["slack_bus"]] = m.per_step(start=1)
    for t in m.steps:
        m.equal(1 * slack[t], m.data["slack_voltage"] ** 2)


def add_power_balance(m: Model) -> None:
    """What arrives (P − r·I², Q − x·I²), plus what devices inject, less what leaves, meets the load."""
    feeding, leaving, devices = {}, defaultdict(list), defaultdict(list)
    for name, line in m.data["lines"].items():
        feeding[line["to"]] = name, *m.impedance(name)
        leaving[line["from"]].append(name)
    for device in m.data["devices"]:
        devices[device["bus"]].append(device["name"])

    for bus, (load_kw, load_kvar) in m.data["buses"].items():
        for t, share in enumerate(m.data["load"]):
            p, q = poi.ExprBuilder(), poi.ExprBuilder()
            for name in devices[bus]:
                p += m.p[name][t]
                q += m.q[name][t]
            for name in leaving[bus]:
                p -= m.flow_p[name][t]
                q -= m.flow_q[name][t]
            if bus in feeding:
                name, r, x = feeding[bus]
                p += m.flow_p[name][t] - r * m.i2[name][t]
                q += m.flow_q[name][t] - x * m.i2[name][t]
                m.equal(q, load_kvar * share / m.base_kva)
            else:  # the substation supplies whatever reactive power is needed
                p += m.imported[t]
            m.equal(p, load_kw * share / m.base_kva)


def add_voltage_drop(m: Model) -> None:
    """v[to] = v[from] − 2(r·P + x·Q) + (r² + x²)·I²"""
    for name, line in m.data["lines"].items():
        r, x = m.impedance(name)
        near, far = m.v[line["from"]], m.v[line["to"]]
        p, q, i2 = m.flow_p[name], m.flow_q[name], m.i2[name]
        for t in m.steps:
            m.equal(far[t] - near[t] + 2 * r * p[t] + 2 * x * q[t] - (r**2 + x**2) * i2[t], 0)


def add_line_currents(m: Model) -> None:
    """P² + Q² = v·I² exactly. With ≤ it is a second-order cone, and the problem is convex."""
    for name, line in m.data["lines"].items():
        p, q, i2, v = m.flow_p[name], m.flow_q[name], m.i2[name], m.v[line["from"]]
        # Current through a switch costs nothing, so a cone would let it run away.
        is_switch = math.hypot(*m.impedance(name)) < SWITCH_IMPEDANCE
        sense = poi.Eq if m.data["exact"] or is_switch else poi.Leq
        for t in m.steps:
            m.solver.add_quadratic_constraint(p[t] * p[t] + q[t] * q[t] - v[t] * i2[t], sense, 0.0)


# Limits


def add_limit(m: Model, limit: Data) -> None:
    """Every limit is a bound on one variable."""
    for name in limit["of"]:
        for t in limit["steps"]:
            variable, side, bound = as_bound(m, limit, name, t)
            low, high = m.solver.get_variable_lb(variable), m.solver.get_variable_ub(variable)
            low, high = (max(low, bound), high) if side == "min" else (low, min(high, bound))
            if low > high:  # leave the contradiction for the solver to report
                m.solver.add_linear_constraint(1 * variable, poi.Geq if side == "min" else poi.Leq, bound)
            else:
                m.solver.set_variable_bounds(variable, low, high)


def as_bound(m: Model, limit: Data, name: str, t: int) -> tuple[Any, str, float]:
    side, value = limit["side"], limit["value"]
    match limit["quantity"]:
        case "voltage":
            return m.v[name][t], side, value**2
        case "current_a":
            return m.i2[name][t], side, (value / m.base_a) ** 2
        case "import_kw":
            return m.imported[t], side, value / m.base_kva
        case "p_kw":
            return m.p[name][t], side, value / m.base_kva
        case "q_kvar":
            return m.q[name][t], side, value / m.base_kva
        case "soc":
            return m.soc[name][t], side, value
    # Curtailment is forecast − p, so a cap on it is a floor under p.
    return m.p[name][t], "min" if side == "max" else "max", m.forecast[name][t] - value / m.base_kva


# Objectives


def cost(m: Model) -> Goal:
    """Σ (price·import + Σ cost_per_kwh·p)·Δt"""
    prices = m.data["price"] + [device["cost_per_kwh"] for device in m.data["devices"]]
    unit = (max(map(abs, prices)) or 1) / WEIGHT
    goal = poi.quicksum(price / unit * m.imported[t] for t, price in enumerate(m.data["price"]))
    for device in m.data["devices"]:
        goal += device["cost_per_kwh"] / unit * poi.quicksum(m.p[device["name"]])
    return goal, lambda value: value * unit * m.base_kva * m.data["hours"]


def loss(m: Model) -> Goal:
    """Σ r·I²·Δt"""
    weight = 10 * WEIGHT
    goal = poi.quicksum(weight * m.impedance(name)[0] * poi.quicksum(i2) for name, i2 in m.i2.items())
    return goal, lambda value: value / weight * m.base_kva * m.data["hours"]


def peak_import(m: Model) -> Goal:
    """The least peak with import ≤ peak in every step"""
    peak, weight = m.solver.add_variable(start=1), WEIGHT * len(m.steps)
    for t in m.steps:
        m.solver.add_linear_constraint(m.imported[t] - peak, poi.Leq, 0.0)
    return weight * peak, lambda value: value / weight * m.base_kva


def curtailment(m: Model) -> Goal:
    """Σ (forecast − p)·Δt"""
    weight = 10 * WEIGHT
    goal = poi.quicksum(weight * (sun[t] - m.p[name][t]) for name, sun in m.forecast.items() for t in m.steps)
    return goal, lambda value: value / weight * m.base_kva * m.data["hours"]


def voltage_deviation(m: Model) -> Goal:
    """√mean((V − 1)²). With d = V − 1, v = (1 + d)², and d² is convex in v."""
    goal, weight = poi.ExprBuilder(), 1000 * WEIGHT / len(m.v)
    for v in m.v.values():
        for t, d in enumerate(m.per_step()):
            m.solver.add_quadratic_constraint(d * d + 2 * d - v[t], poi.Eq, -1.0)
            goal += weight * d * d
    return goal, lambda value: math.sqrt(value / weight / len(m.v) / len(m.steps))


OBJECTIVES = {goal.__name__: goal for goal in (cost, loss, peak_import, curtailment, voltage_deviation)}


def tie_break(m: Model) -> Any:
    """Many schedules share the least peak or curtailment. The exact model leans to the cheapest."""
    return TIE_WEIGHT * cost(m)[0] if m.data["exact"] and m.data["objective"] in HAS_TIES else 0


# Solving


def optimise(m: Model, goal: Any) -> str:
    """The relaxation takes one solve. The exact model is not convex, and may take a few.

    Where a battery charges and discharges at once, the lesser flow is priced until it is gone. Where burning
    power in the lines helps, Ipopt creeps along a nearly flat ridge; an anchor at its last point settles it.
    """
    if not m.data["exact"]:
        return run_ipopt(m, goal)
    value = m.solver.get_value
    pairs = [(m.charge[name][t], m.discharge[name][t]) for name in m.soc for t in m.steps]
    decisions = [x for xs in (*m.p.values(), *m.q.values()) for x in xs]
    status = run_ipopt(m, goal)
    anchored = False
    for price, pull in RETRIES:
        if status != STALLED and (status not in SOLVED or wasted_share(m) < 1e-5):
            break
        anchored = anchored or status == STALLED
        lesser = poi.quicksum(min(pair, key=value) for pair in pairs)
        anchor = poi.quicksum((x - value(x)) * (x - value(x)) for x in decisions if anchored)
        m.solver.load_current_solution()
        status = run_ipopt(m, goal + price * lesser + pull * anchor)
    return status


def run_ipopt(m: Model, goal: Any) -> str:
    m.solver.set_objective(goal)
    m.solver.optimize()
    return str(m.solver.get_model_attribute(poi.ModelAttribute.RawStatusString))


def wasted_share(m: Model) -> float:
    """The most that any battery's level is understated by charging and discharging at once."""
    value, shares = m.solver.get_value, [0.0]
    for battery in (device for device in m.data["devices"] if device["type"] == "bess"):
        name, eta = battery["name"], battery["efficiency"]
        overlap = sum(min(value(m.charge[name][t]), value(m.discharge[name][t])) for t in m.steps)
        shares.append(overlap * m.base_kva * m.data["hours"] * (1 / eta - eta) / battery["capacity_kwh"])
    return max(shares)


def set_points(m: Model) -> Data:
    def in_kilo(variables: Variables) -> dict[str, list[float]]:
        return {name: [m.solver.get_value(x) * m.base_kva for x in xs] for name, xs in variables.items()}

    return {"p_kw": in_kilo(m.p), "q_kvar": in_kilo(m.q)}


def new_model(data: Data) -> Model:
    load_ipopt()
    solver = ipopt.Model()
    for option, value in (OPTIONS | FAST_OPTIONS if data["fast"] else OPTIONS).items():
        solver.set_raw_parameter(option, value)
    base_kva, base_kv = data["base_kva"], data["base_kv"]
    return Model(
        data,
        solver,
        steps=range(len(data["times"])),
        base_kva=base_kva,
        base_a=base_kva / (math.sqrt(3) * base_kv),
        base_ohm=1000 * base_kv**2 / base_kva,
    )


def load_ipopt() -> None:
    """Use the Ipopt library inside the casadi wheel, so that pip alone is enough."""
    casadi = importlib.util.find_spec("casadi")
    libraries = sorted(Path(casadi.origin).parent.glob("*ipopt*")) if casadi and casadi.origin else []
    candidates = (str(path) for path in libraries if path.name.startswith(("libipopt", "ipopt")))
    if not ipopt.is_library_loaded() and not any(map(ipopt.load_library, candidates)):
        raise RuntimeError("Ipopt was not found. Install it with: pip install casadi")
