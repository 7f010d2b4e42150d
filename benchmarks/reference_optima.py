"""Compute the optimum of each benchmark request: `python benchmarks/reference_optima.py IN.jsonl OUT.jsonl`.

The cvxpy relaxation gives a lower bound. A request is kept only if some schedule passes the AC check within
0.1% of that bound, so its optimum is global. The schedule is the relaxation's, or the compiler's. Where the
relaxation has none, the request is impossible. On an OpenDSS feeder there is only a search.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
from relaxation import Relaxation, relax
from relaxation.branching import Binaries
from relaxation.plan import plan_of

from tercet_core.files import read_json_lines
from tercet_dispatch.bench.measures import Measure
from tercet_dispatch.bench.tasks import Task
from tercet_dispatch.case import DATA
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.spec import Problem, relative_gap
from tercet_dispatch.verify import Schedule, replay, replay_by_owner, uncontrolled

TIGHT = 1e-3
BIG_KW = 5000.0  # more than any term of a limit that binaries switch off
MARGINS = (1e-4, 1e-4, 1e-4, 1e-3, 2e-3, 4e-3, 6e-3, 8e-3)  # in p.u., for controllers that do not settle


def with_optimum(task: Task, tight: float = TIGHT) -> Task | str:
    """The task with its optimum, or the reason that it has none."""
    problem = task.problem()
    if problem.case.owner:
        return _best_known(task, problem)
    binaries, plan = Binaries(), plan_of(problem.case, problem.spec)
    may_stop = [d.name for d in plan.case.devices if getattr(d, "start_cost", None) is not None]
    relaxation = relax(
        problem.case, problem.spec, {name: binaries(problem.steps) for name in may_stop}, binaries
    )
    for limit in task.limits:
        relaxation.constraints += _constraints(limit, problem, relaxation, binaries)
    goal = (
        sum(cp.sum(expression(each, problem, relaxation)) for each in task.minimise)
        if task.minimise
        else None
    )
    if binaries.made:
        bound = binaries.solve(relaxation.objective() if goal is None else goal, relaxation.constraints)
    else:
        bound = relaxation.solve(goal)
    if bound is None:
        return task.model_copy(update={"optimum": None, "optimum_by": "the cvxpy relaxation has no schedule"})
    for schedule, source in _candidates(task, problem, relaxation, goal, binaries):
        solved = _solved(task, value := task.objective(replay(problem, schedule)), source)
        gap = relative_gap(value, bound, None if task.minimise else task.spec.weights)
        if solved.fault(schedule) is None and abs(gap) <= tight:
            return solved
    return f"no checked schedule came within {tight:.1%} of the bound"


def _solved(task: Task, value: float, source: str, **more: Any) -> Task:
    return task.model_copy(update={"optimum": float(f"{round(value, 8):.7g}"), "optimum_by": source, **more})


def _best_known(task: Task, problem: Problem) -> Task | str:
    """The search is run again around the positions that the controllers take, until OpenDSS confirms it."""
    from opendss_search import search

    script, position = DATA / "cases" / task.case / f"{task.case}.dss", uncontrolled(problem).problem.found
    for margin in MARGINS:
        set_points = search(task, problem.case, script, position, margin)
        played = replay_by_owner(problem, Schedule(problem.times, set_points["p_kw"], set_points["q_kvar"]))
        solved = _solved(
            task, task.objective(played), "SLSQP on OpenDSS, confirmed by OpenDSS", is_global=False
        )
        if solved.fault(played.schedule) is None:
            return solved
        position = played.schedule.position
    return f"OpenDSS confirmed no schedule: {solved.fault(played.schedule)}"


def _candidates(
    task: Task, problem: Problem, relaxation: Relaxation, goal: Any, binaries: Binaries
) -> Iterator[tuple[Schedule, str]]:
    def relaxed() -> Schedule:
        whole = {
            key: {name: x.value.round().astype(int) for name, x in relaxation.series[key].items()}
            for key in ("position", "on")
        }
        p_kw, q_kvar = (
            {name: x * whole["on"].get(name, 1) for name, x in series.items()}
            for series in relaxation.set_points().values()
        )
        return Schedule(
            problem.times, p_kw, q_kvar, whole["position"], {name: on > 0 for name, on in whole["on"].items()}
        )

    yield relaxed(), f"cvxpy relaxation{' with branch and bound' * bool(binaries.made)}, AC-checked"
    if task.is_beyond_spec:
        relaxation.constraints += [each == each.value.round() for each in binaries.made]
        tie_break = (
            1e-3 * cp.sum(relaxation.totals["cost_per_h"] + relaxation.totals["loss_kw"]) * problem.hours
        )
        if relaxation.solve((relaxation.objective() if goal is None else goal) + tie_break) is not None:
            yield relaxed(), "cvxpy relaxation with a tie-break, AC-checked"
    elif isinstance(solution := solve(problem), Solution):
        yield solution.schedule, "compiler, AC-checked, within 0.1% of the cvxpy bound"


def _constraints(limit: Measure, problem: Problem, relaxation: Relaxation, binaries: Binaries) -> list[Any]:
    def bounded(measure: Measure, lifted: Any = 0) -> list[Any]:
        values = expression(measure, problem, relaxation)
        scale, big = (
            (1000, BIG_KW) if any("_k" in term or "cost" in term for term in measure.terms) else (1, 40)
        )
        sides = ((-1, measure.min), (1, measure.max))
        return [
            (sign * (values - bound) - big * lifted) / scale <= 0
            for sign, bound in sides
            if bound is not None
        ]

    if limit.take == "hours_above":
        above = binaries(len(limit.steps(problem)))
        each = limit.model_copy(update={"take": "each", "min": None, "max": 0})
        return [*bounded(each, above), cp.sum(above) * problem.hours <= limit.max]
    if limit.unless:
        other = binaries(len(limit.steps(problem)))
        return [*bounded(limit, other), *bounded(limit.unless, 1 - other)]
    return bounded(limit)


def expression(measure: Measure, problem: Problem, relaxation: Relaxation) -> Any:
    total = _sum(measure.terms, problem, relaxation)
    if measure.across:
        total = 1000 * cp.norm(cp.vstack([total, _sum(measure.across, problem, relaxation)]) / 1000, axis=0)
    if measure.part:
        total = {
            "positive": 1000 * cp.pos(total / 1000),
            "size": 1000 * cp.abs(total / 1000),
            "square": cp.square(total),
        }[measure.part]
    steps = measure.steps(problem)
    values, later = total[steps], [t for t in steps if t - 1 in steps]
    match measure.take:
        case "energy" | "sum":
            span = measure.span or len(steps)
            sums = cp.hstack([cp.sum(values[t : t + span]) for t in range(len(steps) - span + 1)])
            return sums * (problem.hours if measure.take == "energy" else 1)
        case "change" | "travel":
            changes = total[later] - total[[t - 1 for t in later]]
            return changes if measure.take == "change" else 1000 * cp.norm1(changes / 1000)
        case "range":
            return 1000 * (cp.max(values / 1000) - cp.min(values / 1000))
    return {"each": values, "max": 1000 * cp.max(values / 1000), "last": values[-1]}[measure.take]


def _sum(terms: dict[str, float], problem: Problem, relaxation: Relaxation) -> Any:
    total, totals = cp.Constant(np.zeros(problem.steps)), relaxation.totals | {"one": 1}
    for term, weight in terms.items():
        series, _, word = term.partition(":")
        every: Any = (*problem.available, *problem.controls)
        units = [unit.name for unit in every if word in (unit.name, unit.type)]
        total += weight * (sum(relaxation.series[series][name] for name in units) if word else totals[series])
    return total


def main(source: Path, target: Path) -> None:
    lines = []
    for _, line in read_json_lines(source):
        task = Task.model_validate({"optimum": 0} | line)
        if isinstance(solved := with_optimum(task.beside(source)), str):
            print(f"{task.id} is left out: {solved}", flush=True)
        else:
            record = solved.model_dump(mode="json", exclude_defaults=True) | {"case": task.case}
            lines.append(json.dumps({"format": 1} | record, ensure_ascii=False))
    target.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
