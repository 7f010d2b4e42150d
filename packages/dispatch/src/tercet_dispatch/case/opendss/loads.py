"""The engine's eight load models, as ports with curves."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tercet_core import InputError
from tercet_dispatch.case.opendss.shapes import Shapes
from tercet_dispatch.case.opendss.wiring import Wiring
from tercet_dispatch.network import GROUND, STEADY
from tercet_dispatch.network.loads import Curve
from tercet_dispatch.opendss.protocol import FIXED, Properties

HIGHEST_CUTOFF = 0.85  # p.u. Lower, a ZIPV load drops out only far below any band.
IMPEDANCE = Curve(z_p=1, z_q=1)


class Port(NamedTuple):
    first: int
    second: int
    volts: float
    curve: Curve
    kva: complex
    profile: str
    name: str


def pairs(unit: Properties, nodes: list[int]) -> list[tuple[int, int]]:
    """Between which nodes each phase of a load or a generating unit lies."""
    return [(nodes[n], nodes[(n + 1) % len(nodes) if unit["conn"] else -1]) for n in range(unit["phases"])]


def ports(wiring: Wiring, shapes: Shapes) -> Iterator[Port]:
    node_kv = wiring.node_kv.tolist()
    for load in wiring.survey["loads"]:
        if max(nodes := wiring.live(load["nodes"])) == GROUND:
            continue
        place = wiring.place(load["name"])
        if nodes.count(GROUND) > load["nodes"].count(GROUND) and load["conn"]:
            raise InputError(f"{place}: {load['name']} has a phase with no supply. Check its bus1.")
        if load["model"] == 8 and load["zipv"][6] > HIGHEST_CUTOFF:
            raise InputError(
                f"{place}: {load['name']} drops out near its normal voltage. Lower ZIPV's cut-off."
            )
        kv = load["kv"] / (math.sqrt(3) if load["phases"] in (2, 3) and not load["conn"] else 1)
        for kva, curve, profile in _parts(load, shapes):
            for ends in pairs(load, nodes):
                first, second = ends[::-1] if ends[0] == GROUND else ends
                if first != second:
                    yield Port(
                        first, second, kv / node_kv[first], curve, kva / load["phases"], profile, load["name"]
                    )


def _parts(load: Properties, shapes: Shapes) -> Iterator[tuple[complex, Curve, str]]:
    """P and Q have a port each where they follow different profiles."""
    kva = complex(load["kw"], load["kvar"]) * load["multiplier"]
    of_p, of_q = shapes.followed(load, kva) or (STEADY if load["status"] == FIXED else "load",) * 2
    low, high = load["vminpu"], load["vmaxpu"] or 1e-9
    power = Curve(
        v_low=min(load["vlowpu"], low - 1e-9),
        v_min=max(low, load["vlowpu"]),
        v_max=high,
        i_below=1 / (low or 1),
        y_above=high**-2,
    )
    current = power._replace(i_p=1, i_q=1, i_below=1, y_above=1 / high)
    match load["model"]:
        case 6 | 7:  # Q follows neither a shape nor LoadMult
            yield kva.real, power._replace(v_low=-1e-9), of_p
            steady = power._replace(v_low=-1e-9, i_below=low, y_above=1)
            yield 1j * load["kvar"], steady if load["model"] == 6 else IMPEDANCE, STEADY
            return
        case 8:
            zipv, curves = load["zipv"], (IMPEDANCE, current, power)
            parts = [(complex(kva.real * zipv[n], kva.imag * zipv[n + 3]), curves[n]) for n in range(3)]
        case model:
            curve = {
                1: power,
                3: power._replace(z_q=1),
                4: power._replace(exponent_p=load["cvrwatts"], exponent_q=load["cvrvars"]),
                5: current,
            }.get(model, IMPEDANCE)
            parts = [(kva, curve)]
    for part, curve in parts:
        if of_p == of_q:
            yield part, curve, of_p
        else:
            yield from ((part.real, curve, of_p), (1j * part.imag, curve, of_q))
