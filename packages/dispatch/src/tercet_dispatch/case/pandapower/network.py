"""A pandapower network as a draft: its buses and sources, and all that hangs on them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.feeder import MAX_BUSES, Owner
from tercet_dispatch.case.imported import WIDEST_BAND, Bus, Import, Source
from tercet_dispatch.case.pandapower import branches, controls, engine
from tercet_dispatch.case.pandapower.costs import Costs
from tercet_dispatch.case.pandapower.engine import Model, Original
from tercet_dispatch.case.pandapower.frames import Frames, file_frames, live_frames, note
from tercet_dispatch.case.pandapower.loads import add_loads
from tercet_dispatch.case.pandapower.profiles import Calendar
from tercet_dispatch.case.pandapower.units import add_units

_NO_MODEL = ("dcline", "svc", "tcsc", "ssc", "vsc", "vsc_stacked", "vsc_bipolar")
_READ = (*engine.TABLES, *engine.CHARACTERISTICS, "poly_cost", "pwl_cost", "bus_geodata", "controller")


def read_network_file(path: Path) -> Draft:
    return _draft(file_frames(path))


def read_live_network(net: Mapping[str, Any]) -> Draft:
    return _draft(live_frames(net))


def _draft(frames: Frames) -> Draft:
    if len(frames["bus"]) > MAX_BUSES:
        raise InputError(f"{frames.path}: more than the limit of {MAX_BUSES:,} buses.")
    case, costs, calendar = Import(frames.path), Costs(frames), Calendar(frames)
    kv = {index: row.value("vn_kv", 0.01, 1200) for index, row in frames["bus"].items()}
    for name, row in branches.inner_buses(frames):
        kv[name] = kv[frames.bus(row, "hv_bus" if "hv_bus" in row.cells else "bus")]
    numbers = {bus: number for number, bus in enumerate(kv)}
    links = branches.links(frames, numbers)
    branches.require_impedances(frames)
    _add_sources(case, frames, costs)

    net = engine.built(frames)
    standing, apart = engine.modelled(net, frames), _taken_apart(net, frames)
    _add_buses(case, frames, kv, standing, apart)
    _leave_out_or_refuse(case, frames)
    closed = [link for link in links if branches.add_branch(case, link, standing, apart, kv)]
    controls.add_tap_changers(case, frames, standing, closed, numbers)
    controls.add_banks(case, frames)
    add_loads(case, frames, calendar, standing, numbers)
    add_units(case, frames, calendar, costs)
    case.left_out["costs of what is not dispatched"] = len(costs.unused)

    draft, parts = case.draft(frames.name, origin="pandapower"), {link.name: link.part for link in links}
    original = Original(
        net,
        numbers,
        {f"{table}{index}": (table, n) for table in engine.TABLES for n, index in enumerate(frames[table])},
        {key: [parts[name] for name in names] for key, names in case.members.items()},
        frozenset(link.part for link in closed),
        {link.part: branches.ratio(link, apart) for link in links},
    )
    draft = replace(draft, owner=Owner("pandapower", original))
    if not calendar.followed:
        return draft
    case.table("devices")  # a network with a day of its own gets no starter devices
    tables = draft.tables | {"profiles": calendar.day(draft, None)}
    return replace(draft, tables=tables, calendar=partial(calendar.day, draft))


def _taken_apart(net: engine.Net, frames: Frames) -> Model:
    """Each bus is a node with its own fixed shunts, and each switch that has an impedance is a branch."""
    steps = [0 if controls.is_bank(row) else row.value("step") for row in frames["shunt"].values()]
    closed = (net.switch.et != "b") | (net.switch.z_ohm > 0)
    return engine.modelled(net, frames, switch={"closed": closed}, shunt={"step": steps})


def _add_sources(case: Import, frames: Frames, costs: Costs) -> None:
    for table in ("ext_grid", "gen"):
        for index, row in frames[table].items():
            if table == "gen" and not row.optional("slack"):
                continue
            if row.is_set("in_service") and frames["bus"][bus := frames.bus(row)].is_set("in_service"):
                limits = tuple(map(row.optional, ("min_p_mw", "max_p_mw", "min_q_mvar", "max_q_mvar")))
                voltage, angle = row.value("vm_pu", 0.5, 1.5), row.optional("va_degree") or 0
                case.sources.append(Source(row, bus, voltage, angle, limits, costs.take(table, index)))
    if not case.sources:
        raise InputError(f"{frames.path}: has no source. Put an ext_grid in service.")


def _add_buses(case: Import, frames: Frames, kv: dict[str, float], standing: Model, apart: Model) -> None:
    from pandapower.pypower.idx_bus import BS, GS

    for number, (name, row) in enumerate([*frames["bus"].items(), *branches.inner_buses(frames)]):
        if not standing.is_supplied(standing.node(number)):
            case.left_out["buses out of service or without supply"] += name in frames["bus"]
            continue
        shunt_kva = 1000 * complex(*apart.nodes[apart.node(number), [GS, BS]]).conjugate()
        bus = Bus(
            row.position, kv[name], shunt_kva=shunt_kva, band=WIDEST_BAND, note=f"inside {row.position}"
        )
        if name in frames["bus"]:
            band = row.optional("min_vm_pu"), row.optional("max_vm_pu")
            bus = replace(bus, band=band, xy=_coordinates(frames, name), note=note(row))
        case.buses[name] = bus
    if not standing.net._options["calculate_voltage_angles"]:
        case.sources = [replace(source, angle_deg=0) for source in case.sources]


def _coordinates(frames: Frames, bus: str) -> tuple[float | None, float | None]:
    """They only draw the map, so a bus goes without any that are not a point."""
    row = frames["bus_geodata"].get(bus)
    with suppress(InputError, KeyError, TypeError, ValueError):
        if row is None:
            point = json.loads(frames["bus"][bus].text("geo"))["coordinates"]
            row = Row("", "", dict(zip("xy", point, strict=False)))
        return row.value("x"), row.value("y")
    return None, None


def _leave_out_or_refuse(case: Import, frames: Frames) -> None:
    for table in _NO_MODEL:
        for row in frames[table].values():
            ends = [column for column in ("bus", "from_bus", "to_bus") if row.has(column)]
            if row.is_set("in_service") and any(row.name(end) in case.buses for end in ends):
                raise row.error(
                    "Tercet has no model of DC links or FACTS devices, and leaving this out would change "
                    "the power flow. Replace it with a gen or an sgen, or take it out of service."
                )
    if running := sum(row.is_set("in_service") for row in frames["controller"].values()):
        case.notices.append(f"as in runpp, the network's {running} controllers do not run.")
    for table in (table for table in frames.tables if table not in _READ):
        case.left_out[f"rows of the table {table:.40}"] = len(frames[table])
