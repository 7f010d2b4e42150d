"""What a spec changes in its case: columns, forecasts, switches, an island, and room for error."""

import math

import pytest

from tercet_core import InputError
from tercet_dispatch import load_case
from tercet_dispatch.verify import load_margins

DIESEL = {"type": "dg", "p_max_kw": 150, "q_max_kvar": 50, "cost_per_kwh": 0.2}
SECOND_HOUR = {"window": ["01:00", "02:00"]}


@pytest.fixture(scope="module")
def depot():
    return load_case("depot")


def test_a_name_outranks_its_type_and_a_window_outranks_both(site, planned):
    case = site(DIESEL, DIESEL | {"name": "dg2"}, price=[0.3, 0.3])
    changes = {"dg1": {"p_max_kw": 30}, "dg": [{"p_max_kw": 20}, {"p_max_kw": 5} | SECOND_HOUR]}
    p_kw = planned(case, set=changes).schedule.p_kw
    assert [*p_kw["dg1"], *p_kw["dg2"]] == pytest.approx([30, 5, 20, 5], abs=0.01)


@pytest.mark.parametrize(
    ("change", "cost"),
    [
        ({"factor": 1.5}, 25),
        ({"forecast": "price", "factor": 3}, 40),
        ({"bus": "1", "factor": 0.5, "add_kw": 20}, 17),
    ],
)
def test_an_adjustment_holds_in_its_window_alone(site, planned, change, cost):
    operation = planned(site(price=[0.1, 0.1]), adjust=[change | SECOND_HOUR])
    assert operation.objective == pytest.approx(cost, abs=0.01)


def test_load_moves_to_a_tie_while_its_line_is_out(depot, planned):
    work = {"window": ["09:00", "15:00"]}
    operation = planned(depot, set={"6-26": {"closed": 0} | work, "29-25": {"closed": 1} | work})
    is_out = [9 <= hour < 15 for hour in range(24)]
    assert (operation.series["current_a"]["6-26"] == 0).tolist() == is_out
    assert (operation.series["current_a"]["25-29"] > 0).tolist() == is_out


def test_an_island_is_carried_by_its_own_devices(site, planned):
    operation = planned(site(DIESEL, price=[0.1, 0.1]), island={"formed_by": "dg1"} | SECOND_HOUR)
    assert operation.flow.import_kw == pytest.approx([100, 0], abs=0.02)
    assert operation.objective == pytest.approx(10 + 20, abs=0.01)


def test_an_island_that_cannot_be_carried_says_what_it_lacks(site, planned):
    (remedy,) = planned(site(DIESEL, load=[1, 2]), island={"formed_by": "dg1"} | SECOND_HOUR).remedies
    assert "It lacks 50 kW" in str(remedy)


def test_a_limit_holds_at_the_extreme_of_the_forecast_error(site, planned):
    case = site(DIESEL, {"type": "pv", "p_max_kw": 20}, pv=[1])
    spec = {"rules": [{"quantity": "import_kw", "max": 60}], "forecast_error": {"load": 0.1, "pv": 0.5}}
    operation = planned(case, **spec)
    assert operation.schedule.p_kw["dg1"] == pytest.approx([110 - 10 - 60], abs=0.02)
    assert load_margins(operation)[1].share == pytest.approx(0.2, abs=0.002)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"bes1": {"soc_init": 0.4}}, "no device, line or control 'bes1'. Did you mean 'bess1'"),
        ({"bess1": {"soc_init": 40}}, "bess1: soc_init is 40, but must be from 0 to 1"),
        ({"bess1": {"soc_init": 0.4} | SECOND_HOUR}, "bess1: soc_init holds for the whole plan"),
        ({"bess1": {"p_max_kw": True}}, "bess1: p_max_kw cannot be true or false"),
        ({"case": {"demand_charge": math.nan}}, "demand_charge needs one number"),
        ({"6-26": {"closed": 0} | SECOND_HOUR}, "at 01:00, set, 6-26: bus 26 is on an island"),
    ],
)
def test_a_bad_change_is_refused_with_its_place(depot, planned, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        planned(depot, set=changes)
