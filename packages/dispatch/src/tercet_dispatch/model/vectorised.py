"""The physics of `distflow.py`, equation for equation, written for all lines and steps at once.

It adds one thing: a tap or a capacitor may stand anywhere in a range of positions, whole or not.
`limits.py` and `goals.py` complete the model.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tercet_dispatch.case import Control, Device, Phasors, Series
from tercet_dispatch.model.compiler import base_kva
from tercet_dispatch.model.distflow import LOWEST_VOLTAGE, SWITCH_IMPEDANCE
from tercet_dispatch.model.program import Numbers, Program, Terms
from tercet_dispatch.spec import Problem

Ranges = Mapping[str, tuple[Series, Series]]  # each control's lowest and highest position, by step

SMALLEST_FLOW = 1e-4


@dataclass
class Model:
    """Variables by bus, line or device, and then by step. All are per unit."""

    problem: Problem
    program: Program
    base_kva: float
    near: Numbers  # each line's buses
    far: Numbers
    z: Phasors  # by line, in a column
    y: Phasors  # at each end
    base_a: Series
    one: Numbers
    v: Numbers = field(init=False)  # squared voltage
    u: Numbers = field(init=False)  # the same at a line's near end, past its ideal transformer
    i2: Numbers = field(init=False)
    flow_p: Numbers = field(init=False)
    flow_q: Numbers = field(init=False)
    imported: Numbers = field(init=False)
    p: dict[str, Numbers] = field(default_factory=dict)
    q: dict[str, Numbers] = field(default_factory=dict)
    charge: dict[str, Numbers] = field(default_factory=dict)
    discharge: dict[str, Numbers] = field(default_factory=dict)
    soc: dict[str, Numbers] = field(default_factory=dict)
    controlled: dict[str, tuple[Numbers, Numbers]] = field(default_factory=dict)  # output = gain·input
    end_i2: Numbers = field(init=False)  # by end, line and step, for lines with a limit

    @property
    def steps(self) -> int:
        return len(self.problem.times)


def build(problem: Problem, ranges: Ranges, *, exact: bool) -> Model:
    """The physics of the feeder and its devices."""
    m = _new_model(problem)
    for device in problem.case.devices:
        _add_device(m, device)
    _add_network_variables(m)
    _add_transformers(m, ranges)
    _add_power_balance(m, ranges)
    _add_voltage_drop(m)
    _add_line_currents(m, exact)
    _add_end_currents(m)
    return m


def _new_model(problem: Problem) -> Model:
    case, base, program = problem.case, base_kva(problem), Program()
    kv = np.array([[case.kv(line.to_bus)] for line in case.lines])
    base_ohm = 1000 * kv**2 / base
    return Model(
        problem,
        program,
        base,
        near=np.array([case.bus_index[line.from_bus] for line in case.lines]),
        far=np.array([case.bus_index[line.to_bus] for line in case.lines]),
        z=np.array([[complex(line.r_ohm, line.x_ohm)] for line in case.lines]) / base_ohm,
        y=np.array([[complex(line.g_us, line.b_us)] for line in case.lines]) * 1e-6 / 2 * base_ohm,
        base_a=base / (np.sqrt(3) * kv),
        one=program.variables(1, low=1, high=1),
    )


# Devices


def _add_device(m: Model, device: Device) -> None:
    program, size = m.program, _size_kva(m, device) / m.base_kva or 1.0
    low, high = (kw / m.base_kva for kw in m.problem.p_range_kw(device))
    q_min, q_max = (kvar / m.base_kva for kvar in m.problem.q_range_kvar(device))
    p = m.p[device.name] = program.variables(m.steps, low, high, (low + high) / 2, size)
    q = m.q[device.name] = program.variables(m.steps, q_min, q_max, (q_min + q_max) / 2, size)
    if device.has_level:
        _add_storage(m, device, high, size)
    if device.s_max_kva is not None:  # p² + q² ≤ s², in the steps where the other bounds allow more
        s_max = device.s_max_kva / m.base_kva
        tight = np.hypot(high, q_max) > s_max
        rows = program.between([], -np.inf, np.full(tight.sum(), s_max**2), size=s_max**2)
        program.add_cones(rows, p[tight], q[tight], m.one)
    if device.ramp_kw_per_h is not None:
        most = m.problem.ramp_kw(device) / m.base_kva
        program.between([(p[1:], 1), (p[:-1], -1)], -most, most, size)


def _add_storage(m: Model, battery: Device, most: Series, size: float) -> None:
    """soc[t] = soc[t−1] + (η·charge − discharge/η)·Δt / capacity, ending no lower than it starts"""
    program, name, eta, soc_init = m.program, battery.name, battery.efficiency, battery.soc_init
    charge = m.charge[name] = program.variables(m.steps, 0, most, most / 2, size)
    discharge = m.discharge[name] = program.variables(m.steps, 0, most, most / 2, size)
    soc = m.soc[name] = program.variables(m.steps, battery.soc_min, battery.soc_max, soc_init)
    before = np.append(program.variables(1, soc_init, soc_init), soc[:-1])
    fill = m.problem.hours * m.base_kva / battery.capacity_kwh
    program.equal([(soc, 1), (before, -1), (charge, -fill * eta), (discharge, fill / eta)])
    program.equal([(m.p[name], 1), (discharge, -1), (charge, 1)])
    program.narrow(soc[-1:], low=soc_init)


def _size_kva(m: Model, device: Device) -> float:
    """A forecast may be scaled past the rating."""
    return max(device.rating_kva, float(m.problem.forecast_kw(device).max()))


# Network


def _add_network_variables(m: Model) -> None:
    """Flows start from the demand below each line, and are sized by all that could flow there."""
    case, program = m.problem.case, m.program
    demand = m.problem.load_kva / m.base_kva
    size = abs(demand).max(axis=1) + abs(_shunts(m)) + np.bincount(m.near, abs(m.y[:, 0]), len(demand))
    size[m.far] += abs(m.y[:, 0])
    for device in case.devices:
        demand[case.bus_index[device.bus]] -= program.start[m.p[device.name]]
        size[case.bus_index[device.bus]] += _size_kva(m, device) / m.base_kva
    for bank in (control for control in case.controls if control.type == "capacitor"):
        size[case.bus_index[bank.bus]] += abs(bank.step) * bank.position_max / m.base_kva
    for i, j in zip(m.near[::-1].tolist(), m.far[::-1].tolist(), strict=True):
        demand[i] += demand[j]
        size[i] += size[j]

    flow, line_size = demand[m.far], np.maximum(size[m.far, None], SMALLEST_FLOW)
    m.flow_p = program.variables(flow.shape, start=flow.real, size=line_size)
    m.flow_q = program.variables(flow.shape, start=flow.imag, size=line_size)
    m.i2 = program.variables(flow.shape, start=abs(flow) ** 2, size=line_size**2)
    m.v = program.variables(demand.shape, low=LOWEST_VOLTAGE**2, start=1)
    sources = [case.bus_index[bus] for bus in case.sources]
    m.imported = program.variables(
        m.steps, start=demand[sources].real.sum(axis=0), size=max(size[sources].sum(), 1)
    )


def _add_transformers(m: Model, ranges: Ranges) -> None:
    """At a source v is given. Past an ideal transformer, u = v / ratio². A tap moves either."""
    case, program = m.problem.case, m.program
    taps = {control.bus: control for control in m.problem.controls if control.type == "tap"}
    for bus, voltage in case.sources.items():
        v = m.v[case.bus_index[bus]]
        if bus in taps:
            _add_control(m, taps[bus], ranges, v, m.one)
        else:
            program.narrow(v, voltage**2, voltage**2)
    m.u = m.v[m.near]
    for index, line in enumerate(case.lines):
        if line.ratio != 1 or line.to_bus in taps:
            v, u = m.v[m.near[index]], program.variables(m.steps, low=LOWEST_VOLTAGE**2, start=1)
            m.u[index] = u
            if line.to_bus in taps:
                _add_control(m, taps[line.to_bus], ranges, u, v)
            else:
                program.equal([(u, 1), (v, -1 / line.ratio**2)])


def gain(m: Model, control: Control, position: Series) -> Series:
    """A capacitor's q/v, a source's v, or a transformer's u/v, in per unit."""
    case, moved = m.problem.case, control.step * position
    if control.type == "capacitor":
        return moved / m.base_kva
    if control.bus in case.sources:
        return (case.sources[control.bus] * (1 + moved)) ** 2
    ratio = next(line.ratio for line in case.lines if line.to_bus == control.bus)
    return 1 / (ratio * (1 - moved)) ** 2


