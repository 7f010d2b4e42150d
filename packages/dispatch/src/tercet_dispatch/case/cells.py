"""A row of a table, wherever it came from. What could be read two ways is an error."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from tercet_core import InputError

MAX_MAGNITUDE = 1e12

_PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,500: fifteen hundred, or one and a half?
_DECIMAL_MARK = re.compile(r"[+-]?[\d.,' ]{0,30}([.,])\d+(?:e[+-]?\d+| ?%)?", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MONEY = ("price", "export_price", "cost_per_kwh", "no_load_cost", "start_cost")
_QUANTITY = re.compile(
    r".*_(kw|kvar|kva|kwh|kv|ohm|us|per_h|h|cost)|.*price|max_a|position_.*|max_operations"
)
_YES_OR_NO = {"": True, "1": True, "true": True, "yes": True, "closed": True,
              "0": False, "false": False, "no": False, "open": False}  # fmt: skip


class Percentage(float):
    """A number that a workbook shows with a % sign: 0.5 for 50%."""


@dataclass(frozen=True)
class Unreadable:
    """A workbook cell that has no value to give. It is an error only if its column is used."""

    why: str


Cell = str | float | Unreadable


@dataclass(frozen=True)
class Row:
    table: str  # the file, or the file and its sheet
    position: str  # such as "row 4"
    cells: Mapping[str, Cell]
    decimal_mark: str | None = None  # None where nothing in the table tells
    shifts: Mapping[str, int] = field(default_factory=dict)  # powers of ten, for columns in MW and the like

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.table}, {self.position}: {cause}")

    def has(self, column: str) -> bool:
        return self.cells.get(column, "") != ""

    def text(self, column: str) -> str:
        cell = self._filled(column)
        text = cell if isinstance(cell, str) else f"{cell:.15g}"
        if _CONTROL.search(text):
            raise self.error(f"{column} is {text!r:.40}, which holds a control character. Remove it.")
        return text

    def name(self, column: str) -> str:
        return plain_name(self.text(column))

    def is_set(self, column: str) -> bool:
        """An empty cell means yes."""
        state = self.name(column).lower() if self.has(column) else ""
        if state not in _YES_OR_NO:
            raise self.error(f"{column} is {state!r:.40}, but must be 1 or 0.")
        return _YES_OR_NO[state]

    def value(self, column: str, at_least: float = -math.inf, at_most: float = math.inf) -> float:
        cell = self._filled(column)
        try:
            value = self._number(column, cell)
        except ValueError as error:
            raise self.error(f"{column} is {self.text(column)!r:.40}, which {error}.") from None
        if not at_least <= value <= at_most:
            allowed = f"from {at_least:g} to {at_most:g}" if at_most < math.inf else f"at least {at_least:g}"
            raise self.error(f"{column} is {value:.15g}, but must be {allowed}.")
        return value

    def optional(self, column: str, at_least: float = -math.inf, at_most: float = math.inf) -> float | None:
        return self.value(column, at_least, at_most) if self.has(column) else None

    def whole(self, column: str, at_least: float = -math.inf, at_most: float = math.inf) -> int:
        if not (value := self.value(column, at_least, at_most)).is_integer():
            raise self.error(f"{column} is {value:g}, but must be a whole number.")
        return int(value)

    def rating(self, column: str) -> float | None:
        rating = self.optional(column, at_least=0)
        if rating == 0:  # some tools write 0 for "no limit", others mean it
            raise self.error(f"{column} is 0. Give a rating above 0, or leave it empty for no limit.")
        return rating

    def _filled(self, column: str) -> str | float:
        cell = self.cells.get(column, "")
        if isinstance(cell, Unreadable):
            raise self.error(f"{column} {cell.why}.")
        if cell == "":
            raise self.error(f"{column} is empty. Fill it in.")
        return cell

    def _number(self, column: str, cell: str | float) -> float:
        shift = self.shifts.get(column, 0)
        if isinstance(cell, Percentage) or str(cell).endswith("%"):
            if _QUANTITY.fullmatch(column):
                raise ValueError("is a percentage. Give the amount itself")
            shift = 2 if column.endswith("_percent") else 0
        if isinstance(cell, str):
            cell = parse_number(_without_currency(cell) if column in _MONEY else cell, self.decimal_mark)
        if not abs(cell) <= MAX_MAGNITUDE:
            raise ValueError("is too large" if cell == cell else "is not a number")
        return _shifted(float(cell), shift)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_name(text: str) -> str:
    """Spreadsheets turn bus 1 into 1.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def by_name(rows: Iterable[Row], column: str) -> dict[str, Row]:
    named: dict[str, Row] = {}
    for row in rows:
        if (name := row.name(column)) in named:
            raise row.error(f"duplicate {column} {name!r}, already in {named[name].position}. Rename one.")
        named[name] = row
    return named


def parse_number(text: str, decimal_mark: str | None) -> float:
    text = text.replace("−", "-")
    digits, shift = (text[:-1].rstrip(), -2) if text.endswith("%") else (text, 0)
    if decimal_mark is None and _EITHER_WAY.fullmatch(digits):
        raise ValueError("could hold a decimal mark or a thousands separator. Write it without the separator")
    mark = decimal_mark or "."
    group = "[ '’.]" if mark == "," else "[ '’,]"
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+(\{mark}\d*)?", digits):
        digits = re.sub(group, "", digits)
    if mark == "," and "." in digits:
        raise ValueError("has a decimal point, while other numbers in the file have a decimal comma")
    if not _PLAIN.fullmatch(digits := digits.replace(mark, ".")):
        raise ValueError("is not a number")
    if abs(value := float(digits)) > MAX_MAGNITUDE:
        raise ValueError("is too large")
    return _shifted(value, shift)


def decimal_mark(texts: list[str], delimiter: str | None) -> str | None:
    """The mark that most of the table's unambiguous numbers use."""
    marks = [
        match[1]
        for text in map(_without_currency, set(texts))
        if (match := _DECIMAL_MARK.fullmatch(text.replace("−", "-")))
        and text.count(match[1]) == 1
        and not _EITHER_WAY.fullmatch(text.rstrip(" %").replace("−", "-"))
    ]
    if marks:
        return max(".,", key=marks.count)
    return "." if delimiter == "," and not any("," in text for text in texts) else None


def _shifted(value: float, places: int) -> float:
    """Moves the decimal point, so that 0.07 MW is exactly what 70 kW is."""
    return float(Decimal(repr(value)).scaleb(places)) if places else value


def _without_currency(text: str) -> str:
    """`$0.07`, `0,07 €`, and the accountant's `(0.07)` for a negative amount."""
    bare = re.sub(r" ?[$€£¥₹] ?", "", text, count=1)
    return f"-{bare[1:-1]}" if bare.startswith("(") and bare.endswith(")") else bare
