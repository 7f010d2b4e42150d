"""The last word is that of the engine that owns the network."""

from dataclasses import replace

from tercet_dispatch.errors import PlanningError
from tercet_dispatch.solve.explanation import Explanation, remedies_of
from tercet_dispatch.solve.optimum import Solution, optimum
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify import Check, Operation, check, replay_by_owner

MOST_ROUNDS = 10
PLAIN_ROUNDS = 2  # before any limit is tightened


def solve(problem: Problem) -> Solution | Explanation:
    """The best schedule that was found and confirmed, or else the limits in the way."""
    first = optimum(problem)
    if not (owner := problem.case.owner) or (isinstance(first, Explanation) and not problem.found):
        return first
    tried: list[Operation] = []
    if solution := _confirmed(problem, first, tried):
        return solution
    # The schedule that stretches limits least may drive a controller further than an ordinary one would.
    if isinstance(first, Explanation):
        eased = _eased(problem, first)
        if solution := _confirmed(eased, optimum(eased), []):
            tried.append(replay_by_owner(problem, solution.schedule))
    nearest = min(tried, key=_breach)
    if problem.found and (remedies := remedies_of(nearest)):
        return Explanation(remedies, all_needed=len(remedies) > 1, proven=False, nearest=nearest)
    if (checked := check(nearest)).passed:
        return Solution(nearest.schedule, None, problem, {}, by_owner=nearest)
    raise PlanningError(
        f"{owner.engine} confirmed no schedule ({checked.failures[0]}). Its network differs from the one "
        "that Tercet read."
    )


def _confirmed(problem: Problem, outcome: Solution | Explanation, tried: list[Operation]) -> Solution | None:
    """An automatic control answers to the schedule, so the plan is made again around the positions it took.

    If that does not settle, the plan keeps as far inside each limit as the engine went past it.
    """
    planned = problem
    for number in range(MOST_ROUNDS):
        outcome = optimum(planned) if number else outcome
        schedule = outcome.nearest.schedule if isinstance(outcome, Explanation) else outcome.schedule
        if (played := replay_by_owner(problem, schedule)).collapsed:
            when = problem.times[played.flow.collapsed.argmax()]
            raise PlanningError(f"{played.engine} finds no power flow for the schedule at {when}.")
        if (checked := check(played)).passed:
            solution = outcome if isinstance(outcome, Solution) else Solution(schedule, None, planned, {})
            # A bound for other positions, or for tighter limits, is none for this problem.
            bound = None if number or problem.found else solution.bound
            return replace(solution, schedule=played.schedule, bound=bound, by_owner=played)
        tried.append(played)
        found = played.problem.found
        is_plain = number < PLAIN_ROUNDS and any((found[name] != planned.found[name]).any() for name in found)
        if isinstance(outcome, Explanation) and not is_plain:
            break
        planned = replace(planned if is_plain else _tightened(planned, checked), found=found, near=schedule)
    return None


def _eased(problem: Problem, explanation: Explanation) -> Problem:
    taken = explanation.remedies if explanation.all_needed else explanation.remedies[:1]
    moved = {remedy.limit: remedy.limit.moved_to(remedy.nearest) for remedy in taken}
    return replace(problem, limits=tuple(moved.get(limit, limit) for limit in problem.limits))


def _breach(played: Operation) -> float:
    """In units of each limit's resolution."""
    pairs = zip(played.problem.limits, check(played).limits, strict=True)
    return sum(-found.margin / UNITS[limit.unit].resolution for limit, found in pairs if not found.passed)


def _tightened(planned: Problem, checked: Check) -> Problem:
    limits = (
        limit.moved_to(limit.value + limit.sign * (finding.margin - UNITS[limit.unit].tolerance))
        if not finding.passed
        else limit
        for limit, finding in zip(planned.limits, checked.limits, strict=True)
    )
    return replace(planned, limits=tuple(limits))
