"""What a case gives is used rightly, or refused with its cause."""

import json
import re
import subprocess
import sys
from decimal import Decimal

import openpyxl
import pandapower as pp
import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

DEVICES = (
    "name,type,bus,p_max_kw,q_max_kvar,s_max_kva,capacity_kwh,soc_min,soc_max,soc_init,efficiency,"
    "cost_per_kwh"
)
FILES = {
    "case.toml": 'format = 2\nname = "three"\nbase_kv = 10\nslack_bus = "a"\nslack_voltage = 1.0\n',
    "buses.csv": "bus,p_kw,q_kvar\na,0,0\nb,800,200\nc,400,50\n",
    "lines.csv": "from_bus,to_bus,r_ohm,x_ohm\na,b,1,1\nb,c,1,1\n",
    "devices.csv": f"{DEVICES}\npv1,pv,c,1500,660,1650,,,,,,\ndg1,dg,b,400,0,,,,,,,0.16\n",
    "profiles.csv": "time,load,pv,price\n11:00,0.5,0.8,0.07\n12:00,1,0.4,0.2\n",
}
LOADS = "name,bus,p_kw,q_kvar\nschool,c,100,60\n"


@pytest.fixture
def folder(tmp_path):
    """The small case, with each `file=text` replaced or added, or `file=function` applied to it."""

    def write(**changes):
        (path := tmp_path / "case").mkdir(exist_ok=True)
        files = dict(FILES)
        for stem, change in changes.items():
            name = "case.toml" if stem == "case" else f"{stem}.csv"
            files[name] = change(files[name]) if callable(change) else change
        for name, text in files.items():
            (path / name).write_text(text)
        return path

    return write


@pytest.fixture
def plan(tmp_path):
    return lambda case, **spec: dispatch.run(
        spec={"objective": "cost", **spec}, case=case, out=tmp_path / "run"
    )


def objective_alone(result):
    alone = subprocess.run([sys.executable, result.folder / "model.py"], capture_output=True, text=True)
    return float(re.search("objective: (.*)", alone.stdout)[1])


def swap(old, new):
    return lambda text: text.replace(old, new)


def column(heading, *cells):
    return lambda text: "".join(
        f"{a},{b}\n" for a, b in zip(text.splitlines(), [heading, *cells], strict=True)
    )


def times(places, *columns):
    def shift(text):
        header, *rows = (line.split(",") for line in text.splitlines())
        for row in rows:
            for index in map(header.index, columns):
                row[index] = row[index] and f"{Decimal(row[index]).scaleb(places):f}"
        return "\n".join(map(",".join, [header, *rows]))

    return shift


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_table_or_a_column_means_the_same_in_every_format(folder, number):
    case = dispatch.load_case(
        folder(
            case=swap("format = 2", f"format = {number}"),
            loads=LOADS,
            buses=column("shunt_kvar,profile", ",", "-50,", ",pv"),
            lines=column("b_us", 80, ""),
        )
    )
    assert (case.load_kw.sum(), case.shunt_kva, case.lines[0].b_us) == (1300, {"b": -50j}, 80)
    assert case.load_kva_by_profile["pv"].tolist() == [0, 0, 500 + 110j]


@pytest.mark.parametrize(
    ("changes", "meant"),
    [
        *(({"lines": column(h, 20, 20)}, "max_a") for h in ("Rating (A)", "Ampacity", "Imax", "S (MVA)")),
        ({"lines": column("max_a,Thermal limit", ",20", ",20")}, "max_a"),
        ({"lines": column("max_a,max_ka", ",0.02", ",0.02")}, "max_a"),
        ({"lines": column("In service", 1, 0)}, "closed"),
        ({"buses": column("Capacitor (kvar)", "", 300, "")}, "shunt_kvar"),
        ({"buses": column("Load shape", "", "pv", "")}, "profile"),
        ({"devices": column("Ramp rate", "", 50)}, "ramp_kw_per_h"),
        ({"devices": column("Pmin", "", 50)}, "p_min_kw"),
        ({"devices": column("Dispatchable", 1, 0)}, "controllable"),
        ({"load": LOADS, "case": swap("format = 2", "format = 1")}, "loads.csv"),
        *(({name: LOADS}, "loads.csv") for name in ("Loads (1)", "extra loads", "schools")),
        ({"trafos": "from,to,kva\nb,c,400\n"}, "transformers.csv"),
        ({"capacitors": "bus,kvar\nb,400\n"}, "controls.csv"),
        ({"batteries": "bus,kw\nb,400\n"}, "devices.csv"),
    ],
)
def test_what_looks_like_data_that_a_case_uses_is_not_dropped(folder, changes, meant):
    with pytest.raises(InputError, match=f"Did you mean {meant}"):
        dispatch.load_case(folder(**changes))


