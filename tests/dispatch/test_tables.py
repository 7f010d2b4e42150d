import math
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_core import InputError
from tercet_dispatch.case import Control, load_case, storage
from tercet_dispatch.case.table import Table
from tercet_dispatch.case.timeline import read_timeline
from tercet_dispatch.verify import nominal_figures

FEEDER = {
    "case.toml": 'format = 2\nname = "two"\nbase_kv = 10\nslack_bus = "grid"\nslack_voltage = 1.0\n',
    "buses.csv": "bus,p_kw,q_kvar,base_kv,source_voltage,shunt_kvar,profile\n"
    "grid,0,0,,,,\na,500,100,,,-50,Shops\nlow,80,20,0.4,,,\nother,0,0,,1.02,,\nb,300,0,,,,\n",
    "lines.csv": "from_bus,to_bus,r_ohm,x_ohm,b_us\ngrid,a,1,1,80\nother,b,0,0,\n",
    "transformers.csv": "hv_bus,lv_bus,s_kva,vk_percent,vkr_percent,tap_percent\na,low,400,5%,3,2.5\n",
    "loads.csv": "name,bus,p_kw,q_kvar,profile\nbakery,b,40,10,shops\n",
    "devices.csv": "name,type,bus,p_max_kw,q_max_kvar,s_max_kva,capacity_kwh,soc_min,soc_max,soc_init,"
    "efficiency,cost_per_kwh,profile\nmill,wind,a,200,0,,,,,,,,\nroof,pv,low,30,0,,,,,,,,east\n",
    "controls.csv": "name,type,bus,position_min,position_max,step_percent,step_kvar,max_operations\n"
    "oltc,tap,grid,-4,4,1.25,,6\nbank,capacitor,a,0,3,,100,\n",
    "profiles.csv": "time,load,pv,price,wind,Shops (%),east\n"
    "day 1 23:00,0.5,0,0.1,0.7,20,0\nday 2 00:00,0.4,0,-0.02,0.8,10,0.1\n",
}


@pytest.fixture
def feeder(tmp_path):
    def load(name="", old="", new=""):
        assert not name or old in FEEDER[name]
        for file, text in FEEDER.items():
            (tmp_path / file).write_text(text.replace(old, new) if file == name else text)
        return load_case(tmp_path)

    return load


def timeline(*times):
    table = Table("profiles.csv")
    for number, time in enumerate(times, start=2):
        table.add(f"row {number}", time=time)
    return read_timeline(table)


def shifted(text, columns, places):
    """The table with the decimal point of these columns moved."""
    header, *rows = (line.split(",") for line in text.splitlines())
    for row in rows:
        for column in columns:
            row[column] = row[column] and f"{Decimal(row[column]).scaleb(places):f}"
    return "\n".join(map(",".join, [header, *rows]))


