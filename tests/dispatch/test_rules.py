"""Rules that add up, look at the last step, or limit a change, on a 100 kW site."""

import json
import math
import re
from pathlib import Path

import pytest

from tercet_core import InputError
from tercet_dispatch import load_case
from tercet_dispatch.solve import Explanation
from tercet_dispatch.spec import parse_spec

DIESEL = {"type": "dg", "p_max_kw": 50, "cost_per_kwh": 0.1}
BOTH = DIESEL, DIESEL | {"name": "dg2", "cost_per_kwh": 0.2}


@pytest.mark.parametrize(
    ("rule", "saved"),
    [
        ({"quantity": "p_kw", "of": "dg", "total": True, "max": 60}, 50 * (0.2 + 0.4) + 10 * (0.1 + 0.3)),
        ({"quantity": "p_kw", "of": "dg", "take": "energy", "max": 50}, 50 * 0.4 + 50 * 0.3),
        ({"quantity": "p_kw", "of": "dg", "take": "energy", "total": True, "max": 70}, 50 * 0.4 + 20 * 0.3),
        ({"quantity": "on", "of": "dg", "total": True, "max": 1}, 50 * (0.2 + 0.4)),
        ({"quantity": "on", "of": "dg", "take": "hours", "max": 1}, 50 * 0.4 + 50 * 0.3),
        ({"quantity": "starts", "of": "dg2", "take": "sum", "max": 0}, 50 * (0.2 + 0.4)),
    ],
)
def test_generators_save_what_a_rule_leaves_them(site, planned, rule, saved):
    assert planned(site(*BOTH, price=[0.3, 0.5]), rules=[rule]).objective == pytest.approx(
        80 - saved, abs=0.02
    )


@pytest.mark.parametrize(("window", "kwh"), [(None, 30), (["00:00", "24:00"], 60)])
def test_a_sum_is_over_the_plan_or_else_over_each_opening_of_its_window(site, planned, window, kwh):
    rule = {"quantity": "p_kw", "of": "dg", "take": "energy", "max": 30, "window": window}
    operation = planned(site(DIESEL, price=[0.3] * 48), rules=[rule])
    assert operation.schedule.p_kw["dg1"].sum() == pytest.approx(kwh, abs=0.1)


def test_a_limit_on_change_holds_between_steps(site, planned):
    rule = {"quantity": "import_kw", "take": "change", "min": -20}
    operation = planned(site(DIESEL, price=[0.05, 0.5, 0.5]), rules=[rule])
    assert operation.flow.import_kw == pytest.approx([70, 50, 50], abs=0.05)


def test_a_last_value_is_that_at_the_end_of_its_window(site, planned):
    van = {"type": "ev", "p_max_kw": 50, "energy_kwh": 50, "arrive": "00:00", "depart": "03:00"}
    rule = {"quantity": "drawn_kwh", "take": "last", "min": 30, "window": ["00:00", "02:00"]}
    operation = planned(site(van, price=[0.3, 0.2, 0.1]), rules=[rule])
    assert operation.schedule.p_kw["ev1"] == pytest.approx([0, -30, -20], abs=0.05)


def test_a_power_factor_holds_at_the_source(site, planned):
    case = site({"type": "svc", "q_max_kvar": 10}, price=[0.1])
    spec = {"adjust": [{"bus": "1", "add_kvar": 85}], "rules": [{"quantity": "power_factor", "min": 0.9}]}
    assert planned(case, **spec).remedies[0].nearest == pytest.approx(100 / math.hypot(100, 75), abs=2e-3)


def test_fair_curtailment_takes_the_same_share_from_each(site, planned):
    units = (
        {"type": "pv", "p_max_kw": 150},
        {"type": "pv", "name": "pv2", "p_max_kw": 50, "cost_per_kwh": 0.05},
    )
    rules = [{"quantity": "import_kw", "min": 0}, {"quantity": "curtailment_spread", "max": 0}]
    p_kw = planned(site(*units, pv=[1]), rules=rules).schedule.p_kw
    assert [*p_kw["pv1"], *p_kw["pv2"]] == pytest.approx([75, 25], abs=0.05)


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"quantity": "on", "max": 4}, 'on is 0 or 1 in each step.*"take": "hours"'),
        ({"quantity": "starts", "max": 1}, 'starts is 0 or 1 in each step.*"take": "sum"'),
        ({"quantity": "soc", "take": "energy", "max": 1}, "for soc it is one of each, last, change"),
        ({"quantity": "soc", "total": True, "max": 1}, "does not add up"),
        ({"quantity": "power_factor", "min": 95}, "cannot be 95"),
    ],
)
def test_a_rule_that_cannot_mean_what_it_seems_to_is_refused(rule, complaint):
    with pytest.raises(InputError, match=rf"mine\.json: rules\[0\]: .*{complaint}"):
        parse_spec({"objective": "cost", "rules": [rule]}, "mine.json")


def test_the_specs_and_rules_in_the_manual_can_be_planned(planned):
    text, depot = (Path(__file__).parents[2] / "docs/specs.md").read_text(), load_case("depot")
    specs = [json.loads(block) for block in re.findall(r"```json\n(.*?)```", text, re.DOTALL)]
    for key, start in (("rules", "quantity"), ("adjust", "(?:bus|forecast)")):
        specs += [{key: [json.loads(part)]} for part in re.findall(rf'`(\{{"{start}".*?)`', text)]
    assert len(specs) > 10
    assert [spec for spec in specs if isinstance(planned(depot, **spec), Explanation)] == []
