"""Wind, several days, large feeders and feeders in trouble, from the request to the report."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

import tercet_dispatch
from tercet_core import InputError
from tercet_core.cli import main
from tercet_dispatch.case import Control, Line
from tercet_dispatch.case.topology import in_parallel
from tercet_dispatch.devices import KINDS
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import nominal_figures


@pytest.fixture(scope="module")
def week(harbour):
    """Three days, of which only the first has cheap power."""
    profiles = {name: np.tile(values, 3) for name, values in harbour.profiles.items()}
    return replace(
        harbour,
        starts=tuple(range(0, 72 * 60, 60)),
        first_day=date(2025, 6, 2),
        profiles=profiles | {"price": np.repeat([0.02, 0.1, 0.1], 24), "wind": np.linspace(0, 1, 72)},
        devices=(*harbour.devices, KINDS["wind"](name="wind1", type="wind", bus="N5", p_max_kw=500)),
        controls=(
            Control("oltc", "tap", "Primary", 0.0125, -4, 4, max_operations=0),
            Control("cb1", "capacitor", "N4", 100, 0, 2, max_operations=0),
            Control("cb2", "capacitor", "N5", 100, 0, 2, max_operations=0),
        ),
    )


def test_a_battery_carries_energy_from_one_day_to_the_next(week, tmp_path):
    result = tercet_dispatch.run("Cheapest plan, wind at 80% of forecast", case=week, out=tmp_path / "run")
    (battery,) = week.devices_called("bess")
    assert result.status == "optimal"
    assert result.schedule.times[25] == "2025-06-03 01:00"
    assert result.operation.series["soc"][battery.name][23] == pytest.approx(battery.soc_max, abs=1e-3)
    assert result.schedule.p_kw["wind1"] == pytest.approx(np.linspace(0, 400, 72), abs=0.05)


@pytest.mark.parametrize(
    ("rule", "steps"),
    [
        ({"window": ["23:00", "01:00"]}, (0, 23, 24, 47, 48, 71)),
        ({"window": ["23:00", "01:00"], "days": [2, 2]}, (47, 48)),
        ({"days": [3, 3]}, tuple(range(48, 72))),
    ],
)
def test_a_rule_holds_every_day_unless_it_names_some(week, rule, steps):
    spec = {"objective": "cost", "rules": [{"quantity": "import_kw", "max": 1, **rule}]}
    assert pose(week, parse_spec(spec)).limits[0].points == (("substation", steps),)


def test_a_plan_runs_from_its_first_day_to_its_last(week):
    spec = {"objective": "cost", "window": ["22:00", "02:00"], "days": [2, 3]}
    assert pose(week, parse_spec(spec)).starts == (46 * 60, 47 * 60, 48 * 60, 49 * 60)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"window": ["10:00", "15:00"]}, "covers 3 days, so say which"),
        ({"days": [3, 4]}, "has no day 4"),
        ({"rules": [{"quantity": "import_kw", "max": 1, "days": [3, 4]}]}, "has no day 4"),
        ({"window": ["22:00", "02:00"]}, "unless the plan covers several days"),
        ({"days": [2, 1]}, "needs the first day and the last"),
        ({"max_operations": {"oltc2": 1}}, "no tap or capacitor 'oltc2'"),
        ({"rules": [{"quantity": "q_kvar", "of": "cb1", "max": 0}]}, "cb1 has no power to limit"),
    ],
)
def test_a_spec_that_does_not_fit_is_refused(week, spec, message):
    with pytest.raises(InputError, match=message):
        pose(week, parse_spec({"objective": "cost", **spec}))


def test_too_many_buses_and_steps_are_refused_before_solving(week):
    with pytest.raises(InputError, match="15,000 buses over 72 steps is past the limit"):
        pose(replace(week, buses=tuple(map(str, range(15_000)))), parse_spec({"objective": "cost"}))


def test_a_generator_may_carry_a_feeder_that_collapses_without_it(harbour, tmp_path):
    case = replace(
        harbour,
        buses=("Primary", "Mine"),
        load_kw=np.array([0.0, 5000]),
        load_kvar=np.zeros(2),
        lines=(Line("Primary", "Mine", 8, 8),),
        devices=(KINDS["dg"](name="genset", type="dg", bus="Mine", p_max_kw=6000, cost_per_kwh=0.3),),
    )
    result = tercet_dispatch.run("Least cost", case=case, out=tmp_path / "run")
    assert result.status == "optimal"
    assert "collapses" in str(result)
    with pytest.raises(InputError, match="too heavy for any power flow"):
        tercet_dispatch.run("Least cost, no generators", case=case, out=tmp_path / "without")
    with pytest.raises(InputError, match="Devices are off in this check"):
        nominal_figures(case)


def test_a_feeder_outside_its_band_is_told_what_to_ask_for(harbour, tmp_path):
    case = replace(harbour, slack_voltage=1.06)
    refused = tercet_dispatch.run("Least cost", case=case, out=tmp_path / "run")
    assert "outside its band without control too" in str(refused)
    assert 'add "Keep voltage at most 1.06"' in str(refused)
    assert "starter" not in str(refused)
    assert tercet_dispatch.run(
        "Least cost. Keep voltage at most 1.06", case=case, out=tmp_path / "again"
    ).schedule


def test_parallel_lines_are_at_their_rating_when_the_first_of_them_is():
    line = in_parallel([Line("a", "b", 1, 2, max_a=100, b_us=3), Line("a", "b", 3, 6, max_a=100, b_us=4)])
    assert (line.r_ohm, line.x_ohm, line.max_a, line.b_us) == pytest.approx((0.75, 1.5, 400 / 3, 7))


def test_importing_a_feeder_that_collapses_saves_it_with_a_warning(tmp_path, capsys):
    heavy = tercet_dispatch.import_case("valley", tmp_path / "heavy").folder
    settings = heavy / "case.toml"
    settings.write_text(settings.read_text().replace("12.66", "5.0"))
    assert main(["dispatch", "import", str(heavy), "--out", str(tmp_path / "copy")]) == 0
    assert "too heavy for any power flow" in capsys.readouterr().err
    assert main(["dispatch", "check", str(tmp_path / "copy")]) == 2
