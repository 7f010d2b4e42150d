"""Loads, wards and motors. Each is named for its table and index, such as `load3`."""

import math
from functools import partial

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.imported import Import
from tercet_dispatch.case.pandapower.engine import LOADS, Model
from tercet_dispatch.case.pandapower.frames import Frames, note
from tercet_dispatch.case.pandapower.profiles import Calendar

REACTIVE = "_q"  # ends the name of the row that holds a load's Q, where that has a profile of its own


def add_loads(
    case: Import, frames: Frames, calendar: Calendar, standing: Model, numbers: dict[str, int]
) -> None:
    at_source = {standing.node(numbers[source.bus]) for source in case.sources}
    is_curved = False
    for table in LOADS:
        for index, row in live_rows(case, frames, table):
            node, kva, name = (
                standing.node(numbers[row.name("bus")]),
                drawn_kva(row, table),
                f"{table}{index}",
            )
            if row.optional("controllable") and not _is_pinned(row, kva):
                raise row.error(
                    "Tercet cannot dispatch a load of pandapower's. Set controllable to False, and add a "
                    "shed or a flex device to the case."
                )
            shares = {} if node in at_source else _voltage_shares(standing, node)
            is_curved |= any(shares.values())
            add = partial(
                case.table("loads").add, row.position, bus=row.name("bus"), **shares, note=note(row)
            )
            profile = calendar.column(table, row, "_pload")
            add(name=name, p_kw=kva.real, q_kvar=0.0 if profile else kva.imag, profile=profile)
            if profile and kva.imag:
                add(
                    name=name + REACTIVE,
                    p_kw=0.0,
                    q_kvar=kva.imag,
                    profile=calendar.column(table, row, "_qload"),
                )
    if is_curved:
        case.notices.append(
            "pandapower lets a unit at the bus of a voltage-dependent load follow the voltage too. Plans "
            "take its power as constant, and pandapower's replay has the last word."
        )


def live_rows(case: Import, frames: Frames, table: str) -> list[tuple[str, Row]]:
    rows = frames[table]
    live = [(i, row) for i, row in rows.items() if frames.bus(row) in case.buses and row.is_set("in_service")]
    case.left_out[f"{table} elements out of service or without supply"] = len(rows) - len(live)
    return live


def drawn_kva(row: Row, table: str) -> complex:
    """For an element with the columns of this table of loads."""
    p_mw, q_mvar = (sum(row.value(c) for c in columns if c in row.cells) for columns in LOADS[table])
    if table == "motor":
        p_mw *= row.value("loading_percent") / row.value("efficiency_percent", at_least=1)
        q_mvar = abs(p_mw) * math.tan(math.acos(row.value("cos_phi", 0.01, 1)))
    has_scaling = "scaling" in row.cells and "ward" not in table
    return 1000 * (row.value("scaling") if has_scaling else 1) * complex(p_mw, q_mvar)


def _is_pinned(load: Row, kva: complex) -> bool:
    """Whether every limit that it gives is the power that it draws, so that an OPF would leave it there."""
    return all(
        math.isclose(1000 * limit, drawn, abs_tol=1e-6)
        for column, drawn in (("p_mw", kva.real), ("q_mvar", kva.imag))
        for end in ("min", "max")
        if (limit := load.optional(f"{end}_{column}")) is not None
    )


def _voltage_shares(model: Model, node: int) -> dict[str, float | None]:
    """pandapower gives all that is at a node the plain mean of its loads' shares."""
    from pandapower.pypower.idx_bus import CID_P, CID_Q, CZD_P, CZD_Q

    columns = {"const_z_p": CZD_P, "const_i_p": CID_P, "const_z_q": CZD_Q, "const_i_q": CID_Q}
    return {name: float(model.nodes[node, column]) or None for name, column in columns.items()}
