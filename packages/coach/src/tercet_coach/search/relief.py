"""Meeting an overload: the next step's switching, and the remedy that it is a part of."""

from itertools import product

from tercet_coach.search.plans import Plan, safest_plan
from tercet_coach.search.remedies import Remedies
from tercet_coach.search.state import State

ENOUGH = 0.96  # a remedy that ends above this loading is worth revising
TIGHT = 0.98  # and above this, worth new searches from other substations
RESTARTS = 240  # divided by the number of lines, so that a large grid's decision takes no longer


def relieve(state: State, remedies: Remedies) -> tuple[Plan, Plan]:
    """This step's plan, and the whole remedy."""
    steps, plan = state.steps_left, remedies.search(state, 1)
    if state.loading < 1:
        return plan, plan
    if steps == 1:
        plan = safest_plan([plan, remedies.recalled(state, 1)])
        plan = remedies.revised(plan, 1, 0) if plan.after.tripping.size else plan
        return plan, plan
    if _is_enough(plan):
        return plan, plan
    remedy = _remedy(state.within(steps), remedies, plan, steps)
    remedies.keep(remedy)
    return _first_step(state, remedy, steps) or plan, remedy


def _is_enough(plan: Plan) -> bool:
    return plan.after.loading < ENOUGH and not plan.after.islanding.any()


def _remedy(state: State, remedies: Remedies, first: Plan, steps: int) -> Plan:
    best = remedies.recalled(state, steps)
    if not _is_enough(best) and (greedy := Plan.waiting(state).switching(first.after.buses)):
        best = remedies.best([best, remedies.completed(greedy, steps)])
    started = [*first.substations]
    for _ in range(RESTARTS // state.layout.n_lines):
        if best.after.loading > TIGHT:
            best = remedies.best([best, remedies.search(state, steps, started)])
    for turn in range(steps):
        if best.after.loading > ENOUGH and best.steps:
            best = remedies.revised(best, steps, turn)
    return best


def _first_step(state: State, remedy: Plan, steps: int) -> Plan | None:
    """The safest pair of one of its substations and one of its lines. A line waits if there is time."""
    whole = Plan(state, remedy.after)
    substations = [[s] for s in whole.substations if not state.substation_cooldown[s]]
    lines = [[line] for line in whole.lines if not state.line_cooldown[line]]
    if len(whole.lines) < steps and substations:
        lines.append([])
    plans = [*filter(None, (whole.part(*parts) for parts in product(substations or [[]], lines or [[]])))]
    return safest_plan(plans) if plans else None
