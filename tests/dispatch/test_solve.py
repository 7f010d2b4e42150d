import json
import os
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import milp

from tercet_core import TercetError
from tercet_dispatch.case import Line, load_case
from tercet_dispatch.devices import KINDS
from tercet_dispatch.doctor import check_solver
from tercet_dispatch.model.standalone import SOLVED
from tercet_dispatch.solve import Explanation, Solution, solve
from tercet_dispatch.solve.script import run_script
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import check, replay

OPTIMA = json.loads((Path(__file__).parents[2] / "datasets/cases/optima.json").read_text())
PV_ALONE = {"window": ["10:00", "15:00"], "unavailable": ["bess", "dg", "svc"]}


def solved(case, spec):
    problem = pose(case, parse_spec(spec))
    solution = solve(problem)
    assert isinstance(solution, Solution)
    operation = replay(problem, solution.schedule)
    assert check(operation).failures == []
    return solution, operation


def by_model_py(solution):
    answer = run_script(solution.source)
    assert answer["status"] in SOLVED
    return answer["objective"]


@pytest.mark.parametrize("entry", OPTIMA, ids=lambda entry: f"{entry['case']}-{entry['spec']['objective']}")
def test_reference_optima(entry):
    case = load_case(entry["case"])
    if not entry["feasible"]:
        explanation = solve(pose(case, parse_spec(entry["spec"])))
        assert explanation.proven
        assert "voltage" in str(explanation.remedies[0])
        return
    solution, operation = solved(case, entry["spec"])
    if operation.objective > 2 * entry["bound"] + 1:
        assert solution.bound is None  # so loose a bound says nothing
    else:
        assert solution.bound == pytest.approx(entry["bound"], rel=1e-3, abs=1e-6)
    slack = 1e-5 * abs(entry["bound"]) + 1e-6
    assert operation.objective >= entry["bound"] - slack
    if entry["optimum"] is not None:
        assert (solution.bound or 0) <= entry["optimum"] + slack
        assert operation.objective == pytest.approx(entry["optimum"], rel=1e-3)


def test_where_the_relaxation_claims_no_curtailment_the_exact_model_curtails(valley):
    rules = [{"quantity": "voltage", "min": 0.9, "max": 1.01}]
    _, operation = solved(valley, {"objective": "curtailment", "rules": rules, **PV_ALONE})
    assert operation.objective == pytest.approx(528.5, abs=0.1)


def test_a_ban_on_export_is_met_without_charging_and_discharging_at_once(valley):
    rules = [{"quantity": "import_kw", "min": 0}]
    _, operation = solved(valley, {"objective": "curtailment", "window": ["09:00", "16:00"], "rules": rules})
    assert operation.flow.import_kw.min() == pytest.approx(0, abs=0.02)


def test_the_least_peak_burns_no_diesel_at_night(harbour):
    _, operation = solved(harbour, {"objective": "peak_import"})
    assert operation.schedule.p_kw["CHP-1"][:5].max() < 1


def test_a_switch_with_no_impedance_changes_nothing(harbour):
    case = replace(
        harbour,
        buses=("Source", *harbour.buses),
        load_kw=np.append(0, harbour.load_kw),
        load_kvar=np.append(0, harbour.load_kvar),
        slack_bus="Source",
        lines=(Line("Source", "Primary", 0, 0), *harbour.lines),
    )
    plain = solved(harbour, {"objective": "loss"})[1].objective
    assert solved(case, {"objective": "loss"})[1].objective == pytest.approx(plain, rel=1e-5)


def at_unity_power_factor(schedule):
    return replace(schedule, q_kvar={name: 0 * kvar for name, kvar in schedule.q_kvar.items()})


