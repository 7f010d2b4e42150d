"""The grid at a step to come: its AC power flow, its protections' counters and its cooldowns.

Its risk is one figure for how unsafe it is. With each line's loading ρ,

    risk = ‖ρ‖₂₄ + a price for each split substation and open line, for a possible island, and for trips.

That norm is about the highest loading, but it also falls when the second highest does.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from grid2op.Observation import BaseObservation
from grid2op.Parameters import Parameters

from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.moves import Bools, split_substations
from tercet_coach.grid.outages import Outages, islanding
from tercet_coach.grid.powerflow import Injections, PowerFlow, Solver
from tercet_coach.grid.screening import Screen
from tercet_coach.grid.sensitivity import LinearFlow
from tercet_coach.grid.wiring import Ints

NORM = 24  # the higher, the nearer the norm is to the highest loading
CHANGE = 0.005  # the price of a split substation or an open line
ISLAND = 0.04  # of a part that one trip would cut off
THREATENED_ISLAND = 0.3  # if that trip is one of the threats
TRIP = 0.3  # of a line that trips at this step
BLACKOUT = 5.0  # if that trip ends the episode
UNHURRIED = 0.8  # the weight of a line that has time left, while another is due to trip
# Forecasts err, so a line that is due to trip pays for each of the last points of loading below its limit.
TRIP_MARGIN, NEAR_TRIP = 0.965, 20.0
LOST = 10_000  # the cooldown of a line that no plan can wait for


@dataclass(frozen=True)
class Protections:
    steps: int  # of overload that a line stands, and so the actions that there is time for
    hard: float  # the loading that trips it at once

    @classmethod
    def of(cls, parameters: Parameters) -> Self:
        return cls(int(parameters.NB_TIMESTEP_OVERFLOW_ALLOWED), float(parameters.HARD_OVERFLOW_THRESHOLD))


@dataclass(frozen=True, eq=False)
class State:
    """Each method that gives another state gives None for a blackout."""

    solver: Solver
    protections: Protections
    solved: PowerFlow
    overloaded_for: Ints  # steps, of each line, before this one
    substation_cooldown: Ints
    line_cooldown: Ints
    threats: Bools  # the lines that may be lost at any time

    @classmethod
    def ahead(
        cls, solver: Solver, protections: Protections, obs: BaseObservation, schedule: Floats, threats: Bools
    ) -> Self | None:
        """The next step if nothing is done, with its maintenance if that can be borne. None in a blackout."""
        goes_out = obs.time_next_maintenance == 1
        buses = obs.topo_vect.astype(int)
        buses[solver.layout.ends[np.tile(goes_out, 2)]] = -1
        injections = Injections.ahead(obs, schedule)
        solved = solver(buses, injections) or solver(obs.topo_vect.astype(int), injections)
        cooldowns = obs.time_before_cooldown_sub, np.where(goes_out, LOST, obs.time_before_cooldown_line)
        return (
            cls(solver, protections, solved, obs.timestep_overflow, *cooldowns, threats) if solved else None
        )

    @property
    def layout(self) -> Layout:
        return self.solver.layout

    @property
    def buses(self) -> Ints:
        return self.solved.topo_vect

    @cached_property
    def loading(self) -> float:
        """The highest of any line."""
        return float(self.solved.rho.max())

    @property
    def steps_left(self) -> int:
        """The actions that can be taken before a line trips, this step's included."""
        if self.loading > self.protections.hard:
            return 1
        waited = self.overloaded_for[self.solved.rho > 1].max(initial=1)
        return max(self.protections.steps + 1 - int(waited), 1)

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.layout, self.solved, is_ahead=False)

    @property
    def flow(self) -> LinearFlow:
        return self.screen.flow()

    @cached_property
    def outages(self) -> Outages:
        return Outages(self.flow)

    def switched(self, setting: Ints) -> Self | None:
        """With each element on the bus that is given for it: −1 for none, and 0 for the one that it is on."""
        buses = np.where(setting != 0, setting, self.buses)
        if (buses == self.buses).all():
            return self
        solved = self.solver(buses, self.solved.injections)
        return replace(self, solved=solved) if solved else None

    def injecting(self, mw: Floats) -> Self | None:
        """With this much more into the grid from each element."""
        solved = self.solver(self.buses, self.solved.injections.plus(self.layout, mw))
        return replace(self, solved=solved) if solved else None

    def without(self, lines: Ints | list[int]) -> Self | None:
        """After the loss of these lines."""
        cooldown = self.line_cooldown.copy()
        cooldown[lines] = LOST
        return replace(self, line_cooldown=cooldown).switched(opening(self.layout, lines))

    def within(self, steps: int) -> Self:
        """For planning that many steps as one: cooldowns that end in time are over, and no line is due."""
        return replace(
            self,
            overloaded_for=np.zeros_like(self.overloaded_for),
            substation_cooldown=np.maximum(self.substation_cooldown - (steps - 1), 0),
            line_cooldown=np.maximum(self.line_cooldown - (steps - 1), 0),
        )

    @cached_property
    def islanding(self) -> Bools:
        """The lines whose trip would cut off a part that merging and reconnecting would keep."""
        is_lost = ~self.solved.line_status & (self.line_cooldown > self.protections.steps)
        normal = np.ones_like(self.buses)
        normal[self.layout.ends[np.tile(is_lost, 2)]] = -1
        return islanding(self.layout, self.buses) & ~islanding(self.layout, normal)

    @cached_property
    def may_trip(self) -> Bools:
        """The lines that trip at this step if they are overloaded."""
        return self.overloaded_for >= self.protections.steps

    @cached_property
    def urgency(self) -> Floats:
        """What screening weighs each line's loading by. An overload may move to a line that has time left."""
        return np.where(self.may_trip | ~self.may_trip.any(), 1.0, UNHURRIED)

    @cached_property
    def tripping(self) -> Ints:
        rho = self.solved.rho
        return np.flatnonzero((rho > self.protections.hard) | ((rho > 1) & self.may_trip))

    @cached_property
    def least_risk(self) -> float:
        """The part of the risk that is quick to find."""
        changes = len(split_substations(self.layout, self.solved)) + (~self.solved.line_status).sum()
        near_trip = (np.clip(self.solved.rho[self.may_trip], TRIP_MARGIN, 1.05) - TRIP_MARGIN).sum()
        return float(strain(self.solved.rho) + CHANGE * changes + NEAR_TRIP * near_trip)

    @cached_property
    def risk(self) -> float:
        risk = self.least_risk
        if self.islanding.any():
            risk += THREATENED_ISLAND if (self.islanding & self.threats).any() else ISLAND
        if self.tripping.size:
            after = self.without(self.tripping)
            risk += TRIP + (np.clip(after.risk - 1, 0, BLACKOUT) if after else BLACKOUT)
        return risk


def strain(loading: Floats) -> Floats:
    """The norm of one row of loadings, or of each of many."""
    return np.asarray((loading**NORM).sum(axis=-1) ** (1 / NORM))


def safest(states: list[State]) -> State:
    """The first of those with the least risk. The whole risk is found only for those that may have it."""
    best, *others = sorted(states, key=lambda state: state.least_risk)
    for state in others:
        if state.least_risk < best.risk and state.risk < best.risk:
            best = state
    return best


def opening(layout: Layout, lines: Ints | list[int]) -> Ints:
    """The setting that opens these lines."""
    setting = np.zeros(len(layout.kind), dtype=int)
    setting[layout.ends.reshape(2, -1)[:, lines]] = -1
    return setting
