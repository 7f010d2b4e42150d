import json

import pytest

from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.spec.wording import assumed


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"objectve": "cost"}, "objectve: unknown key"),
        ({"objective": "profit"}, "objective: Input should be 'cost'"),
        (
            {"rules": [{"quantity": "voltage", "min": 1.05, "max": 0.95}]},
            "rules[0]: min 1.05 is above max 0.95",
        ),
        ({"rules": [{"quantity": "voltage"}]}, "rules[0]: a rule needs min, max or both"),
        ({"rules": [{"quantity": "voltage", "min": 95}]}, "voltage is in p.u."),
        ({"rules": [{"quantity": "voltage", "min": float("nan")}]}, "rules[0].min: "),
        ({"rules": [{"quantity": "import_kw", "max": True}]}, "rules[0].max: "),
        ({"rules": [{"quantity": "voltage", "of": "34", "min": 0.9}]}, "rules[0].of: unknown bus '34'"),
        ({"rules": [{"quantity": "current_a", "of": "21-8", "max": 9}]}, "no closed line '21-8'"),
        ({"rules": [{"quantity": "soc", "of": "dg1", "min": 0.3}]}, "soc is for devices of type bess"),
        ({"unavailable": ["dg3"]}, "unavailable: unknown device 'dg3'"),
        ({"window": ["22:00", "06:00"]}, "runs past midnight"),
        ({"window": ["10:05", "10:10"]}, "window: holds no step"),
        ({"window": ["10:00", "25:00"]}, "'25:00' is not a time of day"),
        ({"scale": {"wind": 2}}, "scale.wind"),
        ({"format": 3}, "has format 3"),
    ],
)
def test_a_bad_spec_is_named_by_file_place_and_cause(tercet, tmp_path, spec, message):
    (tmp_path / "my.json").write_text(json.dumps({"objective": "cost"} | spec))
    status, out, err = tercet("dispatch", "run", "--spec", "my.json", "--case", "valley")
    assert (status, out) == (2, "")
    assert "my.json: " in err
    assert message in err
    assert not (tmp_path / "runs").exists()


def test_a_rule_replaces_the_band_only_where_and_when_it_applies(valley):
    rule = {"quantity": "voltage", "of": "18", "min": 0.9, "window": ["23:00", "01:00"]}
    problem = pose(valley, parse_spec({"objective": "loss", "rules": [rule]}))
    floor, band_floor, band_ceiling = (dict(limit.points) for limit in problem.limits[:3])
    assert floor == {"18": (0, 1, 2, 3, 92, 93, 94, 95)}
    assert band_floor["18"] == tuple(range(4, 92))
    assert band_floor["17"] == band_ceiling["18"] == tuple(range(96))


def test_a_rule_on_a_type_passes_over_units_that_are_out(valley):
    spec = {
        "objective": "loss",
        "unavailable": ["dg2"],
        "rules": [{"quantity": "p_kw", "of": "dg", "min": 50}],
    }
    assert list(dict(pose(valley, parse_spec(spec)).limits[0].points)) == ["dg1"]


def test_a_window_between_steps_is_pointed_out(harbour):
    spec = {
        "objective": "loss",
        "rules": [{"quantity": "import_kw", "max": 1500, "window": ["18:15", "20:00"]}],
    }
    assert any(
        "18:15 to 20:00 falls between steps" in line for line in assumed(pose(harbour, parse_spec(spec)))
    )
