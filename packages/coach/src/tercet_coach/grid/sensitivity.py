"""The AC power flow, linearised at an observation: one Newton step to the next step's forecast.

The variables are each bus's angle θ and log voltage u. The power that enters a line at one end is
S = |V|² conj(y) + T, with T = V conj(y' V') through the transfer admittance y' to the far end's V', so

    dS = jT (dθ − dθ') + (2S − T) du + T du'
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from grid2op.Exceptions import NoForecastAvailable
from grid2op.Observation import BaseObservation
from numpy.typing import NDArray

from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.wiring import Ints, Kind

Complex = NDArray[np.complex128]


@dataclass(frozen=True)
class Response:
    """What some causes do, with a column for each."""

    power: Complex  # entering the lines at their ends
    current: Complex  # in every line, as a share of its limit


class Measured:
    """The power at each line end, and its derivatives. Without `is_ahead`, injections stay as they are."""

    def __init__(self, layout: Layout, obs: BaseObservation, is_ahead: bool = True) -> None:
        self.layout, self.buses = layout, obs.topo_vect
        self.is_on = np.tile(obs.line_status, 2)
        self.far = (np.arange(2 * layout.n_lines) + layout.n_lines) % (2 * layout.n_lines)
        kv = np.where(self.is_on, np.concatenate([obs.v_or, obs.v_ex]), layout.base_kv).astype(float)
        self.angle = np.radians(np.concatenate([obs.theta_or, obs.theta_ex]), dtype=float)
        self.log_voltage = np.log(kv / layout.base_kv)
        self.power = np.concatenate([obs.p_or + 1j * obs.q_or, obs.p_ex + 1j * obs.q_ex]).astype(complex)
        voltage = np.exp(self.log_voltage + 1j * self.angle)
        self.by_far_voltage = self.is_on * voltage * np.conj(layout.transfer * voltage[self.far])
        self.by_angle = 1j * self.by_far_voltage
        self.by_voltage = 2 * self.power - self.by_far_voltage
        self.per_mva = 1000 / (np.sqrt(3) * kv[: layout.n_lines] * layout.limit_a)
        now: tuple[Floats, Floats, Floats] = obs.gen_p, obs.load_p, obs.load_q
        ahead = _expected(obs) if is_ahead else now
        self.drawn = self._drawn(*ahead, obs.storage_power)
        self.drawn_more = self.drawn - self._drawn(*now, obs.storage_power)

    def _drawn(self, gen_p: Floats, load_p: Floats, load_q: Floats, storage_p: Floats) -> Complex:
        """By each element. A generator's reactive power is whatever holds its voltage, so it is left out."""
        layout, drawn = self.layout, np.zeros(len(self.buses), dtype=complex)
        drawn[layout.generators], drawn[layout.loads] = -gen_p, load_p + 1j * load_q
        drawn[layout.stores] = storage_p
        return drawn


def forecast(obs: BaseObservation) -> tuple[Floats, Floats, Floats]:
    """The next step's generation before redispatch and curtailment, and its active and reactive loads."""
    try:
        gen_p, _, load_p, load_q = obs.get_forecasted_inj()
    except NoForecastAvailable:  # a simulated observation may have none of its own
        gen_p, load_p, load_q = obs.gen_p + obs.curtailment_mw - obs.actual_dispatch, obs.load_p, obs.load_q
    return np.array(gen_p), load_p, load_q


def output_mw(obs: BaseObservation, schedule: Floats) -> Floats:
    """On this schedule, if the present redispatch and curtailment are kept."""
    cap = np.where(obs.curtailment_limit < 1, obs.curtailment_limit * obs.gen_pmax, np.inf)
    return np.asarray(np.minimum(schedule, cap) + obs.actual_dispatch)


def _expected(obs: BaseObservation) -> tuple[Floats, Floats, Floats]:
    schedule, load_p, load_q = forecast(obs)
    return output_mw(obs, schedule), load_p, load_q


