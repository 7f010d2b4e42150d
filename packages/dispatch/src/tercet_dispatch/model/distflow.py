"""Multi-period DistFlow (Baran and Wu, 1989) in PyOptInterface, solved by Ipopt.

The problem is plain data in kW, kvar, ohms and amperes. Inside the model, everything is per unit.
Positive power is injected into the grid. A line is an ideal transformer at its near end, then a π section.
Taps and capacitors stand at the positions that the data gives.

Tercet solves these same equations with a faster method of its own, and runs this code where that one fails.
It is one file, with no import of Tercet, because every run copies it into a `model.py` that must run alone.
"""

import importlib.util
import math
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
WASTE = 1e-5  # the share of a battery that charging and discharging at once may hide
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
    v: Variables = field(default_factory=dict)  # squared voltage, by bus
    u: Variables = field(default_factory=dict)  # squared voltage past the ideal transformer, by line
    i2: Variables = field(default_factory=dict)  # squared current in the series impedance, by line
    flow_p: Variables = field(default_factory=dict)  # power entering that impedance at its near end
    flow_q: Variables = field(default_factory=dict)
    p: Variables = field(default_factory=dict)  # injection, by device
    q: Variables = field(default_factory=dict)
    charge: Variables = field(default_factory=dict)  # by battery
    discharge: Variables = field(default_factory=dict)
    soc: Variables = field(default_factory=dict)
    forecast: dict[str, list[float]] = field(default_factory=dict)  # by PV unit or wind turbine
    imported: list[Any] = field(default_factory=list)  # from all sources together

    def per_step(self, low: float = -math.inf, high: float = math.inf, start: float = 0.0) -> list[Any]:
        return [self.solver.add_variable(low, high, start) for _ in self.steps]

    def equal(self, expression: Any, value: float) -> None:
        self.solver.add_linear_constraint(expression, poi.Eq, value)

    def impedance(self, line: str) -> tuple[float, float]:
        ohms = self.data["lines"][line]
        return ohms["r_ohm"] / self.base_ohm(line), ohms["x_ohm"] / self.base_ohm(line)

    def end_admittance(self, line: str) -> tuple[float, float]:
        """g and b at each end"""
        whole, half = self.data["lines"][line], 1e-6 * self.base_ohm(line) / 2
        return whole.get("g_us", 0.0) * half, whole.get("b_us", 0.0) * half

    def base_ohm(self, line: str) -> float:
        return float(1000 * self.data["bus_kv"][self.data["lines"][line]["to"]] ** 2 / self.base_kva)

    def base_a(self, line: str) -> float:
        return float(self.base_kva / (math.sqrt(3) * self.data["bus_kv"][self.data["lines"][line]["to"]]))

    def moved(self, kind: str, bus: str) -> list[float]:
        """Σ position·step over the taps or the capacitors at a bus"""
        there = [each for each in self.data["controls"] if (each["type"], each["bus"]) == (kind, bus)]
        return [sum(each["position"][t] * each["step"] for each in there) for t in self.steps]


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
    add_sources(m)
    add_transformers(m)
    add_power_balance(m)
    add_voltage_drop(m)
    add_line_currents(m)
    return m


# Devices


def add_device(m: Model, device: Data) -> None:
    if not device["controllable"]:
        add_uncontrollable(m, device)
        return
    name, kind = device["name"], device["type"]
    p_min, p_max = device["p_min_kw"] / m.base_kva, device["p_max_kw"] / m.base_kva
    q_max = device["q_max_kvar"] / m.base_kva
    p = m.p[name] = m.per_step(-p_max if kind == "bess" else p_min, p_max)
    q = m.q[name] = m.per_step(-q_max, q_max)
    for t in device["stopped"]:  # a generator with a minimum injects nothing unless it runs
        m.solver.set_variable_bounds(p[t], 0, 0)
        m.solver.set_variable_bounds(q[t], 0, 0)
    if kind in ("pv", "wind"):
        add_weather(m, device)
    if kind == "bess":
        add_storage(m, device)
    if device["s_max_kva"] is not None:  # p² + q² ≤ s²
        s_squared = (device["s_max_kva"] / m.base_kva) ** 2
        for t in m.steps:
            m.solver.add_quadratic_constraint((p[t] * p[t] + q[t] * q[t]) / s_squared, poi.Leq, 1.0)
    if device["ramp_kw_per_h"] is not None:
        ramp = device["ramp_kw_per_h"] * m.data["hours"] / m.base_kva
        for t in m.steps[1:]:
            starts_or_stops = (t in device["stopped"]) != (t - 1 in device["stopped"])
            most = max(ramp, p_min) if starts_or_stops else ramp
            m.solver.add_linear_constraint(p[t] - p[t - 1], (-most, most))


def add_uncontrollable(m: Model, unit: Data) -> None:
    """p and q are their forecasts"""
    name = unit["name"]
    p, q = ([value / m.base_kva for value in unit[key]] for key in ("forecast_kw", "forecast_kvar"))
    m.p[name], m.q[name] = ([m.solver.add_variable(x, x, x) for x in series] for series in (p, q))
    if unit["type"] in ("pv", "wind"):
        m.forecast[name] = p


