"""Tercet's optima, held against a cvxpy model that shares no code with it, and against published figures."""

import json
import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from relaxation import relax
from relaxation.enumeration import enumerated

from tercet_dispatch.case import Case, Line, load_case
from tercet_dispatch.devices import KINDS
from tercet_dispatch.solve import Explanation, carry_out, solve
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import check, replay

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # the check judges that

OPERATIONS = json.loads((Path(__file__).parents[2] / "datasets/cases/operations.json").read_text())
SEEDS = range(48)
STEPS, HOURS = 12, 2
WEIGHTS = {"cost": 1, "loss": 0.6, "peak_import": 0.2, "emissions": 0.1, "curtailment": 0.02}


def some(draw, **columns):
    return {name: value for name, value in columns.items() if draw.random() < 0.5}


def random_window(draw):
    """It may wrap past midnight."""
    return [f"{hour:02}:00" for hour in draw.sample(range(0, 24, HOURS), 2)]


def random_columns(draw, kind, kw):
    reactive = {"q_max_kvar": 0.5 * kw, **some(draw, q_min_kvar=-0.1 * kw, s_max_kva=kw)}
    arrive, depart = random_window(draw)
    hours = (int(depart[:2]) - int(arrive[:2])) % 24
    stay = {"arrive": arrive, "depart": depart, "energy_kwh": draw.uniform(0.1, 0.6) * kw * hours}
    lending = {"discharge_max_kw": 0.6 * kw, "lend_kwh": kw, "efficiency": 0.94, "cost_per_kwh": 0.01}
    fuel = {"cost_per_kwh": draw.uniform(0.08, 0.2), "co2_kg_per_kwh": draw.uniform(0.2, 0.7)}
    tiers = f"0.21 above {0.4 * kw:.0f}; 0.26 above {0.8 * kw:.0f}"
    store = {"capacity_kwh": 5 * kw, "soc_min": 0.1, "soc_max": 0.9, "soc_init": 0.4, "efficiency": 0.93}
    return {
        "pv": reactive | some(draw, cost_per_kwh=0.01),
        "wind": reactive,
        "svc": reactive | {"p_max_kw": 0},
        "dg": reactive
        | fuel
        | some(draw, p_min_kw=0.1 * kw, cost_per_kw2h=0.05 / kw, cost_tiers=tiers)
        | some(draw, ramp_kw_per_h=0.15 * kw, p_init_kw=0.5 * kw),
        "bess": reactive
        | store
        | some(
            draw,
            soc_final=draw.uniform(0.1, 0.8),
            cost_per_kwh=0.03,
            charge_max_kw=0.4 * kw,
            discharge_max_kw=0.7 * kw,
        ),
        "ev": stay | draw.choice([{}, lending, lending | reactive]),
        "flex": stay | some(draw, power_factor=0.9, p_min_kw=0.05 * kw, cost_per_kwh=0.01),
        "shed": {"cost_per_kwh": draw.uniform(0.15, 0.5)},
    }[kind]


def random_case(draw, kinds, steps=STEPS):
    buses = tuple(map(str, range(draw.randint(len(kinds) + 1, 12))))
    lines = tuple(
        Line(
            draw.choice(buses[max(n - 3, 0) : n]),
            bus,
            draw.uniform(0.2, 1),
            draw.uniform(0.2, 0.8),
            draw.choice([None, 190]),
        )
        for n, bus in enumerate(buses)
        if n
    )
    load_kw = np.array([0, *(draw.uniform(30, 4000 / len(buses)) for _ in lines)])
    devices = []
    for number, (kind, bus) in enumerate(zip(kinds, draw.sample(buses[1:], len(kinds)), strict=True)):
        columns = {"p_max_kw": (kw := draw.uniform(200, 900))} | random_columns(draw, kind, kw)
        devices.append(KINDS[kind](name=f"{kind}{number}", type=kind, bus=bus, **columns))
    spans = {
        "load": (0.2, 1),
        "pv": (0, 1),
        "wind": (0, 1),
        "price": (0.04, 0.3),
        "co2_kg_per_kwh": (0.1, 0.6),
    }
    profiles = {name: np.array([draw.uniform(*span) for _ in range(steps)]) for name, span in spans.items()}
    return Case(
        name="random",
        folder=Path(),
        base_kv=11,
        slack_bus="0",
        slack_voltage=draw.uniform(1, 1.02),
        voltage_min=0.95,
        voltage_max=1.05,
        buses=buses,
        load_kw=load_kw,
        load_kvar=draw.uniform(0.2, 0.5) * load_kw,
        lines=lines,
        devices=tuple(devices),
        starts=tuple(range(0, steps * HOURS * 60, HOURS * 60)),
        step_minutes=HOURS * 60,
        profiles=profiles | some(draw, export_price=0.4 * profiles["price"]),
        bus_band=some(draw, **{buses[-1]: {"voltage_min": 0.985}}),
        **some(draw, demand_charge=draw.uniform(0.1, 1), peak_so_far_kw=draw.uniform(500, 1500)),
    )


