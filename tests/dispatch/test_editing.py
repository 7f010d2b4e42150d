import openpyxl
import pytest

from tercet_core import InputError
from tercet_dispatch import describe, edit_case

FORECASTS = [["Time", "Load (%)", "PV (%)", "Price"], ["00:00", 40, 0, 0.1], ["12:00", 60, 50, 0.2]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_forecasts_come_from_the_one_sheet_that_has_them(tmp_path):
    file = workbook(tmp_path / "day.xlsx", Notes=[["From the trader"]], Tuesday=FORECASTS)
    edit_case("valley", tmp_path / "edited", profiles=file)
    assert describe(tmp_path / "edited").profiles[2] == ["12:00", "0.6", "0.5", "0.2"]


def test_two_sheets_of_forecasts_are_refused(tmp_path):
    file = workbook(tmp_path / "days.xlsx", Monday=FORECASTS, Tuesday=FORECASTS)
    with pytest.raises(InputError, match="2 of its sheets have the columns"):
        edit_case("valley", tmp_path / "edited", profiles=file)
    assert not (tmp_path / "edited").exists()
