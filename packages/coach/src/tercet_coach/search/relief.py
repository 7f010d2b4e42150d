"""Meeting an overload: the next step's switching, and the topology that it leads towards."""

from itertools import product

from tercet_coach.search.plans import Plan
from tercet_coach.search.remedies import Remedies, best_of
from tercet_coach.search.state import State

ENOUGH = 0.96  # a remedy that ends above this loading is worth a wider search
RESTARTS = 4


def relieve(state: State, remedies: Remedies) -> tuple[Plan, Plan]:
    """This step's plan, and the whole remedy."""
    steps = state.steps_left
    if steps == 1:
        plan = _one_step(state, remedies)
        return plan, plan
    plan = remedies.search(state, 1)
    if plan.after.loading < 0.985 if state.loading < 1 else plan.after.loading < ENOUGH and not plan.after.islanding.any():
        return plan, plan
    remedy = _remedy(state.within(steps), remedies, plan, steps)
    remedies.keep(remedy)
    return _first_step(state, remedy, steps) or plan, remedy


def _one_step(state: State, remedies: Remedies) -> Plan:
    plan = remedies.search(state, 1)
    if state.loading < 1 and not state.tripping.size:
        return plan
    plan = best_of([plan, remedies.recalled(state, 1)])
    return remedies.revised(plan, 1, 0) if plan.after.tripping.size else plan


def _remedy(state: State, remedies: Remedies, first: Plan, steps: int) -> Plan:
    best = remedies.recalled(state, steps)
    if best.after.loading > ENOUGH or best.after.islanding.any():
        greedy = Plan.waiting(state).switching(first.after.buses) or best
        best = best_of([best, remedies.completed(greedy, steps)])
    started = [*first.substations]
    for _ in range(RESTARTS):
        if best.after.loading > ENOUGH + 0.02:
            best = best_of([best, remedies.search(state, steps, started)])
    for turn in range(steps):
        if best.after.loading > ENOUGH:
            best = remedies.revised(best, steps, turn)
    return best


def _first_step(state: State, remedy: Plan, steps: int) -> Plan | None:
    """The safest of its substations with the safest of its lines. One that clears some lines resets their counters."""
    whole = Plan(state, remedy.after)
    substations = [[s] for s in whole.substations if not state.substation_cooldown[s]]
    lines = [[line] for line in whole.lines if not state.line_cooldown[line]]
    if len(whole.lines) < steps and substations:
        lines.append([])
    plans = [*filter(None, (whole.part(*parts) for parts in product(substations or [[]], lines or [[]])))]
    return best_of(plans) if plans else None