def _add_control(m: Model, control: Control, ranges: Ranges, output: Numbers, given: Numbers) -> None:
    """least gain·given ≤ output ≤ greatest gain·given, which is linear"""
    gains = np.array([gain(m, control, position) for position in ranges[control.name]])
    m.controlled[control.name] = output, given
    if (gains[0] == gains[1]).all():
        m.program.equal([(output, 1), (given, -gains[0])])
        return
    size = m.program.size[output]
    m.program.between([(output, 1), (given, -gains.min(axis=0))], 0, np.inf, size)
    m.program.between([(output, 1), (given, -gains.max(axis=0))], -np.inf, 0, size)


def _add_power_balance(m: Model, ranges: Ranges) -> None:
    """What arrives, plus what devices inject, less what leaves and what shunts draw, meets the load."""
    case, program, load = m.problem.case, m.program, m.problem.load_kva / m.base_kva
    sources = [case.bus_index[bus] for bus in case.sources]
    p, q = np.empty_like(m.v), np.empty_like(m.v)
    p[m.far] = program.equal([(m.flow_p, 1), (m.i2, -m.z.real)], load.real[m.far])
    q[m.far] = program.equal([(m.flow_q, 1), (m.i2, -m.z.imag)], load.imag[m.far])
    # The sources share one balance, since only their sum is priced and limited.
    imported_q = program.variables(m.steps, size=program.size[m.imported])
    p[sources] = program.equal([(m.imported, 1)], load.real[sources].sum(axis=0))
    q[sources] = program.equal([(imported_q, 1)], load.imag[sources].sum(axis=0))
    program.add(p[m.near], [(m.flow_p, -1)])
    program.add(q[m.near], [(m.flow_q, -1)])

    buses, drawn_by_end = np.arange(len(case.buses)), m.y.conj()[:, 0]
    for at, v, drawn in (
        (m.near, m.u, drawn_by_end),
        (m.far, m.v[m.far], drawn_by_end),
        (buses, m.v, _shunts(m)),
    ):
        some = drawn != 0
        program.add(p[at[some]], [(v[some], -drawn.real[some, None])])
        program.add(q[at[some]], [(v[some], -drawn.imag[some, None])])
    for device in case.devices:
        program.add(p[case.bus_index[device.bus]], [(m.p[device.name], 1)])
        program.add(q[case.bus_index[device.bus]], [(m.q[device.name], 1)])
    for bank in (control for control in m.problem.controls if control.type == "capacitor"):
        injected = program.variables(m.steps, size=abs(bank.step) * max(bank.position_max, 1) / m.base_kva)
        _add_control(m, bank, ranges, injected, m.v[case.bus_index[bank.bus]])
        program.add(q[case.bus_index[bank.bus]], [(injected, 1)])


