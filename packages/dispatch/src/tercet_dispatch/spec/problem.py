"""A spec posed on a case: the steps to plan, the forecasts for them, and every limit that must hold."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tercet_dispatch.case import Case, Control, Device, Phasors, Positions, Series
from tercet_dispatch.clock import DAY
from tercet_dispatch.spec.schema import Forecast, Quantity, Rule, Spec

Side = Literal["min", "max"]
SIDES: tuple[Side, ...] = ("min", "max")
SUBSTATION = "substation"
OWNER_TYPE: dict[Quantity, str] = {"soc": "bess", "curtailed_kw": "pv"}


@dataclass(frozen=True)
class Limit:
    """One side of a rule, of the case's voltage band or of a line's rating, and the points it covers."""

    rule: Rule  # with only this side set
    source: Literal["request", "band", "rating"]
    points: tuple[tuple[str, tuple[int, ...]], ...]  # each bus, line or device, with its steps

    @property
    def side(self) -> Side:
        return "min" if self.rule.min is not None else "max"

    @property
    def value(self) -> float:
        return float(getattr(self.rule, self.side))

    @property
    def sign(self) -> int:
        """+1 for a cap, and −1 for a floor."""
        return 1 if self.side == "max" else -1

    def moved_to(self, value: float) -> "Limit":
        return replace(self, rule=self.rule.model_copy(update={self.side: value}))

    @cached_property
    def blocks(self) -> list[tuple[list[str], NDArray[np.int64]]]:
        """The points, with the names that share their steps put together."""
        names_by_steps = defaultdict(list)
        for name, steps in self.points:
            names_by_steps[steps].append(name)
        return [(names, np.array(steps)) for steps, names in names_by_steps.items()]


@dataclass(frozen=True, eq=False)
class Problem:
    case: Case
    spec: Spec
    starts: tuple[int, ...]
    unavailable: frozenset[str]
    limits: tuple[Limit, ...]
    controls: tuple[Control, ...] = ()  # as the spec narrows them

    @property
    def hours(self) -> float:
        """The length of a step."""
        return self.case.step_minutes / 60

    @cached_property
    def times(self) -> tuple[str, ...]:
        return tuple(map(self.case.time_label, self.starts))

    @cached_property
    def planned(self) -> slice:
        """Which of the case's steps these are."""
        first = self.case.starts.index(self.starts[0])
        return slice(first, first + len(self.starts))

    @cached_property
    def available(self) -> tuple[Device, ...]:
        return tuple(device for device in self.case.devices if device.name not in self.unavailable)

    @cached_property
    def day(self) -> NDArray[np.int64]:
        """Of each step, counted from 1 as the case counts them."""
        return np.array([start // DAY + 1 for start in self.starts])

    @cached_property
    def movable(self) -> tuple[Control, ...]:
        return tuple(control for control in self.controls if not control.is_fixed)

    def positions(self, given: Positions | None = None) -> Positions:
        """For every control. One that is not given stays where it starts."""
        held = {control.name: np.full(len(self.starts), control.position_init) for control in self.controls}
        return {**held, **(given or {})}

    @cached_property
    def load_kva(self) -> Phasors:
        """Bus by step."""
        parts = self.case.load_kva_by_profile.items()
        each = [np.outer(kva, self.profile("load", column)) for column, kva in parts]
        return np.asarray(np.sum(each, axis=0), dtype=complex)

    @cached_property
    def total_load_kw(self) -> Series:
        """By step."""
        return np.asarray(self.load_kva.real.sum(axis=0))

    def profile(self, kind: Forecast, column: str | None = None) -> Series:
        """The profile of this kind, or the named column in its place, as the spec scales that kind."""
        return self.case.profiles[column or kind][self.planned] * self.spec.scale.get(kind, 1.0)

    def share(self, device: Device) -> Series:
        """How much of p_max_kw it gives if left alone: 0, unless it is PV, wind or not controllable."""
        if device.name in self.unavailable or (device.controllable and not device.follows_weather):
            return np.zeros(len(self.starts))
        if device.follows_weather:
            return self.profile("pv" if device.type == "pv" else "wind", device.profile)
        return (
            self.case.profiles[device.profile][self.planned] if device.profile else np.ones(len(self.starts))
        )

    def forecast_kw(self, device: Device) -> Series:
        return self.share(device) * device.p_max_kw

    def forecast_kvar(self, device: Device) -> Series:
        """0 for a device that is controllable."""
        return self.share(device) * device.q_kvar

    def is_running(self, device: Device) -> NDArray[np.bool_]:
        """By step. A generator with a minimum is stopped while a rule holds it at 0 kW."""
        running = np.full(len(self.starts), device.name not in self.unavailable)
        for limit in self.limits if device.p_min_kw else ():
            if device.name in self.stopped_by(limit):
                running[list(dict(limit.points)[device.name])] = False
        return running

    def p_range_kw(self, device: Device) -> tuple[Series, Series]:
        """By step."""
        if not device.controllable:
            return self.forecast_kw(device), self.forecast_kw(device)
        if device.follows_weather:
            return np.zeros(len(self.starts)), self.forecast_kw(device)
        low, running = -device.p_max_kw if device.type == "bess" else device.p_min_kw, self.is_running(device)
        return np.where(running, low, 0.0), np.where(running, device.p_max_kw, 0.0)

    def q_range_kvar(self, device: Device) -> tuple[Series, Series]:
        """By step."""
        reach = np.where(self.is_running(device), device.q_max_kvar, 0.0)
        return self.forecast_kvar(device) - reach, self.forecast_kvar(device) + reach

    def ramp_kw(self, device: Device) -> Series:
        """The most that it moves between steps. Starting and stopping pass over what is below its minimum."""
        most = np.inf if device.ramp_kw_per_h is None else device.ramp_kw_per_h * self.hours
        return np.maximum(most, abs(np.diff(self.p_range_kw(device)[0])))

    def stopped_by(self, limit: Limit) -> set[str]:
        """The generators with a minimum that this limit holds at 0 kW."""
        if (limit.rule.quantity, limit.rule.max) != ("p_kw", 0):
            return set()
        return {d.name for d in self.available if d.p_min_kw} & {name for name, _ in limit.points}
