"""Time Tercet's build, solve and check beside cvxpy with Clarabel building and solving the same relaxation.

They take turns in one process, after a warm-up, and must reach the same optimum. Use an idle machine.
"""

import argparse
import math
import os
import platform
import time
from collections.abc import Callable
from statistics import median

from relaxation import relax

from tercet_dispatch.case import BUNDLED, load_case
from tercet_dispatch.check import check, replay
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.spec import Problem, Spec, pose

Contender = Callable[[Problem], float | None]


def tercet(problem: Problem) -> float | None:
    solution = solve(problem)
    if not isinstance(solution, Solution):
        return None
    operation = replay(problem, solution.schedule)
    return operation.objective if check(operation).passed else None


def cvxpy(problem: Problem) -> float | None:
    return relax(problem).solve()


def race(problem: Problem, repeats: int) -> dict[Contender, list[float]]:
    seconds: dict[Contender, list[float]] = {tercet: [], cvxpy: []}
    for _ in range(repeats):
        optima = []
        for contender, times in seconds.items():
            started = time.perf_counter()
            optima.append(contender(problem) or math.nan)
            times.append(time.perf_counter() - started)
        if not math.isclose(*optima, rel_tol=1e-3):
            raise SystemExit(f"{problem.case.name}: the optima differ: {optima}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print(f"{platform.machine()}, {os.cpu_count()} cores. Seconds: median (least to most) of {repeats}.\n")
    print("| case | objective | Tercet | cvxpy with Clarabel | ratio |\n| --- | --- | --- | --- | --- |")
    race(pose(load_case("valley"), Spec(objective="loss")), 1)
    for name in BUNDLED:
        for spec in (Spec(objective="cost"), Spec(objective="loss")):
            ours, theirs = race(pose(load_case(name), spec), repeats).values()
            cells = [
                f"{median(times):.2f} ({min(times):.2f} to {max(times):.2f})" for times in (ours, theirs)
            ]
            print(
                f"| {name} | {spec.objective} | {' | '.join(cells)} | {median(ours) / median(theirs):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
