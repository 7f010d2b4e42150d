"""The last word is that of the engine that owns the network."""

from dataclasses import replace

import numpy as np

from tercet_dispatch.errors import PlanningError
from tercet_dispatch.solve.explanation import Explanation
from tercet_dispatch.solve.optimum import Solution, optimum
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify import Check, check, replay_by_owner

MOST_ROUNDS = 10
PLAIN_ROUNDS = 2  # before any limit is tightened


def solve(problem: Problem) -> Solution | Explanation:
    """The best schedule that was found and confirmed, or else the limits in the way.

    An automatic control answers to the schedule, so the plan is made again around the positions that it took.
    If that does not settle, the plan keeps as far inside each limit as the engine went past it.
    """
    if not (owner := problem.case.owner):
        return optimum(problem)
    planned, failure = problem, None
    for number in range(MOST_ROUNDS):
        outcome = optimum(planned)
        schedule = outcome.nearest.schedule if isinstance(outcome, Explanation) else outcome.schedule
        played = replay_by_owner(problem, schedule)
        has_moved = any((path != planned.found[name]).any() for name, path in played.problem.found.items())
        if (checked := check(played)).passed and not played.collapsed:
            solution = outcome if isinstance(outcome, Solution) else Solution(schedule, None, planned, {})
            # A bound for other positions, or for tighter limits, is none for this problem.
            bound = None if planned is not problem or problem.found else solution.bound
            return replace(solution, schedule=played.schedule, bound=bound, by_owner=played)
        if isinstance(outcome, Explanation) and not (has_moved and number < PLAIN_ROUNDS):
            if planned.limits is problem.limits:
                return replace(outcome, proven=outcome.proven and not problem.found)
            break
        if played.collapsed:
            when = problem.times[played.flow.collapsed.argmax()]
            raise PlanningError(f"{owner.engine} finds no power flow for the schedule at {when}.")
        failure, planned = checked.failures[0], replace(planned, found=played.problem.found, near=schedule)
        if number >= PLAIN_ROUNDS or not has_moved:
            planned = _tightened(planned, checked)
    why = (
        "Its automatic controls answer each plan with other positions. Give them a max_operations."
        if problem.found
        else "Its network differs from the one that Tercet read."
    )
    raise PlanningError(f"{owner.engine} confirmed no schedule ({failure}). {why}")


def _tightened(planned: Problem, checked: Check) -> Problem:
    limits = (
        limit.moved_to(limit.value + limit.sign * (finding.margin - UNITS[limit.unit].tolerance))
        if not finding.passed and np.isfinite(finding.margin)
        else limit
        for limit, finding in zip(planned.limits, checked.limits, strict=True)
    )
    return replace(planned, limits=tuple(limits))
