"""Check a draft's tables against each other, and put them together as a case."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.arrays import Series
from tercet_dispatch.case.cells import Row, by_name
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.equipment import read_control, read_device
from tercet_dispatch.case.feeder import Case, Control, Load, NamedLoad
from tercet_dispatch.case.layout import NOTE, STARTER, TABLES, column_name
from tercet_dispatch.case.lookalikes import profile_meant
from tercet_dispatch.case.network import Network
from tercet_dispatch.case.phased import PhasedNetwork
from tercet_dispatch.case.timeline import read_timeline
from tercet_dispatch.devices.device import MOST_CO2, Device
from tercet_dispatch.network import STEADY
from tercet_dispatch.network.loads import Curve

MOST_SHARE = 1.1  # of p_max_kw: cold panels in bright sun pass their rating by a little

_NOT_PROFILES = ("time", "date", "price", "export_price", "co2_kg_per_kwh", NOTE)


def assemble(draft: Draft) -> Case:
    """Raises `InputError`, naming file, row and cause."""
    network = PhasedNetwork(draft.phased) if draft.phased else Network(draft)
    timeline = read_timeline(draft.tables["profiles"])
    parts = _loads(draft, network) if isinstance(network, Network) else {}
    devices, controls = _equipment(draft, network)
    parts |= network.parts()
    profiles = _profiles(draft, parts["profiled_loads"], devices)
    return Case(
        **draft.settings.model_dump(exclude={"format", "network"}),
        **timeline._asdict(),
        **parts,
        folder=draft.path,
        devices=devices,
        profiles=profiles,
        controls=controls,
        owner=draft.owner,
        chosen_date=timeline.first_day if draft.calendar else None,
        caveats=_caveats(draft, devices),
        notices=tuple(_notices(draft, profiles, timeline.step_minutes, controls)),
    )


def _loads(draft: Draft, network: Network) -> dict[str, Any]:
    named = [
        NamedLoad(*_load(draft, network, row), name, _curve(row))
        for name, row in by_name(draft.rows("loads"), "name").items()
    ]
    of_buses = [Load(*_load(draft, network, row)) for row in network.buses.values() if row.has("profile")]
    kva = {bus: complex(row.value("p_kw"), row.value("q_kvar")) for bus, row in network.buses.items()}
    for load in named:
        kva[load.bus] += complex(load.p_kw, load.q_kvar)
    nominal = np.array([*kva.values()])
    return {"load_kw": nominal.real, "load_kvar": nominal.imag, "profiled_loads": (*of_buses, *named)}


def _load(draft: Draft, network: Network, row: Row) -> tuple[str, float, float, str]:
    bus = network.bus(row)
    profile = _profile(draft, row) or _profile(draft, network.buses[bus]) or "load"
    return bus, row.value("p_kw"), row.value("q_kvar"), profile


def _curve(row: Row) -> Curve:
    shares = {part: row.optional(f"const_{part}", 0, 1) or 0.0 for part in ("z_p", "i_p", "z_q", "i_q")}
    for power in "pq":
        if shares[f"z_{power}"] + shares[f"i_{power}"] > 1 + 1e-9:
            raise row.error(
                f"const_z_{power} and const_i_{power} are shares of the load, and add up to over 1."
            )
    return Curve(**shares)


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


def _equipment(
    draft: Draft, network: Network | PhasedNetwork
) -> tuple[tuple[Device, ...], tuple[Control, ...]]:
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
        if isinstance(item, Device):
            if fault := item.fault_in_a_file():
                raise row.error(f"{fault}.")
            _profile(draft, row, default=item.column)
        elif draft.phased and item.name not in draft.phased.circuit.controls:
            known = draft.phased.circuit.controls
            raise row.error(
                f"the network has no regulator or capacitor {item.name!r}. {suggest(item.name, known)}"
            )
        elif item.automatic and not draft.phased:
            raise row.error("automatic is for a control that an OpenDSS network runs itself.")
        if item.type == "tap" and not draft.phased and tapped.setdefault(item.bus, item.name) != item.name:
            raise row.error(f"bus {item.bus} already has the tap changer {tapped[item.bus]}. Keep one.")
    return devices, controls


def _profiles(draft: Draft, loads: tuple[Load, ...], devices: tuple[Device, ...]) -> dict[str, Series]:
    table = draft.tables["profiles"]
    is_steady = bool(draft.phased) and STEADY not in table.columns
    followed = draft.phased.circuit.load_profiles if draft.phased else [load.profile for load in loads]
    any_sign = [column for column in followed if not (is_steady and column == STEADY)]
    any_sign += [d.column for d in devices if d.column]
    ranges = dict.fromkeys(any_sign, (-math.inf, math.inf)) | {"load": (0, math.inf)}
    ranges |= {d.column: (0, math.inf) for d in devices if d.column and d.follows_weather and d.controllable}
    ranges |= {"pv": (0, math.inf), "price": (-math.inf, math.inf)}
    optional = {"export_price": (-math.inf, math.inf), "co2_kg_per_kwh": (0, MOST_CO2)}
    ranges |= {
        column: span for column, span in optional.items() if any(row.has(column) for row in table.rows)
    }
    shares = {device.column: None for device in devices if device.column and device.follows_weather}
    profiles = {
        column: np.array([row.value(column, *ranges.get(column, ())) for row in table.rows])
        for column in dict.fromkeys(["load", "pv", "price", *ranges, *shares])
    }
    profiles |= {STEADY: np.ones(len(table.rows))} if is_steady else {}
    for column in shares:
        if abs(share := profiles[column][step := abs(profiles[column]).argmax()]) > MOST_SHARE:
            raise table.rows[step].error(
                f"{column} is {share:g}, but it is a share of p_max_kw, from 0 to 1. If it is in kW or MW, "
                f"divide it by the rating. If it is a percentage, head the column '{column} (%)'."
            )
    named = {column_name(row.name("name")): row for row in (*draft.rows("devices"), *draft.rows("loads"))}
    for column in _unused_profiles(draft, profiles):
        if column in named and not named[column].has("profile"):
            raise named[column].error(
                f"{draft.title('profiles')} has a column {column}, which nothing follows. Write {column} "
                "under profile in this row, or begin that column's heading with 'note'."
            )
        if meant := profile_meant(column, {*TABLES["profiles"].optional} - {*profiles}):
            raise InputError(
                f"{table.place}: unknown column {column}. Did you mean {meant}? Then give it under that "
                "heading, in its unit. If not, begin the heading with 'note'."
            )
    return profiles


def _unused_profiles(draft: Draft, profiles: dict[str, Series]) -> list[str]:
    known = {*profiles, *TABLES["profiles"].columns}
    return [c for c in draft.tables["profiles"].columns if c not in known and not c.startswith(NOTE)]


def _notices(
    draft: Draft, profiles: dict[str, Series], step_minutes: int, controls: tuple[Control, ...]
) -> Iterator[str]:
    yield from draft.notices
    for table in draft.tables.values():
        yield from table.notices
    table = draft.tables["profiles"]
    for column in _unused_profiles(draft, profiles):
        yield f"{table.place}: the column {column} is not used."
    if len(table.rows) == 1:
        yield f"{table.place}: has one row, which is taken to last {step_minutes} minutes."
    for tap in (control for control in controls if control.type == "tap" and draft.settings.origin):
        if not re.fullmatch(r"trafo(0|[1-9]\d*)", tap.name):
            yield f"pandapower cannot take the tap {tap.name}. Name it for its trafo, as in trafo3."


def _made_up_parts(table: str, row: Row, used: set[str | None]) -> list[str]:
    """A note on the profiles may say which columns it is about, and then only those in use count."""
    if table == "profiles" and (named := re.fullmatch(rf"{STARTER}: made-up (.+)", str(row.cells[NOTE]))):
        columns = named[1].split(", ")
        if {*columns} <= {"price", "pv", "wind"}:
            return [
                f"the {column}" + " profile" * (column != "price") for column in columns if column in used
            ]
    return [f"the {table}"]


def _caveats(draft: Draft, devices: tuple[Device, ...]) -> tuple[str, ...]:
    marked = {
        name: [row for row in table.rows if str(row.cells.get(NOTE, "")).startswith(STARTER)]
        for name, table in draft.tables.items()
    }
    used = {"price", *(device.column for device in devices)}
    tables = [(name, rows[0]) for name, rows in marked.items() if rows and name != "devices"]
    what = [part for name, row in tables for part in _made_up_parts(name, row, used)]
    what += [row.name("name") for row in marked["devices"]]
    listed = ", ".join(what[:8]) + (f" and {len(what) - 8} more" if len(what) > 8 else "")
    return (f"Made-up starter figures are in use for {listed}.",) if what else ()
