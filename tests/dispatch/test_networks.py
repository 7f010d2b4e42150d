"""The second formulation: held against DistFlow on trees, and against pandapower on meshes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from random_feeders import OBJECTIVES, in_pandapower, random_case, run_pandapower

from tercet_core import InputError
from tercet_dispatch.case import Line, load_case
from tercet_dispatch.solve import Explanation, solve
from tercet_dispatch.solve.linearisation import Linearisation
from tercet_dispatch.solve.slopes import powers_of
from tercet_dispatch.spec import Problem, parse_spec, pose
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import check, nominal_figures, replay
from tercet_dispatch.verify.baseline import supporting

TIES = {name: {"closed": 1} for name in ("21-8", "9-15", "12-22", "18-33", "25-29")}


def confirmed(case, spec):
    outcome = solve(problem := pose(case, parse_spec(spec)))
    if isinstance(outcome, Explanation):
        return outcome
    operation = replay(problem, outcome.schedule)
    assert check(operation).passed
    return operation


@pytest.fixture
def both(monkeypatch):
    def solve_both(case, spec):
        exact = confirmed(case, spec)
        monkeypatch.setattr(Problem, "suits_distflow", False)
        return exact, confirmed(case, spec)

    return solve_both


def meshed(seed):
    case = random_case(seed)
    medium = [bus for bus in case.buses if case.kv(bus) == 20]
    ties = (
        Line(medium[0], medium[-1], 2, 1.5, 150, label="tie"),
        Line(medium[1], medium[-2], 3, 1, label="link"),
    )
    return replace(case, lines=(*case.lines, *ties), loops=2)


@pytest.mark.parametrize("seed", range(15))
def test_on_a_tree_it_agrees_with_distflow(both, seed):
    exact, linearised = both(random_case(seed), {"objective": OBJECTIVES[seed % 5]})
    if isinstance(exact, Explanation):
        assert [(r.limit.says, r.nearest) for r in linearised.remedies] == [
            (r.limit.says, r.nearest) for r in exact.remedies
        ]
    else:
        assert linearised.objective == pytest.approx(exact.objective, rel=2e-4, abs=1e-3)


@pytest.mark.parametrize(
    "spec",
    [
        {"rules": [{"quantity": "current_a", "of": "1-2", "max": 125}]},
        {"rules": [{"quantity": "power_factor", "min": 0.99, "window": ["17:00", "21:00"]}]},
        {"set": {"dg": {"start_cost": 30, "p_min_kw": 100}, "case": {"demand_charge": 0.6}}},
        {
            "set": {
                "6-26": {"closed": 0, "window": ["09:00", "15:00"]},
                "25-29": {"closed": 1, "window": ["09:00", "15:00"]},
            }
        },
        {"forecast_error": {"load": 0.03}, "adjust": [{"bus": "18", "factor": 1.2, "add_kw": 50}]},
        {"objective": ["peak_import", "loss"]},
    ],
)
def test_rules_overrides_and_commitment_mean_the_same_in_both(both, spec):
    exact, linearised = both(load_case("depot"), {"objective": "cost"} | spec)
    assert linearised.objective == pytest.approx(exact.objective, rel=2e-4)


@pytest.mark.parametrize("seed", [1, 4, 7, 12])
def test_a_schedule_for_a_mesh_passes_pandapowers_power_flow(seed):
    operation = confirmed(case := meshed(seed), {"objective": "cost"})
    net = in_pandapower(case)
    for t in (0, 3):
        run_pandapower(net, case, operation.schedule, t)
        assert operation.flow.voltage[:, t] == pytest.approx(net.res_bus.vm_pu.to_numpy(), abs=1e-6)
        assert operation.flow.import_kw[t] == pytest.approx(1000 * net.res_ext_grid.p_mw.sum(), abs=0.01)
        tie_ka = net.res_line.i_ka[net.line.name == "tie"].item()
        assert operation.series["current_a"]["tie"][t] == pytest.approx(1000 * tie_ka, abs=0.01)


@pytest.mark.parametrize("seed", [1, 4, 12, 23])
def test_slopes_are_those_of_the_power_flow(seed):
    problem = pose(meshed(seed), parse_spec({"objective": "cost"}))
    schedule = supporting(problem, 0.3)
    inputs = (*powers_of(problem), *((control.name, "position") for control in problem.controls))
    flows = Linearisation(problem, inputs, Corner())
    tangents = flows.stand_at(schedule).slopes().tangents
    for number, (name, what) in enumerate(inputs):
        now, nudge = getattr(schedule, what), 0.01 if what == "position" else 0.1
        up, down = (
            flows.stand_at(replace(schedule, **{what: now | {name: now[name] + way * nudge}})).values
            for way in (1, -1)
        )
        for quantity, tangent in tangents.items():
            expected = (up[quantity] - down[quantity]).T / (2 * nudge)
            is_smooth = (tangent.values.T > 0.5) | (quantity != "current_a")
            error = abs(tangent.slopes[:, number].real - expected)[is_smooth]
            assert error.max() <= 0.02 * abs(expected).max() + 1e-3 * (quantity != "voltage") + 1e-8


def test_closed_ties_give_the_published_loss_of_the_meshed_feeder(valley):
    """123.3 kW, as in studies of Baran and Wu's feeder with all five ties closed."""
    case = pose(valley, parse_spec({"objective": "loss", "set": TIES})).case
    assert (case.loops, nominal_figures(case)["loss_kw"]) == (5, pytest.approx(123.3, abs=0.1))


@pytest.mark.renders_charts
def test_a_run_on_a_mesh_claims_no_bound_and_writes_no_model(tercet, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"objective": "cost", "set": TIES}))
    status, out, _ = tercet("dispatch", "run", "--spec", "spec.json", "--case", "depot", "--out", "run")
    record = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (status, record["status"], record["bound"], record["form"]) == (0, "feasible", None, "linearised")
    assert "successive linearisation" in out
    assert not (tmp_path / "run" / "model.py").exists()
    assert "Voltage along the feeder" in (tmp_path / "run" / "report.html").read_text()


def test_an_impossible_request_on_a_mesh_gets_a_limit_that_can_be_met(valley):
    spec = {"objective": "cost", "set": TIES, "window": ["18:00", "20:00"]}
    explanation = confirmed(valley, spec | {"rules": [{"quantity": "import_kw", "max": 500}]})
    (remedy,) = explanation.remedies
    assert not explanation.proven
    met = confirmed(valley, spec | {"rules": [{"quantity": "import_kw", "max": remedy.nearest}]})
    assert np.max(met.flow.import_kw) == pytest.approx(remedy.nearest, abs=1.1)
    assert isinstance(
        confirmed(valley, spec | {"rules": [{"quantity": "import_kw", "max": remedy.nearest - 5}]}),
        Explanation,
    )


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"rules": [{"quantity": "unbalance", "max": 0.02}]}, "taken to be balanced"),
        ({"set": TIES, "island": {"formed_by": "dg1"}}, "island: needs a balanced radial feeder"),
    ],
)
def test_what_a_network_cannot_have_is_refused(valley, spec, says):
    with pytest.raises(InputError, match=says):
        pose(valley, parse_spec({"objective": "cost"} | spec))
