import csv
import io
import re
import tracemalloc
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_core import InputError
from tercet_dispatch import import_case, load_case

BUSES = "xl/worksheets/sheet3.xml"


def contents(case):
    arrays = [case.load_kw, case.load_kvar, *case.profiles.values()]
    return case.buses, case.lines, case.devices, case.starts, [array.tolist() for array in arrays]


@pytest.fixture(scope="module")
def saved(datasets, tmp_path_factory):
    return import_case(datasets / "requests" / "harbour", tmp_path_factory.mktemp("book") / "a.xlsx").folder


@pytest.fixture
def book(saved):
    return openpyxl.load_workbook(saved)


@pytest.fixture
def load(tmp_path):
    def load(book, part=None, change=None):
        book.save(packed := io.BytesIO())
        return load_case(with_part_changed(packed, tmp_path / "case.xlsx", part, change))

    return load


def with_part_changed(source, path, part, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == part else old.read(name))
    return path


def test_a_case_survives_a_workbook_and_a_folder(saved, harbour, tmp_path):
    assert contents(load_case(saved)) == contents(harbour)
    import_case(saved, tmp_path / "folder")
    assert contents(load_case(tmp_path / "folder")) == contents(harbour)


def test_titles_hidden_sheets_percentages_and_numbers_as_text_change_nothing(book, load, harbour, caplog):
    buses, devices = book["buses"], book["devices"]
    buses.title = " Buses "
    buses.insert_rows(1, 2)
    buses.insert_cols(1)
    buses["B1"] = "Loads, 2026"
    buses.merge_cells("B1:D2")
    buses["C5"] = f" {buses['C5'].value} "
    devices["H1"], devices.sheet_state = "SOC min (%)", "hidden"
    for cell in devices["H"][1:]:
        cell.number_format = "0%"
    book.create_sheet("Chart data")
    assert contents(load(book)) == contents(harbour)
    assert "the sheet devices is hidden" in caplog.text
    assert "the sheet Chart data is not used" in caplog.text


@pytest.mark.parametrize(
    "cell_for",
    [
        lambda hour: time(hour),
        lambda hour: timedelta(hours=hour),
        lambda hour: datetime(2026, 3, 2, hour) - timedelta(milliseconds=4),
    ],
)
def test_times_as_excel_stores_them(book, load, harbour, cell_for):
    for hour, cell in enumerate(book["profiles"]["A"][1:]):
        cell.number_format = "General"
        cell.value = cell_for(hour)
    case = load(book)
    assert case.starts == harbour.starts
    assert case.first_day in (None, date(2026, 3, 2))


def test_times_filled_down_past_midnight_go_on_into_the_next_day(book, load):
    for step, cell in enumerate(book["profiles"]["A"][1:]):
        cell.value, cell.number_format = step * 2 / 24, "h:mm"
    assert load(book).starts == tuple(range(0, 48 * 60, 120))


@pytest.mark.parametrize(("result", "p_kw"), [(b"<v>42</v>", 42), (b"<v />", None), (b"<v>0</v>", None)])
def test_a_formula_counts_only_with_its_saved_result(book, load, result, p_kw):
    book["buses"]["B3"] = "=6*7"
    change = lambda xml: re.sub(rb"</f><v ?/>|</f><v></v>", b"</f>" + result, xml)  # noqa: E731
    if p_kw:
        assert load(book, BUSES, change).load_kw[1] == p_kw
    else:
        with pytest.raises(InputError, match="sheet buses, row 3: p_kw is a formula without a saved result"):
            load(book, BUSES, change)


def percentage(book):
    book["buses"]["B3"].number_format = "0%"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda book: book["buses"].cell(3, 2, "#REF!"), "sheet buses, row 3: p_kw holds the error #REF!"),
        (lambda book: book["buses"].cell(3, 2, "1,500"), "row 3: .* decimal mark or a thousands separator"),
        (percentage, "row 3: p_kw .* is a percentage"),
        (lambda book: book["lines"].merge_cells("C2:C3"), "sheet lines, row 3: r_ohm is merged"),
        (lambda book: book["devices"].merge_cells("E2:F2"), "sheet devices, row 2: s_max_kva is merged"),
        (lambda book: book["case"].cell(2, 2, 4), "sheet case: format"),
        (lambda book: book.remove(book["lines"]), "has no sheet called lines"),
        (lambda book: setattr(book["devices"], "title", "device"), "Did you mean devices"),
    ],
)
def test_a_bad_workbook_is_named_by_sheet_row_and_cause(book, load, spoil, message):
    spoil(book)
    with pytest.raises(InputError, match=message):
        load(book)


def test_a_workbook_of_only_a_network_gets_starter_tables(book, load):
    del book["devices"], book["profiles"]
    assert "the profiles, starter_pv, starter_bess" in load(book).caveats[0]