def test_the_tables_hold_what_real_feeders_hold(feeder):
    case = feeder()
    assert (case.sources, case.kv("low"), case.shunt_kva) == ({"grid": 1, "other": 1.02}, 0.4, {"a": -50j})
    assert case.load_kva_by_profile["shops"].tolist() == [0, 500 + 100j, 0, 0, 40 + 10j]
    assert case.load_kva_by_profile["load"].tolist() == [0, 0, 80 + 20j, 0, 300]
    assert (case.profiles["shops"].tolist(), case.profiles["wind"].tolist()) == ([0.2, 0.1], [0.7, 0.8])
    assert (case.starts, case.devices[1].profile) == ((23 * 60, 24 * 60), "east")
    assert case.controls == (
        Control("oltc", "tap", "grid", 0.0125, -4, 4, 0, 6),
        Control("bank", "capacitor", "a", 100, 0, 3),
    )
    transformer = case.lines_by_name["a-low"]  # on a base of 0.4² / 0.4 ohms
    assert (transformer.r_ohm, transformer.x_ohm, transformer.ratio) == pytest.approx((0.012, 0.016, 1.025))
    assert transformer.max_a == pytest.approx(1000 / math.sqrt(3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("buses.csv", "Shops", "shop"), "buses.csv, row 3: the profile 'shop' is not a column.*'shops'"),
        (("profiles.csv", "wind", "gusts"), "devices.csv, row 2: the profile 'wind' is not a column"),
        (("buses.csv", "500", "50%"), "row 3: p_kw is '50%', which is a percentage"),
        (("buses.csv", "p_kw", "P (W),P (MW)"), "the column p_kw is given twice"),
        (
            ("buses.csv", "b,300,0,", "b,300,0,0.4"),
            "lines.csv, row 3: bus other is at 10 kV, and bus b at 0.4",
        ),
        (("buses.csv", "20,0.4", "20,"), "transformers.csv, row 2: buses a and low are both at 10 kV"),
        (("buses.csv", "b,300", "Total,880,120,,1.02\nb,300"), "row 6: this looks like a row of totals"),
        (("lines.csv", "r_ohm", "R (ohm/km)"), "the column r_ohm is missing"),
        (("transformers.csv", "a,low", "low,a"), "row 2: hv_bus low has a lower base_kv"),
        (("transformers.csv", "2.5\n", "2.5\na,low,400,5,3,0\n"), "row 3: line a-low is already in row 2"),
        (("controls.csv", "-4", "-4.5"), "row 2: position_min is -4.5, but must be a whole number"),
        (("controls.csv", "1.25", "25"), "row 2: the furthest position moves the voltage by 100%"),
        (("controls.csv", "bank", "mill"), "controls.csv, row 3: duplicate name 'mill'"),
        (("controls.csv", "capacitor,a,0,3,,100", "tap,grid,0,3,1,"), "already has the tap changer oltc"),
        (("buses.csv", "b,300", "x,0,0\n" * 20_000 + "b,300"), "more than the limit of 20,000 rows"),
        (("lines.csv", "grid,a", "," * 5_000_000), "not valid CSV|more than the limit of 5,000,000 cells"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_table_is_named_by_file_row_and_cause(feeder, change, message):
    with pytest.raises(InputError, match=message):
        feeder(*change)


def test_a_load_without_a_profile_follows_that_of_its_bus(feeder):
    case = feeder("loads.csv", "b,40,10,shops", "a,40,10,")
    assert case.load_kva_by_profile["shops"][1] == 540 + 110j


@pytest.mark.parametrize("name", ["load.csv", "Loads.xlsx", "loads.csv.txt"])
def test_an_optional_table_under_a_wrong_name_is_not_missed(feeder, tmp_path, name):
    feeder()
    (tmp_path / "loads.csv").rename(tmp_path / name)
    with pytest.raises(InputError, match=r"Did you mean loads\.csv"):
        load_case(tmp_path)


def test_a_bus_that_may_have_a_thousands_separator_is_refused(edited):
    more = {"buses": ("3,90", "2000,0,0\n3,90"), "lines": ("2,3,", "2,2000,1,1,1\n2,3,")}
    with pytest.raises(InputError, match=r"devices.csv, row 2: .* could be bus 2 or 2000"):
        load_case(edited(**more, devices=lambda text: re.sub(r"pv1,pv,\d+", "pv1,pv,2.000", text)))


def test_two_lines_cannot_come_to_share_a_name(edited):
    with pytest.raises(InputError, match="would both be called 1-2-x"):
        load_case(
            edited(
                buses=("3,90", "2-x,0,0\n1-2,0,0\nx,0,0\n3,90"),
                lines=("2,3,", "1,2-x,1,1,1\n1,1-2,1,1,1\n1-2,x,1,1,1\n2,3,"),
            )
        )


@pytest.mark.parametrize(
    ("heading", "price"), [("Price (¢/kWh)", 0.001), ("Price [ct/kWh]", 0.001), ("Price (SEK/kWh)", 0.1)]
)
def test_prices_in_cents_or_other_currencies(feeder, heading, price):
    assert feeder("profiles.csv", "price", heading).profiles["price"][0] == price


def test_a_heading_may_name_another_unit(edited, valley, caplog):
    case = load_case(
        edited(
            buses=lambda text: shifted(text, [1, 2], -3).replace("p_kw,q_kvar", "P [MW],Q (MVAr)"),
            lines=("r_ohm,x_ohm", "R (Ω),X ohms"),
            devices=lambda text: shifted(text, [7], 2).replace("soc_min", "SOC min %"),
            profiles=lambda text: shifted(text, [3], 3).replace("price", "Price (€/MWh)"),
        )
    )
    assert (case.load_kw.tolist(), case.load_kvar.tolist()) == (
        valley.load_kw.tolist(),
        valley.load_kvar.tolist(),
    )
    assert (case.lines, case.devices) == (valley.lines, valley.devices)
    assert case.profiles["price"].tolist() == valley.profiles["price"].tolist()
    assert not caplog.text


@pytest.mark.parametrize("written", ["-0.02", "−0.02", "-$0.02", "($0.02)", "-0.02 €", "-2E-2"])
def test_a_negative_price_as_spreadsheets_show_it(feeder, written):
    assert feeder("profiles.csv", "-0.02", written).profiles["price"][1] == -0.02


def test_impedances_that_look_too_small_give_a_notice(edited):
    (notice,) = load_case(edited(lines=lambda text: shifted(text, [2, 3], -3))).notices
    assert "in ohms, not per unit" in notice


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    first=st.dates(date(2020, 1, 1), date(2030, 1, 1)),
    step=st.sampled_from([120, 180, 360]),
    count=st.integers(2, 30),
    day=st.sampled_from(["%Y-%m-%dT", "%d/%m/%Y ", "%m/%d/%Y ", "%d.%m.%y ", "%d-%b-%y ", "%B %d, %Y "]),
    time=st.sampled_from(["%H:%M", "%H:%M:%S", "%I:%M %p", "%H:%M:%S+01:00", "%H:%MZ"]),
)
def test_dates_in_any_order_give_the_same_steps_and_never_a_wrong_day(first, step, count, day, time):
    starts = tuple(range(0, step * count, step))
    midnight = datetime(first.year, first.month, first.day)
    read = timeline(*(f"{midnight + timedelta(minutes=start):{day}{time}}" for start in starts))
    assert (read.starts, read.step_minutes) == (starts, step)
    assert read.first_day == first or (read.first_day is None and "%Y-" not in day)


@pytest.mark.parametrize(
    "times",
    [
        ["23:30-23:45", "23:45-24:00"],
        ["11:30 pm to 11:45 pm", "11:45 pm to 12:00 am"],
        ["31.03.2026 23:30 - 31.03.2026 23:45", "31.03.2026 23:45 - 01.04.2026 00:00"],
        ["2026-03-31T23:30-05:00", "2026-03-31T23:45-05:00"],
    ],
)
def test_a_step_may_be_given_as_a_span(times):
    assert timeline(*times)[:2] == ((1410, 1425), 15)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["00:00 - 00:15", "01:00 - 01:15"], "row 2: time spans 15 minutes, but a step starts every 60"),
        (["23:00", "00:00"], "row 3: time 00:00 does not come after 23:00.* 'day 2 00:15'"),
        (["2026-03-01 23:00", "00:00"], "row 3: some times have a day"),
        (["2026-03-01 12:00", "2026-03-02"], "row 3: these times look like the ends of steps"),
        (["2026-03-29T01:00+01:00", "2026-03-29T03:00"], "row 3: some times have a UTC offset"),
        (["2026-01-01", "2026-02-01"], "row 3: .* shorter than a day"),
        (["0.25", "0.5"], "row 2: time '0.25' is not a time"),
    ],
)
def test_times_that_could_be_misread_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        timeline(*times)


