"""DistFlow (Baran and Wu, 1989), for a balanced radial feeder. It is exact, and has a convex relaxation.

A line is an ideal transformer at its near end, then a π section. Everything is per unit, by bus or line and
then by step: v is a squared voltage, u the same past a line's transformer, i2 the squared current in its
series impedance, and P and Q the power that enters that impedance.
"""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet_dispatch.arrays import Flags, Indices, Phasors, Series
from tercet_dispatch.case import Control, Line
from tercet_dispatch.model.algebra import Expression, Operand, lift, stack
from tercet_dispatch.model.assembly import Model, Ranges, as_index
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.spec.wording import corner_words

MATHEMATICS = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
LOWEST_VOLTAGE = 0.3
SMALLEST_FLOW = 1e-4
SWITCH_IMPEDANCE = 1e-5
USUAL_DEVIATION, USUAL_RMS = 0.03, 0.01


class DistFlow:
    """Where lines are switched, a row holds one line at one time and another at another."""

    def __init__(self, m: Model, corner: Corner, ranges: Ranges) -> None:
        self.m: Model = weakref.proxy(m)  # which holds this, and a cycle would keep both in memory
        self.corner, self.ranges = corner, ranges
        self.problem, self.case, self.base_kva = m.problem, m.problem.case, m.problem.base_kva
        self.gains: dict[str, tuple[Expression, Expression]] = {}  # each control's output and input
        self._add_lines()
        self._add_flows()
        self._add_voltages()
        r, x, flow_p, flow_q, i2 = self.r, self.x, self.flow_p, self.flow_q, self.i2
        m.remark("At each bus: what arrives, less what leaves and what is drawn. The sources make it up.")
        self.import_kw = self._add_balance("p_kw", np.real, flow_p, r)
        self.import_kvar = self._add_balance("q_kvar", np.imag, flow_q, x)
        m.remark("Voltage drop")
        m.require(self.v_far == self.u - 2 * (r * flow_p + x * flow_q) + (r**2 + x**2) * i2)
        m.remark("Current: P² + Q² = u·i2. Through a switch it costs nothing, so that is never relaxed.")
        is_line = np.hypot(r.constant, x.constant) * self.line_size >= SWITCH_IMPEDANCE
        m.cone(flow_p, flow_q, self.u, i2, loose=is_line)

    def _by_line(self, value: Callable[[Line], Any]) -> Any:
        """A column, or else a table by step."""
        if all(period.case.lines is self.case.lines for period in self.problem.periods):
            return np.array([[value(line)] for line in self.case.lines])
        columns = [np.array([value(line) for line in period.case.lines]) for period in self.problem.periods]
        table = np.empty((len(self.case.lines), self.problem.steps), dtype=np.result_type(*columns))
        for period, column in zip(self.problem.periods, columns, strict=True):
            table[:, period.steps] = column[:, None]
        return table

    def _at(self, table: Expression, rows: Indices) -> Expression:
        return table[rows] if rows.ndim == 1 else table[rows, self.steps]

    def _add_lines(self) -> None:
        m, case, index = self.m, self.case, self.case.bus_index
        ends = (
            self._by_line(lambda line: index[line.from_bus]),
            self._by_line(lambda line: index[line.to_bus]),
        )
        self.near, self.far = (buses[:, 0] if buses.shape[1] == 1 else buses for buses in ends)
        self.at_bus, self.steps = (
            np.array([index[d.bus] for d in case.devices]),
            np.arange(self.problem.steps),
        )
        for name in ("near", "far", "at_bus", "steps"):
            m.keep(name, getattr(self, name))
        kv = self._by_line(lambda line: case.kv(line.to_bus))
        base_ohm, self.base_a = 1000 * kv**2 / self.base_kva, self.base_kva / (np.sqrt(3) * kv)
        z = self._by_line(lambda line: complex(line.r_ohm, line.x_ohm)) / base_ohm
        self.y = self._by_line(lambda line: complex(line.g_us, line.b_us)) * 1e-6 / 2 * base_ohm
        self.r, self.x = m.given("r", z.real), m.given("x", z.imag)
        self.g, self.b = m.given("g", self.y.real), m.given("b", self.y.imag)
        self.shunt_kva = np.array([case.shunt_kva.get(bus, 0j) for bus in case.buses])
        self.nominal_kva, shares = (np.array(part) for part in zip(*self.problem.loads, strict=True))
        self.profiles = m.given("load_profiles", shares * self.corner.load)

    def _add_flows(self) -> None:
        m, far = self.m, self.far.reshape(len(self.case.lines), -1)
        m.remark(
            f"The network{corner_words(self.corner)}, in per unit on {self.base_kva:g} kVA. "
            "A line runs from bus `near` to bus `far`."
        )
        self.demand, self.size = self._below_each_bus()
        flow, self.line_size = self.demand[far, self.steps], self.size[far, self.steps[: far.shape[1]]]
        size = m.given("size", self.line_size)
        self.flow_p, self.flow_q = (m.variables(name, flow.shape, size=size) for name in "PQ")
        self.i2 = m.variables("i2", flow.shape, start=0.1 * size**2, size=size**2)
        for variables, start in (
            (self.flow_p, flow.real),
            (self.flow_q, flow.imag),
            (self.i2, abs(flow) ** 2),
        ):
            m.guess(variables, start)

    def _below_each_bus(self) -> tuple[Phasors, Series]:
        """By step: the demand, which is close to where flows end up, and all that could flow."""
        case, problem, index = self.case, self.problem, self.case.bus_index
        demand, own = (
            problem.load_kva * self.corner.load,
            abs(problem.load_kva).max(axis=1) + abs(self.shunt_kva),
        )
        for at, device in zip(self.at_bus, case.devices, strict=True):
            demand[at] -= self.m.devices[device.name]["p_kw"].at(self.m.columns[2])
            own[at] += problem.ratings[device.name].reach_kva.max()
        for bank in case.controls_called("capacitor"):
            own[index[bank.bus]] += abs(bank.step) * bank.position_max
        for buses in (self.near, self.far):
            np.add.at(own, buses.reshape(len(self.y), -1)[:, 0], abs(self.y[:, 0]) * self.base_kva)
        size = np.empty(demand.shape)
        for steps, standing in problem.periods:
            below = np.column_stack([demand[:, steps], own])
            for line in reversed(standing.lines):
                below[index[line.from_bus]] += below[index[line.to_bus]]
            demand[:, steps], size[:, steps] = below[:, :-1], below[:, -1:].real
        return demand / self.base_kva, np.maximum(size / self.base_kva, SMALLEST_FLOW)

    def _add_voltages(self) -> None:
        """At a source, or an island's former, v is given. Past an ideal transformer, u = v / ratio²."""
        m, case, index, islanded = self.m, self.case, self.case.bus_index, self.problem.islanded
        taps = {control.bus: control for control in self.problem.controls if control.type == "tap"}
        self.v = m.variables("v", self.demand.shape, low=LOWEST_VOLTAGE**2, start=1)
        for bus, voltage in case.sources.items():
            held = self._moved(taps[bus], lift(np.ones(len(islanded)))) if bus in taps else voltage**2
            m.require((self.v[index[bus]] - held)[np.flatnonzero(~islanded)] == 0)
        if island := self.problem.spec.island:
            at = index[case.devices_called(island.formed_by)[0].bus]
            m.require(self.v[at][np.flatnonzero(islanded)] == lift(island.voltage) ** 2)
        ratio, u = (
            self._by_line(lambda line: np.inf if line.to_bus in taps else line.ratio),
            self._at(self.v, self.near),
        )
        u = u if (ratio == 1).all() else u / m.given("ratio", ratio) ** 2
        for line in (line for line in case.lines if line.to_bus in taps):
            row = (self.far == index[line.to_bus]).argmax(axis=0)[None]
            u += stack([self._moved(taps[line.to_bus], self.v[index[line.from_bus]])]).sum_at(
                row, len(case.lines)
            )
        self.u, self.v_far = m.define("u", u), self._at(self.v, self.far)

    def _moved(self, control: Control, given: Expression) -> Expression:
        """gain·given. A control that may stand between positions has any gain in a range, which is linear."""
        m, gains = self.m, np.array([gain(self.problem, control, at) for at in self.ranges[control.name]])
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
            injected = stack([series[power] for series in m.devices.values()])
            shares = np.array([[self.corner.of(device)] for device in case.devices])
            if power == "p_kw" and (shares != 1).any():
                injected *= shares
            drawn -= injected.sum_at(self.at_bus, count)
        drawn, arriving, leaving = m.define(f"drawn_{power}", drawn), flow - z * self.i2, flow
        if self.y.any():
            end = self.g if power == "p_kw" else -self.b
            arriving, leaving = arriving - end * self.v_far, leaving + end * self.u
        surplus = arriving.sum_at(self.far, count) - leaving.sum_at(self.near, count) - drawn / self.base_kva
        for bank in (c for c in m.problem.controls if c.type == "capacitor" and power == "q_kvar"):
            at = case.bus_index[bank.bus]
            surplus += stack([self._moved(bank, self.v[at])]).sum_at(np.array([at]), count)
        surplus, sources = (
            m.define(f"surplus_{power[0]}", surplus),
            as_index([case.bus_index[bus] for bus in case.sources]),
        )
        imported = m.variables(
            f"import_{power[2:]}",
            (m.problem.steps,),
            size=self.base_kva * max(self.size[sources, 0].sum(), 1),
        )
        m.guess(imported, self.base_kva * part(self.demand[sources]).sum(axis=0))
        m.require(self._at(surplus, self.far) == 0)
        rows = m.require(surplus[sources].sum(axis=0) + imported / self.base_kva == 0)
        if power == "p_kw":
            self.supply_rows = rows
        return imported

    @cached_property
    def loss_kw(self) -> Expression:
        lost = self.r * self.i2 + self.g * (self.u + self.v_far) if self.y.any() else self.r * self.i2
        return self.m.define("loss_kw", self.base_kva * lost.sum(axis=0))

    @cached_property
    def end_currents(self) -> list[Expression]:
        """|I ± y·V|² = i2 + |y|²·v ± 2(g·P − b·Q), with the voltage and the flows at each end"""
        if not self.y.any():
            return [self.i2]
        g, b, i2, p, q = self.g, self.b, self.i2, self.flow_p, self.flow_q
        near = i2 + (g**2 + b**2) * self.u + 2 * (g * p - b * q)
        far = i2 + (g**2 + b**2) * self.v_far - 2 * (g * (p - self.r * i2) - b * (q - self.x * i2))
        return [self.m.define("near_i2", near), self.m.define("far_i2", far)]

    def bounded(self, limit: Limit, names: Sequence[str]) -> Iterator[tuple[Expression, Operand, ArrayLike]]:
        if limit.quantity.of == "bus":
            yield self.v[as_index([self.case.bus_index[name] for name in names])], lift(limit.value) ** 2, 0.1
        elif limit.value or limit.side == "max":  # a floor of 0 would leave an idle line no inside
            rows, is_closed = self._rows_of(names)
            at = (rows,) if rows.ndim == 1 else (rows, self.steps)
            for squared in self.end_currents[: 2 if self.y[at].any() else 1]:
                table = squared[at] if is_closed.all() else squared[at] * is_closed
                yield table, (lift(limit.value) / self.base_a[at]) ** 2, self.line_size[at] ** 2

    def _rows_of(self, names: Sequence[str]) -> tuple[Indices, Flags]:
        """By step, where lines are switched."""
        rows = np.array([self._rows[name] for name in names])
        return (rows[:, 0] if self.far.ndim == 1 else rows.clip(0)), rows >= 0

    @cached_property
    def _rows(self) -> dict[str, Indices]:
        number = self.problem.line_index
        which = self._by_line(lambda line: number[self.problem.line_names[line.name]])
        rows = np.full((len(number), which.shape[1]), -1)
        np.put_along_axis(rows, which, np.arange(len(which))[:, None], axis=0)
        return dict(zip(number, rows, strict=True))

    def squared(self, quantity: str, name: str) -> list[Expression]:
        if quantity == "voltage":
            return [self.v[self.case.bus_index[name]]]
        rows, is_closed = self._rows_of([name])
        ends = self.end_currents[: 2 if self.y[rows.ravel()].any() else 1]
        return [(self._at(self.base_a**2 * squared, rows) * is_closed)[0] for squared in ends]

    def squared_deviation(self) -> Expression:
        """d² is a variable of its own, since as v − 1 − 2d it would be lost in v's tolerance."""
        self.m.remark("With d = V − 1, v = (1 + d)² = 1 + 2d + d²")
        d = self.m.variables("d", self.v.shape, size=USUAL_DEVIATION)
        squared = self.m.variables("d2", self.v.shape, start=USUAL_DEVIATION**2, size=USUAL_DEVIATION**2)
        self.m.require(self.v == 1 + 2 * d + squared)
        self.m.cone(d, 0, 1, squared)
        return squared.sum() / self.v.constant.size

    def deviation(self) -> Expression:
        squared = self.squared_deviation()
        root = self.m.variables("rms", (), low=0, start=USUAL_RMS, size=USUAL_RMS)
        self.m.cone(root, 0, 1, squared)
        return root


def gain(problem: Problem, control: Control, position: Series) -> Series:
    """A capacitor's q/v, a source's v, or a transformer's u/v, in per unit."""
    case, moved = problem.case, control.step * position
    if control.type == "capacitor":
        return moved / problem.base_kva
    if control.bus in case.sources:
        return (case.sources[control.bus] * (1 + moved)) ** 2
    ratio = next(line.ratio for line in case.lines if line.to_bus == control.bus)
    return 1 / (ratio * (1 - moved)) ** 2
