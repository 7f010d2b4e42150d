"""Acting before an outage that would leave no remedy.

Distribution factors give the loading after every outage. Each threat that overloads a line badly is given a
remedy, which is revised as the hours pass. Where even the remedy leaves an overload, one of its splits is
made now, which frees a step for another. What still remains becomes a limit of the linear program, on the
grid as the remedy would leave it.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from tercet_coach.grid.wiring import Ints
from tercet_coach.search.exposure import Exposure, severe_threats
from tercet_coach.search.plans import Plan
from tercet_coach.search.pricing import AMPLE, GRAVE, LIMIT, SHORT, WEIGHT, Pricing
from tercet_coach.search.program import Limit
from tercet_coach.search.remedies import Remedies, replayed
from tercet_coach.search.state import State

HARD_SHARE = 0.93  # of the loading that trips a line at once, is the most that an outage may cause
SOON, LATER = 5, 80  # the least and the most steps between a remedy's revisions
SAVED = 10  # revisions that may be saved up
STARTS = 7  # searches from different substations, before the first is tried again
WORSE = 0.04  # a remedy that has grown this much worse is revised soon
GAIN = 0.005  # of loading, that a revision or a split made ahead of time must bring
SAFE = 0.93  # the most that a split made ahead of time may load a line now
HELD = 18  # steps before its merging is tried again


@dataclass
class _Progress:
    """Where the search for one threat's remedy stands."""

    setting: Ints | None = None  # the best remedy so far
    revisions: int = 0
    revised_at: int = 0  # a step
    loading: float = 0.0  # that the remedy left at that step
    wait: int = 0  # steps until the next revision, which double while revisions gain nothing
    started: list[int] = field(default_factory=list)  # the substations that searches have begun at

    def is_due(self, loading: float, step: int) -> bool:
        """For a revision, given the loading that the remedy leaves now."""
        if loading < AMPLE or not self.revisions:
            return loading >= AMPLE
        if loading > max(self.loading, LIMIT) + WORSE:
            wait = SOON
        elif loading > GRAVE:
            wait = min(self.wait, 2 * SOON)
        else:
            wait = self.wait if loading > SHORT else LATER
        return step >= self.revised_at + wait


