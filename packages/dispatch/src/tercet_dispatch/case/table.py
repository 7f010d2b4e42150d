"""CSV tables as people and spreadsheets save them. What could be read two ways is an error."""

import csv
import difflib
import io
import logging
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from tercet_core import InputError
from tercet_core.files import read_text

log = logging.getLogger("tercet.dispatch")

MAX_ROWS = 100_000
MAX_MAGNITUDE = 1e12
HEADER_WITHIN_ROWS = 30
DELIMITERS = ",;\t|"

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,500: fifteen hundred, or one and a half?
_DECIMAL_MARK = re.compile(r"[+-]?[\d.,' ]*([.,])\d+(?:e[+-]?\d+|%)?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    path: Path
    number: int
    cells: dict[str, str]
    decimal_mark: str | None  # None where nothing in the file tells

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, row {self.number}: {cause}")

    def text(self, column: str) -> str:
        if not (value := self.cells.get(column, "")):
            raise self.error(f"{column} is empty. Fill it in.")
        if any(unicodedata.category(character) == "Cc" for character in value):
            raise self.error(f"{column} is {value!r:.40}, which holds a control character. Remove it.")
        return value

    def value(self, column: str, at_least: float = -math.inf, at_most: float = math.inf) -> float:
        text = self.text(column)
        try:
            value = parse_number(text, self.decimal_mark)
        except ValueError as error:
            raise self.error(f"{column} is {text!r:.40}, which {error}.") from None
        if not at_least <= value <= at_most:
            allowed = f"from {at_least:g} to {at_most:g}" if at_most < math.inf else f"at least {at_least:g}"
            raise self.error(f"{column} is {text}, but must be {allowed}.")
        return value

    def optional(self, column: str, at_least: float = -math.inf, at_most: float = math.inf) -> float | None:
        return self.value(column, at_least, at_most) if self.cells.get(column) else None


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header, numbered as a spreadsheet shows them."""
    text = read_text(path)
    delimiter, header_row, header = _find_header(path, text, required)
    _check_header(f"{path}, row {header_row}", header, required, optional)
    records: list[tuple[int, dict[str, str]]] = []
    for number, cells in _records(path, text, delimiter):
        if number <= header_row or not any(cells) or cells[0].startswith("# "):
            continue
        stray = [cell for cell, column in zip_longest(cells, header) if cell and not column]
        is_pandas_index = not header[0] and stray == cells[:1] and cells[0].isdigit()
        if stray and not is_pandas_index:
            raise InputError(
                f"{path}, row {number}: has a value under no heading. "
                f"Look for a stray {delimiter!r}, or a decimal comma without quotes."
            )
        if len(records) == MAX_ROWS:
            raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
        records.append((number, dict(zip(header, cells, strict=False))))
    known = {*required, *optional}
    mark = _decimal_mark([v for _, cells in records for c, v in cells.items() if c in known], delimiter)
    return [Row(path, number, cells, mark) for number, cells in records]


def parse_number(text: str, decimal_mark: str | None) -> float:
    text = text.replace("−", "-")
    if decimal_mark is None and _EITHER_WAY.fullmatch(text):
        raise ValueError("could hold a decimal mark or a thousands separator. Write it without the separator")
    mark = decimal_mark or "."
    group = "[ '’.]" if mark == "," else "[ '’,]"
    digits, divisor = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+(\{mark}\d*)?", digits):
        digits = re.sub(group, "", digits)
    if mark == "," and "." in digits:
        raise ValueError("has a decimal point, while other numbers in the file have a decimal comma")
    if not _PLAIN.fullmatch(digits := digits.replace(mark, ".")):
        raise ValueError("is not a number")
    if abs(value := float(digits) / divisor) > MAX_MAGNITUDE:
        raise ValueError("is too large")
    return value


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: not valid CSV ({error}).") from None


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter and the early row that together give most of the required columns."""
    opening = "\n".join(line[:10_000] for line in text.split("\n", HEADER_WITHIN_ROWS)[:HEADER_WITHIN_ROWS])
    candidates = [
        (delimiter, number, [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells])
        for delimiter in DELIMITERS
        for number, cells in _records(path, opening, delimiter)
    ]
    best = max(candidates, key=lambda candidate: len({*candidate[2]} & {*required}), default=None)
    if best is None or not {*best[2]} & {*required}:
        raise InputError(f"{path}: has no header row. It needs the columns {', '.join(required)}.")
    return best


def _check_header(place: str, header: list[str], required: Sequence[str], optional: Sequence[str]) -> None:
    known = [*required, *optional]
    if missing := [column for column in required if column not in header]:
        found = ", ".join(filter(None, header))
        raise InputError(f"{place}: the column {missing[0]} is missing. The header has: {found:.200}.")
    for column in filter(None, header):
        if column in known and header.count(column) > 1:
            raise InputError(f"{place}: the column {column} is given twice. Keep one.")
        if column not in known:
            absent = [name for name in optional if name not in header]
            if meant := difflib.get_close_matches(column, absent, n=1, cutoff=0.7):
                raise InputError(f"{place}: unknown column {column}. Did you mean {meant[0]}?")
            log.warning("%s: the column %s is not used.", place, column)


def _decimal_mark(cells: list[str], delimiter: str) -> str | None:
    marks = [
        match[1]
        for cell in cells
        if (match := _DECIMAL_MARK.fullmatch(cell))
        and cell.count(match[1]) == 1
        and not _EITHER_WAY.fullmatch(cell)
    ]
    if marks:
        return max(".,", key=marks.count)
    return "." if delimiter == "," and not any("," in cell for cell in cells) else None