@pytest.mark.parametrize("out", ["case", "case.xlsx"])
def test_import_marks_its_starter_tables_and_never_overwrites(tercet, datasets, tmp_path, out):
    words = "dispatch", "import", datasets / "cases" / "orchard.m", "--out", out
    status, printed, notices = tercet(*words)
    assert (status, "12 buses" in printed) == (0, True)
    assert "starter figures are in use for the profiles, starter_pv, starter_bess" in notices
    assert "starter figures" in tercet("dispatch", "check", out)[2]
    status, _, error = tercet(*words)
    assert (status, "never overwrites" in error) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == [out]


def test_starter_load_is_light_enough_for_a_weak_feeders_band(tercet, datasets, tmp_path):
    (tmp_path / "weak.m").write_text((datasets / "cases" / "orchard.m").read_text().replace("1.02", "1"))
    case = load_case("weak.m")
    peak = case.profiles["load"].max()
    at_peak = replace(case, load_kw=case.load_kw * peak, load_kvar=case.load_kvar * peak)
    assert case.voltage_min < nominal_figures(at_peak)["min_voltage"] < case.voltage_min + 0.015


def test_without_the_starter_notes_nothing_is_called_made_up(tercet, tmp_path):
    assert tercet("dispatch", "init", "case")[0] == 0
    for path in (tmp_path / "case").glob("*.csv"):
        path.write_text(re.sub("STARTER.*", "", path.read_text()))
    assert load_case("case").caveats == ()


@pytest.mark.parametrize("out", ["case", "case.xlsx"])
def test_an_import_that_fails_leaves_nothing(tercet, tmp_path, monkeypatch, out):
    def full_disk(path, content):
        if path.name != "profiles.csv":
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(storage, "write_whole", full_disk)
    status, _, error = tercet("dispatch", "import", "valley", "--out", out)
    assert (status, "No space left" in error) == (2, True)
    assert not list(tmp_path.iterdir())
