"""The circuit's lines and transformers as a case lists them: each from its end nearer a source."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tercet_dispatch.arrays import Phasors
from tercet_dispatch.case.feeder import Line
from tercet_dispatch.case.opendss.wiring import Wiring
from tercet_dispatch.opendss.protocol import Element


def label(element: str) -> str:
    return element.removeprefix("line.")


def distances_km(wiring: Wiring) -> dict[str, float]:
    """Along closed lines. Each bus comes after the one that feeds it."""
    neighbours = defaultdict(list)
    for branch in (each for each in wiring.branches if not each.is_open):
        for bus in branch.buses[1:]:
            neighbours[bus].append((branch.km, branch.buses[0]))
            neighbours[branch.buses[0]].append((branch.km, bus))
    distances: dict[str, float] = {}
    waiting = sorted((0.0, source.buses[0]) for source, _ in wiring.sources)
    while waiting:
        km, bus = heapq.heappop(waiting)
        if bus not in distances:
            distances[bus] = km
            for more, other in neighbours[bus]:
                heapq.heappush(waiting, (km + more, other))
    return distances


def lines(wiring: Wiring, order: dict[str, int], max_a: list[float | None]) -> Iterator[tuple[Element, Line]]:
    """Its ohms, those of one phase by itself, serve only to size starter devices."""
    blocks = (block for each, block in wiring.parts if not each.is_shunt)
    gear = (each for kind in ("swtcontrol", "recloser", "relay") for each in wiring.survey["objects"][kind])
    switched = {(each["switchedobj"] or "").lower() for each in gear}
    for branch, block, rating in zip(wiring.branches, blocks, max_a, strict=True):
        ends = sorted(range(len(branch.buses)), key=lambda end: order.get(branch.buses[end], len(order)))
        at = ends[-1] * len(branch.nodes) // len(branch.buses)
        ohms = complex(1 / block[at, at]) if block[at, at] else 0j
        near, far = branch.buses[ends[0]], branch.buses[ends[-1]]
        line = Line(near, far, max(ohms.real, 0), ohms.imag, rating, label=label(branch.name))
        yield branch, replace(line, switchable=branch.is_switch or branch.is_open or branch.name in switched)


def ratings(wiring: Wiring, amperes: list[float]) -> tuple[list[float | None], list[str]]:
    """A rating that the file's own load breaks would leave most requests with no schedule."""
    max_a: list[float | None] = []
    over: dict[str, list[str]] = defaultdict(list)
    for branch, carried in zip(wiring.branches, amperes, strict=True):
        rating = branch.normal_a or None
        if rating and carried > rating and not branch.is_open:
            rating = branch.emergency_a if carried <= branch.emergency_a else None
            fate = "NormAmps, EmergAmps is the limit" if rating else "EmergAmps, there is no limit"
            over[fate].append(label(branch.name))
        max_a.append(rating and float(f"{rating:.6g}"))
    return max_a, [
        f"where nominal load exceeds {fate}: {listed(names)}. A spec can set another max_a."
        for fate, names in over.items()
    ]


def carried_amperes(wiring: Wiring, at_conductors: Phasors) -> list[float]:
    conductors, most = wiring.conductors, np.zeros(len(wiring.branches) + 1)
    np.maximum.at(most, conductors.line, abs(conductors.amperes * at_conductors))
    return list(most[:-1].tolist())


def listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