def random_request(seed):
    draw = random.Random(seed)
    case = random_case(
        draw,
        ["pv", "dg", "bess", *draw.choices(["wind", "svc", "dg", "bess", "ev", "ev", "flex", "shed"], k=4)],
    )
    rules = [
        {"quantity": "voltage", "of": case.buses[-2], "min": draw.uniform(0.96, 0.995)},
        {"quantity": "current_a", "of": case.lines[0].name, "max": draw.uniform(70, 130)},
        {"quantity": "import_kw", "max": draw.uniform(1000, 2200)},
        {"quantity": "import_kw", "take": "change", "min": -900, "max": 800},
        {"quantity": "import_kvar", "take": "energy", "max": draw.uniform(0, 3000)},
        {"quantity": "loss_kw", "max": draw.uniform(20, 60)},
        {"quantity": "p_kw", "of": "dg", "total": True, "take": "energy", "max": draw.uniform(2000, 5000)},
        {"quantity": "p_kw", "of": ["bess", "pv"], "total": True, "max": draw.uniform(200, 600)},
        {"quantity": "p_kw", "of": "bess2", "take": "change", "min": -150, "max": 100},
        {"quantity": "q_kvar", "of": "dg", "max": 40},
        {"quantity": "soc", "take": "last", "min": draw.uniform(0.4, 0.8)},
        {"quantity": "discharge_kw", "of": "bess", "take": "energy", "max": draw.uniform(100, 900)},
        {"quantity": "charge_kw", "total": True, "max": draw.uniform(500, 1000)},
    ]
    weights = {name: WEIGHTS[name] for name in ["cost", *draw.sample([*WEIGHTS], 2)]}
    alone = [] if case.devices_called("shed") else ["loss", "emissions", "peak_import", "voltage_deviation"]
    return case, parse_spec(
        {
            "objective": draw.choice(["cost", "cost", weights, weights, *alone]),
            "rules": [rule | some(draw, window=random_window(draw)) for rule in draw.sample(rules, 3)],
            **some(
                draw, scale={"load": 0.8, "price": 1.2}, set={"pv0": {"p_max_kw": 1100, "s_max_kva": 1100}}
            ),
            **some(draw, unavailable=[case.devices[-1].name]),
        }
    )


def confirmed(case, spec):
    problem = pose(case, spec)
    solution = solve(problem)
    assert not solution.by_ipopt
    operation = replay(problem, solution.schedule)
    assert check(operation).failures == []
    return operation.objective


@cache
def reference(seed):
    """The relaxation's optimum, and whether its own set-points pass the check at that value."""
    case, spec = random_request(seed)
    if (bound := (relaxation := relax(case, spec)).solve()) is None:
        return None, False
    operation = carry_out(pose(case, spec), relaxation.set_points())
    return bound, check(operation).passed and operation.objective == pytest.approx(bound, rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_request_reaches_the_optimum_of_an_independent_model(seed):
    (case, spec), (bound, is_exact) = random_request(seed), reference(seed)
    if bound is None:
        assert isinstance(solve(pose(case, spec)), Explanation)
    elif is_exact:
        assert confirmed(case, spec) == pytest.approx(bound, rel=1e-3)
    elif not isinstance(solve(pose(case, spec)), Explanation):
        assert confirmed(case, spec) >= bound - 1e-3 * abs(bound)


def test_the_independent_model_is_exact_for_most_random_requests():
    assert sum(reference(seed)[1] for seed in SEEDS) > 0.6 * len(SEEDS)


@pytest.mark.parametrize("entry", OPERATIONS, ids=lambda entry: entry["about"])
def test_an_operators_day_costs_no_more_than_the_best_known(entry):
    reached = confirmed(load_case(entry["case"]), parse_spec(entry["spec"]))
    may_stop = "start_cost" in json.dumps(entry["spec"])  # then the figure is only the best single run
    assert entry["best"] * (0.99 if may_stop else 0.999) <= reached <= entry["best"] * 1.001


def random_commitment(seed, steps):
    draw = random.Random(seed)
    case, settings = random_case(draw, ["pv", "dg", "dg", "bess"], steps), {}
    for unit in case.devices_called("dg"):
        settings[unit.name] = {
            "p_min_kw": 0.5 * unit.p_max_kw,
            "ramp_kw_per_h": None,
            "start_cost": draw.uniform(0, 20),
            "no_load_cost": draw.uniform(2, 12),
            "min_up_h": draw.choice([4, 6]),
            "min_down_h": 4,
            **some(draw, on_init=1),
        }
    rules = [{"quantity": "p_kw", "of": "dg", "total": True, "take": "energy", "max": 300 * steps}]
    return case, parse_spec({"objective": "cost", "set": settings, "rules": rules})


@pytest.mark.parametrize("seed", range(3))
def test_commitment_finds_the_best_of_every_way_to_run_two_generators(seed):
    case, spec = random_commitment(seed, steps=5)
    assert confirmed(case, spec) == pytest.approx(enumerated(case, spec)[0], rel=2e-3)
