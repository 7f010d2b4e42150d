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
from pathlib import Path
from statistics import median

import numpy as np
from relaxation import relax

from tercet_dispatch.case import BUNDLED, Case, load_case
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.spec import Problem, Spec, pose
from tercet_dispatch.verify import check, replay

Contender = Callable[[Problem], float | None]


def tercet(problem: Problem) -> float | None:
    solution = solve(problem)
    if not isinstance(solution, Solution):
        return None
    operation = replay(problem, solution.schedule)
    return operation.objective if check(operation).passed else None


def cvxpy(problem: Problem) -> float | None:
    return relax(problem).solve()


def race(case: Case, spec: Spec, repeats: int) -> dict[Contender, list[float]]:
    seconds: dict[Contender, list[float]] = {tercet: [], cvxpy: []}
    for _ in range(repeats):
        optima = []
        for contender, times in seconds.items():
            problem, started = pose(case, spec), time.process_time()
            optima.append(contender(problem) or math.nan)
            times.append(time.process_time() - started)
        require_same(case, optima)
    return seconds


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
    contender(pose(load_case("valley"), Spec(objective="cost", window=("12:00", "13:00"))))
    Path("/proc/self/clear_refs").write_text("5")  # restarts the record of the peak
    before, seconds = peak_megabytes(), []
    for _ in range(repeats):
        started = time.process_time()
        optimum = contender(pose(case, Spec(objective="cost")))
        seconds.append(time.process_time() - started)
    return optimum or math.nan, median(seconds), peak_megabytes() - before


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
    print(f"Seconds: median (least to most) of {repeats}.\n")
    print("| case | objective | Tercet | cvxpy with Clarabel | ratio |\n| --- | --- | --- | --- | --- |")
    race(load_case("valley"), Spec(objective="loss"), 1)
    for name in BUNDLED:
        for spec in (Spec(objective="cost"), Spec(objective="loss")):
            ours, theirs = race(load_case(name), spec, repeats).values()
            cells = [f"{median(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in (ours, theirs)]
            ratio = median(ours) / median(theirs)
            print(f"| {name} | {spec.objective} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


def print_growth(cases: list[Case]) -> None:
    print(
        "\n| least cost | buses | Tercet, s | Tercet, MB | cvxpy with Clarabel, s | cvxpy with Clarabel, MB |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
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
    parser.add_argument("--opf-steps", type=int, default=4, help="how many of the 96 steps pandapower solves")
    options = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores.", end=" ")
    print_race(options.repeats)
    large = copies(load_case("business"), 10)
    print_growth([load_case("business"), large])
    print("\n| least cost | pandapower's OPF, s for 96 steps, scaled from a sample |\n| --- | --- |")
    for case in (*map(load_case, BUNDLED), large):
        print(f"| {case.name} | {step_by_step(case, options.opf_steps)} |", flush=True)


if __name__ == "__main__":
    main()
