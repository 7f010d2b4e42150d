"""Tap changers and switched shunts, as controls whose positions are pandapower's. Each starts out held."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.equipment import MAX_POSITION
from tercet_dispatch.case.imported import Import
from tercet_dispatch.case.pandapower.branches import Link
from tercet_dispatch.case.pandapower.engine import Model, modelled
from tercet_dispatch.case.pandapower.frames import Frames

HELD = "Held where it is. Raise max_operations to let it move."


def is_bank(shunt: Row) -> bool:
    """Whether it has several equal steps, of reactive power alone."""
    steps = shunt.optional("max_step") or 1
    is_plain = (
        shunt.value("q_mvar") and not shunt.value("p_mw") and not shunt.optional("step_dependency_table")
    )
    return (
        bool(is_plain)
        and steps in range(2, MAX_POSITION + 1)
        and shunt.value("step") in range(int(steps) + 1)
    )


def add_banks(case: Import, frames: Frames) -> None:
    for index, row in frames["shunt"].items():
        if is_bank(row) and row.is_set("in_service") and (bus := frames.bus(row)) in case.buses:
            rated_kv = row.optional("vn_kv", at_least=0.01) or case.kv(bus)
            kvar = -1000 * row.value("q_mvar") * (case.kv(bus) / rated_kv) ** 2
            positions = 0.0, row.value("step"), row.value("max_step")
            _add(case, row, f"shunt{index}", bus, positions, type="capacitor", step_kvar=kvar)


def add_tap_changers(
    case: Import, frames: Frames, standing: Model, closed: list[Link], numbers: dict[str, int]
) -> None:
    """Of each trafo that alone feeds a bus from a source, if each position adds the same to its ratio."""
    from pandapower.pypower.idx_brch import BR_B, BR_R, BR_X, SHIFT, TAP

    at_source = {standing.node(numbers[source.bus]) for source in case.sources}
    feeding = Counter(link.ends[1] for link in closed if link.part.table == "trafo")
    tapped = [
        link
        for link in closed
        if link.part.table == "trafo"
        and [standing.node(bus) in at_source for bus in link.part.ends] == [True, False]
        and feeding[link.ends[1]] == 1
        and _has_positions(link.row)
    ]
    if not tapped:
        return
    net, numbered = standing.net, [link.part.number for link in tapped]
    is_tapped = net.trafo.index.isin(numbered)
    probes = [
        modelled(net, frames, trafo={"tap_pos": net.trafo.tap_pos.mask(is_tapped, net.trafo[end])})
        for end in ("tap_min", "tap_max")
    ]
    for link in tapped:
        lowest, now, highest = positions = _positions(link.row)
        low, here, high = (model.branches[model.row(link.part)] for model in (probes[0], standing, probes[1]))
        step, rest = (high[TAP] - low[TAP]) / (highest - lowest), [BR_R, BR_X, BR_B, SHIFT]
        at_zero = float(here[TAP] - step * now)
        is_plain = np.allclose(low[rest], high[rest], rtol=1e-9, atol=0) and not link.row.optional(
            "tap_step_degree"
        )
        if is_plain and 0.5 <= at_zero <= 2 and 0 < max(-lowest, highest) * abs(step) <= at_zero / 2:
            step_percent = float(-100 * step / at_zero)
            _add(case, link.row, link.name, link.ends[1], positions, type="tap", step_percent=step_percent)
            case.branches = [
                replace(b, line=replace(b.line, ratio=at_zero)) if b.name == link.name else b
                for b in case.branches
            ]


def _positions(trafo: Row) -> tuple[float, ...]:
    return tuple(map(trafo.value, ("tap_min", "tap_pos", "tap_max")))


def _has_positions(trafo: Row) -> bool:
    if not all(map(trafo.has, ("tap_min", "tap_pos", "tap_max"))) or trafo.optional("tap_dependency_table"):
        return False
    lowest, now, highest = positions = _positions(trafo)
    is_in_order = -MAX_POSITION <= lowest <= now <= highest <= MAX_POSITION and lowest < highest
    return is_in_order and all(position.is_integer() for position in positions)


def _add(
    case: Import, row: Row, name: str, bus: str, positions: tuple[float, ...], **cells: str | float
) -> None:
    cells |= dict(zip(("position_min", "position_init", "position_max"), positions, strict=True))
    case.table("controls").add(row.position, name=name, bus=bus, **cells, max_operations=0.0, note=HELD)
