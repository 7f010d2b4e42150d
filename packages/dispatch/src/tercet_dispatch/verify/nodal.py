"""A schedule on a circuit: the power flow for whatever sweeps along a balanced tree cannot solve."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from tercet_dispatch.arrays import Phasors, Series
from tercet_dispatch.case import Case
from tercet_dispatch.devices import Device, Uncontrollable
from tercet_dispatch.network import Circuit, Ports
from tercet_dispatch.network.flow import Flow, unbalance
from tercet_dispatch.network.loading import Loading
from tercet_dispatch.verify.powerflow import PowerFlow

Injected = list[tuple[str, str, Phasors]]  # a device's name, if it has one; its bus; and kVA by step


def loading_of(case: Case, port_kva: Phasors, injected: Injected, position: Mapping[str, Series]) -> Loading:
    circuit = case.circuit
    shared = [(circuit.pairs_at(bus, name), kva) for name, bus, kva in injected]
    ports = circuit.loads + Ports.steady([pair for pairs, _ in shared for pair in pairs])
    drawn = np.vstack([port_kva, *(-kva / len(pairs) for pairs, kva in shared for _ in pairs)])
    held = {
        circuit.places[bus]: device.holds_voltage
        for device in case.devices
        if device.holds_voltage and device.name in {name for name, _, _ in injected}
        for bus in case.buses_called(device.bus)
        if bus not in case.sources
    }
    return Loading(circuit, ports, drawn, position, held)


def at_nominal_power(units: Iterable[Device]) -> Injected:
    """Those of them that are not controllable."""
    fixed = [unit for unit in units if isinstance(unit, Uncontrollable)]
    return [(unit.name, unit.bus, np.array([complex(unit.p_max_kw, unit.q_kvar)])) for unit in fixed]


def nominal_loading(case: Case, circuit: Circuit, units: Injected) -> Loading:
    """With every control where it starts, and those of the units that have supply."""
    position = {control.name: np.array([1.0 * control.position_init]) for control in case.controls}
    injected = [unit for unit in units if circuit.start[circuit.pairs_at(unit[1])[0][0]]]
    return replace(loading_of(case, circuit.load_kva[:, None], injected, position), circuit=circuit)


def measured(case: Case, flow: Flow) -> PowerFlow:
    """Its lines are the case's closed ones."""
    circuit, imported = case.circuit, flow.import_kva
    lines, first = np.unique(circuit.conductors.line[circuit.rated], return_index=True)
    amperes, row = (
        abs(flow.amperes[circuit.rated]),
        {circuit.lines[n]: k for k, n in enumerate(lines.tolist())},
    )
    closed = [row[line.name] for line in case.lines]
    return PowerFlow(
        voltage=abs(circuit.at_places(flow.volts)),
        current_a=np.maximum.reduceat(amperes, first)[closed],
        least_current_a=np.minimum.reduceat(amperes, first)[closed],
        import_kw=imported.real,
        import_kvar=imported.imag,
        loss_kw=flow.loss_kw,
        unbalance=unbalance(circuit, flow.volts),
    )
