"""The exact model gives the schedule, and its multipliers or the cone relaxation give a lower bound."""

import logging
from dataclasses import dataclass, replace
from functools import partial

from tercet_dispatch.arrays import Positions
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.model.distflow import Ranges
from tercet_dispatch.model.objectives import HAS_TIES, best
from tercet_dispatch.model.standalone import SOLVED
from tercet_dispatch.solve.continuous import Point, optimise
from tercet_dispatch.solve.discrete import fixed_at, reach, with_whole_positions
from tercet_dispatch.solve.elastic import least_stretch, stretch
from tercet_dispatch.solve.explanation import Explanation, explain
from tercet_dispatch.solve.script import run_script, script
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Objective, Problem
from tercet_dispatch.verify import Operation, Schedule, check, replay

logger = logging.getLogger("tercet.dispatch")

TIGHT_GAP = 1e-4


@dataclass(frozen=True)
class Solution:
    schedule: Schedule
    bound: float | None  # no schedule does better
    solved: Problem  # with any limit that holds only within the tolerance eased
    by_ipopt: bool = False  # running model.py, where Tercet's own method found nothing


def solve(problem: Problem) -> Solution | Explanation:
    """Find the best schedule that an AC power flow confirms."""
    if solution := _by_interior_point(problem):
        return solution
    logger.info("No schedule so far. Looking for the limits in the way.")
    nearest = stretch(problem, range(len(problem.limits)))
    if nearest and (explanation := explain(problem, nearest)):
        return explanation
    if nearest and (solution := _around(nearest.operation)):
        return solution
    logger.info("No limit is in the way. Solving model.py with Ipopt, which is slower.")
    return _by_ipopt(problem, nearest.operation.schedule.position if nearest else None)


def relative_gap(value: float, bound: float, objective: Objective | None) -> float:
    """As a share of `value`, or of the least amount that matters when `value` is near zero."""
    return (value - bound) / max(abs(value), 1e-4 if objective == "voltage_deviation" else 1.0)


def _by_interior_point(problem: Problem) -> Solution | None:
    def around(ranges: Ranges) -> Point | None:
        return optimise(problem, ranges, best) or optimise(problem, ranges, least_stretch)

    if (loose := optimise(problem, reach(problem), best)) is None:
        return None
    points = with_whole_positions(problem, loose, around)
    confirmed = [point.operation for point in points if point.operation and point.passes]
    if not confirmed:
        return None
    operation = min(confirmed, key=lambda each: each.objective)
    bound = loose.bound if _is_tight(problem, loose) else _relaxed_bound(problem)
    return _solution(operation, bound)


def _around(nearest: Operation) -> Solution | None:
    """The best schedule at the positions of one that passes the check, if only by its tolerance."""
    problem, checked = nearest.problem, check(nearest)
    if not checked.passed:
        return None
    limits = (
        limit.moved_to(finding.worst) if limit.sign * (finding.worst - limit.value) > 0 else limit
        for limit, finding in zip(problem.limits, checked.limits, strict=True)
    )
    eased = replace(problem, limits=tuple(limits))
    point = optimise(eased, fixed_at(nearest.schedule.position), best)
    if point and point.operation and check(replay(problem, point.operation.schedule)).passed:
        return _solution(point.operation, _relaxed_bound(eased))
    return None


def _is_tight(problem: Problem, point: Point) -> bool:
    """Whether its multipliers show that no schedule does better."""
    objective = problem.spec.objective
    return objective not in HAS_TIES and relative_gap(point.value, point.bound, objective) <= TIGHT_GAP


def _relaxed_bound(problem: Problem) -> float | None:
    if relaxed := optimise(problem, reach(problem), partial(best, break_ties=False), exact=False):
        return relaxed.bound
    if problem.movable:
        return None  # model.py holds each at given positions, which bounds nothing
    logger.info("Solving the relaxation with Ipopt, for a lower bound.")
    answer = run_script(script(problem), exact=False)
    return answer["objective"] if answer["status"] in SOLVED else None


def _by_ipopt(problem: Problem, position: Positions | None) -> Solution:
    for fast in (True, False):
        answer = run_script(script(problem, position), fast=fast)
        operation = carry_out(problem, answer, position) if answer["status"] in SOLVED else None
        if operation and check(operation).passed:
            return replace(_solution(operation, _relaxed_bound(problem)), by_ipopt=True)
    raise PlanningError(
        f"Ipopt found neither a schedule that passes the check nor a limit in the way ({answer['status']}). "
        "Loosen the tightest limit a little, replace any rating far beyond what the feeder can carry, "
        "or plan a shorter window."
    )


def _solution(operation: Operation, bound: float | None) -> Solution:
    problem, schedule, value = operation.problem, operation.schedule, operation.objective
    objective = problem.spec.objective
    if bound is not None:
        # A schedule may undercut the bound by the solver's tolerance. By more, it was no bound.
        bound = min(bound, value) if relative_gap(value, bound, objective) > -100 * TIGHT_GAP else None
    if bound is not None and objective in ("loss", "curtailment"):
        bound = max(bound, 0.0)
    return Solution(schedule, bound, problem)
