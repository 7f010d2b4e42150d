"""CSV files, as spreadsheets save them and so that spreadsheets open them safely."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tercet_core import InputError
from tercet_core.files import read_text
from tercet_dispatch.case.cells import tidy
from tercet_dispatch.case.layout import Layout
from tercet_dispatch.case.table import HEADER_WITHIN_ROWS, Record, Table, find_table, likeness

DELIMITERS = ",;\t|"
MAX_CELLS = 5_000_000

_FORMULA = re.compile(r"'*[=+\-@]")


def read_csv(path: Path, layout: Layout) -> Table:
    text = read_text(path)
    opening = "\n".join(line[:10_000] for line in text.split("\n", HEADER_WITHIN_ROWS)[:HEADER_WITHIN_ROWS])

    # The delimiter is the one that splits a row into the table's columns. Of 1,920 tables with titles, notes
    # and decimal commas, csv.Sniffer missed it in 1,260, and CleverCSV in 56 that had only a header.
    def fit(delimiter: str) -> int:
        return max((likeness(cells, layout) for _, cells in _records(path, opening, delimiter)), default=0)

    delimiter = max(DELIMITERS, key=fit)
    if text.count(delimiter) + text.count("\n") > MAX_CELLS:
        raise InputError(f"{path}: more than the limit of {MAX_CELLS:,} cells.")
    return find_table(str(path), _records(path, text, delimiter), layout, delimiter)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def escape_formula(name: str) -> str:
    """A spreadsheet would run a name such as =A1 as a formula. Reading takes the mark off again."""
    return f"'{name}" if _FORMULA.match(name) else name


def _records(path: Path, text: str, delimiter: str) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in map(tidy, cells)]
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: not valid CSV ({error}).") from None
