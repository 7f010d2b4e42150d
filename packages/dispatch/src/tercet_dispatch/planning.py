"""From a reading to a schedule that has passed the check."""

import logging
from dataclasses import replace
from pathlib import Path

from tercet_core import Executor, InputError
from tercet_dispatch.agents import Agents
from tercet_dispatch.case import Case
from tercet_dispatch.config import Engine
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language import Reading
from tercet_dispatch.result import Result
from tercet_dispatch.solve import Explanation, Solution, solve
from tercet_dispatch.spec import Problem, pose
from tercet_dispatch.verify import Check, Operation, check, replay, uncontrolled

logger = logging.getLogger("tercet.dispatch")


def plan(
    reading: Reading, case: Case, engine: Engine, agents: Agents, folder: Path, executor: Executor
) -> Result:
    """The compiler always runs: it is the agents' yardstick, and it explains limits that cannot be met."""
    problem = pose(case, reading.spec)
    require_figures(problem)
    result = Result(reading, uncontrolled(problem), folder)
    problem = result.uncontrolled.problem
    logger.info("Solving %s over %d steps.", case.name, len(problem.times))
    solution = (agents.cluster or executor).run(solve, problem)
    if isinstance(solution, Explanation):
        return replace(result, explanation=solution)
    compiled = executor.run(check_schedule, result, solution)
    if engine == "compile":
        return compiled

    assert compiled.operation
    work = agents.work(reading, compiled.operation, executor)
    if (accepted := work.accepted) is None:
        return replace(result, agents=work, explanation=work.attempts[-1].explanation)
    assert accepted.operation
    assert accepted.solution
    asked = replace(problem, limits=accepted.operation.problem.limits)
    # More limits only raise the optimum. Letting a generator stop may lower it.
    is_bounded = not reading.objective_beyond and all(
        d.may_stop(problem) == d.may_stop(asked) for d in problem.available
    )
    return replace(
        result,
        uncontrolled=replace(result.uncontrolled, problem=asked),
        operation=accepted.operation,
        check=accepted.check,
        objective=accepted.objective,
        bound=solution.bound if is_bounded else None,
        source=accepted.solution.source,
        agents=work,
    )


def require_figures(problem: Problem) -> None:
    for objective in (name for weights in problem.spec.priorities for name in weights):
        if lacking := {d.name: column for d in problem.available if (column := d.lacks(objective))}:
            raise InputError(
                f"{problem.case.name} gives no {min(lacking.values())} for {', '.join(lacking):.200}, so "
                f"{objective} cannot be minimised. Fill it in among the devices, with 0 for none. "
                "`tercet dispatch import` turns a network file into tables to edit."
            )
        if objective == "emissions" and problem.grid_co2 is None:
            raise InputError(
                f"{problem.case.name} gives no co2_kg_per_kwh for its import, so emissions cannot be "
                "minimised. Give it as a setting, or as a column of the profiles."
            )


def check_schedule(result: Result, solution: Solution) -> Result:
    operation = solution.by_owner or replay(result.uncontrolled.problem, solution.schedule)
    return replace(
        result,
        operation=operation,
        check=_passed(operation),
        objective=operation.objective,
        bound=solution.bound,
        by_ipopt=solution.by_ipopt,
        source=solution.source,
    )


def _passed(operation: Operation) -> Check:
    if not (checked := check(operation)).passed:
        raise PlanningError(f"the schedule failed the AC check: {checked.failures[0]}.")
    return checked
