"""The agent. It switches first, since that is free, and then moves power for what remains."""

from collections.abc import Collection
from time import perf_counter

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Agent import BaseAgent
from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.config import DANGER
from tercet_coach.grid.effort import Effort
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.powerflow import Solver
from tercet_coach.search import FAMILIES, alarms, prevention, program
from tercet_coach.search.families import families_for
from tercet_coach.search.plans import Plan
from tercet_coach.search.prevention import Exposure, Prevention
from tercet_coach.search.program import Limit
from tercet_coach.search.relief import relieve
from tercet_coach.search.remedies import Remedies
from tercet_coach.search.state import Protections, State
from tercet_coach.search.threats import Threats

CALM, WATCHFUL = 6, 3  # steps between decisions, with nothing in hand and with power moved
MARGIN = 0.03  # below the danger, that restoring and moving power keep to
WEIGHT, TRIP_WEIGHT = 4000.0, 50_000.0  # of a loading above that, and of one near an overload
NEAR_TRIP = 0.97
LARGE_MW = 8.0  # a change after which the next step is decided too


class SearchAgent(BaseAgent):  # type: ignore[misc]
    """Runs any Grid2Op grid on LightSim2Grid, with no training.

    It uses those of `families` that the environment allows, all by default. It relieves any line loaded to `danger`,
    and with `prevention` it acts before outages too. After each `act`, `plan` holds what it did, if it decided.
    """

    def __init__(
        self,
        env: Environment,
        families: Collection[str] | None = None,
        prevention: bool = True,
        danger: float = DANGER,
    ) -> None:
        super().__init__(env.action_space)
        self.prevention, self.danger, self.effort = prevention, danger, Effort()
        self._families = families_for(env, layout := Layout.of(env), FAMILIES if families is None else families)
        self._solver, self._protections = Solver(env, layout), Protections.of(env.parameters)
        self._threats = Threats(env)
        self.reset(None)

    @property
    def families(self) -> list[str]:
        """Those that it uses here."""
        return [family.name for family in self._families if family.name in FAMILIES]

    @property
    def description(self) -> str:
        means = ", ".join(["reconnections", *self.families])
        when = "before outages and in overloads" if self.prevention else "in overloads only"
        return f"Tercet's search agent, with no training and no language model. It acts {when}, by {means}."

    def reset(self, obs: BaseObservation | None) -> None:
        self.plan: Plan | None = None
        self._remedies = Remedies(self._families)
        self._prevention = Prevention(self._remedies, max(self._protections.steps, 1))
        self._exposures: list[Exposure] = []
        self._wait = 0
        self._line_status = np.zeros(0, dtype=bool)

    def act(self, observation: BaseObservation, reward: float = 0.0, done: bool = False) -> BaseAction:
        self.plan, self._wait = None, self._wait - 1
        if not done and self._must_decide(observation):
            began, solved = perf_counter(), self._solver.solved
            action = self._decide(observation)
            self.effort.decisions += 1
            self.effort.simulations += self._solver.solved - solved
            self.effort.screened += sum(family.take_screened() for family in self._families)
            self.effort.seconds += perf_counter() - began
        else:
            action = self.action_space({})
        alarms.raise_alerts(action, observation, self._exposures)
        return action

    def _must_decide(self, obs: BaseObservation) -> bool:
        is_changed = not np.array_equal(obs.line_status, self._line_status)
        self._line_status = obs.line_status.copy()
        is_due = self._wait <= 0 or (obs.time_next_maintenance == 1).any()
        return bool(is_changed or is_due or obs.rho.max() >= self.danger)

    def _decide(self, obs: BaseObservation) -> BaseAction:
        self._exposures = []
        if not (state := State.ahead(self._solver, self._protections, obs, self._threats.at(obs))):
            return self.action_space({})
        if state.loading >= self.danger or state.tripping.size:
            plan, remedy = relieve(state, self._remedies)
        else:
            plan = remedy = self._in_calm(state, int(obs.current_step))
        if self.prevention and plan.after.loading < 1 and not self._exposures and state.loading >= self.danger:
            self._exposures = self._prevention.exposures(plan.after)
        self.plan = plan = self._dispatched(obs, plan, remedy.after)
        self.note = str([(e.lines[0], round(e.loading, 2)) for e in self._exposures]) + f" end {remedy.after.loading:.2f}"
        self._wait = self._pause(plan)
        action = plan.action(self.action_space)
        alarms.raise_alarm(action, obs, remedy)
        return action

    def _in_calm(self, state: State, step: int) -> Plan:
        """A step back to the normal topology, or else one ahead of an outage."""
        restorations = self._restorations(state)
        if state.islanding.any() and not restorations:
            restorations = [p for p in [self._remedies.search(state, 1)] if p.steps and p.after.loading < self.danger]
        if not self.prevention:
            return restorations[0] if restorations else Plan.waiting(state)
        plan = self._prevention.choose(state, restorations, step)
        self._exposures = self._prevention.current
        return plan

    def _restorations(self, state: State) -> list[Plan]:
        """Safest first. None loads a line near the danger, or risks a new island."""
        waiting = Plan.waiting(state)
        most = self.danger if state.islanding.any() else max(self.danger - MARGIN, state.loading)
        plans = (waiting.switching(s) for family in self._families for s in family.restorations(state))
        return sorted(
            (p for p in plans if p and p.after.loading <= most and not (p.after.islanding & ~state.islanding).any()),
            key=lambda plan: plan.after.risk,
        )

    def _dispatched(self, obs: BaseObservation, plan: Plan, end: State) -> Plan:
        """With power moved for the topology that the plan leads to, if an AC power flow bears that out."""
        groups = [controls for family in self._families if (controls := family.controls(obs))]
        limits = prevention.limits(self._exposures)
        is_needed = end.loading >= self.danger or any(limit.excess > 0 for limit in limits)
        if not groups or not (is_needed or any(group.is_in_use for group in groups)):
            return plan
        limits += [Limit(end, self.danger - MARGIN, WEIGHT), Limit(end, NEAR_TRIP, TRIP_WEIGHT)]
        if plan.after.is_due.any():
            limits.append(Limit(plan.after, np.where(plan.after.is_due, NEAR_TRIP, np.inf), 10 * TRIP_WEIGHT))
        both = plan.dispatching(program.dispatch(plan.after, groups, limits))
        is_sound = both and (end is not plan.after or both.after.loading < max(plan.after.loading + 0.01, NEAR_TRIP) or plan.after.is_due.any())
        return both if both and is_sound else plan

    def _pause(self, plan: Plan) -> int:
        if plan.steps or plan.after.islanding.any():
            return 1
        if plan.dispatch:
            is_short = any(exposure.loading > prevention.LIMIT + 0.02 for exposure in self._exposures)
            is_large = np.abs(plan.dispatch.change_mw).sum() > LARGE_MW
            return 1 if (is_large and is_short) or plan.dispatch.is_brief else WATCHFUL
        return WATCHFUL if plan.after.loading > self.danger - 0.05 or (~plan.after.solved.line_status & (plan.after.line_cooldown < CALM)).any() else CALM
