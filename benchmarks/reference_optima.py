"""Compute the optimum of each benchmark request: `python benchmarks/reference_optima.py IN.jsonl OUT.jsonl`.

The cvxpy relaxation gives a lower bound. A request is kept only if some schedule passes the AC check within
0.1% of that bound, so every optimum is global. The schedule is the relaxation's, or the compiler's.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cvxpy as cp
from relaxation import Relaxation, relax

from tercet_core.files import read_json_lines
from tercet_dispatch.bench.measures import Measure
from tercet_dispatch.bench.tasks import Task
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.spec import Problem, relative_gap
from tercet_dispatch.verify import Schedule, replay

TIGHT = 1e-3


def with_optimum(task: Task, tight: float = TIGHT) -> Task | str:
    """The task with its optimum, or the reason that it has none."""
    problem = task.problem()
    relaxation = relax(problem.case, problem.spec)
    for limit in task.limits:
        values = expression(limit, problem, relaxation)
        scale = 1 if any(term.startswith("soc") for term in limit.terms) else 1000
        sides = ((-1, limit.min), (1, limit.max))
        relaxation.constraints += [
            sign * (values - bound) / scale <= 0 for sign, bound in sides if bound is not None
        ]
    goal = (
        sum(expression(measure, problem, relaxation) for measure in task.minimise) if task.minimise else None
    )
    if (bound := relaxation.solve(goal)) is None:
        return "no schedule exists"
    for schedule, source in _candidates(task, problem, relaxation, goal):
        value = task.objective(replay(problem, schedule))
        solved = task.model_copy(update={"optimum": float(f"{round(value, 8):.7g}"), "optimum_by": source})
        gap = relative_gap(value, bound, None if task.minimise else task.spec.weights)
        if solved.fault(schedule) is None and abs(gap) <= tight:
            return solved
    return f"no checked schedule came within {tight:.1%} of the bound"


def _candidates(
    task: Task, problem: Problem, relaxation: Relaxation, goal: Any
) -> Iterator[tuple[Schedule, str]]:
    def relaxed() -> Schedule:
        set_points = relaxation.set_points()
        return Schedule(problem.times, set_points["p_kw"], set_points["q_kvar"])

    yield relaxed(), "cvxpy relaxation, AC-checked"
    if task.is_beyond_spec:
        tie_break = 1e-3 * cp.sum(relaxation.totals["cost_per_h"]) * problem.hours
        if relaxation.solve((relaxation.objective() if goal is None else goal) + tie_break) is not None:
            yield relaxed(), "cvxpy relaxation with a tie-break, AC-checked"
    elif isinstance(solution := solve(problem), Solution):
        yield solution.schedule, "compiler, AC-checked, within 0.1% of the cvxpy bound"


def expression(measure: Measure, problem: Problem, relaxation: Relaxation) -> Any:
    total = cp.Constant(0)
    for term, weight in measure.terms.items():
        series, _, word = term.partition(":")
        units = [device.name for device in problem.case.devices_called(word) if device in problem.available]
        total += weight * (
            sum(relaxation.series[series][name] for name in units) if word else relaxation.totals[series]
        )
    steps = measure.steps(problem)
    if measure.take == "change":
        later = [t for t in steps if t - 1 in steps]
        return total[later] - total[[t - 1 for t in later]]
    values = total[steps]
    return {
        "each": values,
        "energy": cp.sum(values) * problem.hours,
        "max": cp.max(values),
        "last": values[-1],
    }[measure.take]


def main(source: Path, target: Path) -> None:
    lines = []
    for _, line in read_json_lines(source):
        task = Task.model_validate({"optimum": 0} | line)
        if isinstance(solved := with_optimum(task), str):
            print(f"{task.id} is left out: {solved}", flush=True)
        else:
            lines.append(
                json.dumps(
                    {"format": 1} | solved.model_dump(mode="json", exclude_defaults=True), ensure_ascii=False
                )
            )
    target.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
