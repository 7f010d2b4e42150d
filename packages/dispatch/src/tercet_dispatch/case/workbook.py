"""A case as one workbook: a sheet for its settings, and one for each table."""

from pathlib import Path

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_dispatch.case.cells import by_name
from tercet_dispatch.case.draft import Draft, Grid, Settings
from tercet_dispatch.case.excel import read_sheets, workbook_bytes
from tercet_dispatch.case.excel.reading import Sheet
from tercet_dispatch.case.layout import SETTINGS, TABLES, Layout, column_name
from tercet_dispatch.case.lookalikes import table_meant
from tercet_dispatch.case.overlay import NETWORK_TABLES, overlaid
from tercet_dispatch.case.table import Table, find_table
from tercet_dispatch.devices import KINDS, Device

_NEEDED = ("case", "buses", "lines")
_OPTIONAL_SETTINGS = ("currency", "demand_charge", "peak_so_far_kw", "co2_kg_per_kwh")
_GUIDE = {
    "about": "One case for Tercet. Check it with: tercet dispatch check FILE. Positive power is injected.",
    "": "Delete a note that begins with STARTER once its row holds your own figures.",
    "case": "base_kv is line to line. slack_bus is the source, and holds slack_voltage. Voltages are in p.u. "
    "demand_charge is for each kW above peak_so_far_kw. Settings with no value may stay so.",
    "buses": "p_kw and q_kvar: nominal load over three phases. The other columns may stay empty.",
    "lines": "Ohms for the whole length; 0 for a switch. closed is 1 or 0.",
    "transformers": "Optional. From the nameplate. Give base_kv to the buses that are not at the case's own.",
    "loads": "Optional. Loads that add to their bus's, each with a column of the profiles to follow.",
    "devices": "The types and their own columns are listed below. Leave empty the columns of other types. "
    "With controllable 0, it injects p_max_kw and q_kvar times its profile.",
    "controls": "Optional. type is tap (with step_percent) or capacitor (with step_kvar).",
    "profiles": "time is each step's start. load scales nominal load, pv scales p_max_kw; price is per kWh.",
}


def read_workbook(path: Path) -> Draft:
    layouts = {"case": SETTINGS, **TABLES}
    sheets, others = read_sheets(path, {name: layout.max_rows for name, layout in layouts.items()})
    has_file = "case" in sheets and "network" in _settings(_table(path, sheets["case"], SETTINGS))
    needed = _NEEDED[:1] if has_file else _NEEDED
    for name in needed:
        if name not in sheets:
            titles = ", ".join([*(sheet.title for sheet in sheets.values()), *others])
            raise InputError(
                f"{path}: has no sheet called {name}, only {titles:.200}. "
                "`tercet dispatch init` writes a template."
            )
    notices = []
    absent = [name for name in layouts if name not in sheets or not sheets[name].records[1:]]
    for title in (title for title in others if column_name(title) != "guide"):
        if meant := table_meant(column_name(title), absent):
            raise InputError(
                f"{path}: unknown sheet {title!r}. Did you mean {meant}? Then put its rows there. "
                "If not, begin its name with 'note'."
            )
        notices.append(f"{path}: the sheet {title} is not used.")
    tables = {}
    for name, sheet in sheets.items():
        if sheet.records or name in needed:
            if sheet.is_hidden:
                notices.append(f"{path}: the sheet {sheet.title} is hidden, but is read like the others.")
            tables[name] = _table(path, sheet, layouts[name])
    settings = tables.pop("case")
    given, place, notices = _settings(settings), settings.place, [*notices, *settings.notices]
    if has_file:
        return overlaid(path, given, place, tables, notices)
    return Draft(path, validated(Settings, given, place), place, tables, notices=notices)


def _table(path: Path, sheet: Sheet, layout: Layout) -> Table:
    return find_table(f"{path}, sheet {sheet.title}", sheet.records, layout)


def case_workbook(draft: Draft) -> bytes:
    given = draft.stored_settings()
    settings: Grid = [[key, given.get(key, "")] for key in given | dict.fromkeys(_OPTIONAL_SETTINGS)]
    guide = _GUIDE | {f"type {name}": _columns_words(kind) for name, kind in KINDS.items()}
    return workbook_bytes(
        {
            "guide": [["sheet", "holds"], *([name, text] for name, text in guide.items())],
            "case": [[*SETTINGS.required], *settings],
            **{
                name: draft.grid(name, every_column=True)
                for name in TABLES
                if not (draft.phased and name in NETWORK_TABLES)
            },
        }
    )


def _columns_words(kind: type[Device]) -> str:
    fields = list(kind.model_fields.items())[3:]
    needs = [column for column, field in fields if field.is_required()]
    takes = [column for column, _ in fields if column not in (*needs, *Device.model_fields)]
    return f"{kind.noun}: needs {', '.join(needs)}." + f" May have {', '.join(takes)}." * bool(takes)


def _settings(table: Table) -> dict[str, str | float]:
    values: dict[str, str | float] = {}
    for written, row in by_name(table.rows, "setting").items():
        if (key := column_name(written)) in values:
            raise row.error(f"{key} is given twice. Keep one.")
        if row.has("value"):
            is_number = key in Settings.model_fields and key not in (
                "name",
                "network",
                "slack_bus",
                "origin",
                "currency",
                "import_cost_tiers",
            )
            values[key] = row.value("value") if is_number else row.name("value")
    return values
