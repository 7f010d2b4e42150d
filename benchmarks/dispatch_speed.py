"""Time Tercet's build, solve and check beside cvxpy with Clarabel building and solving the same relaxation.

They take turns in one process, after a warm-up, and must reach the same optimum. Then come the growth of time
and memory to 1,401 buses, which needs Linux, and pandapower's OPF. Seconds are CPU time, over all threads.
"""

import argparse
import math
import os
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from relaxation import relax

from tercet_dispatch.case import Case, load_case
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.spec import Spec, pose
from tercet_dispatch.verify import check, replay

Contender = Callable[[Case, Spec], tuple[float, float]]  # gives the optimum, and the seconds that it took

FEEDERS = ("valley", "railway", "business")


def tercet(case: Case, spec: Spec) -> tuple[float, float]:
    """`solve` replays and checks its schedule. That is done again here, off the clock, for the objective."""
    started = time.process_time()
    solution = solve(problem := pose(case, spec))
    seconds = time.process_time() - started
    if not isinstance(solution, Solution) or solution.by_ipopt:
        raise SystemExit(f"{case.name}: Tercet's own method found no schedule")
    if not check(operation := replay(problem, solution.schedule)).passed:
        raise SystemExit(f"{case.name}: the schedule fails the check")
    return operation.objective, seconds


def cvxpy(case: Case, spec: Spec, **settings: bool) -> tuple[float, float]:
    started = time.process_time()
    return relax(case, spec).solve(**settings) or math.nan, time.process_time() - started


def race(case: Case, spec: Spec, repeats: int) -> list[list[float]]:
    """Tercet's seconds, cvxpy's, and cvxpy's with Clarabel's iterative refinement off, which is quicker."""
    contenders = (tercet, cvxpy, partial(cvxpy, iterative_refinement_enable=False))
    rounds = [[contender(case, spec) for contender in contenders] for _ in range(repeats)]
    for (ours, _), *others in rounds:
        for theirs, _ in others:
            require_same(case, [ours, theirs])
    return [[seconds for _, seconds in runs] for runs in zip(*rounds, strict=True)]


def spread(seconds: list[float]) -> str:
    return f"{median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})"


def print_heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def require_same(case: Case, optima: list[float]) -> None:
    if not math.isclose(*optima, rel_tol=1e-3):
        raise SystemExit(f"{case.name}: the optima differ: {optima}")


def copies(case: Case, count: int) -> Case:
    """Copies of a feeder and its devices on one substation, with 80% to 100% of its load."""

    def name(bus: str, copy: int) -> str:
        return bus if bus == case.slack_bus else f"{bus}.{copy}"

    fed = [index for index, bus in enumerate(case.buses) if bus != case.slack_bus]
    shares, each = np.linspace(0.8, 1, count), range(count)
    return replace(
        case,
        name=f"{case.name} × {count}",
        buses=(case.slack_bus, *(name(case.buses[index], k) for k in each for index in fed)),
        load_kw=np.append(0, np.outer(shares, case.load_kw[fed])),
        load_kvar=np.append(0, np.outer(shares, case.load_kvar[fed])),
        lines=tuple(
            replace(line, from_bus=name(line.from_bus, k), to_bus=name(line.to_bus, k))
            for k in each
            for line in case.lines
        ),
        devices=tuple(
            d.model_copy(update={"name": name(d.name, k), "bus": name(d.bus, k)})
            for k in each
            for d in case.devices
        ),
    )


def time_and_memory(contender: Contender, case: Case, repeats: int) -> tuple[float, float, float]:
    """The optimum, the median seconds, and the megabytes that solving adds to a fresh process's peak."""
    contender(load_case("valley"), Spec(objective="cost", window=("12:00", "13:00")))
    Path("/proc/self/clear_refs").write_text("5")  # restarts the record of the peak
    before = peak_megabytes()
    optima, seconds = zip(*(contender(case, Spec(objective="cost")) for _ in range(repeats)), strict=True)
    return optima[0], median(seconds), peak_megabytes() - before


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def step_by_step(case: Case, sampled: int) -> str:
    import pandapower_opf

    problem = pose(case, Spec(objective="cost"))
    net, count = pandapower_opf.network(problem), len(problem.times)
    steps = [(2 * k + 1) * count // (2 * sampled) for k in range(sampled)]
    started = time.process_time()
    converged = sum(pandapower_opf.solve_step(net, problem, step) for step in steps)
    return (
        f"{(time.process_time() - started) * count / sampled:.0f} ({converged} of {sampled} steps converged)"
    )


def print_race(repeats: int) -> None:
    print(f"Seconds: median (least to most) of {repeats}.")
    print_heading(
        "case",
        "objective",
        "Tercet",
        "cvxpy with Clarabel",
        "times faster",
        "the same, tuned",
        "times faster",
    )
    race(load_case("valley"), Spec(objective="loss"), 1)
    for name in FEEDERS:
        for spec in (Spec(objective="cost"), Spec(objective="loss")):
            ours, *peers = race(load_case(name), spec, repeats)
            cells = (f"{spread(theirs)} | {median(theirs) / median(ours):.1f}" for theirs in peers)
            print(f"| {name} | {spec.objective} | {spread(ours)} | {' | '.join(cells)} |", flush=True)


def print_growth(cases: list[Case]) -> None:
    peer = "cvxpy with Clarabel"
    print_heading("least cost", "buses", "Tercet, s", "Tercet, MB", f"{peer}, s", f"{peer}, MB")
    rows = []
    for case in cases:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            ours, theirs = fresh.map(time_and_memory, (tercet, cvxpy), (case, case), (3, 1))
        require_same(case, [ours[0], theirs[0]])
        rows.append(np.array([len(case.buses), *ours[1:], *theirs[1:]]))
        print(
            "| {} | {:,.0f} | {:.2f} | {:,.0f} | {:.2f} | {:,.0f} |".format(case.name, *rows[-1]), flush=True
        )
    print(f"| growth | {' | '.join(f'{times:.1f}×' for times in rows[-1] / rows[0])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--opf-steps", type=int, default=2, help="how many of the 96 steps pandapower solves")
    options = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores.", end=" ")
    print_race(options.repeats)
    large = copies(load_case("business"), 10)
    print_growth([load_case("business"), large])
    print_heading("least cost", "pandapower's OPF, s for 96 steps, scaled from a sample")
    for case in (*map(load_case, FEEDERS), large):
        print(f"| {case.name} | {step_by_step(case, options.opf_steps)} |", flush=True)


if __name__ == "__main__":
    main()