def _shunts(m: Model) -> Phasors:
    return np.array([m.problem.case.shunt_kva.get(bus, 0j) / m.base_kva for bus in m.problem.case.buses])


def _add_voltage_drop(m: Model) -> None:
    """v[to] = u − 2(r·P + x·Q) + (r² + x²)·I²"""
    drop: Terms = [(m.flow_p, 2 * m.z.real), (m.flow_q, 2 * m.z.imag), (m.i2, -(abs(m.z) ** 2))]
    m.program.equal([(m.v[m.far], 1), (m.u, -1), *drop])


def _add_line_currents(m: Model, exact: bool) -> None:
    """(P² + Q²)/u = I² exactly. With ≤ it is a second-order cone, and the problem is convex."""
    program = m.program
    rows = program.equal([(m.i2, -1)])
    program.add_cones(rows, m.flow_p, m.flow_q, m.u)
    if not exact:  # current through a switch costs nothing, so a cone would let it run away
        loose = abs(m.z[:, 0]) * program.size[m.flow_p[:, 0]] >= SWITCH_IMPEDANCE
        size = program.size[m.i2[loose]]
        program.add(rows[loose], [(program.variables(size.shape, low=0, size=size), 1)])


def _add_end_currents(m: Model) -> None:
    """|I ± y·V|² = I² + |y|²·v ± 2(g·P − b·Q), with the voltage and the flows at that end"""
    case, program = m.problem.case, m.program
    limited = {
        name for limit in m.problem.limits if limit.rule.quantity == "current_a" for name, _ in limit.points
    }
    some = np.array([line.name in limited for line in case.lines]) & (m.y[:, 0] != 0)
    y, i2, p, q = m.y[some], m.i2[some], m.flow_p[some], m.flow_q[some]
    m.end_i2 = np.array([m.i2, m.i2])
    for end, (sign, v, z) in enumerate(((1, m.u[some], 0), (-1, m.v[m.far[some]], m.z[some]))):
        m.end_i2[end, some] = program.variables(i2.shape, start=program.start[i2], size=program.size[i2])
        flows: Terms = [(p, 2 * sign * y.real), (q, -2 * sign * y.imag), (i2, 1 + 2 * (y * z).real)]
        program.equal([(m.end_i2[end, some], -1), (v, abs(y) ** 2), *flows])
