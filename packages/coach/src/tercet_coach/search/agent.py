"""The agent. It switches first, since that is free, and then moves power for what remains."""

import copy
from collections.abc import Collection
from time import perf_counter
from typing import Self

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Agent import BaseAgent
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.config import DANGER
from tercet_coach.grid.effort import Effort
from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.powerflow import Solver
from tercet_coach.search import FAMILIES, alarms, program
from tercet_coach.search.exposure import Exposure
from tercet_coach.search.families import families_for
from tercet_coach.search.families.family import Controls
from tercet_coach.search.plans import Plan
from tercet_coach.search.prevention import Prevention
from tercet_coach.search.pricing import Pricing
from tercet_coach.search.program import Limit
from tercet_coach.search.relief import relieve
from tercet_coach.search.remedies import Remedies
from tercet_coach.search.schedule import Schedule
from tercet_coach.search.state import Protections, State
from tercet_coach.search.threats import Threats

CALM_PAUSE = 6  # steps between decisions, with nothing in hand
WATCHFUL_PAUSE = 3  # with power moved, a line to close, or a threat that has no good remedy
MARGIN = 0.05  # restoring and moving power keep every loading this far below the danger
WEIGHT = 4e3  # in the linear program, of a loading above that
# The weights rise with the loading, so that no line is overloaded to ease several others.
NEAR_OVERLOAD = {0.95: 1.5e4, 0.985: 2e5}  # loading: weight
TRIP_LIMIT, TRIP_WEIGHT = 0.96, 1e6  # for a line that is about to trip
PRESSING = 0.98  # a loading that is relieved whatever that does to the threats
LARGE_MW = 8.0  # a change that may have been held back by ramps


