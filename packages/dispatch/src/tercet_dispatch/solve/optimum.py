"""The cone relaxation gives a lower bound, and usually the schedule. The exact model covers the rest."""

import logging
from dataclasses import dataclass

from tercet_dispatch.check import Operation, Schedule, check
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.model import distflow
from tercet_dispatch.model.compiler import compile_problem, standalone_source
from tercet_dispatch.solve.explanation import Explanation, explain
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Objective, Problem

log = logging.getLogger("tercet.dispatch")

TIGHT_GAP = 1e-4


@dataclass(frozen=True)
class Solution:
    schedule: Schedule
    bound: float | None  # no schedule does better
    exact: bool  # whether it took the exact model
    source: str  # of model.py


@dataclass(frozen=True)
class _Attempt:
    data: distflow.Data
    status: str
    claimed: float | None  # the solver's objective, if it converged
    confirmed: Operation | None  # the replay, if it passed the check


def solve(problem: Problem) -> Solution | Explanation:
    """Find the best schedule that an AC power flow confirms."""
    relaxed = _attempt(problem, exact=False)
    if _is_final(problem, relaxed):
        return _solution(problem, relaxed, relaxed.claimed)
    if relaxed.claimed is not None:
        log.info("Solving the exact model.")
        if best := _best(_attempt(problem, exact=True), relaxed):
            return _solution(problem, best, relaxed.claimed)
    log.info("No schedule so far. Looking for the limits in the way.")
    if explanation := explain(problem):
        return explanation
    if relaxed.claimed is None:
        relaxed = _attempt(problem, exact=False, fast=False)
    careful = _attempt(problem, exact=True, fast=False)
    if best := _best(careful, relaxed):
        return _solution(problem, best, relaxed.claimed)
    raise PlanningError(
        f"Ipopt found neither a schedule that passes the check nor a limit in the way ({careful.status}). "
        "A limit may be only just reachable: loosen the tightest a little, or plan a shorter window."
    )


def relative_gap(value: float, bound: float, objective: Objective | None) -> float:
    """As a share of `value`, or of the least amount that matters when `value` is near zero."""
    return (value - bound) / max(abs(value), 1e-4 if objective == "voltage_deviation" else 1.0)


def _attempt(problem: Problem, *, exact: bool, fast: bool = True) -> _Attempt:
    data = compile_problem(problem, exact=exact, fast=fast)
    answer = distflow.solve(data)
    if answer["status"] not in distflow.SOLVED:
        return _Attempt(data, answer["status"], None, None)
    operation = carry_out(problem, answer)
    confirmed = operation if operation and check(operation).passed else None
    return _Attempt(data, answer["status"], answer["objective"], confirmed)


def _is_final(problem: Problem, relaxed: _Attempt) -> bool:
    objective = problem.spec.objective
    if relaxed.confirmed is None or relaxed.claimed is None or objective in distflow.HAS_TIES:
        return False
    return relative_gap(relaxed.confirmed.objective, relaxed.claimed, objective) <= TIGHT_GAP


def _best(exact: _Attempt, relaxed: _Attempt) -> _Attempt | None:
    if exact.confirmed and relaxed.confirmed:
        objective = exact.confirmed.problem.spec.objective
        worse_by = relative_gap(exact.confirmed.objective, relaxed.confirmed.objective, objective)
        return relaxed if worse_by > 10 * TIGHT_GAP else exact
    return exact if exact.confirmed else relaxed if relaxed.confirmed else None


def _solution(problem: Problem, attempt: _Attempt, bound: float | None) -> Solution:
    assert attempt.confirmed
    objective, value = problem.spec.objective, attempt.confirmed.objective
    if bound is not None:
        # A schedule may undercut the bound by the solver's tolerance. By more, it was no bound.
        bound = min(bound, value) if relative_gap(value, bound, objective) > -100 * TIGHT_GAP else None
    if bound is not None and objective in ("loss", "curtailment"):
        bound = max(bound, 0.0)
    return Solution(attempt.confirmed.schedule, bound, attempt.data["exact"], standalone_source(attempt.data))
