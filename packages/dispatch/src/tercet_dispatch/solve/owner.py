"""The last word is that of the engine that owns the network."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tercet_dispatch.errors import PlanningError
from tercet_dispatch.solve.explanation import Explanation, remedies_of
from tercet_dispatch.solve.optimum import GIVES_WAY, Solution, optimum
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.verify import Check, Operation, Schedule, check, replay_by_owner
from tercet_dispatch.verify.additions import added_values
from tercet_dispatch.verify.baseline import supporting

MOST_ROUNDS = 10
PLAIN_ROUNDS = 2  # before any limit is tightened
SHARES_OF_KVAR = (0.5, 0.0)


def solve(problem: Problem) -> Solution | Explanation:
    """The best schedule that was found and confirmed, or else the limits in the way."""
    first = optimum(problem)
    if not (owner := problem.case.owner) or (isinstance(first, Explanation) and not problem.found):
        return first
    tried: list[Operation] = []
    solution = _confirmed(problem, first, tried)
    if problem.found and (solution or isinstance(first, Solution)):
        solution = _or_plainer(problem, solution, tried[-1])
    if solution:
        return solution
    if problem.added and not _trouble(tried[-1]):
        return Explanation((), all_needed=False, proven=False, nearest=tried[-1])
    if trouble := _trouble(tried[-1]):
        if isinstance(first, Explanation):
            return first
        raise PlanningError(trouble)
    # The schedule that stretches limits least may drive a controller further than an ordinary one would.
    if isinstance(first, Explanation):
        eased = _eased(problem, first)
        if solution := _confirmed(eased, _again(eased), []):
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


def _again(problem: Problem) -> Solution | Explanation | None:
    """A later round that finds nothing leaves what the earlier ones found."""
    with suppress(PlanningError):
        return optimum(problem)
    return None


def _confirmed(
    problem: Problem, outcome: Solution | Explanation | None, tried: list[Operation]
) -> Solution | None:
    """An automatic control answers to the schedule, so the plan is made again around the positions it took.

    If that does not settle, the plan keeps as far inside each limit as the engine went past it.
    """
    planned = problem
    for number in range(MOST_ROUNDS):
        if (outcome := _again(planned) if number else outcome) is None:
            break
        schedule = outcome.nearest.schedule if isinstance(outcome, Explanation) else outcome.schedule
        tried.append(played := replay_by_owner(problem, schedule))
        if _trouble(played):
            break
        if (checked := check(played)).passed:
            solution = outcome if isinstance(outcome, Solution) else Solution(schedule, None, planned, {})
            # A bound for other positions, or for tighter limits, is none for this problem.
            bound = None if number or problem.found else solution.bound
            return replace(solution, schedule=played.schedule, bound=bound, by_owner=played)
        found = played.problem.found
        is_plain = number < PLAIN_ROUNDS and any((found[name] != planned.found[name]).any() for name in found)
        if isinstance(outcome, Explanation) and not is_plain:
            break
        planned = replace(planned if is_plain else _tightened(planned, checked), found=found, near=schedule)
        if planned.added and problem.added and not is_plain:
            added = planned.added.tightened(added_values(played, problem.added), problem.added)
            planned = replace(planned, added=added)
    return None


def _trouble(played: Operation) -> str:
    """What no other round would mend."""
    if mishap := next((each.mishap for each in played.corners if each.mishap), ""):
        return f"no schedule was confirmed: {mishap}"
    if played.collapsed:
        when = played.problem.times[played.flow.collapsed.argmax()]
        return f"{played.engine} finds no power flow for the schedule at {when}."
    return ""


def _or_plainer(problem: Problem, solution: Solution | None, last: Operation) -> Solution | None:
    """A regulator undoes what kvar do to the voltage, so fewer may do better in the engine than the plan."""
    gain = GIVES_WAY * (len(problem.spec.priorities) > 1)
    to_beat = last.objective - gain * abs(last.objective) if solution else np.inf
    alone = supporting(problem, 0)
    plainer = [_with_less_kvar(problem, last.schedule, alone, share) for share in SHARES_OF_KVAR]
    if not _trouble(last):  # whose remedy is worth more than a schedule that does nothing
        idle = carry_out(problem, vars(alone))
        plainer += [idle] * (idle is not None and idle.objective < to_beat)
    for ours in filter(None, plainer):
        played = replay_by_owner(problem, ours.schedule)
        if played.objective < to_beat and not _trouble(played) and check(played).passed:
            solution, to_beat = (
                Solution(played.schedule, None, problem, {}, by_owner=played),
                played.objective,
            )
    return solution


def _with_less_kvar(problem: Problem, schedule: Schedule, alone: Schedule, share: float) -> Operation | None:
    free = [d.name for d in problem.available if d.q_max_kvar or d.q_min_kvar]
    less = {name: share * schedule.q_kvar[name] + (1 - share) * alone.q_kvar[name] for name in free}
    set_points = {"p_kw": schedule.p_kw, "q_kvar": schedule.q_kvar | less, "added": schedule.added}
    return carry_out(problem, set_points, schedule.position, schedule.on) if free else None


def _eased(problem: Problem, explanation: Explanation) -> Problem:
    taken = explanation.remedies if explanation.all_needed else explanation.remedies[:1]
    moved = {remedy.limit: remedy.limit.moved_to(remedy.nearest) for remedy in taken}
    limits = tuple(moved.get(limit, limit) for limit in problem.limits)
    return replace(problem, limits=limits, near=explanation.nearest.schedule)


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