class SearchAgent(BaseAgent):  # type: ignore[misc]
    """Runs any Grid2Op grid on LightSim2Grid, with no training.

    It uses those of `families` that the environment allows, all by default. It relieves any line loaded to
    `danger`, and with `prevention` it acts before outages too. After each `act`, `plan` holds what it did, if
    it decided.
    """

    def __init__(
        self,
        env: Environment,
        families: Collection[str] | None = None,
        prevention: bool = True,
        danger: float = DANGER,
        pricing: Pricing | None = None,
    ) -> None:
        super().__init__(env.action_space)
        self.prevention, self.danger, self.effort = prevention, danger, Effort()
        self.pricing, layout = pricing or Pricing(), Layout.of(env)
        self._families = families_for(env, layout, FAMILIES if families is None else families)
        self._solver, self._protections = Solver(env, layout), Protections.of(env.parameters)
        self._threats = Threats(env)
        self.reset(None)

    @property
    def families(self) -> list[str]:
        """Those that it uses here."""
        return [family.name for family in self._families if family.name in FAMILIES]

    @property
    def description(self) -> str:
        means = ", ".join(family.name for family in self._families) or "nothing that this environment allows"
        when = "before outages and in overloads" if self.prevention else "in overloads only"
        return f"Tercet's search agent, with {self.pricing.origin}. It acts {when}, by {means}."

    @property
    def exposures(self) -> list[Exposure]:
        """At its last decision, worst first."""
        return self._prevention.exposures

    def fork(self) -> Self:
        """A copy that goes on from here, and leaves this one as it is."""
        shared = self.action_space, self._solver, self._solver.layout, *self._families
        return copy.deepcopy(self, {id(part): part for part in shared})

    def reset(self, obs: BaseObservation | None) -> None:
        self.plan: Plan | None = None
        self.pricing.reset()
        self._remedies = Remedies(self._families, self.pricing)
        self._prevention = Prevention(self._remedies, self.pricing, max(self._protections.steps, 1))
        self._schedule, self._wait, self._step = Schedule(), 0, 0
        self._line_status = np.zeros(0, dtype=bool)

    def act(self, observation: BaseObservation, reward: float = 0.0, done: bool = False) -> BaseAction:
        if observation.current_step < self._step:  # a new episode, for which nobody called `reset`
            self.reset(observation)
        self.plan, self._wait, self._step = None, self._wait - 1, int(observation.current_step)
        if done or not observation.line_status.any():  # a blackout's observation is blank
            return self.action_space({})
        schedule = self._schedule.observe(observation)
        self.pricing.observe(observation)
        if self._must_decide(observation):
            began, solved = perf_counter(), self._solver.solved
            action = self._decide(observation, schedule)
            self.effort.decisions += 1
            self.effort.simulations += self._solver.solved - solved
            self.effort.screened += sum(family.take_screened() for family in self._families)
            self.effort.seconds += perf_counter() - began
        else:
            action = self.action_space({})
        alarms.raise_alerts(action, observation, self.exposures)
        return action

    def _must_decide(self, obs: BaseObservation) -> bool:
        is_changed = not np.array_equal(obs.line_status, self._line_status)
        self._line_status = obs.line_status.copy()
        is_due = self._wait <= 0 or (obs.time_next_maintenance == 1).any()
        return bool(is_changed or is_due or obs.rho.max() >= self.danger)

    def _decide(self, obs: BaseObservation, schedule: Floats) -> BaseAction:
        self._prevention.exposures = []
        self._solver.layout = self._solver.layout.rated_as(obs)
        threats = self.pricing.worth_guarding(self._threats.at(obs))
        if not (state := State.ahead(self._solver, self._protections, obs, schedule, threats)):
            return self.action_space({})
        is_calm = state.loading < min(self.danger, 1)
        groups = [
            controls for family in self._families if (controls := family.controls(obs, schedule, is_calm))
        ]
        if is_calm:
            plan = remedy = self._in_calm(state, int(obs.current_step))
        else:
            plan, remedy = self._in_danger(state, groups)
        self.plan = plan = self._dispatched(plan, remedy.after, groups)
        self._wait = self._pause(plan)
        action = plan.action(self.action_space)
        alarms.raise_alarm(action, obs, remedy)
        return action

    def _in_danger(self, state: State, groups: list[Controls]) -> tuple[Plan, Plan]:
        """This step's switching, and the whole remedy."""
        if state.steps_left == 1:  # the last step before a trip counts on moving power too
            waiting = Plan.waiting(state)
            helped, _ = relieve(self._dispatched(waiting, state, groups).after, self._remedies)
            plan = remedy = waiting.switching(helped.after.buses) or waiting
        else:
            plan, remedy = relieve(state, self._remedies)
        if self.prevention and plan.after.loading < 1:
            if plan.steps and state.loading < PRESSING and not self._prevention.allows(plan):
                plan = remedy = Plan.waiting(state)
            self._prevention.review(plan.after)
        return plan, remedy

    def _in_calm(self, state: State, step: int) -> Plan:
        """A step back to the normal topology, or else one ahead of an outage."""
        restorations = self._restorations(state)
        if state.islanding.any() and not restorations:
            other = self._remedies.search(state, 1)
            restorations = [other] if other.steps and other.after.loading < self.danger else []
        if self.prevention:
            return self._prevention.choose(state, restorations, step)
        return restorations[0] if restorations else Plan.waiting(state)

    def _restorations(self, state: State) -> list[Plan]:
        """Safest first. None loads a line near the danger, or risks a new island."""
        most = self.danger if state.islanding.any() else max(self.danger - MARGIN, state.loading)
        settings = (setting for family in self._families for setting in family.restorations(state))
        plans = [p for p in map(Plan.waiting(state).switching, settings) if p and p.after.loading <= most]
        plans = [p for p in plans if p.lines or not (p.after.islanding & ~state.islanding).any()]
        return sorted(plans, key=lambda plan: plan.after.risk)

    def _dispatched(self, plan: Plan, end: State, groups: list[Controls]) -> Plan:
        """With power moved for the topology that the plan leads to, if an AC power flow bears that out."""
        limits = self._prevention.limits()
        is_needed = end.loading >= self.danger or any(limit.excess > 0 for limit in limits)
        if not groups or not (is_needed or any(group.is_in_use for group in groups)):
            return plan
        limits.append(Limit(end, self.danger - MARGIN, WEIGHT))
        limits += [Limit(end, loading, weight, near=1) for loading, weight in NEAR_OVERLOAD.items()]
        if (may_trip := plan.after.may_trip).any():
            limits.append(Limit(plan.after, np.where(may_trip, TRIP_LIMIT, np.inf), TRIP_WEIGHT))
        dispatch = program.dispatch(plan.after, groups, limits)
        if not (both := dispatch and plan.dispatching(dispatch)):
            return plan
        # On the way to a remedy, an overload may well grow. No new one may arise, and no new trip.
        is_worse = (
            plan.after.loading < 1 < both.after.loading or both.after.tripping.size > plan.after.tripping.size
        )
        return plan if is_worse else both

    def _pause(self, plan: Plan) -> int:
        """The steps until the next decision, unless a line is lost or in danger."""
        after, dispatch = plan.after, plan.dispatch
        if plan.steps or (after.islanding.any() and after.threats.any()) or (dispatch and dispatch.is_brief):
            return 1
        if dispatch and self._prevention.is_short and np.abs(dispatch.change_mw).sum() > LARGE_MW:
            return 1
        may_close = ~after.solved.line_status & (after.line_cooldown < CALM_PAUSE)
        return WATCHFUL_PAUSE if dispatch or may_close.any() or self._prevention.is_short else CALM_PAUSE
