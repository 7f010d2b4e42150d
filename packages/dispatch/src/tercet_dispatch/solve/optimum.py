"""The exact model gives the schedule, and its multipliers or the cone relaxation give a lower bound."""

import logging
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tercet_dispatch.arrays import Positions, Series
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.model.assembly import Ranges, Switches, running
from tercet_dispatch.model.objectives import best, has_ties, worth_of_kwh
from tercet_dispatch.model.standalone import SOLVED
from tercet_dispatch.model.stretching import least_stretch
from tercet_dispatch.solve.continuous import Point, least_of, optimise
from tercet_dispatch.solve.discrete import fixed_at, reach, whole_points
from tercet_dispatch.solve.elastic import Stretched, stretch
from tercet_dispatch.solve.explanation import Explanation, explain
from tercet_dispatch.solve.script import run_script, script
from tercet_dispatch.solve.setpoints import carry_out
from tercet_dispatch.spec import Problem, Weights, relative_gap
from tercet_dispatch.spec.wording import weights_words
from tercet_dispatch.verify import Operation, Schedule, check, replay

logger = logging.getLogger("tercet.dispatch")

TIGHT_GAP = 1e-4
USELESS_GAP = 0.1
GIVES_WAY = 5e-4  # how much of its optimum an objective leaves to those of lower priority
WORTHLESS, LEAST_WASTE_PRICE = 1e-5, 1e-2  # of what a kWh is usually worth
CALMING_ROUNDS = 4
OUTWEIGHS = 1.5  # times what waste would earn at the substation, since it earns more further out
TRY_INSTEAD = (
    "Loosen the tightest limit a little, replace any rating far beyond what the feeder can carry, "
    "or plan a shorter window."
)


@dataclass(frozen=True)
class Solution:
    schedule: Schedule
    bound: float | None  # no schedule does better
    solved: Problem  # for the last priority, with any limit that holds only within the tolerance eased
    decided: Switches
    waste_price: Series | None = None
    by_ipopt: bool = False  # running model.py, where Tercet's own method found nothing
    by_owner: Operation | None = None  # in the engine that owns the network

    @property
    def source(self) -> str | None:
        """Of model.py. Only DistFlow is one program."""
        if not self.solved.suits_distflow:
            return None
        return script(self.solved, self.schedule.position, self.decided, self.waste_price)


def optimum(problem: Problem) -> Solution | Explanation:
    """Find the best schedule that an AC power flow confirms, for each priority in turn."""
    ranks, bound, ceilings = list(problem.spec.priorities), None, problem.ceilings
    if any(d.is_last_resort for d in problem.available) and not ranks[0].keys() & {"cost", "shedding"}:
        ranks.insert(0, {"shedding": 1.0})
    earlier: Solution | None = None
    for number, weights in enumerate(ranks):
        spec = problem.spec.model_copy(update={"objective": weights})
        stage = replace(problem, spec=spec, ceilings=ceilings) if len(ranks) > 1 else problem
        is_reported = number == len(ranks) - len(problem.spec.priorities)
        if problem.added and not is_reported:
            stage = replace(stage, added=replace(problem.added, constant=None))
        outcome = _next_stage(stage, earlier, is_reported) if earlier else _solve_stage(stage, is_reported)
        if isinstance(outcome, Explanation):
            return outcome
        bound, earlier = outcome.bound if is_reported else bound, outcome
        if number < len(ranks) - 1:
            ceilings = (*ceilings, (weights, _ceiling(replay(stage, outcome.schedule).objective, weights)))
    assert isinstance(outcome, Solution)
    return replace(outcome, bound=bound)


def _ceiling(reached: float, weights: Weights) -> float:
    if weights.keys() == {"shedding"} and reached < least_of(weights) / 100:
        return 0.0  # or later objectives would shed crumbs
    return reached + max(GIVES_WAY * abs(reached), least_of(weights) / 100)


def _next_stage(problem: Problem, earlier: Solution, wants_bound: bool) -> Solution:
    """The earlier schedule keeps every ceiling, so its whole-numbered decisions always allow one."""
    problem, position, decided = (
        replace(problem, near=earlier.schedule),
        earlier.schedule.position,
        earlier.decided,
    )
    if solution := _by_interior_point(problem, wants_bound, (fixed_at(position), decided)):
        return solution
    try:
        return _by_ipopt(problem, position, decided)
    except PlanningError:
        raise PlanningError(
            f"no schedule was found that minimises {weights_words(problem.spec.weights, problem.case)} and "
            "keeps what the objectives before it reached. Give them weights instead."
        ) from None


def _solve_stage(problem: Problem, wants_bound: bool) -> Solution | Explanation:
    if solution := _by_interior_point(problem, wants_bound):
        return solution
    if problem.near is None:  # or else this is a later round, and the first has said so
        logger.info("No schedule so far. Looking for the limits in the way.")
    nearest = stretch(problem, range(len(problem.limits)))
    if problem.added and nearest and not check(nearest.operation).passed:
        return Explanation((), all_needed=False, proven=False, nearest=nearest.operation)
    if nearest and (explanation := explain(problem, nearest)):
        return explanation
    if nearest and (solution := _around(nearest)):
        return solution
    return _by_ipopt(
        problem, *((nearest.operation.schedule.position, nearest.decided) if nearest else (None, {}))
    )


