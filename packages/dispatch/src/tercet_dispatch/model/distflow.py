"""DistFlow (Baran and Wu, 1989), for a balanced radial feeder. It is exact, and has a convex relaxation.

A line is an ideal transformer at its near end, then a π section. Everything is per unit, by bus or line and
then by step: v is a squared voltage, u the same past a line's transformer, i2 the squared current in its
series impedance, and P and Q the power that enters that impedance.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Phasors, Series
from tercet_dispatch.case import Control
from tercet_dispatch.model.algebra import Expression, Operand, lift, stack
from tercet_dispatch.model.assembly import Model, as_index
from tercet_dispatch.spec import Limit, Problem

Ranges = Mapping[str, tuple[Series, Series]]  # each control's lowest and highest position, by step

MATHEMATICS = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
LOWEST_VOLTAGE = 0.3
SMALLEST_FLOW = 1e-4
SWITCH_IMPEDANCE = 1e-5
USUAL_DEVIATION = 0.03


class DistFlow:
    def __init__(self, m: Model, ranges: Ranges) -> None:
        self.m, self.ranges, self.case, self.base_kva = m, ranges, m.problem.case, m.problem.base_kva
        self.gains: dict[str, tuple[Expression, Expression]] = {}  # each control's output and input
        self._add_lines()
        self._add_voltages()
        r, x, flow_p, flow_q, i2 = self.r, self.x, self.flow_p, self.flow_q, self.i2
        m.remark("At each bus: what arrives, less what leaves and what is drawn. The sources make it up.")
        self.import_kw = self._add_balance("p_kw", np.real, flow_p, r)
        self.import_kvar = self._add_balance("q_kvar", np.imag, flow_q, x)
        m.remark("Voltage drop")
        m.require(self.v[self.far] == self.u - 2 * (r * flow_p + x * flow_q) + (r**2 + x**2) * i2)
        m.remark("Current: P² + Q² = u·i2. Through a switch it costs nothing, so that is never relaxed.")
        is_line = np.hypot(r.constant, x.constant) * self.size[self.far, None] >= SWITCH_IMPEDANCE
        m.cone(flow_p, flow_q, self.u, i2, loose=is_line)

    def _add_lines(self) -> None:
        m, case, lines = self.m, self.case, self.case.lines
        self.near, self.far = np.array(
            [(case.bus_index[k.from_bus], case.bus_index[k.to_bus]) for k in lines]
        ).T
        self.at_bus = np.array([case.bus_index[device.bus] for device in case.devices])
        for name in ("near", "far", "at_bus"):
            m.keep(name, getattr(self, name))
        kv = np.array([[case.kv(line.to_bus)] for line in lines])
        base_ohm, self.base_a = 1000 * kv**2 / self.base_kva, self.base_kva / (np.sqrt(3) * kv)
        z = np.array([[complex(line.r_ohm, line.x_ohm)] for line in lines]) / base_ohm
        self.y = np.array([[complex(line.g_us, line.b_us)] for line in lines]) * 1e-6 / 2 * base_ohm
        self.r, self.x = m.given("r", z.real), m.given("x", z.imag)
        self.g, self.b = m.given("g", self.y.real), m.given("b", self.y.imag)
        self.shunt_kva = np.array([case.shunt_kva.get(bus, 0j) for bus in case.buses])
        self.nominal_kva, shares = (np.array(part) for part in zip(*m.problem.loads, strict=True))
        self.profiles = m.given("load_profiles", shares)

        m.remark(
            f"The network, in per unit on {self.base_kva:g} kVA. A line runs from bus `near` to bus `far`."
        )
        self.demand, self.size = self._below_each_bus()
        flow, size = self.demand[self.far], m.given("size", self.size[self.far, None])
        self.flow_p, self.flow_q = (m.variables(name, flow.shape, size=size) for name in "PQ")
        self.i2 = m.variables("i2", flow.shape, start=0.1 * size**2, size=size**2)
        for variables, start in (
            (self.flow_p, flow.real),
            (self.flow_q, flow.imag),
            (self.i2, abs(flow) ** 2),
        ):
            m.guess(variables, start)

    def _below_each_bus(self) -> tuple[Phasors, Series]:
        """The demand, which is close to where flows end up, and all that could flow."""
        case, problem, start = self.case, self.m.problem, self.m.columns[2]
        demand, size = problem.load_kva.copy(), abs(problem.load_kva).max(axis=1) + abs(self.shunt_kva)
        for at, device in zip(self.at_bus, case.devices, strict=True):
            demand[at] -= self.m.devices[device.name]["p_kw"].at(start)
            size[at] += problem.ratings[device.name].reach_kva.max()
        for bank in (control for control in case.controls if control.type == "capacitor"):
            size[case.bus_index[bank.bus]] += abs(bank.step) * bank.position_max
        np.add.at(size, np.append(self.near, self.far), np.tile(abs(self.y[:, 0]) * self.base_kva, 2))
        for i, j in zip(self.near[::-1].tolist(), self.far[::-1].tolist(), strict=True):
            demand[i] += demand[j]
            size[i] += size[j]
        return demand / self.base_kva, np.maximum(size / self.base_kva, SMALLEST_FLOW)

    def _add_voltages(self) -> None:
        """At a source v is given. Past an ideal transformer, u = v / ratio². A tap moves either."""
        m, case, one = self.m, self.case, lift(np.ones(self.m.problem.steps))
        taps = {control.bus: control for control in m.problem.controls if control.type == "tap"}
        self.v = m.variables("v", self.demand.shape, low=LOWEST_VOLTAGE**2, start=1)
        for bus, voltage in case.sources.items():
            m.require(
                self.v[case.bus_index[bus]] == (self._moved(taps[bus], one) if bus in taps else voltage**2)
            )
        ratio = np.array([[np.inf if line.to_bus in taps else line.ratio] for line in case.lines])
        u = self.v[self.near] if (ratio == 1).all() else self.v[self.near] / m.given("ratio", ratio) ** 2
        if rows := [row for row, line in enumerate(case.lines) if line.to_bus in taps]:
            tapped = [self._moved(taps[case.lines[row].to_bus], self.v[self.near[row]]) for row in rows]
            u = u + stack(tapped).sum_at(np.array(rows), len(case.lines))
        self.u = m.define("u", u)

    def _moved(self, control: Control, given: Expression) -> Expression:
        """gain·given. A control that may stand between positions has any gain in a range, which is linear."""
        m, gains = self.m, np.array([gain(self.m.problem, control, at) for at in self.ranges[control.name]])
        if (gains[0] == gains[1]).all():
            output = m.given(f"{control.name}_gain", gains[0]) * given
        else:
            low = LOWEST_VOLTAGE**2 if control.type == "tap" else -np.inf
            output = m.variables(
                control.name, given.shape, low=low, start=gains.mean(0), size=abs(gains).max()
            )
            m.require(output >= gains.min(axis=0) * given)
            m.require(output <= gains.max(axis=0) * given)
        self.gains[control.name] = output, given
        return output

    def _add_balance(
        self, power: str, part: Callable[[Phasors], Series], flow: Expression, z: Expression
    ) -> Expression:
        """Of active or of reactive power. Returns the import. An admittance draws g·v and injects b·v."""
        m, case, count = self.m, self.case, len(self.case.buses)
        drawn = m.given(f"nominal_{power}", part(self.nominal_kva.T)) @ self.profiles
        if part(self.shunt_kva).any():
            drawn += m.given(f"shunt_{power}", part(self.shunt_kva)[:, None]) * self.v
        if case.devices:
            drawn -= stack([series[power] for series in m.devices.values()]).sum_at(self.at_bus, count)
        drawn, arriving, leaving = m.define(f"drawn_{power}", drawn), flow - z * self.i2, flow
        if self.y.any():
            end = self.g if power == "p_kw" else -self.b
            arriving, leaving = arriving - end * self.v[self.far], leaving + end * self.u
        surplus = arriving.sum_at(self.far, count) - leaving.sum_at(self.near, count) - drawn / self.base_kva
        for bank in (c for c in m.problem.controls if c.type == "capacitor" and power == "q_kvar"):
            at = case.bus_index[bank.bus]
            surplus += stack([self._moved(bank, self.v[at])]).sum_at(np.array([at]), count)
        surplus, sources = (
            m.define(f"surplus_{power[0]}", surplus),
            as_index([case.bus_index[bus] for bus in case.sources]),
        )
        imported = m.variables(
            f"import_{power[2:]}", (m.problem.steps,), size=self.base_kva * max(self.size[sources].sum(), 1)
        )
        m.guess(imported, self.base_kva * part(self.demand[sources]).sum(axis=0))
        m.require(surplus[self.far] == 0)
        m.require(surplus[sources].sum(axis=0) + imported / self.base_kva == 0)
        return imported

    @cached_property
    def loss_kw(self) -> Expression:
        lost = self.r * self.i2 + self.g * (self.u + self.v[self.far]) if self.y.any() else self.r * self.i2
        return self.m.define("loss_kw", self.base_kva * lost.sum(axis=0))

    @cached_property
    def end_currents(self) -> list[Expression]:
        """|I ± y·V|² = i2 + |y|²·v ± 2(g·P − b·Q), with the voltage and the flows at each end"""
        if not self.y.any():
            return [self.i2]
        g, b, i2, p, q = self.g, self.b, self.i2, self.flow_p, self.flow_q
        near = i2 + (g**2 + b**2) * self.u + 2 * (g * p - b * q)
        far = i2 + (g**2 + b**2) * self.v[self.far] - 2 * (g * (p - self.r * i2) - b * (q - self.x * i2))
        return [self.m.define("near_i2", near), self.m.define("far_i2", far)]

    def bounded(self, limit: Limit, names: Sequence[str]) -> Iterator[tuple[Expression, Operand, ArrayLike]]:
        if limit.quantity.of == "bus":
            yield self.v[as_index([self.case.bus_index[name] for name in names])], lift(limit.value) ** 2, 0.1
        elif limit.value or limit.side == "max":  # a floor of 0 would leave an idle line no inside
            rows = as_index([self.case.line_index[name] for name in names])
            for squared in self.end_currents[: 2 if self.y[rows].any() else 1]:
                yield (
                    squared[rows],
                    (lift(limit.value) / self.base_a[rows]) ** 2,
                    self.size[self.far[rows], None] ** 2,
                )

    def squared_deviation(self) -> Expression:
        self.m.remark("With d = V − 1, v = (1 + d)², so d² = v − 1 − 2d")
        d = self.m.variables("d", self.v.shape, size=USUAL_DEVIATION)
        self.m.cone(d, 0, 1, squared := self.m.define("d2", self.v - 1 - 2 * d))
        return squared.sum() / self.v.constant.size


def gain(problem: Problem, control: Control, position: Series) -> Series:
    """A capacitor's q/v, a source's v, or a transformer's u/v, in per unit."""
    case, moved = problem.case, control.step * position
    if control.type == "capacitor":
        return moved / problem.base_kva
    if control.bus in case.sources:
        return (case.sources[control.bus] * (1 + moved)) ** 2
    ratio = next(line.ratio for line in case.lines if line.to_bus == control.bus)
    return 1 / (ratio * (1 - moved)) ** 2
