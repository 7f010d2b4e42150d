"""Find a table in a grid of cells: its header under any titles, and its rows among empty ones."""

import difflib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from tercet_core import InputError
from tercet_dispatch.case.cells import Cell, Row, Unreadable, decimal_mark
from tercet_dispatch.case.layout import NEEDS_FORMAT_2, TEXT_COLUMNS, Layout, column_name

logger = logging.getLogger("tercet.dispatch")

HEADER_WITHIN_ROWS = 30
MAX_COLUMNS = 16_384  # as in Excel

Record = tuple[int, Sequence[Cell]]  # a row's number as a spreadsheet shows it, and its cells


@dataclass(frozen=True)
class Table:
    place: str
    rows: list[Row] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)  # with the power of ten that their numbers need

    def add(self, position: str, **cells: Cell | None) -> None:
        filled = {column: cell for column, cell in cells.items() if cell is not None}
        self.columns.update(dict.fromkeys(filled, 0))
        self.rows.append(Row(self.place, position, filled))


def find_table(place: str, records: Iterable[Record], layout: Layout, delimiter: str | None = None) -> Table:
    records = iter(records)
    opening = list(islice(records, HEADER_WITHIN_ROWS))
    header_row, headings = max(opening, key=lambda record: likeness(record[1], layout), default=(0, []))
    if not likeness(headings, layout):
        raise InputError(f"{place}: has no header row. It needs the columns {', '.join(layout.required)}.")
    if len(headings) > MAX_COLUMNS:
        raise InputError(f"{place}: more than the limit of {MAX_COLUMNS:,} columns.")
    columns = _columns(headings, layout)
    header = [column for column, _ in columns]
    _check_header(f"{place}, row {header_row}", header, layout)

    kept = {column: shift for column, shift in columns if column and column not in layout.withheld}
    body: list[tuple[int, dict[str, Cell]]] = []
    overlong = []
    for number, cells in chain(opening, records):
        if number <= header_row or all(cell == "" for cell in cells) or str(cells[0]).startswith("# "):
            continue
        if _has_stray_value(cells, header):
            advice = f"Look for a stray {delimiter!r}, or a decimal comma without quotes."
            raise InputError(
                f"{place}, row {number}: has a value under no heading. "
                + (advice if delimiter else "Head its column 'note', or clear it.")
            )
        if len(body) == layout.max_rows:
            raise InputError(f"{place}: more than the limit of {layout.max_rows:,} rows.")
        if delimiter == "," and len(cells) > len(header):
            overlong.append(number)
        body.append((number, {c: cell for c, cell in zip(header, cells, strict=False) if c in kept}))
    if 0 < len(overlong) < len(body):  # the values may have slid into columns that were empty
        logger.warning(
            "%s, row %d: has more commas than the header. If one is inside a number, the row is misread.",
            place,
            overlong[0],
        )

    numeric = {*(kept if layout.takes_any_column else layout.columns)} - TEXT_COLUMNS
    texts = [cell for _, row in body for c, cell in row.items() if c in numeric and isinstance(cell, str)]
    mark = decimal_mark(texts, delimiter)
    return Table(place, [Row(place, f"row {number}", cells, mark, kept) for number, cells in body], kept)


def likeness(cells: Sequence[Cell], layout: Layout) -> int:
    """How many of the required columns these cells would give as a header."""
    return len({column for column, _ in _columns(cells[:MAX_COLUMNS], layout)} & {*layout.required})


def _columns(headings: Sequence[Cell], layout: Layout) -> list[tuple[str, int]]:
    """Each heading's column and power of ten. Beside p_kw itself, p_mw is just another column."""
    names = [_name(heading) for heading in headings]
    given = {*names}
    return [(name, 0) if (read := layout.column(name))[0] in given else read for name in names]


def _name(heading: Cell) -> str:
    if isinstance(heading, Unreadable):
        return ""
    return column_name(heading if isinstance(heading, str) else f"{heading:.15g}")


def _has_stray_value(cells: Sequence[Cell], header: Sequence[str]) -> bool:
    unheaded = (cell for cell, column in zip_longest(cells, header, fillvalue="") if not column)
    stray = [cell for cell in unheaded if cell != "" and not isinstance(cell, Unreadable)]
    is_pandas_index = not header[0] and stray == [cells[0]] and str(cells[0]).removesuffix(".0").isdigit()
    return bool(stray) and not is_pandas_index


def _check_header(place: str, header: Sequence[str], layout: Layout) -> None:
    given = Counter(filter(None, header))
    if missing := [column for column in layout.required if column not in given]:
        raise InputError(
            f"{place}: the column {missing[0]} is missing. The header has: {', '.join(given):.200}."
        )
    absent = [name for name in layout.optional if name not in given and name not in layout.withheld]
    for column, count in given.items():
        if column in layout.withheld:
            logger.warning("%s: the column %s %s", place, column, NEEDS_FORMAT_2)
        elif column in layout.columns or layout.takes_any_column:
            if count > 1:
                raise InputError(f"{place}: the column {column} is given twice. Keep one.")
        elif meant := difflib.get_close_matches(column, absent, n=1, cutoff=0.7):
            raise InputError(f"{place}: unknown column {column}. Did you mean {meant[0]}?")
        else:
            logger.warning("%s: the column %s is not used.", place, column)
