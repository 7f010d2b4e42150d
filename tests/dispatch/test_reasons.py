import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError
from tercet_dispatch.case import Control

DIESEL = {"type": "dg", "p_max_kw": 60, "cost_per_kwh": 0.2}
STORE = {
    "type": "bess",
    "p_max_kw": 50,
    "capacity_kwh": 40,
    "soc_min": 0,
    "soc_max": 1,
    "soc_init": 0,
    "efficiency": 0.9,
}
EVENING = {"window": ["18:00", "20:00"]}


def rule(quantity, **more):
    return {"quantity": quantity, **more}


@pytest.fixture
def run(no_charts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda case, **spec: dispatch.run(spec={"objective": "cost"} | spec, case=case)


def asked(result, question):
    (reason,) = dispatch.why(result, question).reasons
    return reason


def shares(reason):
    """By the first two words of each cause, or "limit"."""
    found = reason.worths[0].shares.items()
    return {"limit" if cause[0] == '"' else " ".join(cause.split()[:2]): round(x, 3) for cause, x in found}


def test_a_cap_on_import_is_why_a_dear_generator_runs(site, run, tercet):
    """It must make 30 kW at 0.20 in place of import at 0.10, so the cap costs 0.10 for each kWh."""
    result = run(site(DIESEL, price=[0.1, 0.3]), rules=[rule("import_kw", max=70)])
    answer = dispatch.why(result, "why is dg1 running at 00:30?")
    (reason,), (price,) = answer.reasons, answer.prices
    assert reason.does == "dg1 is running at 00:00: 30 kW."
    assert shares(reason) == {"energy at": 0.1, "its own": -0.2, "limit": 0.1}
    assert (price.where, price.by, price.saves) == (
        "at 00:00",
        "0.1 kW higher",
        pytest.approx(0.01, rel=1e-3),
    )
    assert reason.otherwise[0].extra is None
    assert "no schedule exists" in str(answer)
    assert "nearest limit that can be met is 10" in str(answer)
    assert tercet("dispatch", "why", result.folder, "why is dg1 running at 00:30?")[:2] == (0, f"{answer}\n")


def test_a_generator_that_pays_is_at_its_limit_and_a_false_premise_is_said(site, run):
    result = run(site(DIESEL, price=[0.1, 0.3, 0.3, 0.1]))
    reason = asked(result, "why is the generator running")
    assert reason.times == ("01:00", "02:00")
    assert "at its limit, 60 kW" in reason.worths[0].verdict
    assert reason.otherwise[0].extra == pytest.approx(2 * 60 * (0.3 - 0.2), abs=0.01)
    reason = asked(result, "why is dg1 running at 3 am?")
    assert (reason.premise_holds, reason.does) == (False, "dg1 is not running then. It is off at 03:00.")
    assert reason.worths[0].net == pytest.approx(0.1 - 0.2, abs=1e-4)
    assert asked(result, "why isn't dg1 running at 3 am?").premise_holds
    assert asked(result, "why is dg1 off from 1:00 am to 3:00 am").does.startswith("dg1 is not off then.")


def test_a_start_that_costs_more_than_it_saves_keeps_a_generator_off(site, run):
    reason = asked(run(site(DIESEL | {"start_cost": 10}, price=[0.1, 0.3])), "why is dg1 off at 01:00")
    assert reason.worths[0].net == pytest.approx(0.1, abs=1e-4)
    assert reason.otherwise[0].extra == pytest.approx(10 - 60 * 0.1, abs=0.01)


def test_a_limit_on_running_hours_is_priced_by_planning_again(site, run):
    result = run(site(DIESEL, price=[0.3, 0.4]), rules=[rule("on", of="dg1", take="hours", max=1)])
    (price,) = dispatch.why(result).prices
    assert (price.by, price.saves) == ("1 h higher", pytest.approx(60 * 0.1, abs=0.01))


def test_stored_energy_is_worth_what_it_cost_and_an_idle_battery_gains_neither_way(site, run):
    """It fills in the first hour, below its power, so a kWh drawn is worth just what it costs."""
    result = run(site(STORE, price=[0.1, 0.12, 0.3]))
    assert shares(asked(result, "why is the battery charging?")) == {"energy at": -0.1, "its stored": 0.1}
    out, into = asked(result, "why is bess1 idle?").worths
    assert max(out.net, into.net) < 1e-3
    assert [price.saves for price in dispatch.why(result).prices if "100%" in price.limit] == [None]


def test_curtailment_and_shedding_are_traced_to_their_limits(site, run):
    case = site(
        {"type": "pv", "p_max_kw": 150}, {"type": "shed", "p_max_kw": 50, "cost_per_kwh": 2}, pv=[1, 0]
    )
    result = run(case, rules=[rule("import_kw", min=0, max=80)])
    curtailed, shed = asked(result, "why is pv1 curtailed"), asked(result, "why is shed1 shedding")
    assert (curtailed.times, shares(curtailed)) == (("00:00",), {"energy at": 0.1, "limit": -0.1})
    assert (shed.times, shares(shed)) == (("01:00",), {"energy at": 0.1, "its own": -2, "limit": 1.9})
    assert asked(result, "why is pv1 not running at 01:00").does.endswith("Its forecast is 0 then.")


def test_a_vehicle_charges_when_that_is_cheapest(site, run):
    van = {"type": "ev", "p_max_kw": 10, "energy_kwh": 15, "arrive": "00:00", "depart": "02:00"}
    result = run(site(van, price=[0.1, 0.3, 0.05]))
    assert shares(asked(result, "why is ev1 charging at 00:00")) == {"energy at": -0.1, "what it": 0.3}
    assert asked(result, "why is ev1 not charging at 02:00").does.endswith("outside its hours.")


def test_the_peak_takes_its_share_and_cost_decides_where_it_does_not(site, run):
    case = site(DIESEL, settings="demand_charge = 1\n", load=[2, 1], price=[0.1, 0.1])
    assert shares(asked(run(case), "dg1")) == {"energy at": 0.1, "the peak": 1, "its own": -0.2}
    result = run(case, objective="peak_import")
    assert shares(asked(result, "dg1 at 00:00")) == {"the peak": 1}
    assert asked(result, "dg1 at 01:00").worths[0].objective == "cost, with no more peak import"


@pytest.mark.parametrize(
    ("case", "spec", "limit", "moved"),
    [
        ("valley", EVENING, rule("import_kw", max=2900), {"max": 2910}),
        ("valley", EVENING | {"scale": {"price": 0.5}}, rule("voltage", min=0.965), {"min": 0.964}),
        ("valley", EVENING | {"objective": "loss"}, rule("p_kw", of="dg", total=True, max=500), {"max": 510}),
        (
            "valley",
            EVENING | {"objective": "voltage_deviation"},
            rule("q_kvar", of="svc1", max=100),
            {"max": 110},
        ),
        (
            "valley",
            EVENING | {"objective": "peak_import"},
            rule("p_kw", of="dg1", take="energy", max=300),
            {"max": 310},
        ),
        (
            "valley",
            EVENING
            | {"set": {"18-33": {"closed": 1}}, "scale": {"price": 0.5}, "forecast_error": {"load": 0.03}},
            rule("current_a", of="1-2", max=165),
            {"max": 166},
        ),
        (
            "hillside",
            EVENING
            | {
                "max_operations": {"tap": 0, "capacitor": 0},
                "set": {"case": {"voltage_min": 0.8}, "store": {"soc_final": 0.1}},
            },
            rule("discharge_kw", of="store", max=20),
            {"max": 21},
        ),
    ],
    ids=["import", "voltage", "losses", "deviation", "peak", "meshed", "opendss"],
)
def test_a_price_is_what_planning_again_with_the_limit_moved_saves(run, case, spec, limit, moved):
    result, eased = (run(case, **spec, rules=[each]) for each in (limit, limit | moved))
    says = result.operation.problem.limits[0].says
    (price,) = (price for price in dispatch.why(result.folder).prices if price.limit == says)
    saved = result.objective - eased.objective
    assert 0.999 * saved <= price.saves <= 1.15 * saved  # a slope: the saving flattens as the limit gives


def test_a_kw_is_worth_what_planning_again_with_one_more_saves(run):
    spec = EVENING | {"rules": [rule("voltage", min=0.972)], "scale": {"price": 0.5}}
    held = [{"dg1": {"p_max_kw": kw, "window": ["19:00", "19:15"]}} for kw in (50, 52)]
    result, more = (run("valley", **spec, set=each) for each in held)
    worth = asked(result, "dg1 at 19:00").worths[0]
    assert any("voltage" in cause for cause in worth.shares)
    assert worth.net == pytest.approx((result.objective - more.objective) / (2 * 0.25), rel=0.03)


def test_a_tap_stands_as_high_as_the_band_allows(valley, run):
    """A higher voltage lowers losses, and position 4 puts the source at 1.05 p.u."""
    case = replace(valley, controls=(Control("oltc", "tap", "1", 0.0125, -8, 8),))
    reason = asked(run(case, **EVENING, objective="loss"), "why is the tap changer so high?")
    assert reason.does == "oltc stands at position 4 from 18:00 to 20:00."
    higher, lower = reason.otherwise
    assert (higher.extra, "1.05 p.u." in higher.says) == (None, True)
    held = run(case, **EVENING, objective="loss", set={"oltc": {"position_init": 3, "max_operations": 0}})
    best = run(case, **EVENING, objective="loss")
    assert lower.extra == pytest.approx(held.objective - best.objective, rel=0.01)


def test_kvar_and_controls_that_the_plan_does_not_set(run):
    result = run("hillside", **EVENING)
    assert asked(result, "why is reg_a there").does.endswith("Its own controller puts it there.")
    assert "where their own controllers put them" in dispatch.why(result).notes[0]
    result = run("valley", **EVENING, unavailable=["dg2"])
    assert asked(result, "why is dg2 off").does.endswith("It is out of service.")
    reason = asked(result, "why is the SVC absorbing?")
    assert reason.does.startswith("svc1 is not absorbing at any time. It is giving kvar")
    assert reason.otherwise[0].says.startswith("With svc1 at 0 kvar")


def test_days_are_told_apart(site, run):
    result = run(site(DIESEL, price=[0.3] * 24 + [0.1] * 24))
    assert asked(result, "why is dg1 running at 19:00").times == ("day 1 19:00",)
    assert not asked(result, "why is dg1 running on day 2 at 19:00").premise_holds


@pytest.mark.parametrize(("release", "question"), [("0.1.0", "dg1"), ("case-3-spec-2", "dg2 at 19:00")])
def test_released_runs_are_explained(tercet, release, question):
    with tarfile.open(Path(__file__).parents[1] / "released" / release / "dispatch.tar.xz") as stored:
        stored.extractall(filter="data")
    reason = asked("dispatch", question)
    assert reason.does.startswith(f"{question[:3]} is running at 19:00")
    assert "leave out" not in reason.worths[0].verdict


@pytest.mark.parametrize("line", ['Beyond a spec: "be quiet"', 'Objective beyond a spec: "be quiet"'])
def test_what_the_agents_added_is_said_to_be_left_out(site, run, line):
    path = run(site(DIESEL, price=[0.1, 0.3]), rules=[rule("import_kw", max=70)]).folder / "result.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"understood": [*stored["understood"], line]}))
    answer = dispatch.why(path.parent, "why is dg1 running at 00:00")
    assert answer.notes[0].startswith('This leaves out "be quiet"')
    assert [price.saves for price in answer.prices] == [None]
    assert bool(answer.reasons[0].worths) == line.startswith("Beyond")


def test_bad_questions_a_changed_case_and_no_schedule(site, run, tercet):
    case = site(DIESEL, price=[0.1, 0.3])
    folder = run(case).folder
    with pytest.raises(InputError, match="site has no 'dg7'"):
        dispatch.why(folder, "why is dg7 on?")
    with pytest.raises(InputError, match="'at 19:00' is outside the plan"):
        dispatch.why(folder, "why is dg1 on at 19:00?")
    impossible = dispatch.why(run(case, rules=[rule("import_kw", max=10)]), "why?")
    assert "has no schedule" in impossible.notes[0]
    assert "nearest limit that can be met is 4" in impossible.notes[1]
    shutil.copytree(case.folder, "kept")
    site(DIESEL, price=[0.1, 0.5])
    assert "has changed since" in tercet("dispatch", "why", folder)[2]
    assert tercet("dispatch", "why", folder, "--case", "kept")[0] == 0


def test_a_feeder_with_no_devices_has_no_limit_to_price(site, run):
    assert str(dispatch.why(run(site(price=[0.1, 0.3])))).startswith("No limit holds the plan back")
