"""Which parts of a pandapower network are live, and whether Tercet can model them all."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.feeder import MAX_BUSES
from tercet_dispatch.case.imported import Bus, Import
from tercet_dispatch.case.pandapower import branches, injections
from tercet_dispatch.case.pandapower.frames import Frames, file_frames, live_frames, note
from tercet_dispatch.case.pandapower.profiles import OwnDay

_MODELLED = {"bus", "line", "trafo", "switch", "ext_grid", "gen", "load", "sgen", "storage", "shunt",
             "poly_cost"}  # fmt: skip
_ONLY_POWER = {"ward", "motor", "asymmetric_load", "asymmetric_sgen"}  # these do nothing at 0 MW
_INSTEAD = {
    "trafo3w": "three two-winding transformers that meet at a new bus",
    "ward": "a load and a shunt (pandapower.toolbox.replace_ward_by_internal_elements)",
    "impedance": "a line (pandapower.toolbox.replace_impedance_by_line)",
    "motor": "a load",
    "asymmetric_load": "a balanced load",
    "asymmetric_sgen": "a balanced sgen",
}
_USUAL_OPTIONS = {
    "trafo_model": "t",
    "switch_rx_ratio": branches.SWITCH_R_OVER_X,
    "consider_line_temperature": False,
    "tdpf": False,
    "distributed_slack": False,
    "neglect_open_switch_branches": False,
    "enforce_p_lims": False,
}


def read_network_file(path: Path) -> Draft:
    return _draft(file_frames(path))


def read_live_network(net: Mapping[str, Any]) -> Draft:
    return _draft(live_frames(net))


def _draft(net: Frames) -> Draft:
    if len(net["bus"]) > MAX_BUSES:
        raise InputError(f"{net.path}: more than the limit of {MAX_BUSES:,} buses.")
    for option, usual in _USUAL_OPTIONS.items():
        if net.options.get(option, usual) != usual:
            raise InputError(
                f"{net.path}: user_pf_options sets {option}, which changes the power flow. "
                f"Tercet follows pandapower's default, {usual!r}. Remove the option."
            )
    case, sources, links = Import(net.path), _sources(net), branches.links(net)
    supplied = _reached(sources, links)
    for index, row in net["bus"].items():
        if index in supplied:
            case.buses[index] = Bus(
                row.position,
                kv=row.value("vn_kv", 0.01, 1200),
                source_voltage=sources.get(index),
                band=(row.optional("min_vm_pu"), row.optional("max_vm_pu")),
                note=note(row),
            )
    case.left_out["buses out of service or without supply"] = len(net["bus"]) - len(supplied)
    case.left_out["power limits of sources"] = sum(
        any(map(row.has, ("min_p_mw", "max_p_mw", "min_q_mvar", "max_q_mvar")))
        for row in net["ext_grid"].values()
    )
    _refuse_what_has_no_model(net, case)
    branches.add_branches(case, net, links)
    day = OwnDay(net)
    injections.add_injections(case, net, day)
    day.add_to(case)
    draft = case.draft(net.name, origin="pandapower")
    return case.finished(draft)


def _sources(net: Frames) -> dict[str, float]:
    sources: dict[str, float] = {}
    for row in (*net["ext_grid"].values(), *(row for row in net["gen"].values() if row.optional("slack"))):
        bus = net.bus(row)
        if row.is_set("in_service") and net["bus"][bus].is_set("in_service"):
            voltage = row.value("vm_pu", 0.5, 1.5)
            if sources.setdefault(bus, voltage) != voltage:
                raise row.error(f"another source holds bus {bus} at a different voltage. Keep one.")
    if not sources:
        raise InputError(f"{net.path}: has no source. Put an ext_grid in service.")
    return sources


def _reached(sources: Mapping[str, float], links: list[branches.Link]) -> set[str]:
    neighbours = defaultdict(list)
    for one, other in (link.ends for link in links if all(link.connected)):
        neighbours[one].append(other)
        neighbours[other].append(one)
    reached, pending = set(), list(sources)
    while pending:
        if (bus := pending.pop()) not in reached:
            reached.add(bus)
            pending += neighbours[bus]
    return reached


def _refuse_what_has_no_model(net: Frames, case: Import) -> None:
    found = list(injections.unmodelled(case, net))
    for table, rows in net.tables.items():
        if table not in _MODELLED:
            live = [index for index, row in rows.items() if _is_live(table, row, case)]
            found.append(
                (table, live, f"use {_INSTEAD.get(table, 'a load or an sgen with its present power')}")
            )
            case.left_out[f"rows of the table {table:.40}"] = len(rows)
    if refused := "".join(
        f"\n  {table} {', '.join(indexes[:8])}{', …' if len(indexes) > 8 else ''}: {advice}"
        for table, indexes, advice in found
        if indexes
    ):
        raise InputError(
            f"{net.path}: Tercet has no model of these, and leaving them out would change the power flow. "
            f"Replace them, or take them out of service:{refused}"
        )


def _is_live(table: str, row: Row, case: Import) -> bool:
    if "in_service" not in row.cells or not row.is_set("in_service"):
        return False
    powers = [column for column in row.cells if column.endswith(("_mw", "_mvar"))]
    if table in _ONLY_POWER and not any(map(row.optional, powers)):
        return False
    ends = [column for column in row.cells if column.split("_")[-1] == "bus" and row.has(column)]
    return any(row.name(end) in case.buses for end in ends)
