"""Small inputs that were once got wrong. Expected values are pandapower 3.5.6's, or arithmetic."""

import json
from pathlib import Path

import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError

FAULTS = Path(__file__).with_name("faults")


@pytest.fixture
def plan(planned):
    return lambda name, **spec: planned(FAULTS / name, **spec)


def test_an_added_table_of_loads_counts(plan):
    assert plan("added-table").objective == pytest.approx(4944.44, abs=0.02)


def test_battery_wear_costs_money(plan):
    assert plan("battery-wear").objective > 4090.46


def test_a_day_of_23_hours(plan):
    assert plan("clock-change").objective == pytest.approx(230.00, abs=0.005)


@pytest.mark.parametrize(
    ("name", "message"),
    [("rating-column", "unknown column rating_a"), ("shifted-row", "write 1500"), ("pv-in-mw", "pv is 1.48")],
)
def test_a_table_that_would_be_misread_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        dispatch.load_case(FAULTS / name)


def test_an_inverter_that_can_only_absorb_does(plan):
    operation = plan("absorb-only-inverter.json", objective="curtailment")
    assert operation.objective < 0.1
    assert operation.schedule.q_kvar["sgen0"].min() == pytest.approx(-1000, rel=0.25)
    assert operation.schedule.q_kvar["sgen0"].max() <= 0


def test_a_quadratic_cost_stops_a_generator_at_the_grids_price(plan):
    kw = plan("quadratic-cost-free.json").schedule.p_kw["sgen0"]
    assert 240 < kw.min() < kw.max() < 244.5


def test_storage_that_may_not_charge_does_not(plan):
    assert plan("storage-no-charging.json").schedule.p_kw["storage0"].min() >= 0


def test_a_tight_band_holds_only_at_its_own_bus(plan):
    voltage = plan("one-bus-band.json", scale={"load": 2}).series["voltage"]
    assert voltage["3"].min() < 0.99 <= voltage["1"].min()


def test_a_reactive_range_that_leaves_out_0_is_kept(plan):
    kvar = plan("qmin-above-zero.m", objective="loss").schedule.q_kvar["gen2"]
    assert 200 <= kvar.min() < kvar.max() <= 600


def test_a_network_follows_its_own_day(plan):
    operation = plan("own-profiles.json")
    assert operation.flow.import_kw[operation.problem.times.index("06:00")] == pytest.approx(3542.0, abs=0.05)


def test_a_double_busbar_is_a_loop_like_any_other(tercet):
    figures = json.loads(tercet("dispatch", "check", FAULTS / "double-busbar.json", "--json")[1])
    assert figures["min_voltage"] == pytest.approx(0.987152, abs=5e-7)
    assert figures["import_kw"] == pytest.approx(3531.74, abs=0.005)