@pytest.mark.parametrize("claim", [b"A1:XFD1048576", b"A1:A1"])
def test_the_size_that_a_sheet_claims_is_ignored(book, load, harbour, claim):
    case = load(book, BUSES, lambda xml: re.sub(rb'(?<=<dimension ref=")[^"]+', claim, xml))
    assert contents(case) == contents(harbour)


def test_rows_that_hold_only_formatting_count_for_nothing(book, load, harbour):
    rows = b'<row r="50" ht="9"/><row r="1048576"><c r="XFD1048576" s="1"/></row>' * 1000
    case = load(book, BUSES, lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>"))
    assert contents(case) == contents(harbour)


@pytest.mark.parametrize("admits_its_size", [True, False])
def test_a_workbook_that_unpacks_hugely_is_refused_in_little_memory(tmp_path, admits_its_size):
    path = tmp_path / "bomb.xlsx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("[Content_Types].xml", b" " * 80_000_000)
        if not admits_its_size:
            archive.filelist[0].file_size = 100
    tracemalloc.start()
    with pytest.raises(InputError, match="unpacks to more" if admits_its_size else "not a workbook"):
        load_case(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml.replace(b"</row>", b"<c/>" * 600_000 + b"</row>", 1), "more than the limit"),
        (lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml[xml.index(b"<worksheet") :], "not a workbook"),
    ],
)
def test_xml_that_would_fill_the_memory_is_refused(book, load, change, message):
    with pytest.raises(InputError, match=message):
        load(book, BUSES, change)


def test_merged_cells_are_found_however_the_xml_is_spelt(book, load):
    book["lines"].merge_cells("C2:C3")
    respell = lambda xml: xml.replace(b"<mergeCell ref=", b"<mergeCell\n  ref = ")  # noqa: E731
    with pytest.raises(InputError, match="sheet lines, row 3: r_ohm is merged"):
        load(book, "xl/worksheets/sheet4.xml", respell)


def test_the_template_runs_and_its_schedule_is_a_workbook_whose_names_stay_text(tercet, tmp_path):
    assert tercet("dispatch", "init")[0] == 0
    book = openpyxl.load_workbook("case.xlsx")
    book["devices"]["A3"] = "=1+1"
    book["devices"]["A3"].data_type = "s"
    book.save("case.xlsx")
    assert tercet("dispatch", "run", "Minimise cost", "--case", "case.xlsx", "--out", "run")[0] == 0

    sheet = openpyxl.load_workbook("run/schedule.xlsx")["p_kw"]
    assert (sheet["C1"].value, sheet["C1"].data_type) == ("=1+1", "s")
    with (tmp_path / "run" / "schedule.csv").open() as file:
        p_kw = [float(row["p_kw"]) for row in csv.DictReader(file) if row["device"] == "'=1+1"]
    assert [cell.value for cell in sheet["C"][1:]] == pytest.approx(p_kw, abs=1e-6)
    assert max(p_kw) > 100


NAMES = st.sampled_from(["=A1", "'=A1", "-1", "007", "1e5", "#N/A", "1-2", 'a "b", c;'])
NAMES |= st.text("'=+@#,;\"<&é1.", min_size=1, max_size=4)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(name=NAMES, p_max_kw=st.integers(1, 10**9).map(lambda watts: watts / 1000))
def test_any_name_and_number_survives_both_formats(name, p_max_kw, saved, harbour, tmp_path_factory):
    folder, book = tmp_path_factory.mktemp("names"), openpyxl.load_workbook(saved)
    book["devices"]["A2"], book["devices"]["D2"] = name, p_max_kw
    book["devices"]["A2"].data_type = "s"
    book.save(folder / "a.xlsx")
    import_case(folder / "a.xlsx", folder / "b")
    import_case(folder / "b", folder / "c.xlsx")
    assert load_case(folder / "c.xlsx").devices[0] == harbour.devices[0].model_copy(
        update={"name": name, "p_max_kw": p_max_kw}
    )


@settings(derandomize=True, max_examples=30, deadline=None)
@given(data=st.data())
def test_a_damaged_workbook_loads_or_is_refused_but_never_crashes(data, saved, tmp_path_factory):
    def damage(xml):
        at = data.draw(st.integers(0, len(xml)))
        return xml[:at] + data.draw(st.text('<>"/9Az-', max_size=2)).encode() + xml[at + 1 :]

    part = data.draw(st.sampled_from([BUSES, "xl/workbook.xml", "xl/styles.xml", "xl/sharedStrings.xml"]))
    path = with_part_changed(saved, tmp_path_factory.getbasetemp() / "damaged.xlsx", part, damage)
    try:
        outcome = len(load_case(path).buses) == 7
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
