"""Each kind of device and each part of the bill, on a 100 kW site where the optimum is arithmetic."""

from datetime import time, timedelta

import openpyxl
import pytest

from tercet_core import InputError
from tercet_dispatch import import_case, load_case

BATTERY = {"type": "bess", "p_max_kw": 100, "capacity_kwh": 100, "efficiency": 1}
BATTERY |= {"soc_min": 0, "soc_max": 1, "soc_init": 0.5}
DIESEL = {"type": "dg", "p_max_kw": 100, "cost_per_kwh": 0.2}
VAN = {"type": "ev", "p_max_kw": 50, "energy_kwh": 60, "arrive": "01:00", "depart": "04:00"}


def about(value):
    return pytest.approx(value, abs=0.05)


def test_export_earns_its_own_price(site, planned):
    case = site({"type": "pv", "p_max_kw": 300}, pv=[0, 1], price=[0.3, 0.3], export_price=[0.05, 0.05])
    assert planned(case).objective == about(100 * 0.3 - 200 * 0.05)


@pytest.mark.parametrize(("so_far", "charged_kw"), [(0, 150), (120, 30), (400, 0)])
def test_a_demand_charge_is_paid_above_the_peak_so_far(site, planned, so_far, charged_kw):
    case = site(BATTERY, load=[1, 2], settings=f"demand_charge = 10\npeak_so_far_kw = {so_far}\n")
    assert planned(case).objective == about(300 * 0.1 + 10 * charged_kw)


@pytest.mark.parametrize(("wear", "cost"), [(0.05, 40 - 50 * 0.15), (0.25, 40)])
def test_a_battery_cycles_only_where_the_spread_pays_for_its_wear(site, planned, wear, cost):
    assert planned(site(BATTERY | {"cost_per_kwh": wear}, price=[0.1, 0.3])).objective == about(cost)


def test_a_battery_that_starts_at_88_percent_may_end_at_50(site, planned):
    case = site(BATTERY | {"soc_init": 0.88, "soc_final": 0.5}, price=[0.1, 0.1])
    operation = planned(case)
    assert operation.series["soc"]["bess1"][-1] == pytest.approx(0.5, abs=1e-4)
    assert operation.objective == about((200 - 38) * 0.1)


def test_a_battery_that_must_end_as_full_as_it_starts_is_blamed_before_the_users_limit(site, planned):
    case = site(BATTERY | {"soc_init": 0.88}, price=[0.1, 0.1])
    first = planned(case, rules=[{"quantity": "soc", "take": "last", "max": 0.5}]).remedies[0]
    assert (first.limit.says, first.limit.column) == ("bess1 ends no emptier than it starts", "soc_final")
    assert first.nearest == pytest.approx(0.5, abs=1e-3)


def test_charge_and_discharge_have_limits_of_their_own(site, planned):
    case = site(BATTERY | {"charge_max_kw": 10, "discharge_max_kw": 15}, price=[0.1, 0.11, 0.5])
    assert planned(case).schedule.p_kw["bess1"] == about([-10, -5, 15])


def test_reactive_limits_may_be_unequal(site, planned):
    case = site({"type": "svc", "q_min_kvar": -20, "q_max_kvar": 80}, price=[0.1])
    (remedy,) = planned(case, rules=[{"quantity": "import_kvar", "min": 50}]).remedies
    assert remedy.nearest == 20


@pytest.mark.parametrize(
    ("curve", "kw"),
    [
        ({"cost_per_kw2h": 0.001}, (0.3 - 0.2) / (2 * 0.001)),
        ({"cost_tiers": "0.25 above 20; 0.4 above 70"}, 70),
    ],
)
def test_a_generator_runs_up_to_where_a_further_kwh_costs_the_price(site, planned, curve, kw):
    assert planned(site(DIESEL | curve, price=[0.3])).schedule.p_kw["dg1"] == about([kw])


