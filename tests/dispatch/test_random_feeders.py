"""Seeded random feeders, held against pandapower and against model.py."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from random_feeders import STEPS, in_pandapower, random_case, random_problem, run_pandapower

from tercet_dispatch.model.standalone import SOLVED
from tercet_dispatch.solve import Explanation, solve
from tercet_dispatch.solve.script import run_script
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import Schedule, check, replay


def loosened(problem, explanation):
    remedies = explanation.remedies if explanation.all_needed else explanation.remedies[:1]
    nearest = {remedy.limit: remedy.limit.moved_to(remedy.nearest) for remedy in remedies}
    return replace(problem, limits=tuple(nearest.get(limit, limit) for limit in problem.limits))


def solved(problem):
    """Where no schedule exists, the nearest limits must allow one."""
    outcome = solve(problem)
    if isinstance(outcome, Explanation):
        outcome = solve(problem := loosened(problem, outcome))
    return outcome, replay(problem, outcome.schedule)


@pytest.mark.parametrize("seed", range(20))
def test_any_schedule_returned_passes_pandapowers_power_flow(seed):
    solution, operation = solved(random_problem(seed))
    problem, case = operation.problem, operation.problem.case
    assert check(operation).passed
    assert not solution.by_ipopt

    net = in_pandapower(case)
    for t in range(STEPS):
        run_pandapower(net, case, solution.schedule, t)
        theirs = {
            "voltage": dict(zip(case.buses, net.res_bus.vm_pu, strict=True)),
            "current_a": dict(zip(net.line.name, 1000 * net.res_line.i_ka, strict=True)),
        }
        for quantity, tolerance in (("voltage", 1e-7), ("current_a", 1e-3)):
            ours = {name: operation.series[quantity][name][t] for name in theirs[quantity]}
            assert ours == pytest.approx(theirs[quantity], abs=tolerance)
        excesses = [
            limit.sign * (theirs[limit.series][name] / limit.value - 1)
            for limit in problem.limits
            for name, _ in limit.points
            if name in theirs.get(limit.series, ())
        ]
        assert max(excesses) < 1e-4
        lost_mw = net.res_line.pl_mw.sum() + net.res_trafo.pl_mw.sum()
        assert operation.flow.loss_kw[t] == pytest.approx(1000 * lost_mw, abs=1e-3)
        assert operation.flow.import_kw[t] == pytest.approx(1000 * net.res_ext_grid.p_mw.sum(), abs=1e-3)


@pytest.mark.parametrize("seed", range(20, 45))
def test_ipopt_on_model_py_agrees_with_the_fast_method(seed):
    solution, operation = solved(random_problem(seed))
    answer = run_script(solution.source)
    assert answer["status"] in SOLVED
    within = (
        1e-4 if solution.bound == pytest.approx(operation.objective, rel=1e-4) else 1e-2
    )  # or it is local
    near_zero = 0.05 if operation.problem.spec.objective == "curtailment" else 0
    assert answer["objective"] == pytest.approx(operation.objective, rel=within, abs=near_zero)
    if solution.bound is not None:  # which is cut down to the fast method's own objective, but not to Ipopt's
        assert solution.bound <= answer["objective"] + 1e-4 * abs(answer["objective"]) + near_zero


@pytest.mark.parametrize(
    ("seed", "low", "high"), [(233, 0.9657, 1.0425), (291, 0.955, 1.023), (322, 0.9641, 0.997)]
)
def test_a_tap_and_a_bank_in_a_tight_band_reach_the_best_of_every_setting(seed, low, high):
    """These have no cap on operations, so each step's best setting is found by trying them all."""
    case = replace(random_case(seed), devices=(), voltage_min=low, voltage_max=high)
    case = replace(case, lines=tuple(replace(line, max_a=None) for line in case.lines))
    problem, least_kw = pose(case, parse_spec({"objective": "loss"})), np.full(STEPS, np.inf)
    for setting in product(*(range(c.position_min, c.position_max + 1) for c in case.controls)):
        position = {c.name: np.full(STEPS, at) for c, at in zip(case.controls, setting, strict=True)}
        flow = replay(problem, Schedule(problem.times, {}, {}, position)).flow
        in_band = ((low <= flow.voltage) & (flow.voltage <= high)).all(axis=0)
        least_kw = np.minimum(least_kw, np.where(in_band, flow.loss_kw, np.inf))
    solution = solve(problem)
    assert solution.bound <= 6 * least_kw.sum() < np.inf
    assert replay(problem, solution.schedule).objective == pytest.approx(6 * least_kw.sum(), rel=5e-3)


@pytest.mark.parametrize("seed", [571, 587, 643])
def test_limits_drawn_tight_around_a_known_schedule_are_met_and_bounded(seed):
    _, known = solved(random_problem(seed))
    voltage, import_kw = known.flow.voltage, known.flow.import_kw
    rules = [
        {"quantity": "voltage", "min": voltage.min() - 1e-4, "max": voltage.max() + 1e-4},
        {"quantity": "import_kw", "min": import_kw.min() - 1, "max": import_kw.max() + 1},
    ]
    solution = solve(pose(known.problem.case, parse_spec({"objective": "voltage_deviation", "rules": rules})))
    assert not solution.by_ipopt
    assert (solution.bound or 0) <= known.objectives["voltage_deviation"]