def test_negative_prices_do_not_buy_phantom_losses(harbour):
    case = replace(harbour, profiles=harbour.profiles | {"price": harbour.profiles["price"] - 0.1})
    solution, operation = solved(case, {"objective": "cost"})
    # model.py's own losses would differ from the power flow's if it invented any.
    assert by_model_py(solution) == pytest.approx(operation.objective, rel=1e-5)
    paid = case.profiles["price"] < 0
    idle = replay(operation.problem, at_unity_power_factor(solution.schedule))
    assert (operation.flow.loss_kw[paid] < idle.flow.loss_kw[paid]).all()  # nor does it push kvar to burn kW


@pytest.mark.parametrize("objective", ["cost", "loss", "peak_import"])
def test_a_low_voltage_feeder_with_a_home_battery(harbour, objective):
    def shrunk(device):
        sizes = ("p_max_kw", "q_max_kvar", "s_max_kva", "ramp_kw_per_h", "capacity_kwh")
        return device.model_copy(
            update={name: value / 100 for name, value in device if name in sizes and value}
        )

    case = replace(
        harbour,
        base_kv=harbour.base_kv / 10,
        load_kw=harbour.load_kw / 100,
        load_kvar=harbour.load_kvar / 100,
        devices=tuple(map(shrunk, harbour.devices)),
    )
    full_size = solved(harbour, {"objective": objective})[1].objective
    assert solved(case, {"objective": objective})[1].objective == pytest.approx(full_size / 100, rel=1e-4)


def test_a_generator_keeps_its_minimum(harbour):
    devices = tuple(d.model_copy(update={"p_min_kw": 120}) if d.type == "dg" else d for d in harbour.devices)
    _, operation = solved(replace(harbour, devices=devices), {"objective": "cost"})
    assert operation.schedule.p_kw["CHP-1"].min() == pytest.approx(120, abs=0.02)


def test_a_generator_with_a_minimum_can_be_stopped_for_a_while(harbour):
    devices = tuple(d.model_copy(update={"p_min_kw": 300}) if d.type == "dg" else d for d in harbour.devices)
    rule = {"quantity": "p_kw", "of": "dg", "min": 0, "max": 0, "window": ["02:00", "04:00"]}
    solution, operation = solved(replace(harbour, devices=devices), {"objective": "cost", "rules": [rule]})
    assert operation.schedule.p_kw["CHP-1"][1:5] == pytest.approx([300, 0, 0, 300], abs=0.02)
    assert operation.schedule.q_kvar["CHP-1"][2:4].tolist() == [0, 0]
    assert by_model_py(solution) == pytest.approx(operation.objective, rel=1e-5)


def test_a_rule_on_every_battery_passes_over_one_that_is_out_and_named_for_its_type(harbour):
    case = replace(
        harbour, devices=tuple(d.model_copy(update={"name": "bess"}) for d in harbour.devices_called("bess"))
    )
    spec = {"objective": "cost", "window": ["00:00", "04:00"], "unavailable": ["bess"]}
    solution, _ = solved(case, spec | {"rules": [{"quantity": "soc", "min": 0.9}]})
    assert by_model_py(solution) == pytest.approx(solved(case, spec)[1].objective, rel=1e-5)


def test_a_limit_on_current_holds_at_both_ends_of_an_idle_cable(harbour):
    case = replace(
        harbour,
        buses=(*harbour.buses, "Spare"),
        load_kw=np.append(harbour.load_kw, 0),
        load_kvar=np.append(harbour.load_kvar, 0),
        lines=(*harbour.lines, Line("N4", "Spare", 1, 1, b_us=500)),  # about 3 A goes in, and none comes out
    )
    spec, rule = (
        {"objective": "cost", "window": ["10:00", "15:00"]},
        {"quantity": "current_a", "of": "N4-Spare"},
    )
    assert not solved(case, spec | {"rules": [rule | {"min": 0, "max": 300}]})[0].by_ipopt
    (remedy,) = solve(pose(case, parse_spec(spec | {"rules": [rule | {"min": 1}]}))).remedies
    assert remedy.nearest == 0


def test_a_feeder_that_runs_far_from_nominal_is_not_taken_for_infeasible(harbour):
    solution, _ = solved(
        replace(harbour, slack_voltage=1.09, voltage_max=1.1), {"objective": "voltage_deviation"}
    )
    assert not solution.by_ipopt