class Prevention:
    def __init__(self, remedies: Remedies, pricing: Pricing, steps: int) -> None:
        self._remedies, self._pricing, self._steps = remedies, pricing, steps
        self._progress: dict[int, _Progress] = {}
        self._held_until: dict[int, int] = {}  # the step until which each substation's split is kept
        self._spent_until = -pricing.period * SAVED  # the step up to which the budget of revisions is spent
        self.exposures: list[Exposure] = []  # at the last review, worst first

    def review(self, state: State) -> None:
        """Finds the exposures in this state, with the remedies that are already known."""
        self.exposures = self._exposures(state)
        for exposure in self.exposures:
            if exposure.remedy:
                self._progress_of(exposure.lines[0]).setting = self._remedies.keep(exposure.remedy)

    def choose(self, state: State, restorations: list[Plan], step: int) -> Plan:
        """A restoration, unless it is a merge that leaves the threats worse, or else a split ahead of one."""
        plan = next((plan for plan in restorations if plan.lines or state.islanding.any()), None)
        if not plan:
            self.review(state)
            plan = self._merge(restorations, step) or self._revise_one(state, step) or Plan.waiting(state)
        if plan.steps:
            self.review(plan.after)
        return plan

    def allows(self, plan: Plan) -> bool:
        """Whether a switching that no overload forces leaves the threats little worse."""
        before, after = (
            self._pricing.shortfall(self._exposures(state)) for state in (plan.before, plan.after)
        )
        return after < before + WORSE

    @property
    def is_short(self) -> bool:
        return any(exposure.remedy and self._pricing.is_short(exposure) for exposure in self.exposures)

    def limits(self) -> list[Limit]:
        """No power is moved for a threat whose remedy has yet to be searched for."""
        limits = []
        for exposure in self.exposures:
            if remedy := exposure.remedy:
                limits.append(Limit(remedy.before, HARD_SHARE * remedy.before.protections.hard, WEIGHT))
                if self._progress_of(exposure.lines[0]).revisions:
                    limits += self._pricing.limits(exposure.lines, remedy)
        return limits

    def _progress_of(self, line: int) -> _Progress:
        return self._progress.setdefault(line, _Progress())

    def _exposures(self, state: State) -> list[Exposure]:
        exposures = [Exposure(lines, self._known_remedy(state, lines[0])) for lines in severe_threats(state)]
        return sorted(exposures, key=lambda exposure: -exposure.loading)

    def _known_remedy(self, state: State, line: int) -> Plan | None:
        if not (lost := state.without([line])):
            return None
        lost = replace(lost, threats=np.zeros_like(lost.threats)).within(self._steps + 1)
        setting = self._progress_of(line).setting
        remedy = None if setting is None else replayed(lost, setting, self._steps)
        return remedy or self._remedies.recalled(lost, self._steps)

    def _merge(self, merges: list[Plan], step: int) -> Plan | None:
        """The first that leaves the threats no worse. One that would is not tried again for a while."""
        for plan in merges:
            [substation] = plan.substations
            is_held = step < self._held_until.get(substation, 0)
            if not (self.exposures and is_held):
                if (
                    self._pricing.shortfall(self._exposures(plan.after))
                    < self._pricing.shortfall(self.exposures) + GAIN / 4
                ):
                    return plan
                self._held_until[substation] = step + HELD
        return None

    def _revise_one(self, state: State, step: int) -> Plan | None:
        """Revises the worst remedy that is due, and no other, so that no decision takes long."""
        for at, exposure in enumerate(self.exposures):
            progress, old = self._progress_of(exposure.lines[0]), exposure.remedy
            has_budget = step >= self._spent_until or not progress.revisions
            if old and has_budget and progress.is_due(old.after.loading, step):
                period = self._pricing.period
                self._spent_until = max(self._spent_until, step - period * SAVED) + period
                new = self._revised(progress, old)
                has_gained = new.after.loading < old.after.loading - GAIN
                progress.wait = SOON if has_gained else min(2 * progress.wait or SOON, LATER)
                progress.setting = self._remedies.keep(new)
                progress.revised_at, progress.loading = step, new.after.loading
                self.exposures[at] = replace(exposure, remedy=new)
                return self._early_split(state, progress, new, step)
        return None

    def _revised(self, progress: _Progress, remedy: Plan) -> Plan:
        """By turns, a search from another substation, and the replacement of one part."""
        remedies, lost = self._remedies, remedy.before
        turn, is_replacement = divmod(progress.revisions, 2)
        progress.revisions += 1
        remedy = self._pricing.best([remedy, remedies.recalled(lost, self._steps)])
        if remedy.after.loading < AMPLE:
            return remedy
        if is_replacement:
            return remedies.revised(remedy, self._steps, turn)
        if len(progress.started) >= STARTS:
            progress.started.clear()
        remedies.keep(other := remedies.search(lost, self._steps, progress.started))
        return self._pricing.best([remedy, other])

    def _early_split(self, state: State, progress: _Progress, remedy: Plan, step: int) -> Plan | None:
        """Of a remedy with one split too many, the split that does most for all the threats."""
        if remedy.after.loading < LIMIT or len(remedy.substations) < self._steps:
            return None
        longer = self._remedies.with_split(remedy, self._steps + 1)
        if longer.after.loading > remedy.after.loading - GAIN:
            return None
        known, progress.setting = progress.setting, self._remedies.keep(longer)
        if len(longer.substations) <= self._steps:
            return None
        splits = filter(None, (Plan(state, longer.after).part([s], []) for s in longer.substations))
        safe = [
            p
            for p in splits
            if p.steps
            and p.is_free
            and p.after.loading < max(SAFE, state.loading + GAIN)
            and not p.after.islanding.any()
        ]
        left = [self._pricing.shortfall(self._exposures(plan.after)) for plan in safe]
        if not safe or min(left) > self._pricing.shortfall(self.exposures) - GAIN:
            progress.setting = known
            return None
        plan = safe[int(np.argmin(left))]
        self._held_until[plan.substations[0]] = step + HELD
        return plan