class LinearFlow:
    """The next step's flows, on the present topology or with one substation's buses merged."""

    def __init__(self, measured: Measured, merged: int | None = None) -> None:
        layout = self.layout = measured.layout
        self._at = measured
        buses = np.maximum(measured.buses, 1)
        if merged is not None:
            buses[layout.elements(merged)] = 1
        bus = layout.substation + layout.n_substations * (buses - 1)
        node = np.cumsum(np.bincount(bus) > 0)[bus] - 1
        self.buses = np.where(measured.buses > 0, buses, -1)  # of each element, as in `topo_vect`
        self.node: Ints = node  # of each element, numbered across the grid
        self._node, self._size = node[layout.ends], int(node.max()) + 1
        self._by_nodes = self._derivatives()
        self._is_held = self._held(node)
        self._jacobian = self._balance(self._by_nodes)
        self._jacobian[self._is_held, self._is_held] = 1

        angle, log_voltage = np.zeros((2, len(self._node))) if merged is None else self._offsets()
        joined = measured.by_angle * (angle - angle[measured.far])
        joined += measured.by_voltage * log_voltage + measured.by_far_voltage * log_voltage[measured.far]
        drawn = np.zeros(self._size, dtype=complex)
        np.add.at(drawn, node, measured.drawn_more)
        mismatch = self._balance(joined[:, None])[:, 0] + ~self._is_held * np.append(drawn.real, drawn.imag)
        step = -np.linalg.solve(self._jacobian, mismatch)

        power = measured.power + joined + self._by_nodes @ step
        log_voltage += step[self._size + self._node]
        self.current: Complex = measured.per_mva * (power - measured.power * log_voltage)[: layout.n_lines]
        self.drawn = measured.drawn.copy()  # from its bus, by each element
        self.drawn[layout.ends] = power

    @property
    def loading(self) -> Floats:
        return np.abs(self.current)

    def response(self, ends: Ints) -> Response:
        """At m line ends, to shifting each away from its bus. Columns: m angles, then m voltages."""
        at, n_lines, m = self._at, self._at.layout.n_lines, len(ends)
        angles, voltages, far = np.arange(m), m + np.arange(m), at.far[ends]
        direct = np.zeros((2 * n_lines, 2 * m), dtype=complex)
        direct[ends, angles], direct[far, angles] = at.by_angle[ends], -at.by_angle[far]
        direct[ends, voltages], direct[far, voltages] = at.by_voltage[ends], at.by_far_voltage[far]
        step = -self._inverse @ self._balance(direct)
        log_voltage = step[self._size + self._node]
        log_voltage[ends, voltages] += 1
        power = direct + self._by_nodes @ step
        current = at.per_mva[:, None] * (power - at.power[:, None] * log_voltage)[:n_lines]
        return Response(power[ends], current)

    @cached_property
    def by_injection(self) -> Response:
        """At every line end. Columns: a MW into each bus, then a Mvar into each. The slack takes it out."""
        at, n_lines = self._at, self.layout.n_lines
        step = self._inverse * ~self._is_held
        ends, far = self._node, self._node[at.far]
        angle, log_voltage = step[: self._size], step[self._size :]
        power = at.by_angle[:, None] * (angle[ends] - angle[far])
        power += at.by_voltage[:, None] * log_voltage[ends] + at.by_far_voltage[:, None] * log_voltage[far]
        current = power[:n_lines] - at.power[:n_lines, None] * log_voltage[ends[:n_lines]]
        return Response(power, at.per_mva[:, None] * current)

    def loading_by_mw(self, lines: Ints) -> Floats:
        """Line × element. Only the part of a current's change that lies along it changes its size."""
        at, size = self._at, self._size
        by_nodes = self._by_nodes[lines]
        by_nodes[np.arange(len(lines)), size + self._node[lines]] -= at.power[lines]
        along = at.per_mva[lines] * np.exp(-1j * np.angle(self.current[lines]))
        by_power = np.linalg.solve(self._jacobian.T, (along[:, None] * by_nodes).real.T).T * ~self._is_held
        return np.asarray(by_power[:, self.node])

    @cached_property
    def _inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self._jacobian), dtype=float)

    def _derivatives(self) -> Complex:
        """Of the power at each end, by every bus's angle and then every bus's log voltage."""
        at, size, rows = self._at, self._size, np.arange(len(self._node))
        near, far = self._node, self._node[at.far]
        by_nodes = np.zeros((len(rows), 2 * size), dtype=complex)
        by_nodes[rows, near], by_nodes[rows, far] = at.by_angle, -at.by_angle
        by_nodes[rows, size + near], by_nodes[rows, size + far] = at.by_voltage, at.by_far_voltage
        return by_nodes

    def _held(self, node: Ints) -> NDArray[np.bool_]:
        """The variables that do not move: the slack's angle, generators' voltages, and dead buses."""
        kind = self._at.layout.kind
        is_held = np.tile(np.bincount(self._node[self._at.is_on], minlength=self._size) == 0, 2)
        is_held[node[kind == Kind.SLACK]] = True
        is_held[self._size + node[kind >= Kind.GENERATOR]] = True
        return is_held

    @cached_property
    def _incidence(self) -> Floats:
        return np.asarray(np.equal.outer(np.arange(self._size), self._node), dtype=float)

    def _balance(self, power: Complex) -> Floats:
        """Sums over each bus: active rows, then reactive ones. A held variable's row is zero."""
        both = self._incidence @ power.view(float)
        sums: Floats = np.concatenate([both[:, ::2], both[:, 1::2]])
        sums[self._is_held] = 0
        return sums

    def _offsets(self) -> tuple[Floats, Floats]:
        """How far each end must move to meet its bus. Only a merge leaves any apart."""
        at, layout = self._at, self._at.layout
        bus = layout.substation + layout.n_substations * (at.buses - 1)
        is_regulated = (bus[layout.ends, None] == bus[layout.generators]).any(axis=1)
        angle, log_voltage = np.zeros((2, self._size))
        for ends in (at.is_on, at.is_on & is_regulated):  # a generator's side sets the voltage
            angle[self._node[ends]], log_voltage[self._node[ends]] = at.angle[ends], at.log_voltage[ends]
        return angle[self._node] - at.angle, log_voltage[self._node] - at.log_voltage
