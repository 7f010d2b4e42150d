"""Acting before an outage that would leave no remedy.

Distribution factors give the loading after every outage. Each threat that overloads a line badly is given a remedy.
Where even the remedy leaves an overload, one of its splits is made now, which frees a step for another. What still
remains becomes a limit of the linear program, on the grid as the remedy would leave it.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from tercet_coach.grid.layout import Ints
from tercet_coach.search.plans import Plan
from tercet_coach.search.program import Limit
from tercet_coach.search.remedies import Remedies, best_of, replayed
from tercet_coach.search.state import BLACKOUT, State

MILD = 1.15  # an outage that loads no line above this is left until it comes
ALIKE = 0.05  # outages whose loadings differ by less, as those of lines in series do, count as one
LIMIT = 0.97  # of the loading after an outage and its remedy
NEAR = 0.02
WEIGHT = 4000.0
HARD_SHARE = 0.93  # of the loading that trips a line at once
SOON, LATER = 12, 72  # steps before a remedy is revised, if it falls short and if it barely suffices
STARTS = 7
RESTART = 2  # of so many revisions, one starts from nothing
GAIN = 0.015  # of loading, that a split made ahead of time must bring
SAFE = 0.9  # the most that such a split may load a line now
HELD = 18  # steps before its merging is tried again
EARLY = True


@dataclass(frozen=True, eq=False)
class Exposure:
    """One threat, as it stands. Without a remedy, its outage is a blackout at once."""

    lines: list[int]  # the loss of any one has the same effect
    remedy: Plan | None

    @property
    def loading(self) -> float:
        """After the remedy. An outage that trips other lines at once counts as an overload of that measure."""
        if not self.remedy:
            return BLACKOUT
        lost = self.remedy.before
        return max(self.remedy.after.loading, LIMIT * lost.loading / (HARD_SHARE * lost.protections.hard))


class Prevention:
    def __init__(self, remedies: Remedies, steps: int) -> None:
        self._remedies, self._steps = remedies, steps
        self._settings: dict[int, Ints] = {}  # each line's remedy
        self._revised_at: dict[int, int] = {}
        self._held_until: dict[int, int] = {}  # each substation's split
        self._started: dict[int, list[int]] = defaultdict(list)  # the substations that its searches began at
        self._turn = 0
        self.current: list[Exposure] = []

    def exposures(self, state: State, is_trial: bool = False) -> list[Exposure]:
        """Worst first, with the remedies that are known. A trial of another topology changes none of them."""
        exposures = [self._exposure(state, lines, is_trial) for lines in _severe(state)]
        return sorted(exposures, key=lambda exposure: -exposure.loading)

    def choose(self, state: State, restorations: list[Plan], step: int) -> Plan:
        """A restoration that leaves the threats no worse, or else a split ahead of one, or waiting."""
        plan = next((plan for plan in restorations if plan.lines or state.islanding.any()), None)
        if not plan:
            self.current = self.exposures(state)
            plan = self._merge(restorations, step) or self._improve(state, self.current, step)
        if plan:
            self.current = self.exposures(plan.after)
        return plan or Plan.waiting(state)

    def _merge(self, merges: list[Plan], step: int) -> Plan | None:
        for plan in merges:
            if not self.current or step >= self._held_until.get(plan.substations[0], 0):
                if shortfall(self.exposures(plan.after, is_trial=True)) <= shortfall(self.current) + 0.002:
                    return plan
                self._held_until[plan.substations[0]] = step + HELD
        return None

    def _improve(self, state: State, exposures: list[Exposure], step: int) -> Plan | None:
        """Revises the worst remedy that is due, and perhaps makes one of its splits now. None if none was due."""
        for exposure in exposures:
            line, remedy = exposure.lines[0], exposure.remedy
            if not remedy or remedy.after.loading < LIMIT - NEAR:
                continue
            wait = SOON // 2 if remedy.after.loading > 1.04 else SOON if remedy.after.loading > LIMIT + NEAR else LATER
            if step >= self._revised_at.get(line, -wait) + wait:
                remedy = self._revised(line, remedy)
                self._settings[line], self._revised_at[line] = self._remedies.keep(remedy), step
                return self._early_split(state, line, remedy) or Plan.waiting(state)
        return None

    def _exposure(self, state: State, lines: list[int], is_trial: bool) -> Exposure:
        line, remedies = lines[0], self._remedies
        if not (lost := state.without([line])):
            return Exposure(lines, None)
        lost = replace(lost, threats=np.zeros_like(lost.threats)).within(self._steps + 1)
        is_new = line not in self._settings
        if not is_new and (remedy := replayed(lost, self._settings[line], self._steps)):
            return Exposure(lines, remedy)
        remedy = remedies.recalled(lost, self._steps)
        if not is_trial:
            if is_new and remedy.after.loading > LIMIT:
                remedy = best_of([remedy, remedies.search(lost, self._steps)])
            self._settings[line] = remedies.keep(remedy)
        return Exposure(lines, remedy)

    def _revised(self, line: int, remedy: Plan) -> Plan:
        remedies, lost = self._remedies, remedy.before
        remedy = best_of([remedy, remedies.recalled(lost, self._steps)])
        if remedy.after.loading < LIMIT - NEAR:
            return remedy
        self._turn += 1
        if self._turn % RESTART:
            return remedies.revised(remedy, self._steps, self._turn // RESTART)
        if len(started := self._started[line]) >= STARTS:
            started.clear()
        remedies.keep(other := remedies.search(lost, self._steps, started))
        return best_of([remedy, other])

    def _early_split(self, state: State, line: int, remedy: Plan) -> Plan | None:
        """Of a remedy that is one step too long, the split that does most for all the threats."""
        if not EARLY or remedy.after.loading < LIMIT or len(remedy.substations) < self._steps:
            return None
        longer = self._remedies.extended(remedy, self._steps + 1, with_line=False)
        if longer.after.loading > remedy.after.loading - GAIN:
            return None
        known, least, best = self._settings[line], shortfall(self.exposures(state)) - GAIN, None
        self._settings[line] = self._remedies.keep(longer)
        if len(longer.substations) <= self._steps:
            return None
        for substation in longer.substations:
            plan = Plan(state, longer.after).part([substation], [])
            if not plan or not plan.is_free or plan.after.loading > SAFE or plan.after.islanding.any():
                continue
            if (left := shortfall(self.exposures(plan.after, is_trial=True))) < least:
                least, best = left, plan
        if not best:
            self._settings[line] = known
        return best


def shortfall(exposures: list[Exposure]) -> float:
    return sum(max(exposure.loading - LIMIT + NEAR, 0) for exposure in exposures)


def limits(exposures: list[Exposure]) -> list[Limit]:
    remedies = [exposure.remedy for exposure in exposures if exposure.remedy]
    return [
        *(Limit(remedy.after, LIMIT, WEIGHT) for remedy in remedies),
        *(Limit(remedy.before, HARD_SHARE * remedy.before.protections.hard, WEIGHT) for remedy in remedies),
    ]


def _severe(state: State) -> list[list[int]]:
    """The threats that overload a line badly, with those that are alike together."""
    threats = np.flatnonzero(state.threats & state.solved.line_status)
    if not threats.size:
        return []
    loading, groups = state.outages.loading, dict[int, list[int]]()
    for line in threats[state.outages.worst[threats] > MILD].tolist():
        alike = (first for first in groups if np.abs(loading[first] - loading[line]).max() < ALIKE)
        groups.setdefault(next(alike, line), []).append(line)
    return [*groups.values()]
