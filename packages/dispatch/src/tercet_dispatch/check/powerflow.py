"""AC power flow by backward and forward sweeps of complex currents and voltages.

The optimiser works with branch powers and squared magnitudes. This works with phasors, Kirchhoff's current
law and Ohm's law, in volts and amperes, so the two share no equation and no per-unit base.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tercet_dispatch.case import Case, Series

MAX_SWEEPS = 500
TOLERANCE_PU = 1e-11


class NoPowerFlowError(Exception):
    def __init__(self, step: int) -> None:
        super().__init__(f"the power flow has no solution in step {step}")
        self.step = step


@dataclass(frozen=True)
class PowerFlow:
    voltage: Series  # p.u., bus by step
    current_a: Series  # line by step
    import_kw: Series
    import_kvar: Series
    loss_kw: Series


def power_flow(case: Case, demand_kva: NDArray[np.complex128]) -> PowerFlow:
    """Solve every step at once. `demand_kva` is load less generation, bus by step, over three phases."""
    near = [case.bus_index[line.from_bus] for line in case.lines]
    far = [case.bus_index[line.to_bus] for line in case.lines]
    impedance = np.array([complex(line.r_ohm, line.x_ohm) for line in case.lines])
    slack = case.bus_index[case.slack_bus]
    phase_volts = case.base_kv * 1000 / np.sqrt(3)

    volts = np.full(demand_kva.shape, case.slack_voltage * phase_volts, dtype=complex)
    with np.errstate(all="ignore"):
        for _ in range(MAX_SWEEPS):
            amps = np.conj(demand_kva * 1000 / 3 / volts)  # grows into the current that enters each bus
            for i, j in zip(reversed(near), reversed(far), strict=True):
                amps[i] += amps[j]
            before = volts.copy()
            for i, j, z in zip(near, far, impedance, strict=True):
                volts[j] = volts[i] - z * amps[j]
            settled = np.abs(volts - before).max(axis=0) < TOLERANCE_PU * phase_volts
            if settled.all():
                break
        else:
            raise NoPowerFlowError(int(np.argmin(settled)))

    current_a = np.abs(amps[far])
    imported_kva = 3 * volts[slack] * np.conj(amps[slack]) / 1000
    return PowerFlow(
        voltage=np.abs(volts) / phase_volts,
        current_a=current_a,
        import_kw=imported_kva.real,
        import_kvar=imported_kva.imag,
        loss_kw=3 * impedance.real @ current_a**2 / 1000,
    )