def _by_interior_point(
    problem: Problem, wants_bound: bool, known: tuple[Ranges, Switches] | None = None
) -> Solution | None:
    """`known` holds whole-numbered decisions that are worth a try, besides those of the search."""
    if (calmed := calm(problem)) is None:
        return None
    loose, waste_price, bound = calmed
    aim = partial(best, waste_price=waste_price)
    if loose.operation and not problem.suits_distflow:
        problem = replace(problem, near=loose.operation.schedule)

    def around(ranges: Ranges, decided: Switches) -> Point | None:
        return optimise(problem, aim, ranges, decided) or optimise(problem, least_stretch, ranges, decided)

    points = whole_points(problem, loose, aim, around)
    if known and (problem.movable or loose.switches):
        points += filter(None, [optimise(problem, aim, *known)])
    confirmed = [(p.operation, p.decided) for p in points if p.operation and p.passes]
    if not confirmed:
        return None
    operation, decided = min(confirmed, key=lambda pair: pair[0].objective)
    if bound is None and wants_bound:
        bound = _relaxed_bound(problem)
    return _solution(operation, bound, decided, waste_price)


def calm(problem: Problem) -> tuple[Point, Series, float | None] | None:
    """The loose optimum, with losses priced in the steps where they would cost nothing, or pay.

    Also those prices, and the bound if the multipliers give one.
    """
    if problem.added and problem.added.has_goal:  # what a kWh is worth to it is not known
        point = optimise(problem, best, reach(problem))
        return (point, np.zeros(problem.steps), None) if point else None
    usual, weights = worth_of_kwh(problem) * problem.hours, problem.spec.weights
    pays = _waste_pays(problem)
    waste_price = np.where(pays > 0, OUTWEIGHS * pays + LEAST_WASTE_PRICE * usual, 0.0)
    if (point := optimise(problem, partial(best, waste_price=waste_price), reach(problem))) is None:
        return None
    is_plain = not has_ties(weights) and not waste_price.any()
    bound = point.bound if is_plain and relative_gap(point.value, point.bound, weights) <= TIGHT_GAP else None
    for _ in range(CALMING_ROUNDS if usual else 0):
        worth = point.worth + weights.get("loss", 0) * problem.hours
        if not (free := worth + waste_price < WORTHLESS * usual).any():
            break
        priced = np.where(
            free, OUTWEIGHS * max(-worth[free].min(), 0) + LEAST_WASTE_PRICE * usual, waste_price
        )
        if (calmer := optimise(problem, partial(best, waste_price=priced), reach(problem))) is None:
            break
        point, waste_price = calmer, priced
    return point, waste_price, bound


def _waste_pays(problem: Problem) -> Series:
    """What a kW lost earns under negative prices, by step. The relaxation then invents losses without end."""
    weights = problem.spec.weights
    worth = weights.get("cost", 0) * problem.profile("price") + weights.get("loss", 0)
    return (-worth * problem.hours).clip(0)


def _around(nearest: Stretched) -> Solution | None:
    """The best schedule with the decisions of one that passes the check, if only by its tolerance."""
    problem, checked = nearest.operation.problem, check(nearest.operation)
    if not checked.passed:
        return None
    limits = (
        limit.moved_to(finding.worst) if limit.sign * (finding.worst - limit.value) > 0 else limit
        for limit, finding in zip(problem.limits, checked.limits, strict=True)
    )
    eased = replace(problem, limits=tuple(limits), near=nearest.operation.schedule)
    point = optimise(eased, best, fixed_at(nearest.operation.schedule.position), nearest.decided)
    if point and point.operation and check(replay(problem, point.operation.schedule)).passed:
        return _solution(point.operation, _relaxed_bound(eased), nearest.decided)
    return None


def _relaxed_bound(problem: Problem) -> float | None:
    if not problem.suits_distflow or problem.added:
        return None
    if relaxed := optimise(problem, partial(best, break_ties=False), reach(problem), form="relaxed"):
        return relaxed.bound
    if problem.movable:
        return None  # model.py holds each at given positions, which bounds nothing
    if _waste_pays(problem).any():
        return None  # only line ratings keep such a bound useful, so it is not worth Ipopt's time
    logger.info("Solving the relaxation with Ipopt, for a lower bound.")
    answer = run_script(script(problem), exact=False)
    return answer["objective"] if answer["status"] in SOLVED else None


def _by_ipopt(problem: Problem, position: Positions | None, decided: Switches) -> Solution:
    if not problem.suits_distflow:
        raise PlanningError(f"the search found neither a schedule nor a limit in the way. {TRY_INSTEAD}")
    logger.info("Solving model.py with Ipopt, which is slower.")
    for fast in (True, False):
        answer = run_script(script(problem, position, decided), fast=fast)
        on = running(problem, decided)
        operation = carry_out(problem, answer, position, on) if answer["status"] in SOLVED else None
        if operation and check(operation).passed:
            return replace(_solution(operation, _relaxed_bound(problem), decided), by_ipopt=True)
    raise PlanningError(
        f"Ipopt found neither a schedule that passes the check nor a limit in the way ({answer['status']}). "
        + TRY_INSTEAD
    )


def _solution(
    operation: Operation, bound: float | None, decided: Switches, waste_price: Series | None = None
) -> Solution:
    problem, value, weights = operation.problem, operation.objective, operation.problem.spec.weights
    if bound is not None and not weights.keys() & {"cost", "peak_import"}:
        bound = max(bound, 0.0)
    if bound is not None:
        # A schedule may undercut the bound by the solver's tolerance. By more, it was no bound.
        is_useful = -100 * TIGHT_GAP < relative_gap(value, bound, weights) < USELESS_GAP
        bound = min(bound, value) if is_useful else None
    return Solution(operation.schedule, bound, problem, decided, waste_price)
