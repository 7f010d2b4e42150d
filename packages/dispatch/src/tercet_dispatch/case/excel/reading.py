"""The cells of a workbook, as the person who saved it saw them.

calamine would be quicker, but it gives 50% as 0.5, and #REF! as an empty cell, which means "no limit".
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import repeat
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_dispatch.case.cells import Cell, Percentage, Unreadable, tidy
from tercet_dispatch.case.excel.archive import LAST_ROW, SAVE_AGAIN, Part, repack, unpack
from tercet_dispatch.case.layout import column_name
from tercet_dispatch.case.table import HEADER_WITHIN_ROWS, Record

MAX_SPAN = 10_000_000  # cells up to the last in each row, whether filled or not

_NO_RESULT = Unreadable(
    "is a formula without a saved result. Open the workbook in a spreadsheet, and save it"
)
_COVERED = Unreadable("is merged with another cell. Unmerge them, and fill in each")


@dataclass(frozen=True)
class Sheet:
    title: str
    is_hidden: bool
    records: list[Record]


def read_sheets(path: Path, wanted: Mapping[str, int]) -> tuple[dict[str, Sheet], list[str]]:
    """The sheets named in `wanted`, which gives the most rows for each, and the titles of the rest."""
    parts = unpack(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter
            return _read(path, parts, wanted)
    except InputError:
        raise
    except Exception as error:  # openpyxl meets damage with errors of every kind
        raise InputError(f"{path}: not a workbook that can be read ({error!s:.80}). {SAVE_AGAIN}") from None


def _read(
    path: Path, parts: dict[str, Part], wanted: Mapping[str, int]
) -> tuple[dict[str, Sheet], list[str]]:
    import openpyxl

    packed = repack(parts)
    results, formulas = (
        openpyxl.load_workbook(packed, read_only=True, data_only=data_only, keep_links=False)
        for data_only in (True, False)
    )
    # Programs that write formulas without working them out store 0, and ask Excel to calculate on opening.
    doubts_zero = any(part.calculates_on_opening for part in parts.values())
    sheets: dict[str, Sheet] = {}
    for sheet in results.worksheets:
        if (name := column_name(sheet.title).removesuffix("_csv")) not in wanted:
            continue
        if name in sheets:
            raise InputError(
                f"{path}: the sheets {sheets[name].title!r} and {sheet.title!r} are both {name}."
            )
        place, part = f"{path}, sheet {sheet.title}", parts[vars(sheet)["_worksheet_path"]]
        sources = _rows(place, formulas[sheet.title], part.last_row) if part.has_formulas else repeat(())
        rows, shown = {}, _rows(place, sheet, part.last_row)
        for number, (row, source) in enumerate(zip(shown, sources, strict=False), start=1):
            if cells := _cells(row, source, doubts_zero):
                rows[number] = cells
            if len(rows) > wanted[name] + HEADER_WITHIN_ROWS:
                raise InputError(f"{place}: more than the limit of {wanted[name]:,} rows.")
        _mark_merged(rows, part.merged)
        sheets[name] = Sheet(sheet.title, sheet.sheet_state != "visible", list(rows.items()))
    read = {sheet.title for sheet in sheets.values()}
    return sheets, [title for title in results.sheetnames if title not in read]


def _rows(place: str, sheet: Any, last_row: int) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # a sheet may claim a million rows, or fewer than it has
    span = 0
    for number, row in enumerate(sheet.iter_rows(max_row=last_row), start=1):
        span += len(row)
        if number > LAST_ROW or span > MAX_SPAN:
            raise InputError(
                f"{place}: spans more than the limit of {MAX_SPAN:,} cells, or of {LAST_ROW:,} rows."
            )
        yield row


def _cells(row: tuple[Any, ...], source: tuple[Any, ...], doubts_zero: bool) -> list[Cell]:
    cells = ["" if cell.value is None else _shown(cell) for cell in row]
    for index, written in enumerate(source):
        result = row[index]
        is_missing = result.value is None and result.data_type != "str"  # a result of "" has that type
        if written.data_type == "f" and (is_missing or (doubts_zero and result.value in (0, time()))):
            cells[index] = _NO_RESULT
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _shown(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds the error {value}")
    if isinstance(value, str | bool):
        return tidy(str(value))
    if isinstance(value, int | float):
        is_percentage = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
        return Percentage(value) if is_percentage else float(value)
    return _moment(value)


def _moment(value: datetime | date | time | timedelta) -> str:
    """Excel counts in days, so a time filled down a column drifts by milliseconds, and on into 1900."""
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    elif isinstance(value, datetime) and value.year <= 1904:
        value -= datetime(1904, 1, 1) if value.year == 1904 else datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        days, seconds = divmod(round(value.total_seconds()), 86_400)
        clock = (datetime.min + timedelta(seconds=seconds)).time().isoformat().removesuffix(":00")
        return f"day {days + 1} {clock}" if days else clock
    if isinstance(value, datetime):
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds").removesuffix(":00")
    return value.isoformat()


def _mark_merged(rows: dict[int, list[Cell]], merged: list[str]) -> None:
    """Only the first cell holds the value, and the empty rest would pass for "no limit" or "closed"."""
    from openpyxl.worksheet.cell_range import CellRange

    budget = MAX_SPAN
    for area in map(CellRange, merged):
        if len(rows.get(area.min_row, ())) < area.min_col or rows[area.min_row][area.min_col - 1] == "":
            continue
        if (budget := budget - area.size["rows"] * area.max_col) < 0:
            raise ValueError("its merged cells cover too much")
        value = rows[area.min_row][area.min_col - 1]
        for cells in filter(None, map(rows.get, range(area.min_row, area.max_row + 1))):
            cells += [""] * (area.max_col - len(cells))
            cells[area.min_col - 1 : area.max_col] = [_COVERED] * area.size["columns"]
        rows[area.min_row][area.min_col - 1] = value