@pytest.mark.parametrize(
    ("columns", "running", "cost"),
    [
        ({"start_cost": 5, "no_load_cost": 2}, [0, 1, 0, 0], 35 + 20 + 5 + 2),
        ({"start_cost": 31}, [0, 0, 0, 0], 35 + 50),
        ({"min_up_h": 2}, [0, 1, 1, 0], 35 + 20 + 40 * (0.2 - 0.15)),
        ({"min_down_h": 3, "hours_init": 1}, [0, 0, 0, 0], 35 + 50),
    ],
)
def test_a_generator_starts_only_where_that_pays_and_is_allowed(site, planned, columns, running, cost):
    operation = planned(site(DIESEL | {"p_min_kw": 40} | columns, price=[0.1, 0.5, 0.15, 0.1]))
    assert operation.schedule.on["dg1"].tolist() == running
    assert operation.objective == about(cost)


def test_a_generator_that_gives_kvar_is_on_and_pays_for_it(site, planned):
    case = site(DIESEL | {"q_max_kvar": 50, "no_load_cost": 3}, price=[0.1, 0.1])
    operation = planned(case, rules=[{"quantity": "import_kvar", "max": -20, "window": ["01:00", "02:00"]}])
    assert operation.schedule.on["dg1"].tolist() == [False, True]
    assert operation.objective == about(20 + 3)


@pytest.mark.parametrize(
    ("objective", "kw"),
    [("emissions", 100), ({"cost": 1, "emissions": 0.1}, 0), ({"cost": 1, "emissions": 0.5}, 100)],
)
def test_a_cleaner_generator_runs_once_emissions_weigh_enough(site, planned, objective, kw):
    case = site(DIESEL | {"co2_kg_per_kwh": 0.4}, price=[0.1], settings="co2_kg_per_kwh = 0.8\n")
    assert planned(case, objective=objective).schedule.p_kw["dg1"] == about([kw])


def test_a_lower_priority_takes_what_the_higher_leaves(site, planned):
    case = site(DIESEL, load=[1, 2], price=[0.1, 0.1])
    figures = planned(case, objective=["peak_import", "cost"]).objectives
    assert (figures["peak_import"], figures["cost"]) == pytest.approx((100, 200 * 0.1 + 100 * 0.2), abs=0.1)


def test_a_vehicle_charges_in_the_cheapest_steps_of_its_stay(site, planned):
    operation = planned(site(VAN, price=[0.01, 0.3, 0.1, 0.2, 0.01]))
    assert operation.schedule.p_kw["ev1"] == about([0, 0, -50, -10, 0])


def test_a_vehicle_draws_in_the_steps_that_start_during_its_stay(site, planned):
    case = site(VAN | {"arrive": "00:30", "depart": "03:30"}, price=[0.01, 0.3, 0.1, 0.01, 0.01])
    assert planned(case).schedule.p_kw["ev1"] == about([0, 0, -10, -50, 0])


def test_a_stay_that_holds_no_step_is_refused(site, planned):
    with pytest.raises(InputError, match="device ev1: no step of 60 minutes starts"):
        planned(site(VAN | {"arrive": "01:10", "depart": "01:40"}, price=[0.1] * 24))


def test_a_vehicle_lends_what_it_may_and_draws_it_again_with_the_losses(site, planned):
    lends = {"energy_kwh": 10, "discharge_max_kw": 50, "lend_kwh": 20, "efficiency": 0.9}
    operation = planned(site(VAN | lends, price=[0.1, 0.5, 0.1, 0.2]))
    assert operation.schedule.p_kw["ev1"] == about([0, 20 * 0.9**2, -30, 0])


@pytest.mark.parametrize(
    ("hours", "spec", "kwh"),
    [
        (24, {}, 80),
        (24, {"window": ["12:00", "24:00"]}, 80),
        (48, {}, 160),
        (48, {"days": [2, 2], "window": ["12:00", "24:00"]}, 20),
    ],
)
def test_only_over_several_days_does_a_stay_that_is_cut_short_draw_in_proportion(
    site, planned, hours, spec, kwh
):
    case = site(VAN | {"energy_kwh": 80, "arrive": "22:00", "depart": "06:00"}, price=[0.1] * hours)
    assert -planned(case, **spec).schedule.p_kw["ev1"].sum() == about(kwh)


