"""A remedy is the switching that clears an overload in the few steps before a line trips.

Only its last topology is judged. It is built greedily, and improved by taking one part out and searching
again. The same few topologies serve a grid hour after hour, so those that were found are kept and tried
first.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from tercet_coach.grid.moves import split_substations
from tercet_coach.grid.wiring import Ints, Wiring
from tercet_coach.search.families.family import Family
from tercet_coach.search.plans import Plan
from tercet_coach.search.pricing import Pricing
from tercet_coach.search.state import State, safest

CLEAR = 0.9  # a remedy that ends below this loading is searched no further
KEPT = 32  # remedies, of which the oldest is dropped first


class Remedies:
    def __init__(self, families: Sequence[Family], pricing: Pricing) -> None:
        self.best, self._known = pricing.best, pricing.remedies
        self._of_substations = [family for family in families if family.switches == "substation"]
        self._of_lines = [family for family in families if family.switches == "line"]
        self._kept: dict[tuple[int, ...], Ints] = {}  # by their substations, oldest first

    def search(self, state: State, steps: int, started: list[int] | None = None) -> Plan:
        """A new remedy. Its first split is at no substation of `started`, and is added to them."""
        plan = self.extended(Plan.waiting(state), steps, started or ())
        if started is not None:
            started += plan.substations
        return self.completed(plan, steps)

    def completed(self, plan: Plan, steps: int) -> Plan:
        """A plan of one step, extended until that stops helping or the steps are used."""
        for _ in range(steps - 1):
            plan, last = self.extended(plan, steps), plan
            if plan.after is last.after:
                break
        return plan

    def extended(self, plan: Plan, steps: int, avoiding: Sequence[int] = ()) -> Plan:
        """With one more substation, and then one more line, if they help and there are steps for them."""
        return _with_best_part(self.with_split(plan, steps, avoiding), self._of_lines, steps)

    def with_split(self, plan: Plan, steps: int, avoiding: Sequence[int] = ()) -> Plan:
        return _with_best_part(plan, self._of_substations, steps, avoiding)

    def revised(self, plan: Plan, steps: int, turn: int) -> Plan:
        """No worse than it is. Each turn takes out another substation and another line."""
        substations, lines = ([*parts] for parts in (plan.substations, plan.lines))
        for parts in (substations, lines):
            if len(parts) == steps:
                del parts[turn % steps]
        rest = plan.part(substations, lines) or plan
        return self.best([plan, self.extended(rest, steps)])

    def keep(self, plan: Plan) -> Ints:
        """Remembers a remedy, and returns its setting."""
        substations, setting = _substations_of(plan), setting_of(plan)
        self._kept.pop(substations, None)
        self._kept = dict([*self._kept.items(), (substations, setting)][-KEPT:])
        return setting

    def recalled(self, state: State, steps: int) -> Plan:
        """The best of those that are kept or were learnt for a line that is out, or waiting."""
        known = (s for line, own in self._known.items() if not state.solved.line_status[line] for s in own)
        plans = (replayed(state, setting, steps) for setting in (*self._kept.values(), *known))
        return self.best([Plan.waiting(state), *filter(None, plans)])


def setting_of(remedy: Plan) -> Ints:
    """It includes the splits that were already in place."""
    return setting_between(
        remedy.after.layout, remedy.before.buses, remedy.after.buses, _substations_of(remedy)
    )


def setting_between(layout: Wiring, before: Ints, after: Ints, substations: Sequence[int]) -> Ints:
    """It arranges these substations as `after` has them, and opens the lines that went out."""
    return np.where(after > 0, after * np.isin(layout.substation, substations), -1 * (before > 0))


def _substations_of(remedy: Plan) -> tuple[int, ...]:
    return tuple(sorted({*remedy.substations, *split_substations(remedy.after.layout, remedy.after.solved)}))


def _with_best_part(plan: Plan, families: Sequence[Family], steps: int, avoiding: Sequence[int] = ()) -> Plan:
    """Tries each family's best candidates by AC power flow. With no step to spare, it only amends parts."""
    if plan.after.loading < CLEAR and not plan.after.islanding.any():
        return plan
    substations, lines = plan.before.substation_cooldown.copy(), plan.before.line_cooldown.copy()
    for cooldown, parts in ((substations, plan.substations), (lines, plan.lines)):
        if len(parts) >= steps:
            cooldown += 1
            cooldown[parts] = 0
    substations[list(avoiding)] = 1
    settings = (
        s for f in families for s in islice(f.remedies(plan.after, substations == 0, lines == 0), f.tried)
    )
    states = [*filter(None, map(plan.after.switched, settings))]
    if plan.before.loading < 1:  # only an overload is worth the risk of an island
        states = [state for state in states if not (state.islanding & ~plan.before.islanding).any()]
    return replace(plan, after=safest([plan.after, *states]))


def replayed(state: State, setting: Ints, steps: int) -> Plan | None:
    """A remedy that was found for another state, if it can be had in time. It closes no line."""
    plan = Plan.waiting(state).switching(setting * (state.buses > 0))
    return plan if plan and plan.steps <= steps and plan.is_free else None
