"""A case whose `network` is a file: the case's settings and tables lie over those that the file gives."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_dispatch.case.draft import OF_THE_NETWORK, Dated, Draft, Settings
from tercet_dispatch.case.layout import column_name
from tercet_dispatch.case.readers import NETWORK_READERS
from tercet_dispatch.case.table import Table
from tercet_dispatch.enclosure import enclosure, is_within
from tercet_dispatch.network import STEADY

NETWORK_TABLES = ("buses", "lines", "transformers", "loads")


def overlaid(
    path: Path, settings: Mapping[str, Any], place: str, tables: Mapping[str, Table], notices: list[str]
) -> Draft:
    """`path` is the case's folder or workbook. A row replaces the file's device or control of that name."""
    for key in (key for key in OF_THE_NETWORK if key in settings):
        raise InputError(f"{place}: {key} comes from the network's file. Delete it here, or change it there.")
    for table in (tables[name] for name in NETWORK_TABLES if name in tables and tables[name].rows):
        raise InputError(f"{table.place}: the setting network stands in for this table. Keep one of the two.")
    file = (path if path.is_dir() else path.parent) / PureWindowsPath(str(settings["network"])).as_posix()
    if (reader := NETWORK_READERS.get(file.suffix.lower())) is None:
        raise InputError(
            f"{place}: network must name a {', '.join(NETWORK_READERS)} file, not {file.name!r:.60}."
        )
    if not is_within(file, enclosure(path)):
        raise InputError(
            f"{place}: network names a file that was not uploaded with it. Zip the two together."
        )
    draft = reader(file)
    if "date" in settings:
        day = validated(Dated, {"date": settings["date"]}, place).date
        draft = (replace(draft, path=path, calendar=None) if "profiles" in tables else draft).on(day)
        settings = {key: value for key, value in settings.items() if key != "date"}
    merged = dict(draft.tables)
    for name in ("devices", "controls"):
        if name in tables:
            own = {row.name("name") for row in tables[name].rows}
            kept = [row for row in draft.rows(name) if row.name("name") not in own]
            merged[name] = replace(tables[name], rows=[*kept, *tables[name].rows])
    void = [notice for notice, keys in draft.unless.items() if keys <= {*settings, *tables}]
    draft = replace(
        draft,
        path=path,
        settings=validated(
            Settings, draft.settings.model_dump() | {"format": None, **settings, "network": str(file)}, place
        ),
        settings_place=place,
        tables=merged,
        notices=[*(notice for notice in draft.notices if notice not in void), *notices],
    )
    return following(draft, tables["profiles"]) if "profiles" in tables else draft


def following(draft: Draft, profiles: Table) -> Draft:
    """A load, PV or wind unit keeps a profile of its own only where these have that column."""
    tables = draft.tables | {"profiles": profiles}
    own = {*draft.tables["profiles"].columns} - {*profiles.columns} if "profiles" in draft.tables else set()
    for name in {"buses", "loads", "devices"} & {*tables}:
        rows = [
            replace(row, cells={**row.cells, "profile": ""})
            if row.has("profile")
            and column_name(row.name("profile")) in own
            and (name != "devices" or row.text("type") in ("pv", "wind"))
            else row
            for row in tables[name].rows
        ]
        tables[name] = replace(tables[name], rows=rows)
    if phased := draft.phased:
        followed = (c if c in (STEADY, *profiles.columns) else "load" for c in phased.circuit.load_profiles)
        phased = replace(phased, circuit=replace(phased.circuit, load_profiles=tuple(followed)))
    return replace(draft, tables=tables, phased=phased, calendar=None)