def test_a_flexible_load_keeps_its_minimum_and_its_power_factor(site, planned):
    pump = {"type": "flex", "p_max_kw": 50, "p_min_kw": 10, "energy_kwh": 40, "power_factor": 0.8}
    schedule = planned(site(pump, price=[0.3, 0.1])).schedule
    assert [*schedule.p_kw["flex1"], *schedule.q_kvar["flex1"]] == about([-10, -30, -7.5, -22.5])


@pytest.mark.parametrize("objective", ["cost", "loss"])
def test_no_more_load_is_shed_than_a_limit_needs(site, planned, objective):
    case = site({"type": "shed", "p_max_kw": 80, "cost_per_kwh": 2}, load=[0.5, 1])
    operation = planned(case, objective=objective, rules=[{"quantity": "import_kw", "max": 70}])
    assert operation.schedule.p_kw["shed1"] == about([0, 30])


@pytest.mark.parametrize(
    ("day", "hours", "cost"),
    [
        ("2026-03-29", [(0, 1), (1, 1), *((hour, 2) for hour in range(3, 24))], 230.00),
        ("2026-10-25", [(0, 2), (1, 2), (2, 2), *((hour, 1) for hour in range(2, 24))], 250.00),
    ],
)
def test_a_day_on_which_the_clocks_change_costs_its_own_hours(site, planned, day, hours, cost):
    case = site({"type": "pv", "p_max_kw": 50}, times=[f"{day}T{h:02}:00:00+0{by}:00" for h, by in hours])
    assert round(planned(case).objective, 2) == cost
    assert len(set(case.times)) == len(hours)


@pytest.mark.parametrize(
    ("device", "complaint"),
    [
        (VAN | {"arrive": "25:00"}, "arrive '25:00' is not a time of day"),
        (VAN | {"depart": ""}, "depart is empty"),
        (VAN | {"start_cost": 5}, "start_cost is for dg"),
        (DIESEL | {"cost_tiers": "0.1 above 50"}, "cost_tiers must rise"),
        (BATTERY | {"soc_final": 50}, "soc_final is 50, but must be from 0 to 1"),
        ({"type": "shed", "p_max_kw": 10}, "cost_per_kwh is empty"),
    ],
)
def test_a_bad_device_is_refused_with_its_row_and_column(site, device, complaint):
    with pytest.raises(InputError, match=rf"devices\.csv, row 2: {complaint}"):
        site(device)


def test_every_column_and_setting_survives_a_workbook_and_a_folder(site, tmp_path):
    stops = {"on_init": "yes", "hours_init": 1, "start_cost": 0, "cost_tiers": "0.3 above 50; 0.4 above 80"}
    settings = 'demand_charge = 9\npeak_so_far_kw = 0\ncurrency = "EUR"\nco2_kg_per_kwh = 0.3\n'
    devices = DIESEL | stops, VAN | {"depart": "6 pm"}, BATTERY | {"soc_final": "20%"}
    case = site(*devices, settings=settings, export_price=[0.04, -0.01])
    import_case(case.folder, tmp_path / "case.xlsx")
    import_case(tmp_path / "case.xlsx", tmp_path / "again")
    again = load_case(tmp_path / "again")
    assert again.devices == case.devices
    assert (again.demand_charge, again.peak_so_far_kw, again.currency) == (9, 0, "EUR")
    assert (again.co2_kg_per_kwh, again.profiles["export_price"].tolist()) == (0.3, [0.04, -0.01])


def test_a_stay_may_be_given_in_excels_time_cells(site, tmp_path):
    import_case(site(VAN).folder, path := tmp_path / "case.xlsx")
    book = openpyxl.load_workbook(path)
    cells = {heading.value: cell for heading, cell in zip(*book["devices"][1:2], strict=True)}
    cells["arrive"].value, cells["arrive"].number_format = time(21, 30), "h:mm AM/PM"
    cells["depart"].value, cells["depart"].number_format = timedelta(hours=24), "[h]:mm"
    book.save(path)
    assert load_case(path).devices[0].window == ("21:30", "24:00")
