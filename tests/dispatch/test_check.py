from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest

from tercet_dispatch.case import BUNDLED, load_case
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import Schedule, check, replay


def idle(problem, **p_kw):
    zeros = {device.name: np.zeros(len(problem.times)) for device in problem.case.devices}
    return Schedule(problem.times, zeros | {name: np.array(kw, float) for name, kw in p_kw.items()}, zeros)


@pytest.mark.parametrize("name", [name for name in BUNDLED if name != "hillside"])  # which is unbalanced
def test_the_power_flow_agrees_with_pandapower(name):
    case, random = load_case(name), np.random.default_rng(0)
    problem = pose(case, parse_spec({"objective": "loss", "window": ["18:00", "18:15"]}))
    p_kw = {d.name: random.uniform(-0.3, 1, 1) * d.p_max_kw for d in case.devices}
    q_kvar = {d.name: random.uniform(-1, 1, 1) * d.q_max_kvar for d in case.devices}
    flow = replay(problem, Schedule(problem.times, p_kw, q_kvar)).flow

    net, at, share = pp.create_empty_network(), case.bus_index, problem.profile("load")[0]
    pp.create_buses(net, len(case.buses), case.base_kv)
    pp.create_ext_grid(net, at[case.slack_bus], case.slack_voltage)
    pp.create_loads(net, net.bus.index, case.load_kw * share / 1000, case.load_kvar * share / 1000)
    for line in case.lines:
        pp.create_line_from_parameters(
            net, at[line.from_bus], at[line.to_bus], 1, line.r_ohm, line.x_ohm, 0, 1
        )
    for device in case.devices:
        pp.create_sgen(net, at[device.bus], p_kw[device.name][0] / 1000, q_kvar[device.name][0] / 1000)
    pp.runpp(net, numba=False, init="flat", tolerance_mva=1e-7)

    assert flow.voltage[:, 0] == pytest.approx(net.res_bus.vm_pu.to_numpy(), abs=1e-7)
    assert flow.current_a[:, 0] == pytest.approx(net.res_line.i_ka.to_numpy() * 1000, abs=1e-3)
    assert flow.loss_kw[0] == pytest.approx(net.res_line.pl_mw.sum() * 1000, abs=1e-3)
    assert flow.import_kw[0] == pytest.approx(net.res_ext_grid.p_mw[0] * 1000, abs=1e-3)
    assert flow.import_kvar[0] == pytest.approx(net.res_ext_grid.q_mvar[0] * 1000, abs=1e-3)


def night(case, **spec):
    return pose(case, parse_spec({"objective": "cost", "window": ["01:00", "01:30"], **spec}))


def test_battery_levels_follow_the_efficiency_both_ways(valley):
    problem = night(valley)
    soc = replay(problem, idle(problem, bess1=[-240, 190])).series["soc"]["bess1"]
    assert soc == pytest.approx([0.5 + 57 / 1200, 0.5 + (57 - 50) / 1200])


@pytest.mark.parametrize(
    ("spec", "p_kw", "broken"),
    [
        ({}, {}, None),
        ({}, {"dg1": [401, 0]}, "dg1 keeps to 0 to 400 kW"),
        ({}, {"dg1": [-1, 0]}, "dg1 keeps to 0 to 400 kW"),
        ({}, {"pv1": [1, 0]}, "pv1 delivers no more than its forecast"),
        ({}, {"svc1": [1, 0]}, "svc1 keeps to 0 to 0 kW"),
        ({}, {"bess1": [10, -10]}, "bess1 ends no emptier"),
        ({"unavailable": ["dg"]}, {"dg2": [0, 1]}, "dg2 is out of service"),
        ({"rules": [{"quantity": "voltage", "of": "18", "min": 0.97}]}, {}, "voltage at bus 18"),
        ({"rules": [{"quantity": "import_kw", "max": 1500}]}, {}, "import is at most"),
        ({"rules": [{"quantity": "current_a", "of": "2-1", "max": 80}]}, {}, "current in line"),
        ({"rules": [{"quantity": "soc", "max": 0.52}]}, {"bess2": [-200, 0]}, "state of charge"),
        (
            {"rules": [{"quantity": "p_kw", "of": "dg", "min": 5, "window": ["22:00", "01:15"]}]},
            {"dg1": [5, 0], "dg2": [5, 0]},
            None,
        ),
        (
            {"rules": [{"quantity": "p_kw", "of": "dg", "min": 5}]},
            {"dg1": [5, 5], "dg2": [5, 0]},
            "active power",
        ),
    ],
)
def test_the_check_finds_exactly_what_is_broken(valley, spec, p_kw, broken):
    problem = night(valley, **spec)
    failures = check(replay(problem, idle(problem, **p_kw))).failures
    assert [broken in failure.what for failure in failures] == ([True] if broken else [])


def test_ramps_inverter_ratings_and_line_ratings_are_checked(harbour):
    case = replace(harbour, lines=(replace(harbour.lines[0], max_a=10), *harbour.lines[1:]))
    problem = pose(case, parse_spec({"objective": "cost", "window": ["12:00", "14:00"]}))
    schedule = idle(problem, **{"CHP-1": [0, 251], "Roof PV": [890, 0]})
    schedule = replace(schedule, q_kvar=schedule.q_kvar | {"Roof PV": np.array([-400.0, 0])})
    assert [failure.what for failure in check(replay(problem, schedule)).failures] == [
        "current in line Primary-Quay is at most 10 A (its rating)",
        "CHP-1 moves at most 250 kW a step",
        "Roof PV keeps within 950 kVA",
    ]
