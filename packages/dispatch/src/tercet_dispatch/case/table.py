"""Find a table in a grid of cells: its header under any titles, and its rows among empty ones."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, zip_longest

from tercet_core import InputError
from tercet_dispatch.case.cells import Cell, Row, Unreadable, decimal_mark
from tercet_dispatch.case.layout import NOTE, TEXT_COLUMNS, Layout, column_name
from tercet_dispatch.case.lookalikes import column_meant

HEADER_WITHIN_ROWS = 30
MAX_COLUMNS = 16_384  # as in Excel

Record = tuple[int, Sequence[Cell]]  # a row's number as a spreadsheet shows it, and its cells


@dataclass(frozen=True)
class Table:
    place: str
    rows: list[Row] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)  # with the power of ten that their numbers need
    headings: dict[str, str] = field(default_factory=dict)  # by column, as the file names it
    notices: list[str] = field(default_factory=list)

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

    kept = {column: shift for column, shift in columns if column}
    body: list[tuple[int, dict[str, Cell]]] = []
    written: list[Record] = []
    for number, cells in chain(opening, records):
        if number <= header_row or all(cell == "" for cell in cells) or str(cells[0]).startswith("# "):
            continue
        if _has_stray_value(cells, header):
            advice = f"Look for a stray {delimiter!r}, such as one inside a number: write 1500 for 1,500."
            raise InputError(
                f"{place}, row {number}: has a value under no heading. "
                + (advice if delimiter else "Head its column 'note', or clear it.")
            )
        if len(body) == layout.max_rows:
            raise InputError(f"{place}: more than the limit of {layout.max_rows:,} rows.")
        written.append((number, cells))
        body.append((number, {c: cell for c, cell in zip(header, cells, strict=False) if c in kept}))
    if delimiter == ",":
        _check_widths(place, header, written)
    filled = {column for _, row in body for column, cell in row.items() if cell != ""}
    notices = _unused_columns(f"{place}, row {header_row}", header, filled, layout)

    numeric = {*(kept if layout.takes_any_column else layout.columns)} - TEXT_COLUMNS
    texts = [cell for _, row in body for c, cell in row.items() if c in numeric and isinstance(cell, str)]
    mark = decimal_mark(texts, delimiter)
    rows = [Row(place, f"row {number}", cells, mark, kept) for number, cells in body]
    return Table(place, rows, kept, dict(zip(header, map(_name, headings), strict=True)), notices)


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
    for column, count in given.items():
        if count > 1 and (column in layout.columns or layout.takes_any_column):
            raise InputError(f"{place}: the column {column} is given twice. Keep one.")


def _unused_columns(place: str, header: Sequence[str], filled: set[str], layout: Layout) -> list[str]:
    """A notice for each, or an error if it seems to hold what an empty column should."""
    if layout.takes_any_column:
        return []
    unused = [column for column in dict.fromkeys(header) if column in filled and column not in layout.columns]
    empty = [column for column in layout.optional if column not in filled]
    for column in unused:
        known, _ = layout.column(column)
        if (
            meant := known
            if known != NOTE and known in {*layout.columns} - filled
            else column_meant(column, empty)
        ):
            raise InputError(
                f"{place}: unknown column {column}. Did you mean {meant}? Then give it under that heading, "
                "in its unit. If not, begin the heading with 'note'."
            )
    return [f"{place}: the column {column} is not used." for column in unused if not column.startswith(NOTE)]


def _check_widths(place: str, header: Sequence[str], rows: Sequence[Record]) -> None:
    """A comma inside a number slides the values after it along, often into columns that were empty."""
    widths = [len(cells) for _, cells in rows]
    splits = [_split_number(header, cells) for _, cells in rows]
    ends_in_commas = len({*widths}) == 1 and not all(splits)  # as some programs end every row
    narrowest = min(widths, default=0)
    for (number, _), width, split in zip(rows, widths, splits, strict=True):
        is_overlong = width > len(header) and not ends_in_commas
        stands_out = narrowest < min(width, len(header)) and re.match(r"-?\d\d?,", split)
        if is_overlong or stands_out or re.search(r",0\d\d", split):
            raise InputError(
                f"{place}, row {number}: {width} values under {len(header)} headings. "
                + (f'If "{split}" is one number, write {split.replace(",", "")}. ' if split else "")
                + "Give every row one value for each heading, with no comma inside a value."
            )


def _split_number(header: Sequence[str], cells: Sequence[Cell]) -> str:
    """The first two neighbours that could be one number with a thousands separator."""
    for column, (left, right) in zip(header, pairwise(cells), strict=False):
        if column not in TEXT_COLUMNS and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}(\.\d*)?", f"{left},{right}"):
            return f"{left},{right}"
    return ""