def test_a_limit_that_holds_only_within_the_tolerance_is_planned_for(harbour):
    spec = {"objective": "cost", "window": ["10:00", "15:00"]}
    on_the_limit = solved(replace(harbour, slack_voltage=1.05), spec)[1].objective
    solution, operation = solved(replace(harbour, slack_voltage=1.050004), spec)
    assert [operation.objective, solution.bound, by_model_py(solution)] == pytest.approx(
        [on_the_limit] * 3, rel=1e-3
    )


@pytest.mark.parametrize("objective", ["cost", "loss", "peak_import", "curtailment", "voltage_deviation"])
def test_with_no_devices_the_optimum_is_the_power_flow(harbour, objective):
    solution, operation = solved(replace(harbour, devices=(), voltage_min=0.9), {"objective": objective})
    assert solution.bound == pytest.approx(operation.objective, rel=1e-4)


def test_ipopt_takes_over_where_the_fast_method_fails_and_says_so(harbour, monkeypatch):
    fast = solved(harbour, {"objective": "cost"})[1].objective
    monkeypatch.setattr("tercet_dispatch.solve.interior.FEASIBLE", 0)
    solution, operation = solved(harbour, {"objective": "cost"})
    assert solution.by_ipopt
    assert operation.objective == pytest.approx(fast, rel=1e-5)
    assert solution.bound == pytest.approx(fast, rel=1e-4)


def loosened(problem, remedies):
    nearest = {remedy.limit: remedy.limit.moved_to(remedy.nearest) for remedy in remedies}
    return replace(problem, limits=tuple(nearest.get(limit, limit) for limit in problem.limits))


def test_an_import_cap_is_explained_by_the_least_possible_peak(valley):
    rule = {"quantity": "import_kw", "max": 1500, "window": ["17:00", "21:00"]}
    (remedy,) = solve(pose(valley, parse_spec({"objective": "cost", "rules": [rule]}))).remedies
    assert (remedy.where, remedy.when, remedy.nearest) == (
        "the substation",
        "19:15",
        2347,
    )  # optima.json: 2346.97


def test_two_rules_that_clash_are_offered_as_alternatives(harbour):
    rules = [{"quantity": "import_kw", "max": 1300}, {"quantity": "p_kw", "of": "dg", "max": 100}]
    explanation = solve(pose(harbour, parse_spec({"objective": "cost", "rules": rules})))
    assert not explanation.all_needed
    assert {remedy.limit.rule.quantity for remedy in explanation.remedies} == {"import_kw", "p_kw"}


def test_a_floor_on_charging_is_met_by_charging_alone(harbour):
    """The evening is dear, so the battery would rather discharge."""
    rule = {"quantity": "charge_kw", "min": 20, "window": ["17:00", "21:00"]}
    _, operation = solved(harbour, {"objective": "cost", "rules": [rule]})
    assert operation.schedule.p_kw["Ferry Battery"][17:21] == pytest.approx(-20, abs=0.02)


def test_a_floor_on_charging_that_would_overfill_is_explained_by_the_room_that_is_left(harbour):
    spec = {"objective": "cost", "rules": [{"quantity": "charge_kw", "min": 60}]}
    (remedy,) = solve(pose(harbour, parse_spec(spec))).remedies
    assert remedy.nearest == 17  # 400 kWh of room / 0.93 / 24 h = 17.9 kW


@pytest.mark.parametrize("objective", ["loss", "peak_import", "voltage_deviation"])
def test_where_no_load_need_be_shed_none_is_shed_for_another_objective(harbour, objective):
    shed = KINDS["shed"](name="pumps", type="shed", bus="N4", p_max_kw=100, cost_per_kwh=2)
    _, operation = solved(replace(harbour, devices=(*harbour.devices, shed)), {"objective": objective})
    assert not operation.schedule.p_kw["pumps"].any()
    assert operation.objective == pytest.approx(
        solved(harbour, {"objective": objective})[1].objective, rel=1e-3
    )


