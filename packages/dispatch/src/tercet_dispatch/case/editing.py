"""A case with other devices or other forecasts, saved as a new one."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tercet_core import InputError
from tercet_dispatch.case.cells import tidy
from tercet_dispatch.case.delimited import read_csv
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.excel import read_sheets
from tercet_dispatch.case.feeder import Case
from tercet_dispatch.case.layout import TABLES, column_name
from tercet_dispatch.case.opendss import read_opendss
from tercet_dispatch.case.overlay import following
from tercet_dispatch.case.storage import Origin, read_draft, save_draft
from tercet_dispatch.case.table import Table, find_table

Rows = Sequence[Mapping[str, str | float]]


def edit_case(
    source: Origin,
    out: str | Path,
    *,
    devices: Rows | None = None,
    profiles: str | Path | None = None,
    date: datetime.date | str | None = None,
) -> Case:
    """Save a case as a new folder or workbook, with these `devices`, or the `profiles` in that file.

    A device is a row of `devices.csv`, by column. The file is CSV or a workbook. `source` stays as it is.
    `date` chooses the day of a network's own profiles.
    """

    def edited() -> Draft:
        draft = read_draft(source, date)
        if devices is not None:
            draft = _with_devices(draft, _device_table(devices))
        if profiles is not None:
            table = _profile_table(Path(profiles))
            draft = following(draft, table) if draft.owner else _with(draft, profiles=table)
        return draft

    return save_draft(edited, out)


def _with(draft: Draft, **tables: Table) -> Draft:
    return replace(draft, tables=draft.tables | tables)


def _device_table(devices: Rows) -> Table:
    header = [*dict.fromkeys([*TABLES["devices"].required, *(column for row in devices for column in row)])]
    rows = ([tidy(str(row.get(column, ""))) for column in header] for row in devices)
    return find_table("devices", enumerate([header, *rows]), TABLES["devices"])


def _with_devices(draft: Draft, table: Table) -> Draft:
    """An unbalanced network stays in its file, whose own devices would come back when it is next read."""
    gone = {row.name("name") for row in draft.rows("devices")} - {row.name("name") for row in table.rows}
    if gone and draft.phased:
        own = read_opendss(Path(draft.settings.network or draft.path)).rows("devices")
        if stays := gone & {row.name("name") for row in own}:
            raise InputError(
                f"devices: {min(stays)} is in the network's own file, so it cannot be removed or renamed. "
                "Put it out of service in a request, or take it out of that file."
            )
    return _with(draft, devices=table)


def _profile_table(path: Path) -> Table:
    layout = TABLES["profiles"]
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return read_csv(path, layout)
    sheets, others = read_sheets(path, {"profiles": layout.max_rows})
    if not sheets:
        names = (column_name(title).removesuffix("_csv") for title in others)
        sheets, _ = read_sheets(path, dict.fromkeys(names, layout.max_rows))
    tables = []
    for sheet in sheets.values():
        try:
            tables.append(find_table(f"{path}, sheet {sheet.title}", sheet.records, layout))
        except InputError:
            if len(sheets) == 1:
                raise
    if len(tables) != 1:
        raise InputError(
            f"{path}: {len(tables) or 'none'} of its sheets have the columns {', '.join(layout.required)}. "
            "Call the one with the forecasts profiles."
        )
    return tables[0]