@pytest.mark.parametrize(
    ("heading", "message"),
    [("PV1", "Write pv1 under profile"), ("Feed-in tariff", "Did you mean export_price")],
)
def test_a_profile_that_nothing_follows_is_not_dropped(folder, heading, message):
    with pytest.raises(InputError, match=message):
        dispatch.load_case(folder(profiles=column(heading, 0.1, 0.1)))


def test_a_sheet_under_another_name_is_not_dropped(folder, tmp_path):
    dispatch.import_case(folder(), path := tmp_path / "case.xlsx")
    book = openpyxl.load_workbook(path)
    book.create_sheet("Capacitor banks").append(["b", 400])
    book.save(path)
    with pytest.raises(InputError, match="Did you mean controls"):
        dispatch.load_case(path)


def test_other_columns_and_files_are_harmless_and_every_result_names_them(folder, plan):
    clean = dispatch.load_case(folder())
    case = dispatch.load_case(
        folder(
            lines=column("Asset number,Length (km),Cable type,Note: old rating", "7,2,NA2X,9", "8,1,NA2X,9"),
            buses=column("X,Y,Customers,Owner", *["1,2,3,us"] * 3),
            contacts="who,phone\nAda,1\n",
            buses_old=FILES["buses.csv"],
        )
    )
    assert (case.lines, case.load_kw.tolist()) == (clean.lines, clean.load_kw.tolist())
    run = plan(case).folder
    notices = " ".join(json.loads((run / "result.json").read_text())["notices"])
    for text in (notices, (run / "report.html").read_text()):
        assert "the column asset_number is not used" in text
        assert "contacts.csv: is not used" in text


@pytest.mark.parametrize(
    "changes",
    [
        {"devices": swap("1500", "1,500")},
        {"devices": f"{DEVICES}\npv1,pv,c,1,500,660,1650,,,,,,\n"},
        {"devices": swap("1500,660,1650,,,,,,", "1,500,660,1650")},
        {"devices": swap("1500,660,1650,", "1,500,660,1650")},
        {"buses": "bus,p_kw,q_kvar,shunt_kvar\na,0,0\nb,1,500,200\nc,400,50\n"},
        {"buses": "bus,p_kw,q_kvar,shunt_kvar\na,0,0,\nb,1,000,200\nc,400,50,\n"},
        {"lines": "from_bus,to_bus,r_ohm,x_ohm,max_a\na,b,1,1,\nb,c,0,5,1,\n"},
    ],
)
def test_a_comma_inside_a_number_never_shifts_a_row(folder, changes):
    with pytest.raises(InputError, match=r"csv, row [23]: .*comma"):
        dispatch.load_case(folder(**changes))


@pytest.mark.parametrize(
    "save", [lambda t: re.sub(r"(?<=[\d,])\n", ",\n", t), lambda t: re.sub(",+\n", "\n", t)]
)
def test_commas_added_to_or_cut_from_the_ends_of_rows_change_nothing(folder, save):
    clean = dispatch.load_case(folder())
    assert dispatch.load_case(folder(devices=save)).devices == clean.devices


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"profiles": swap("0.8", "1.48")}, "row 2: pv is 1.48, but it is a share of p_max_kw"),
        ({"profiles": times(2, "pv")}, r"'pv \(%\)'"),
        ({"profiles": times(2, "load")}, r"'load \(%\)'"),
        ({"profiles": swap("load", "Load (%)")}, "1 means 100%"),
        ({"profiles": times(3, "price")}, "price_per_mwh"),
        ({"profiles": swap("price", "Price (EUR/MWh)")}, "price_per_kwh"),
        ({"devices": times(3, "cost_per_kwh")}, "cost_per_mwh"),
        ({"devices": times(-3, "p_max_kw", "q_max_kvar", "s_max_kva")}, "p_max_mw"),
        ({"buses": times(-3, "p_kw", "q_kvar")}, "p_mw and q_mvar"),
        ({"buses": times(3, "p_kw", "q_kvar")}, "p_w and q_var"),
        ({"case": swap("base_kv = 10", "base_kv = 400")}, "Write 0.4"),
    ],
)
def test_figures_that_cannot_be_right_are_refused_with_what_to_write(folder, changes, advice):
    with pytest.raises(InputError, match=advice):
        dispatch.load_case(folder(**changes))