def add_weather(m: Model, unit: Data) -> None:
    """0 ≤ p ≤ forecast"""
    forecast = m.forecast[unit["name"]] = [kw / m.base_kva for kw in unit["forecast_kw"]]
    for t in m.steps:
        m.solver.set_variable_ub(m.p[unit["name"]][t], forecast[t])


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
    below = loads(m)
    for name, line in reversed(m.data["lines"].items()):
        flows = below[line["to"]]
        m.flow_p[name] = [m.solver.add_variable(start=flow.real) for flow in flows]
        m.flow_q[name] = [m.solver.add_variable(start=flow.imag) for flow in flows]
        m.i2[name] = [m.solver.add_variable(start=abs(flow) ** 2 + I2_START) for flow in flows]
        m.v[line["to"]] = m.per_step(low=LOWEST_VOLTAGE**2, start=1)
        below[line["from"]] = [here + flow for here, flow in zip(below[line["from"]], flows, strict=True)]


def loads(m: Model) -> dict[str, list[complex]]:
    """P + jQ at each bus: its nominal loads, each times its profile"""
    load = {bus: [0j for _ in m.steps] for bus in m.data["bus_kv"]}
    for group in m.data["loads"]:
        for bus, kva in group["nominal"].items():
            for t, share in enumerate(group["profile"]):
                load[bus][t] += complex(*kva) * share / m.base_kva
    return load


def add_sources(m: Model) -> None:
    """v = (V·(1 + position·step))², with the position of the source's tap if it has one"""
    m.imported = m.per_step()
    for bus, voltage in m.data["sources"].items():
        m.v[bus] = m.per_step(start=1)
        for t, moved in enumerate(m.moved("tap", bus)):
            m.equal(1 * m.v[bus][t], (voltage * (1 + moved)) ** 2)


def add_transformers(m: Model) -> None:
    """u = v[from] / (ratio·(1 − position·step))²"""
    for name, line in m.data["lines"].items():
        ratios = [line.get("ratio", 1.0) * (1 - moved) for moved in m.moved("tap", line["to"])]
        m.u[name] = m.v[line["from"]]
        if any(ratio != 1 for ratio in ratios):
            m.u[name] = m.per_step(low=LOWEST_VOLTAGE**2, start=1)
            for t, ratio in enumerate(ratios):
                m.equal(ratio**2 * m.u[name][t] - m.v[line["from"]][t], 0)


def add_power_balance(m: Model) -> None:
    """What arrives (P − r·I², Q − x·I²), plus what devices inject, less what leaves, meets the load.

    A shunt admittance g + jb draws g·v and injects b·v. The sources supply whatever is left at their buses.
    """
    load = loads(m)
    p, q = ({bus: [poi.ExprBuilder() for _ in m.steps] for bus in load} for _ in "pq")

    def add_shunt(bus: str, v: list[Any], g: float, b: list[float]) -> None:
        for t in m.steps if g or any(b) else ():
            p[bus][t] -= g * v[t]
            q[bus][t] += b[t] * v[t]

    for device in m.data["devices"]:
        for t in m.steps:
            p[device["bus"]][t] += m.p[device["name"]][t]
            q[device["bus"]][t] += m.q[device["name"]][t]
    for name, line in m.data["lines"].items():
        (r, x), (g, b) = m.impedance(name), m.end_admittance(name)
        add_shunt(line["from"], m.u[name], g, [b for _ in m.steps])
        add_shunt(line["to"], m.v[line["to"]], g, [b for _ in m.steps])
        for t in m.steps:
            p[line["from"]][t] -= m.flow_p[name][t]
            q[line["from"]][t] -= m.flow_q[name][t]
            p[line["to"]][t] += m.flow_p[name][t] - r * m.i2[name][t]
            q[line["to"]][t] += m.flow_q[name][t] - x * m.i2[name][t]
    for bus in load:
        kw, kvar = m.data["shunts"].get(bus, (0.0, 0.0))
        add_shunt(
            bus, m.v[bus], kw / m.base_kva, [(on - kvar) / m.base_kva for on in m.moved("capacitor", bus)]
        )

    sources = m.data["sources"]
    for t in m.steps:
        supplied = m.imported[t] + poi.quicksum(p[bus][t] for bus in sources)
        m.equal(supplied, sum(load[bus][t].real for bus in sources))
        for bus in (bus for bus in load if bus not in sources):
            m.equal(p[bus][t], load[bus][t].real)
            m.equal(q[bus][t], load[bus][t].imag)


def add_voltage_drop(m: Model) -> None:
    """v[to] = u − 2(r·P + x·Q) + (r² + x²)·I²"""
    for name, line in m.data["lines"].items():
        r, x = m.impedance(name)
        near, far = m.u[name], m.v[line["to"]]
        p, q, i2 = m.flow_p[name], m.flow_q[name], m.i2[name]
        for t in m.steps:
            m.equal(far[t] - near[t] + 2 * r * p[t] + 2 * x * q[t] - (r**2 + x**2) * i2[t], 0)