def test_a_tiny_voltage_deviation_is_kept_while_a_later_priority_improves(harbour):
    light = {"scale": {"load": 0.3}}
    _, first = solved(harbour, {"objective": "voltage_deviation"} | light)
    solution, both = solved(harbour, {"objective": ["voltage_deviation", "loss"]} | light)
    assert not solution.by_ipopt
    assert both.objective == pytest.approx(first.objective, abs=1e-5)
    assert both.objectives["loss"] < first.objectives["loss"]


def test_a_rule_on_starts_is_offered_beside_the_rule_that_it_clashes_with(harbour):
    rules = [{"quantity": "p_kw", "of": "dg", "min": 100}, {"quantity": "starts", "take": "sum", "min": 1}]
    spec = {"objective": "cost", "set": {"dg": {"on_init": 1}}, "rules": rules}
    explanation = solve(pose(harbour, parse_spec(spec)))
    assert not explanation.all_needed
    assert {(r.limit.series, r.nearest) for r in explanation.remedies} == {("p_kw", 0), ("starts", 0)}


def random_spec(seed):
    draw = random.Random(seed)
    rules = [
        {"quantity": "voltage", "min": draw.uniform(0.96, 0.995)},
        {"quantity": "voltage", "of": "N4", "max": draw.uniform(0.99, 1.02)},
        {"quantity": "import_kw", "max": draw.uniform(800, 1800)},
        {"quantity": "import_kw", "min": draw.uniform(-300, 500)},
        {"quantity": "current_a", "of": "Quay-N5", "max": draw.uniform(20, 60)},
        {"quantity": "soc", "min": draw.uniform(0.3, 0.9), "window": ["16:00", "20:00"]},
        {"quantity": "p_kw", "of": "dg", "max": draw.uniform(0, 400), "window": ["18:00", "06:00"]},
        {"quantity": "q_kvar", "of": "pv", "min": -50, "max": 50},
        {"quantity": "curtailed_kw", "max": draw.uniform(0, 200)},
    ]
    return {
        "objective": draw.choice(["cost", "loss", "peak_import", "curtailment", "voltage_deviation"]),
        "unavailable": draw.sample(["dg", "svc", "bess", "Roof PV"], draw.randint(0, 2)),
        "scale": {"load": draw.uniform(0.5, 1.2)},
        "rules": draw.sample(rules, 3),
    }


@pytest.mark.parametrize("seed", range(30))
def test_any_spec_gives_a_checked_schedule_or_remedies_that_work(harbour, seed):
    problem = pose(harbour, parse_spec(random_spec(seed)))
    outcome = solve(problem)
    if isinstance(outcome, Explanation):
        problem = loosened(problem, outcome.remedies if outcome.all_needed else outcome.remedies[-1:])
        outcome = solve(problem)
    assert check(replay(problem, outcome.schedule)).passed


def test_the_doctor_notices_that_ipopt_is_missing(monkeypatch):
    monkeypatch.setattr("pyoptinterface.ipopt.is_library_loaded", lambda: False)
    monkeypatch.setattr("pyoptinterface.ipopt.load_library", lambda path: False)
    with pytest.raises(TercetError, match="Ipopt was not found"):
        check_solver(None)


def test_what_highs_prints_stays_out_of_stdout(valley, monkeypatch, capfd):
    def noisy(*args, **options):
        os.write(1, b"HighsMipSolverData")
        return milp(*args, **options)

    monkeypatch.setattr("tercet_dispatch.solve.milp.milp", noisy)
    stops = {"dg": {"p_min_kw": 120, "start_cost": 1}}
    some = {"quantity": "p_kw", "of": "dg", "total": True, "take": "energy", "min": 50}
    solved(valley, {"objective": "cost", "window": ["02:00", "04:00"], "set": stops, "rules": [some]})
    out, err = capfd.readouterr()
    assert not out
    assert "Highs" in err
