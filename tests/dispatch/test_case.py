import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_core import InputError
from tercet_dispatch.case import load_case
from tercet_dispatch.case.cells import parse_number
from tercet_dispatch.verify import nominal_figures


@pytest.mark.parametrize(
    ("name", "loss_kw", "min_voltage"),
    [("valley", 202.68, 0.9131), ("railway", 224.99, 0.9092), ("business", 632.70, 0.9279)],
)
def test_bundled_cases_give_the_published_figures(name, loss_kw, min_voltage):
    figures = nominal_figures(load_case(name))
    assert figures["loss_kw"] == pytest.approx(loss_kw, abs=0.005)
    assert figures["min_voltage"] == pytest.approx(min_voltage, abs=5e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lines": None}, r"lines.csv: no such file"),
        ({"buses": ("q_kvar", "reactive")}, r"buses.csv, row 1: the column q_kvar is missing"),
        ({"buses": ("3,90,40", "3,ninety,40")}, r"buses.csv, row 4: p_kw is 'ninety', which is not a number"),
        ({"buses": ("3,90,40", "3,NaN,40")}, r"buses.csv, row 4: p_kw is 'NaN'"),
        ({"buses": ("3,90,40", "3,1e999,40")}, r"buses.csv, row 4: p_kw .* too large"),
        ({"buses": ("3,90,40", "3,90")}, r"buses.csv, row 4: q_kvar is empty"),
        ({"buses": ("3,90,40", "3,90,5,40")}, r"buses.csv, row 4: has a value under no heading"),
        (
            {"buses": ("3,90,40", '3,"1,500",40')},
            r"buses.csv, row 4: .* decimal mark or a thousands separator",
        ),
        ({"buses": ("3,90,40", "2,90,40")}, r"buses.csv, row 4: duplicate bus '2', already in row 3"),
        ({"lines": ("2,3,", "2,99,")}, r"lines.csv, row 3: unknown bus '99'"),
        (
            {"lines": ("21,8,2,2,0", "2,1,2,2,1")},
            r"row 34: line 2-1 is already in row 2. .* a name of its own",
        ),
        ({"lines": ("0.2511,1", "0.2511,0")}, r"buses.csv, row 4: bus 3 is on an island"),
        ({"lines": ("0.2511,1", "0.2511,2")}, r"lines.csv, row 3: closed is '2'"),
        ({"lines": ("0.493", "-0.493")}, r"lines.csv, row 3: r_ohm is -0.493, but must be at least 0"),
        ({"lines": ("closed", "close")}, r"unknown column close. Did you mean closed"),
        ({"devices": ("pv2,", "pv1,")}, r"devices.csv, row 3: duplicate name 'pv1'"),
        ({"devices": ("pv2,pv", "pv2,hydro")}, r"devices.csv, row 3: unknown device type 'hydro'"),
        ({"devices": ("pv2,", "pv,")}, r"devices.csv, row 3: the name 'pv' also means a type"),
        (
            {"devices": ("0.1,0.9,0.5", "0.9,0.1,0.5")},
            r"devices.csv, row 7: soc_min 0.9 is above soc_max 0.1",
        ),
        (
            {"devices": ("0.1,0.9,0.5", "10,90,50")},
            r"devices.csv, row 7: soc_min is 10, but must be from 0 to 1",
        ),
        ({"profiles": ("00:30", "00:35")}, r"profiles.csv, row 4: uneven time steps"),
        ({"profiles": ("00:30", "half past")}, r"profiles.csv, row 4: time 'half past' is not a time"),
        ({"case": ('"1"', '"0"')}, r"case.toml: slack_bus '0' is not in buses.csv"),
        ({"case": ("base_kv", "base_volts")}, r"case.toml: base_kv: is missing; base_volts: unknown key"),
        ({"case": ("format = 3", "format = 4")}, r"case.toml: format: "),
    ],
)
def test_a_bad_case_is_named_by_file_row_and_cause(edited, changes, message):
    with pytest.raises(InputError, match=message):
        load_case(edited(**changes))


@pytest.mark.parametrize("name", ["~$case.xlsx", "x" * 300])
def test_a_name_that_no_case_has_is_bad_input(name):
    with pytest.raises(InputError, match="cannot be read"):
        load_case(name)


def test_a_load_too_heavy_for_any_power_flow_is_bad_input(edited, tercet):
    folder = edited(buses=("18,90,40", "18,90000,40"))
    for words in (["check", folder], ["run", "Minimise cost", "--case", folder]):
        status, _, err = tercet("dispatch", *words)
        assert status == 2
        assert re.search(r"buses.csv.* too heavy .* bus 18", err)


def turned_and_reversed(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *(re.sub(r"^(\d+),(\d+)", r"\2,\1", row) for row in reversed(rows))])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("Réseau nord\n\n" + text + ",,,\n").encode("cp1252"),
        lambda text: text.replace("r_ohm,x_ohm", " R (Ohm) , X Ohm").replace("from_bus", "From Bus"),
        lambda text: re.sub(r"(?m)^(\d+),", r"\1.0,", text),
        turned_and_reversed,
    ],
)
def test_a_table_as_people_save_it_gives_the_same_feeder(edited, valley, save):
    assert set(load_case(edited(lines=save)).lines) == set(valley.lines)


def test_times_may_carry_a_date_and_a_twelve_hour_clock(edited, valley):
    def stamp(match):
        hour = int(match[1])
        return f"2026-03-01 {hour % 12 or 12}:{match[2]}:00 {'PM' if hour >= 12 else 'AM'}"

    case = load_case(edited(profiles=lambda text: re.sub(r"(\d\d):(\d\d)", stamp, text)))
    assert case.starts == valley.starts
    assert np.array_equal(case.profiles["load"], valley.profiles["load"])


@settings(derandomize=True, max_examples=200)
@given(st.floats(-1e9, 1e9), st.sampled_from(["{:.4f}", "{:,.4f}", "{:.6e}"]), st.booleans())
def test_numbers_survive_either_decimal_mark(value, form, with_comma):
    text = form.format(value)
    written = text.translate(str.maketrans(".,", ",.")) if with_comma else text
    assert parse_number(written, "," if with_comma else ".") == float(text.replace(",", ""))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(data=st.data())
def test_a_damaged_file_loads_or_is_refused_but_never_crashes(data, datasets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    paths = sorted((datasets / "requests" / "harbour").iterdir())
    victim = data.draw(st.sampled_from(paths))
    for path in paths:
        text = path.read_text()
        if path == victim:
            at = data.draw(st.integers(0, len(text)))
            text = (
                text[:at]
                + data.draw(st.text(',;"\n-.e0x \0', max_size=3))
                + text[at + data.draw(st.integers(0, 4)) :]
            )
        (folder / path.name).write_text(text)
    try:
        case = load_case(folder)
    except InputError as error:
        case, message = None, str(error)
    assert len(case.lines) == len(case.buses) - 1 if case else str(folder) in message
