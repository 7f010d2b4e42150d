"""Days of a network's own profiles, as SimBench keeps them."""

import copy
import json

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

HOURS = pd.date_range("2016-03-26", "2016-10-31", freq="h", tz="Europe/Berlin")
PEAK = HOURS.get_loc("2016-06-07 19:00+02:00")
SHARE = np.where(np.arange(len(HOURS)) == PEAK, 1, HOURS.day / 100)


@pytest.fixture(scope="module")
def year():
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20)
    pp.create_ext_grid(net, 0)
    pp.create_line_from_parameters(net, 0, 1, 2, 0.2, 0.12, 0, 0.4)
    pp.create_load(net, 1, 2, 0.5, profile="G1")
    pp.create_sgen(net, 1, 3.5, profile="BM 1")
    pp.create_storage(net, 1, 0.3, 1, profile="S")
    time = HOURS.strftime("%d.%m.%Y %H:%M")
    net["profiles"] = {
        "load": pd.DataFrame({"time": time, "G1_pload": SHARE, "G1_qload": -SHARE / 2}),
        "renewables": pd.DataFrame({"time": time, "BM 1": HOURS.month / 10}),
        "powerplants": pd.DataFrame(),
        "storage": pd.DataFrame({"time": time, "S": -1.0}),
    }
    return net


@pytest.fixture
def saved(year, tmp_path):
    pp.to_json(year, tmp_path / "net.json")
    return tmp_path / "net.json"


def test_without_a_date_the_day_is_that_of_the_highest_load_and_only_the_price_is_made_up(saved):
    case = dispatch.load_case(saved)
    assert "own profiles for 2016-06-07, the day of their highest load" in " ".join(case.notices)
    assert case.caveats == ("Made-up starter figures are in use for the price.",)


@pytest.mark.parametrize(("date", "steps"), [("2016-03-27", 23), ("2016-10-30", 25), ("2016-05-04", 24)])
def test_loads_and_units_follow_the_chosen_day_through_a_change_of_the_clocks(year, planned, date, steps):
    case = dispatch.load_case(year, date=date)
    operation, (month, day) = planned(case, window=["00:00", "05:00"]), map(int, date.split("-")[1:])
    assert len({*case.times}) == steps
    assert operation.problem.load_kva[1] == pytest.approx([day * (20 - 2.5j)] * (steps - 19))
    assert operation.flow.import_kw - operation.flow.loss_kw == pytest.approx(day * 20 - month * 350 - 300)


def test_dates_in_a_file_may_be_timestamps(year, tmp_path):
    net = copy.deepcopy(year)
    for table in ("load", "renewables", "storage"):
        net.profiles[table]["time"] = HOURS.tz_localize(None)
    pp.to_json(net, tmp_path / "net.json")
    for source in (net, tmp_path / "net.json"):
        assert dispatch.load_case(source, date="2016-10-30").times[2:4] == ("02:00+02:00", "02:00+01:00")


def test_a_replan_finds_the_day_of_its_run(saved, tercet, tmp_path, no_charts):
    (tmp_path / "spec.json").write_text('{"objective": "cost", "window": ["10:00", "12:00"]}')
    given = "--spec", "spec.json", "--case", saved, "--date", "2016-05-04"
    assert tercet("dispatch", "run", *given, "--out", "first")[0] == 0
    assert dispatch.replan("first", at="11:00", out="second").operation.problem.total_load_kw == [80]
    assert json.loads((tmp_path / "second" / "run.json").read_text())["config"]["date"] == "2016-05-04"
    assert (tmp_path / "first/pandapower/load.q_mvar.csv").read_text().split() == [
        "time_step,0",
        "0,-0.01",
        "1,-0.01",
    ]


def test_a_case_names_its_date_beside_its_network_and_an_import_keeps_that_day(saved, tercet, tmp_path):
    (tmp_path / "case.toml").write_text('format = 3\nname = "may"\nnetwork = "net.json"\ndate = 2016-05-04\n')
    (tmp_path / "devices.csv").write_text("name,type,bus,p_max_kw\nroof,pv,1,100\n")
    case = dispatch.load_case(tmp_path)
    assert str(case.first_day) == "2016-05-04"
    assert case.caveats == ("Made-up starter figures are in use for the price, the pv profile.",)
    assert tercet("dispatch", "import", tmp_path, "--date", "2016-10-30", "--out", "own")[0] == 0
    own = dispatch.load_case("own")
    assert (str(own.first_day), len(own.times), own.owner) == ("2016-10-30", 25, None)


@pytest.mark.parametrize(
    ("date", "message"),
    [("2017-01-01", "run from 2016-03-26 to 2016-10-31, without 2017-01-01"), ("4 May", "valid date")],
)
def test_a_date_that_the_profiles_lack_is_refused(year, date, message):
    with pytest.raises(InputError, match=message):
        dispatch.load_case(year, date=date)


def test_a_date_is_refused_where_it_would_choose_nothing():
    with pytest.raises(InputError, match="follows none"):
        dispatch.load_case("valley", date="2016-05-04")


@pytest.mark.parametrize(
    ("column", "message"),
    [("G1_pload", "load at 2016-03-26T05:00: G1_pload is 'n/a'"), ("time", "'n/a' is no time")],
)
def test_a_bad_cell_of_the_profiles_is_named(year, column, message):
    net = copy.deepcopy(year)
    net.profiles["load"][column] = net.profiles["load"][column].astype(object).mask(HOURS[5] == HOURS, "n/a")
    with pytest.raises(InputError, match=message):
        dispatch.load_case(net)
