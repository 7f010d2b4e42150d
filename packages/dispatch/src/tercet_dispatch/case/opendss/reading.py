"""From the engine's survey of a circuit to a draft."""

import math
from pathlib import Path

import numpy as np

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_dispatch.arrays import Series
from tercet_dispatch.case.draft import FORMAT, Draft, Phased, Settings
from tercet_dispatch.case.feeder import Owner
from tercet_dispatch.case.opendss import branches
from tercet_dispatch.case.opendss.equipment import Equipment
from tercet_dispatch.case.opendss.loads import Port, ports
from tercet_dispatch.case.opendss.owned import Owned
from tercet_dispatch.case.opendss.shapes import Shapes
from tercet_dispatch.case.opendss.wiring import Wiring
from tercet_dispatch.network import GROUND, Circuit, Ports
from tercet_dispatch.network.flow import Flow
from tercet_dispatch.network.loading import Loading
from tercet_dispatch.network.loads import Curve
from tercet_dispatch.opendss.protocol import FIXED, PROTECTIVE
from tercet_dispatch.opendss.session import session

MOST_MISMATCH = 1e-5  # of the load, at any node
BAND_MARGIN = 0.005


def read_opendss(path: Path) -> Draft:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    wiring = Wiring(session().survey(path), str(path))
    if not wiring.branches or not wiring.places:
        raise InputError(f"{path}: no line or transformer has supply. A feeder needs at least one.")
    shapes = Shapes(wiring)
    equipment = Equipment(wiring, shapes)
    circuit = _circuit(wiring, [*ports(wiring, shapes)], equipment)
    flow = _as_the_engine_found(wiring, circuit, equipment)
    max_a, notices = branches.ratings(wiring, branches.carried_amperes(wiring, flow.conductor_currents[:, 0]))
    settings, widened = _settings(wiring, abs(circuit.at_places(wiring.volts)))
    unless = {notice: {"voltage_min", "voltage_max"} for notice in widened}
    unless |= {notice: {"profiles"} for notice in shapes.notices()}
    notices += [*unless, *equipment.notices()]
    if wiring.dead:
        notices.append(f"nodes with no supply stay out of the plan: {branches.listed(wiring.dead)}.")
    return Draft(
        path,
        settings,
        str(path),
        equipment.tables | ({"profiles": shapes.table()} if shapes.columns else {}),
        notices=[f"{path}: {notice}" for notice in notices],
        unless={f"{path}: {notice}": keys for notice, keys in unless.items()},
        phased=_phased(wiring, circuit, max_a),
        owner=Owner("OpenDSS", _owned(path, wiring, circuit, equipment)),
    )


def _circuit(wiring: Wiring, loads: list[Port], equipment: Equipment) -> Circuit:
    first, second, volts, curves, kva, profiles, names = zip(
        *loads or [Port(0, GROUND, 1, Curve(), 0, "load", "")], strict=True
    )
    admittance, behind = wiring.supply()
    return Circuit(
        start=wiring.volts,
        source_admittance=admittance,
        source_volts=behind,
        conductors=wiring.conductors,
        lines=tuple(branches.label(each.name) for each in wiring.branches),
        places=wiring.places,
        loads=Ports(*map(np.array, (first, second, volts, curves))),
        load_kva=np.array(kva, dtype=complex),
        load_profiles=profiles,
        load_names=names,
        controls=equipment.controls,
        terminals=equipment.terminals,
        ungrounded=wiring.ungrounded(),
        high_legs=wiring.high_legs,
        opened=frozenset(branches.label(each.name) for each in wiring.branches if each.is_open),
        is_three_phase=True,
    )


def _as_the_engine_found(wiring: Wiring, circuit: Circuit, equipment: Equipment) -> Flow:
    """The engine's voltages must balance our currents. Whatever else the file holds is refused here."""
    rows = equipment.tables["controls"].rows if equipment.controls else []
    position = {row.name("name"): np.array([row.value("position_init")]) for row in rows}
    loading = Loading(circuit, circuit.loads, circuit.load_kva[:, None], position, {})
    flow = Flow(loading, wiring.volts[:, None], np.empty((0, 1)))
    leaving = circuit.to_conductors.T @ (loading.factors[0] * flow.conductor_currents)
    unmet = abs(leaving + loading.drawn(np.arange(1), flow.volts) - flow.source_currents)[:, 0]
    rounding = 1e-12 * abs(loading.admittances[0][1].matrix.diagonal())
    if not (unmet - rounding).max() < MOST_MISMATCH * max(abs(circuit.load_kva).sum(), 100):
        node = (unmet - rounding).argmax()
        raise InputError(
            f"{wiring.file}: OpenDSS has {unmet[node]:.3g} kVA at node {wiring.nodes[node]} that Tercet "
            "cannot account for. Look there for a load with an open terminal or a growth shape, or for a "
            "second source. LoadModel must be PowerFlow."
        )
    return flow


def _settings(wiring: Wiring, volts: Series) -> tuple[Settings, list[str]]:
    """The band is the file's normal one, widened until the voltages at nominal load lie inside."""
    source = wiring.survey["objects"]["vsource"][0]
    low, high = normal = wiring.survey["band"]
    low = max(min(low, math.floor(100 * (volts.min() - BAND_MARGIN)) / 100), 0.5)
    high = min(max(high, math.ceil(100 * (volts.max() + BAND_MARGIN)) / 100), 1.5)
    bus = wiring.sources[0][0].buses[0]
    given = {"format": FORMAT, "name": wiring.survey["name"], "voltage_min": low, "voltage_max": high}
    given |= {"base_kv": source["basekv"], "slack_bus": bus, "slack_voltage": source["pu"]}
    widened = (
        f"the voltage band is set to {low:g} to {high:g} p.u., since nominal load alone gives "
        f"{volts.min():.4f} to {volts.max():.4f}."
    )
    return validated(Settings, given, wiring.file), [widened] * ([low, high] != normal)


def _phased(wiring: Wiring, circuit: Circuit, max_a: list[float | None]) -> Phased:
    distances = branches.distances_km(wiring)
    order = {bus: n for n, bus in enumerate(distances)}
    lines = sorted(branches.lines(wiring, order, max_a), key=lambda pair: order.get(pair[1].to_bus, 0))
    kv = (math.sqrt(3) * wiring.node_kv).round(9).tolist()
    return Phased(
        circuit,
        lines=tuple(line for element, line in lines if not element.is_open),
        open_lines=tuple(line for element, line in lines if element.is_open),
        bus_kv={place: kv[node] for place, node in circuit.places.items()},
        coordinates={
            bus: (xy[0], xy[1]) for bus, (_, *xy) in wiring.survey["buses"].items() if xy and bus in order
        },
        distance_km=distances,
    )


def _owned(path: Path, wiring: Wiring, circuit: Circuit, equipment: Equipment) -> Owned:
    survey = wiring.survey
    protection = [each["name"] for kind in PROTECTIVE for each in survey["objects"][kind]]
    return Owned(
        path=path.absolute(),
        digest=survey["digest"],
        setup=tuple(survey["setup"]),
        protection=tuple(protection if survey["controls_are_on"] else ()),
        nodes=tuple(wiring.nodes),
        node_kv=wiring.node_kv,
        elements=tuple(each.name for each in wiring.branches),
        within=wiring.within,
        opened=circuit.opened,
        settings=equipment.settings,
        fixed_loads=frozenset(load["name"] for load in survey["loads"] if load["status"] == FIXED),
    )