def add_line_currents(m: Model) -> None:
    """P² + Q² = u·I² exactly. With ≤ it is a second-order cone, and the problem is convex."""
    for name in m.data["lines"]:
        p, q, i2, u = m.flow_p[name], m.flow_q[name], m.i2[name], m.u[name]
        # Current through a switch costs nothing, so a cone would let it run away.
        is_switch = math.hypot(*m.impedance(name)) < SWITCH_IMPEDANCE
        sense = poi.Eq if m.data["exact"] or is_switch else poi.Leq
        for t in m.steps:
            m.solver.add_quadratic_constraint(p[t] * p[t] + q[t] * q[t] - u[t] * i2[t], sense, 0.0)


# Limits


def add_limit(m: Model, limit: Data) -> None:
    """Every limit is a bound on one variable, except that a line's current is limited at both ends."""
    for name in limit["of"]:
        if limit["quantity"] == "current_a":
            add_current_limit(m, limit, name)
            continue
        for t in limit["steps"]:
            variable, side, bound = as_bound(m, limit, name, t)
            low, high = m.solver.get_variable_lb(variable), m.solver.get_variable_ub(variable)
            low, high = (max(low, bound), high) if side == "min" else (low, min(high, bound))
            if low > high:  # leave the contradiction for the solver to report
                m.solver.add_linear_constraint(1 * variable, poi.Geq if side == "min" else poi.Leq, bound)
            else:
                m.solver.set_variable_bounds(variable, low, high)


def add_current_limit(m: Model, limit: Data, line: str) -> None:
    """|I ± (g + jb)·V|² = I² + (g² + b²)·v ± 2(g·P − b·Q), with the voltage and the flows at that end"""
    (r, x), (g, b) = m.impedance(line), m.end_admittance(line)
    sense, bound = poi.Geq if limit["side"] == "min" else poi.Leq, (limit["value"] / m.base_a(line)) ** 2
    for t in limit["steps"]:
        p, q, i2 = m.flow_p[line][t], m.flow_q[line][t], m.i2[line][t]
        u, v = m.u[line][t], m.v[m.data["lines"][line]["to"]][t]
        near = i2 + (g**2 + b**2) * u + 2 * (g * p - b * q)
        far = i2 + (g**2 + b**2) * v - 2 * (g * (p - r * i2) - b * (q - x * i2))
        for squared in (near, far) if g or b else (1 * i2,):
            m.solver.add_linear_constraint(squared, sense, bound)


def as_bound(m: Model, limit: Data, name: str, t: int) -> tuple[Any, str, float]:
    side, value = limit["side"], limit["value"]
    match limit["quantity"]:
        case "voltage":
            return m.v[name][t], side, value**2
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
    """Σ (price·import + Σ cost_per_kwh·max(p, 0))·Δt"""
    prices = m.data["price"] + [device["cost_per_kwh"] for device in m.data["devices"]]
    unit = (max(map(abs, prices)) or 1) / WEIGHT
    goal = poi.quicksum(price / unit * m.imported[t] for t, price in enumerate(m.data["price"]))
    for device in m.data["devices"]:
        delivered = m.discharge.get(device["name"], m.p[device["name"]])
        if not device["controllable"]:
            delivered = [p for p, kw in zip(delivered, device["forecast_kw"], strict=True) if kw > 0]
        goal += device["cost_per_kwh"] / unit * poi.quicksum(delivered)
    return goal, lambda value: value * unit * m.base_kva * m.data["hours"]


def loss(m: Model) -> Goal:
    """Σ (r·I² + g·(u + v[to]))·Δt"""
    goal, weight = poi.ExprBuilder(), 10 * WEIGHT
    for name, line in m.data["lines"].items():
        goal += weight * m.impedance(name)[0] * poi.quicksum(m.i2[name])
        if g := m.end_admittance(name)[0]:
            goal += weight * g * poi.quicksum(m.u[name] + m.v[line["to"]])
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
    goal = poi.quicksum(weight * (top[t] - m.p[name][t]) for name, top in m.forecast.items() for t in m.steps)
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
        if status != STALLED and (status not in SOLVED or wasted_share(m) < WASTE):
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
    for battery in (device for device in m.data["devices"] if device["name"] in m.soc):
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
    return Model(data, solver, steps=range(len(data["times"])), base_kva=data["base_kva"])


def load_ipopt() -> None:
    """Use the Ipopt library inside the casadi wheel, so that pip alone is enough."""
    casadi = importlib.util.find_spec("casadi")
    libraries = sorted(Path(casadi.origin).parent.glob("*ipopt*")) if casadi and casadi.origin else []
    candidates = (str(path) for path in libraries if path.name.startswith(("libipopt", "ipopt")))
    if not ipopt.is_library_loaded() and not any(map(ipopt.load_library, candidates)):
        raise RuntimeError("Ipopt was not found. Install it with: pip install casadi")
