"""A case's own tables as a circuit, for a network that DistFlow cannot hold."""

import cmath
import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tercet_dispatch.case.feeder import Case, Control, Line, NamedLoad
from tercet_dispatch.network import GROUND, Adjustable, Circuit, Conductors, Ports
from tercet_dispatch.network.loads import Curve

STIFF = 1e7  # times the load: the admittance of a switch. A source has ten times that.


def balanced_circuit(case: Case) -> Circuit:
    index, lines = case.bus_index, case.lines
    sizes = [
        np.hypot(case.load_kw, case.load_kvar).sum(),
        sum(device.rating_kva for device in case.devices),
        1,
    ]
    stiff, banks = STIFF * max(sizes), case.controls_called("capacitor")
    shunts = [*case.shunt_kva.items(), *((bank.bus, -1j * bank.step) for bank in banks)]
    blocks = [*(_block(case, line, stiff) for line in lines), *([[kva.conjugate()]] for _, kva in shunts)]
    # A line's current is that at its `to_bus`, so what enters its ideal transformer counts as what leaves it.
    amperes = [turns / (math.sqrt(3) * case.kv(line.to_bus)) for line in lines for turns in (line.ratio, 1)]
    conductors = Conductors(
        node=np.array(
            [index[bus] for line in lines for bus in (line.from_bus, line.to_bus)]
            + [index[bus] for bus, _ in shunts]
        ),
        line=np.append(np.repeat(np.arange(len(lines)), 2), np.full(len(shunts), -1)),
        amperes=np.append(amperes, np.zeros(len(shunts))),
        admittance=sparse.csr_array(sparse.block_diag([np.array(block, dtype=complex) for block in blocks])),
    )
    first_bank = len(conductors.node) - len(banks)
    controls = {
        bank.name: Adjustable("capacitor", np.array([first_bank + n]), 0, 1) for n, bank in enumerate(banks)
    }
    controls |= {tap.name: _tap(case, tap) for tap in case.controls if tap.type == "tap"}
    for tap in (c for c in case.controls if controls[c.name].kind == "tap"):
        conductors.amperes[controls[tap.name].where] *= 1 - tap.step * tap.position_init

    start = np.zeros(len(index), dtype=complex)
    for bus, voltage in case.sources.items():
        start[index[bus]] = cmath.rect(voltage, math.radians(case.source_angle_deg.get(bus, 0)))
    source_volts = start.copy()
    for line in case.tree:
        start[index[line.to_bus]] = start[index[line.from_bus]] * cmath.rect(1, -math.radians(line.shift_deg))
    nodes, kva, profiles, curves = zip(*_loads(case), strict=True)
    return Circuit(
        start=start,
        source_admittance=sparse.csr_array(sparse.diags_array(-10j * stiff * (source_volts != 0))),
        source_volts=source_volts,
        conductors=conductors,
        lines=tuple(line.name for line in lines),
        places=index,
        loads=Ports(np.array(nodes), np.full(len(nodes), GROUND), np.ones(len(nodes)), np.array(curves)),
        load_kva=np.array(kva),
        load_profiles=profiles,
        controls=controls,
    )


def _block(case: Case, line: Line, stiff: float) -> list[list[complex]]:
    base, ohms = 1000 * case.kv(line.to_bus) ** 2, complex(line.r_ohm, line.x_ohm)
    series = base / ohms if abs(ohms) * stiff > base else -1j * stiff
    own = series + base * complex(line.g_us, line.b_us) / 2e6
    turns = cmath.rect(line.ratio, math.radians(line.shift_deg))
    return [[own / abs(turns) ** 2, -series / turns.conjugate()], [-series / turns, own]]


def _tap(case: Case, tap: Control) -> Adjustable:
    """Transformers in parallel down to its bus move together."""
    if tap.bus in case.sources:
        return Adjustable("source", np.array([case.bus_index[tap.bus]]), 1, tap.step)
    ends = [
        (2 * n + end, pair[end], pair[1 - end])
        for n, k in enumerate(case.lines)
        for pair in [(k.from_bus, k.to_bus)]
        for end in (0, 1)
    ]
    above = [
        conductor for conductor, bus, other in ends if other == tap.bus and case.kv(bus) > case.kv(other)
    ]
    feeding = [2 * n for n, line in enumerate(case.tree) if line.to_bus == tap.bus]
    return Adjustable("tap", np.array(above or feeding), 1, -tap.step)


def _loads(case: Case) -> Iterator[tuple[int, complex, str, Curve]]:
    rest = {column: kva.copy() for column, kva in case.load_kva_by_profile.items()}
    for load in case.profiled_loads:
        if isinstance(load, NamedLoad) and load.curve != Curve():
            rest[load.profile][at := case.bus_index[load.bus]] -= (kva := complex(load.p_kw, load.q_kvar))
            yield at, kva, load.profile, load.curve
    yield 0, 0j, "load", Curve()
    for column, by_bus in rest.items():
        yield from ((int(at), by_bus[at], column, Curve()) for at in np.flatnonzero(abs(by_bus) > 1e-9))
