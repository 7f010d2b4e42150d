"""Time plans of many days, and of generators that stop, and hold commitment against every way to run them.

Seconds are CPU time, over all threads.
"""

import argparse
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
from dispatch_speed import cvxpy, print_heading, require_same, spread, tercet
from relaxation.enumeration import enumerated

from tercet_dispatch.case import Case, load_case
from tercet_dispatch.clock import DAY
from tercet_dispatch.model.objectives import best
from tercet_dispatch.solve.commitment import WHOLE
from tercet_dispatch.solve.continuous import optimise
from tercet_dispatch.spec import Spec, parse_spec, pose

COST = Spec(objective="cost")
STOPPING = {"p_min_kw": 200, "start_cost": 25, "no_load_cost": 8, "min_up_h": 3, "min_down_h": 2}
FUEL_BUDGET = {"quantity": "p_kw", "of": "dg", "total": True, "take": "energy", "max": 2300}
RUNNING_HOURS = {"quantity": "on", "of": "dg", "total": True, "take": "hours", "max": 7}
COMMITMENTS: dict[str, dict[str, Any]] = {
    "a quadratic fuel cost": {"set": {"dg": STOPPING | {"cost_per_kw2h": 2e-4}}},
    "a fuel budget": {"set": {"dg": STOPPING}, "rules": [FUEL_BUDGET]},
    "at most 7 running hours": {"set": {"dg": STOPPING}, "rules": [RUNNING_HOURS]},
}


def over_days(case: Case, days: int, varied: bool) -> Case:
    """Each day has, if `varied`, its own seeded factor on load, sun and price."""
    draw, ranges = np.random.default_rng(0), {"load": (0.8, 1), "pv": (0.4, 1), "price": (0.8, 1.2)}
    factors = {name: draw.uniform(*ends, 30)[:days] for name, ends in ranges.items() if varied}
    return replace(
        case,
        starts=tuple(day * DAY + start for day in range(days) for start in case.starts),
        profiles={
            name: np.outer(factors.get(name, np.ones(days)), day).ravel()
            for name, day in case.profiles.items()
        },
    )


def print_days(case: Case, repeats: int) -> None:
    print_heading("days of valley", "Tercet", "times 7 days", "cvxpy with Clarabel, once")
    for varied in (True, False):
        cases = {days: over_days(case, days, varied) for days in (7, 14, 30)}
        rounds = [{days: tercet(each, COST) for days, each in cases.items()} for _ in range(repeats)]
        seconds = {days: [each[days][1] for each in rounds] for days in cases}
        for days, times in seconds.items():
            peer = ""
            if varied:
                optimum, taken = cvxpy(cases[days], COST)
                require_same(case, [rounds[0][days][0], optimum])
                peer = f"{taken:.2f}"
            name, growth = (
                f"{days}, {'varied' if varied else 'identical'}",
                median(times) / median(seconds[7]),
            )
            print(f"| {name} | {spread(times)} | {growth:.1f} | {peer} |", flush=True)


def fractional(case: Case, spec: Spec) -> int:
    """How many on-off decisions the relaxation leaves between. With none, there is nothing to search."""
    loose = optimise(pose(case, spec), best, {})
    count = sum(int((abs(x - x.round()) > WHOLE).sum()) for x in loose.switches.values()) if loose else 0
    if not count:
        raise SystemExit(f"{case.name}: the relaxation leaves no decision open")
    return count


def print_commitment(case: Case, repeats: int) -> None:
    print_heading("two generators, 96 steps", "fractional decisions", "Tercet", "times the plain day")
    for name, given in COMMITMENTS.items():
        spec = parse_spec({"objective": "cost"} | given)
        rounds = [(tercet(case, spec)[1], tercet(case, COST)[1]) for _ in range(repeats)]
        seconds, plain = map(list, zip(*rounds, strict=True))
        ratio = median(seconds) / median(plain)
        print(f"| {name} | {fractional(case, spec)} | {spread(seconds)} | {ratio:.1f} |", flush=True)


def print_accuracy(case: Case) -> None:
    print_heading(
        "depot, 16:00 to 22:00", "fractional decisions", "patterns", "best of all", "Tercet", "above it"
    )
    for name, given in COMMITMENTS.items():
        spec = parse_spec({"objective": "cost", "window": ["16:00", "22:00"], "unavailable": ["ev"]} | given)
        (least, patterns), (reached, _) = enumerated(case, spec), tercet(case, spec)
        above = round(reached / least - 1, 5) + 0
        figures = f"{fractional(case, spec)} | {patterns} | {least:,.2f} | {reached:,.2f} | {above:.3%}"
        print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, valley = parser.parse_args().repeats, load_case("valley")
    print(f"Seconds: median (least to most) of {repeats}.")
    tercet(valley, COST)  # a warm-up
    print_commitment(valley, repeats)
    print_accuracy(load_case("depot"))
    print_days(valley, repeats)


if __name__ == "__main__":
    main()