@pytest.mark.parametrize("out", ["copy", "copy.xlsx"])
def test_prices_in_yen_open_once_their_heading_names_the_unit(folder, tmp_path, out):
    profiles = "time,load,pv,Price (JPY/kWh)\n11:00,0.5,0.8,25\n12:00,1,0.4,31\n"
    dispatch.import_case(folder(profiles=profiles, devices=f"{DEVICES}\n"), tmp_path / out)
    assert dispatch.load_case(tmp_path / out).profiles["price"].tolist() == [25, 31]


def test_cost_is_not_minimised_with_a_generator_whose_cost_is_not_given(folder, plan, tmp_path):
    case = dispatch.load_case(folder(devices=swap("0.16", "")))
    with pytest.raises(InputError, match="no cost_per_kwh for dg1"):
        plan(case)
    assert dispatch.run("Minimise losses", case=case, out=tmp_path / "other").status == "optimal"


@pytest.mark.parametrize(("wear", "delivered_kw"), [(0.1, 100), (0.15, 0)])
def test_a_batterys_cost_is_wear_on_what_it_delivers(folder, plan, wear, delivered_kw):
    """A cycle earns 0.20 − 0.07 a kWh, on lines that lose nothing."""
    lossless = swap(",1,1", ",0,1")
    result = plan(folder(lines=lossless, devices=f"{DEVICES}\nbess1,bess,c,100,0,,400,0,1,0.5,1,{wear}\n"))
    assert result.schedule.p_kw["bess1"] == pytest.approx([-delivered_kw, delivered_kw], abs=0.1)
    cost = 600 * 0.07 + 1200 * 0.2 - delivered_kw * (0.13 - wear)
    assert (result.objective, result.bound, objective_alone(result)) == pytest.approx([cost] * 3, abs=0.02)


def test_wear_is_never_negative(folder):
    with pytest.raises(InputError, match="row 2: cost_per_kwh"):
        dispatch.load_case(folder(devices=f"{DEVICES}\nbess1,bess,c,100,0,,400,0,1,0.5,1,-0.1\n"))


@pytest.fixture
def with_fixed_units(folder):
    return folder(
        devices=f"{DEVICES},profile,controllable,q_kvar\n"
        "roof,pv,c,500,200,,,,,,,,,0,-50\n"
        "chp,dg,b,300,,,,,,,,0.9,,no,100\n"
        "store,bess,c,-100,,,,,,,,0.3,cycle,0,\n"
        "dg1,dg,b,400,0,,,,,,,0.16,,,\n",
        profiles=column("cycle", 1, -0.5),
    )


@pytest.mark.parametrize("objective", ["cost", "curtailment", "voltage_deviation"])
def test_an_uncontrollable_device_injects_just_its_profile(with_fixed_units, plan, objective):
    result = plan(with_fixed_units, objective=objective, scale={"pv": 0.5})
    p_kw, q_kvar = result.schedule.p_kw, result.schedule.q_kvar
    assert [p_kw[name].tolist() for name in ("roof", "chp", "store")] == [[200, 100], [300, 300], [-100, 50]]
    assert [q_kvar[name].tolist() for name in ("roof", "chp", "store")] == [[-20, -10], [100, 100], [0, 0]]
    assert objective_alone(result) == pytest.approx(result.objective, 1e-3, 1e-6)


def test_a_rule_cannot_move_an_uncontrollable_device(with_fixed_units, plan):
    with pytest.raises(InputError, match="has no soc"):
        plan(with_fixed_units, rules=[{"quantity": "soc", "of": "store", "min": 0.5}])
    assert (
        plan(with_fixed_units, rules=[{"quantity": "p_kw", "of": "chp", "max": 200}]).status == "infeasible"
    )


@pytest.fixture
def net():
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20)
    pp.create_ext_grid(net, 0)
    pp.create_line_from_parameters(net, 0, 1, 2, 0.2, 0.12, 0, 0.4)
    pp.create_load(net, 1, 2, 0.5)
    pp.create_sgen(net, 1, 3.5, q_mvar=-0.4, name="CHP")
    pp.create_storage(net, 1, 0.3, 1, q_mvar=0.1, min_p_mw=-1, max_p_mw=1)
    return net


@pytest.mark.parametrize("out", ["case", "case.xlsx"])
def test_pandapowers_uncontrollable_units_keep_their_files_power(net, plan, tmp_path, out):
    dispatch.import_case(net, tmp_path / out)
    schedule = plan(tmp_path / out, objective="loss").schedule
    for name, kw, kvar in (("sgen0", 3500, -400), ("storage0", -300, -100)):
        assert ({*schedule.p_kw[name]}, {*schedule.q_kvar[name]}) == ({kw}, {kvar})
