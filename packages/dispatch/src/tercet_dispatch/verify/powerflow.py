"""AC power flow by backward and forward sweeps of complex currents and voltages.

The optimiser works with branch powers and squared magnitudes. This works with phasors, Kirchhoff's current
law and Ohm's law, in volts and amperes, so the two share no equation and no per-unit base.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tercet_dispatch.arrays import Phasors, Positions, Series
from tercet_dispatch.case import Case

UNSEEN_KVAR = 0.02
MAX_SWEEPS = 500
TOLERANCE_PU = 1e-11
PATIENCE = 20  # a step that this many sweeps bring no closer has no solution


@dataclass(frozen=True)
class PowerFlow:
    """Every figure is NaN in a step where the voltage collapses."""

    voltage: Series  # p.u., bus by step
    current_a: Series  # line by step: the larger of its two ends
    least_current_a: Series  # and the smaller
    import_kw: Series  # from all sources together
    import_kvar: Series
    loss_kw: Series
    unbalance: Series  # by bus with three phases: none on a balanced network

    @property
    def collapsed(self) -> NDArray[np.bool_]:
        return np.isnan(self.import_kw)

    @property
    def power_factor(self) -> Series:
        """At the source, leading or lagging. Less than a meter resolves counts as no kvar."""
        return np.asarray(
            np.cos(np.arctan2((abs(self.import_kvar) - UNSEEN_KVAR).clip(0), abs(self.import_kw)))
        )


@dataclass(frozen=True)
class _Circuit:
    """One phase of the feeder. Arrays are by bus or by line, and then by step."""

    near: list[int]
    far: list[int]
    phase_volts: Series  # nominal
    source_volts: dict[int, Series]
    impedance: Phasors
    end_siemens: Phasors  # at each end of a line
    bus_siemens: Phasors
    turns: Series
    formed: tuple[int, float] | None = (
        None  # in an island: the bus whose volts are held, in place of the source
    )


def power_flow(
    case: Case,
    demand_kva: Phasors,
    position: Positions | None = None,
    formed: tuple[str, float] | None = None,
) -> PowerFlow:
    """Solve every step at once. `demand_kva` is load less generation, bus by step, over three phases.

    In an island, `formed` is the bus that holds its p.u. voltage. Import is then what the island lacks.
    """
    circuit = _circuit(case, position or {}, steps=demand_kva.shape[1])
    if formed:
        at = case.bus_index[formed[0]]
        circuit = replace(circuit, formed=(at, formed[1] * circuit.phase_volts[at, 0]))
    with np.errstate(all="ignore"):
        volts, amps = _settle(circuit, demand_kva * 1000 / 3)
        series, sending = amps[circuit.far], volts[circuit.near] / circuit.turns
        receiving, shunt = volts[circuit.far], circuit.end_siemens
        imported_kva = sum(3 * volts[bus] * np.conj(amps[bus]) / 1000 for bus in circuit.source_volts)
        watts = circuit.impedance.real * abs(series) ** 2
        watts += shunt.real * (abs(sending) ** 2 + abs(receiving) ** 2)
        ends_a = abs(series + shunt * sending), abs(series - shunt * receiving)
        return PowerFlow(
            voltage=abs(volts) / circuit.phase_volts,
            current_a=np.maximum(*ends_a),
            least_current_a=np.minimum(*ends_a),
            import_kw=np.real(imported_kva),
            import_kvar=np.imag(imported_kva),
            loss_kw=3 * watts.sum(axis=0) / 1000,
            unbalance=np.empty((0, demand_kva.shape[1])),
        )


def _settle(circuit: _Circuit, demand_va: Phasors) -> tuple[Phasors, Phasors]:
    """Each bus's voltage, and the current that enters it."""
    is_transformer = (circuit.turns != 1).any(axis=1)
    turns = [row if it_is else None for row, it_is in zip(circuit.turns, is_transformer, strict=True)]
    lines = list(zip(circuit.near, circuit.far, turns, strict=True))

    def forward(drop: Phasors) -> Phasors:
        volts = np.empty_like(demand_va, dtype=complex)
        for bus, held in circuit.source_volts.items():
            volts[bus] = held
        for (i, j, n), lost in zip(lines, drop, strict=True):
            volts[j] = (volts[i] if n is None else volts[i] / n) - lost
        return volts

    volts, changes = forward(np.zeros_like(circuit.impedance)), []
    for sweep in range(MAX_SWEEPS):
        amps = np.conj(demand_va / volts) + circuit.bus_siemens * volts
        for i, j, n in reversed(lines):
            amps[i] += amps[j] if n is None else amps[j] / n
        if circuit.formed:
            for held in circuit.source_volts.values():
                held *= circuit.formed[1] / abs(volts[circuit.formed[0]])
        before, volts = volts, forward(circuit.impedance * amps[circuit.far])
        changes.append((abs(volts - before) / circuit.phase_volts).max(axis=0))
        settled = changes[-1] < TOLERANCE_PU
        hopeless = sweep >= PATIENCE and ~((changes[-1] < changes[-PATIENCE]) & (changes[-1] < 0.01))
        if (settled | hopeless).all():
            break
    volts[:, ~settled] = amps[:, ~settled] = np.nan
    return volts, amps


def _circuit(case: Case, position: Positions, steps: int) -> _Circuit:
    index = case.bus_index
    near, far = ([index[getattr(line, end)] for line in case.lines] for end in ("from_bus", "to_bus"))
    phase_volts = np.array([[case.kv(bus) * 1000 / np.sqrt(3)] for bus in case.buses])
    source_volts = {
        index[bus]: np.full(steps, pu * phase_volts[index[bus], 0]) for bus, pu in case.sources.items()
    }
    ratio = np.array([[line.ratio] for line in case.lines])
    turns = np.repeat(ratio * phase_volts[near] / phase_volts[far], steps, axis=1)
    shunt_kva = np.zeros((len(case.buses), steps), dtype=complex)
    for bus, kva in case.shunt_kva.items():
        shunt_kva[index[bus]] += kva
    for control in case.controls:
        at, moved = index[control.bus], control.step * position.get(control.name, control.position_init)
        if control.type == "capacitor":
            shunt_kva[at] -= 1j * moved
        elif at in source_volts:
            source_volts[at] *= 1 + moved
        else:
            turns[far.index(at)] *= 1 - moved

    end_siemens = np.array([[complex(line.g_us, line.b_us) * 1e-6 / 2] for line in case.lines])
    bus_siemens = np.conj(shunt_kva) * 1000 / 3 / phase_volts**2
    if end_siemens.any():
        bus_siemens[far] += end_siemens
        np.add.at(bus_siemens, near, end_siemens / turns**2)
    impedance = np.array([[complex(line.r_ohm, line.x_ohm)] for line in case.lines])
    return _Circuit(near, far, phase_volts, source_volts, impedance, end_siemens, bus_siemens, turns)
