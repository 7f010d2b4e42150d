"""Tap changers and capacitor banks: whole positions, daily caps, and the gap to the bound."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import tercet_dispatch
from tercet_dispatch.case import Control
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.solve.paths import best_path
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import Schedule, check, replay

TAP = Control("oltc", "tap", "1", 0.0125, -8, 8, max_operations=6)
BANK = Control("bank", "capacitor", "30", 300, 0, 4, max_operations=4)
PV_ALONE = {"objective": "loss", "unavailable": ["bess", "dg", "svc"]}


def every(hours, case, **changes):
    stride = hours * 60 // case.step_minutes
    profiles = {name: values[::stride] for name, values in case.profiles.items()}
    return replace(case, starts=case.starts[::stride], step_minutes=hours * 60, profiles=profiles, **changes)


def operations(path, first=0):
    return abs(np.diff(path, prepend=first)).sum()


@pytest.mark.parametrize("seed", range(12))
def test_the_best_path_is_the_best_of_all_that_keep_the_daily_cap(harbour, seed):
    draw, options = np.random.default_rng(seed), np.arange(-1, 2)
    case = replace(harbour, starts=tuple(range(0, 6 * 480, 480)), step_minutes=480)
    control, scores = replace(TAP, position_init=1, max_operations=seed % 4), draw.random((6, 3))

    def is_allowed(path):
        return max(operations(path[:3], 1), operations(path[3:], path[2])) <= control.max_operations

    paths = filter(is_allowed, product(options, repeat=6))
    best = min(paths, key=lambda path: scores[range(6), np.add(path, 1)].sum())
    assert tuple(best_path(pose(case, parse_spec({"objective": "loss"})), control, options, scores)) == best


@pytest.mark.renders_charts
def test_a_tap_and_a_bank_carry_a_day_that_has_no_schedule_without_them(valley, tmp_path):
    case = every(1, valley, controls=(TAP, BANK))
    assert solve(pose(case, parse_spec(PV_ALONE | {"max_operations": {"tap": 0, "bank": 0}}))).proven

    result = tercet_dispatch.run(spec=PV_ALONE, case=case, out=tmp_path / "run")
    position = result.schedule.position
    assert position["oltc"].dtype.kind == position["bank"].dtype.kind == "i"
    assert 0 < operations(position["oltc"]) <= 6
    assert 0 < operations(position["bank"]) <= 4
    assert 0 < result.gap < 0.03
    assert "Positions of taps and capacitors" in (result.folder / "report.html").read_text()


def test_the_search_comes_close_to_the_best_of_every_setting(valley):
    controls = (replace(TAP, position_min=1, position_init=2, position_max=4, max_operations=1),)
    case = every(8, valley, controls=controls)

    def with_taps(path):
        held = (replace(controls[0], position_init=at, max_operations=0) for at in path)
        windows = (["00:00", "08:00"], ["08:00", "16:00"], ["16:00", "24:00"])
        for tap, window in zip(held, windows, strict=True):
            key = tap.position_init, window[0]
            if key not in losses:
                problem = pose(replace(case, controls=(tap,)), parse_spec(PV_ALONE | {"window": window}))
                found = solve(problem)
                losses[key] = (
                    replay(problem, found.schedule).objective if isinstance(found, Solution) else np.inf
                )
            yield losses[key]

    losses = {}
    best = min(sum(with_taps(path)) for path in product(range(1, 5), repeat=3) if operations(path, 2) <= 1)
    problem = pose(case, parse_spec(PV_ALONE))
    solution = solve(problem)
    assert solution.bound <= best
    assert replay(problem, solution.schedule).objective == pytest.approx(best, rel=1e-3)


def test_a_cap_that_leaves_no_schedule_is_explained_with_whole_positions(valley):
    case = every(1, valley, controls=(replace(TAP, step=0.002, max_operations=2),))
    explanation = solve(pose(case, parse_spec(PV_ALONE)))
    assert explanation.proven
    assert explanation.nearest.schedule.position["oltc"][19] == 2


@pytest.mark.parametrize(
    ("spec", "path", "broken"),
    [
        ({}, [3, 3, 0], None),
        ({}, [0, 1.5, 1], "oltc stands at whole positions from -8 to 8"),
        ({}, [3, 0, 1], "oltc operates at most 6 times a day"),
        ({"max_operations": {"tap": 2}}, [3, 3, 3], "oltc operates at most 2 times a day"),
        ({"max_operations": {"tap": 9}}, [3, 0, 1], "oltc operates at most 6 times a day"),
        ({"unavailable": ["oltc"]}, [0, 1, 0], "oltc stays at position 0"),
    ],
)
def test_the_check_finds_a_bad_position(valley, spec, path, broken):
    problem = pose(every(8, valley, controls=(TAP,), devices=()), parse_spec({"objective": "loss", **spec}))
    findings = check(replay(problem, Schedule(problem.times, {}, {}, {"oltc": np.array(path)}))).devices
    assert [finding.what for finding in findings if not finding.passed] == ([broken] if broken else [])
