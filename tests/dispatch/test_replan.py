"""Going on from an earlier run, and comparing two, on a 100 kW site."""

import tarfile
from pathlib import Path

import pytest

from tercet_core import InputError
from tercet_dispatch import compare, replan, run

pytestmark = pytest.mark.usefixtures("no_charts")

BATTERY = {"type": "bess", "p_max_kw": 50, "capacity_kwh": 100, "efficiency": 1}
BATTERY |= {"soc_min": 0, "soc_max": 1, "soc_init": 0.5}
DIESEL = {"type": "dg", "p_max_kw": 50, "cost_per_kwh": 0.2}
VAN = {"type": "ev", "p_max_kw": 10, "energy_kwh": 40, "arrive": "22:00", "depart": "06:00"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cheapest(case, **spec):
    return run(spec={"objective": "cost"} | spec, case=case)


def about(value):
    return pytest.approx(value, abs=0.05)


def test_a_measured_level_costs_what_is_missing_and_the_comparison_says_so(site, tercet):
    first = cheapest(site(BATTERY, price=[0.1, 0.5, 0.3]))
    words = "--at", "1 am", "--set", "bess1.soc_init=70%", "--out", "second"
    assert tercet("dispatch", "replan", first.folder, *words)[0] == 0
    planned = 50 * 0.5 + 100 * 0.3
    assert compare(first, "second").figures["Cost"] == about((planned, planned + 30 * 0.3))
    status, out, _ = tercet("dispatch", "compare", first.folder, "second")
    assert status == 0
    assert "the 2 steps that both plan, from 01:00" in out
    assert "bess1 changes its kW in 1 of 2 steps, most at 02:00: from 0 to -30" in out


def test_a_demand_charge_is_not_paid_twice(site):
    first = cheapest(site(load=[2, 1, 2.5], settings="demand_charge = 10\n"))
    second = replan(first, at="01:00")
    assert second.objective == about(350 * 0.1 + 50 * 10)
    assert compare(first, second).figures["Cost"] == about((535, 535))


def test_a_generator_finishes_its_minimum_run_and_pays_no_second_start(site):
    stops = {"p_min_kw": 20, "min_up_h": 3, "start_cost": 1}
    first = cheapest(site(DIESEL | stops, price=[0.9, 0.1, 0.1, 0.1]))
    third = replan(replan(first, at="01:00"), at="02:00")
    assert third.schedule.on["dg1"].tolist() == [True, False]
    assert third.objective == about(180 * 0.1 + 20 * 0.2)


def test_an_energy_budget_counts_what_has_been_used(site):
    budget = {"quantity": "p_kw", "of": "dg", "take": "energy", "max": 120}
    first = cheapest(site(DIESEL, price=[0.6, 0.5, 0.4, 0.3]), rules=[budget])
    assert replan(replan(first, at="01:00"), at="02:00").schedule.p_kw["dg1"] == about([20, 0])


def test_a_limit_on_change_holds_into_the_first_new_step(site):
    ramp = {"quantity": "import_kw", "take": "change", "min": -20}
    first = cheapest(site(DIESEL, price=[0.01, 0.21, 0.21]), rules=[ramp])
    assert replan(first, at="01:00").operation.flow.import_kw == about([80, 60])


def test_a_vehicle_draws_the_rest_of_its_stay_and_its_share_of_the_next(site):
    case = site(VAN, price=[0.1 + hour / 1000 for hour in range(48)])
    p_kw = replan(cheapest(case), at="day 2 01:00").schedule.p_kw["ev1"]
    assert (-p_kw[:5].sum(), -p_kw[5:].sum()) == about((40 - 30, 40 * 2 / 8))


def test_one_day_of_several_is_owed_no_energy_twice(site):
    first = cheapest(site(VAN, price=[0.1 + hour / 1000 for hour in range(48)]), days=[2, 2])
    assert replan(first, at="01:00").schedule.p_kw["ev1"].sum() == about(first.schedule.p_kw["ev1"][1:].sum())


def test_what_is_given_for_a_type_holds_throughout_for_a_unit_with_a_timed_change(site):
    first = cheapest(
        site(DIESEL, price=[0.5] * 3), set={"dg1": {"p_max_kw": 10, "window": ["02:00", "03:00"]}}
    )
    assert replan(first, at="01:00", set={"dg": {"p_max_kw": 30}}).schedule.p_kw["dg1"] == about([30, 10])


def test_a_tap_keeps_its_position_and_its_count_of_operations(site):
    folder = site(price=[0.1] * 3).folder
    header = "name,type,bus,position_min,position_max,step_percent,max_operations"
    (folder / "controls.csv").write_text(f"{header}\noltc,tap,0,-4,4,1,2\n")
    first = cheapest(folder, rules=[{"quantity": "voltage", "min": 1.015}])
    carried = replan(first, at="01:00").reading.spec.set["oltc"][0].values
    assert carried == {"position_init": 2, "operations_init": 2}


def test_what_cannot_be_gone_on_from_is_refused(site, harbour):
    times = [f"2026-10-25T0{hour}:00+0{offset}:00" for hour, offset in ((1, 2), (2, 2), (2, 1), (3, 1))]
    first = cheapest(site(BATTERY, times=times))
    for given, complaint in (
        ({"at": "01:30"}, "no later step of the plan starts at 01:30"),
        ({"at": "02:00+01:00"}, "02:00 comes twice"),
        ({"at": "03:00", "set": {"bess1": {"soc_init": 40}}}, "bess1: soc_init is 40"),
        ({"at": "03:00", "case": harbour}, "has no bess1"),
    ):
        with pytest.raises(InputError, match=complaint):
            replan(first, **given)


def test_a_run_of_the_first_release_can_be_compared():
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0/dispatch.tar.xz") as stored:
        stored.extractall(filter="data")
    then, now = compare("dispatch", run(spec="dispatch/spec.json", case="railway")).figures[
        "Line losses (kWh)"
    ]
    assert now == pytest.approx(then, rel=1e-3)
