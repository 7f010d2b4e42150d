"""Check a draft's tables against each other, and put them together as a case."""

import logging
import math
from collections import Counter

import numpy as np

from tercet_core.errors import suggest
from tercet_dispatch.case.cells import Row, by_name
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.equipment import read_control, read_device
from tercet_dispatch.case.feeder import Case, Control, Device, Load, NamedLoad, Series
from tercet_dispatch.case.layout import NOTE, STARTER, TABLES, column_name
from tercet_dispatch.case.network import Network
from tercet_dispatch.case.timeline import read_timeline

logger = logging.getLogger("tercet.dispatch")

_NOT_PROFILES = ("time", "date", "price", NOTE)


def assemble(draft: Draft) -> Case:
    """Raises `InputError`, naming file, row and cause."""
    settings, network = draft.settings, Network(draft)
    timeline = read_timeline(draft.tables["profiles"])
    named_loads = [
        NamedLoad(*_load(draft, network, row), name)
        for name, row in by_name(draft.rows("loads"), "name").items()
    ]
    profiled_buses = [
        Load(*_load(draft, network, row)) for row in network.buses.values() if row.has("profile")
    ]
    kva = {bus: complex(row.value("p_kw"), row.value("q_kvar")) for bus, row in network.buses.items()}
    for load in named_loads:
        kva[load.bus] += complex(load.p_kw, load.q_kvar)
    devices, controls = _equipment(draft, network)
    loads = (*profiled_buses, *named_loads)
    return Case(
        **settings.model_dump(exclude={"format"}),
        **timeline._asdict(),
        folder=draft.path,
        buses=tuple(network.buses),
        load_kw=np.array([load.real for load in kva.values()]),
        load_kvar=np.array([load.imag for load in kva.values()]),
        lines=network.lines,
        devices=devices,
        profiles=_profiles(draft, loads, devices),
        bus_kv={bus: kv for bus, kv in network.kv.items() if kv != settings.base_kv},
        other_sources=network.other_sources,
        shunt_kva=network.shunt_kva,
        profiled_loads=loads,
        controls=controls,
        caveats=_caveats(draft),
    )


def _load(draft: Draft, network: Network, row: Row) -> tuple[str, float, float, str]:
    bus = network.bus(row)
    profile = _profile(draft, row) or _profile(draft, network.buses[bus]) or "load"
    return bus, row.value("p_kw"), row.value("q_kvar"), profile


def _profile(draft: Draft, row: Row, default: str | None = None) -> str | None:
    """The column of the profiles that a row asks for."""
    name = column_name(row.name("profile")) if row.has("profile") else default
    if name is None:
        return None
    offered = draft.tables["profiles"].columns
    for column in (name, TABLES["profiles"].column(name)[0]):
        if column in offered and column not in _NOT_PROFILES:
            return column
    raise row.error(
        f"the profile {name!r} is not a column of {draft.title('profiles')}. "
        + suggest(name, (column for column in offered if column not in _NOT_PROFILES))
    )


def _equipment(draft: Draft, network: Network) -> tuple[tuple[Device, ...], tuple[Control, ...]]:
    rows = by_name([*draft.rows("devices"), *draft.rows("controls")], "name")
    devices = tuple(read_device(row, network.bus(row), _profile(draft, row)) for row in draft.rows("devices"))
    controls = tuple(read_control(row, network.bus(row)) for row in draft.rows("controls"))
    everything: list[Device | Control] = [*devices, *controls]
    of_type: Counter[str] = Counter(item.type for item in everything)
    tapped: dict[str, str] = {}
    for item in everything:
        row = rows[item.name]
        if of_type[item.name] > (item.type == item.name):
            raise row.error(f"the name {item.name!r} also means a type of device. Rename it.")
        if item.type == "wind":
            _profile(draft, row, default="wind")
        if item.type == "tap" and tapped.setdefault(item.bus, item.name) != item.name:
            raise row.error(f"bus {item.bus} already has the tap changer {tapped[item.bus]}. Keep one.")
    if free := [d.name for d in devices if d.type == "dg" and not rows[d.name].has("cost_per_kwh")]:
        row, more = rows[free[0]], f" So do {len(free) - 1} more." if len(free) > 1 else ""
        logger.warning(
            "%s, %s: %s has no cost_per_kwh, so it runs for free.%s", row.table, row.position, free[0], more
        )
    return devices, controls


def _profiles(draft: Draft, loads: tuple[Load, ...], devices: tuple[Device, ...]) -> dict[str, Series]:
    table = draft.tables["profiles"]
    ranges = {load.profile: (-math.inf, math.inf) for load in loads} | {"load": (0, math.inf)}
    ranges |= {device.profile or device.type: (0, 1.5) for device in devices if device.follows_weather}
    ranges |= {"pv": (0, 1.5), "price": (-math.inf, math.inf)}
    for column in sorted(table.columns.keys() - {*ranges, *TABLES["profiles"].columns}):
        logger.warning("%s: the column %s is not used.", table.place, column)
    return {
        column: np.array([row.value(column, *ranges[column]) for row in table.rows])
        for column in dict.fromkeys(["load", "pv", "price", *ranges])
    }


def _caveats(draft: Draft) -> tuple[str, ...]:
    marked = {
        name: [row for row in table.rows if str(row.cells.get(NOTE, "")).startswith(STARTER)]
        for name, table in draft.tables.items()
    }
    what = [f"the {name}" for name, rows in marked.items() if rows and name != "devices"]
    what += [row.name("name") for row in marked["devices"]]
    listed = ", ".join(what[:8]) + (f" and {len(what) - 8} more" if len(what) > 8 else "")
    return (f"Made-up starter figures are in use for {listed}.",) if what else ()
