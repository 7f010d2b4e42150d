"""A spec posed on a case: the steps to plan, the forecasts for them, and every limit that must hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tercet_dispatch.arrays import Flags, Indices, Phasors, Positions, Series
from tercet_dispatch.case import Case, Control
from tercet_dispatch.clock import DAY
from tercet_dispatch.devices import Device
from tercet_dispatch.spec.limit import Limit
from tercet_dispatch.spec.schema import Spec


class Ratings(NamedTuple):
    """What a device can do, by step."""

    p_min_kw: Series
    p_max_kw: Series
    q_min_kvar: Series
    q_max_kvar: Series
    s_max_kva: Series
    alone_kva: Phasors  # what it injects with no schedule

    @property
    def reach_kva(self) -> Series:
        return np.asarray(np.hypot(np.abs(self[:2]).max(axis=0), np.abs(self[2:4]).max(axis=0)))


@dataclass(frozen=True, eq=False)
class Problem:
    case: Case
    spec: Spec
    planned: slice  # which of the case's steps
    unavailable: frozenset[str]
    controls: tuple[Control, ...]  # as the spec narrows them
    limits: tuple[Limit, ...] = ()

    @property
    def hours(self) -> float:
        """The length of a step."""
        return self.case.step_minutes / 60

    @property
    def steps(self) -> int:
        return len(self.starts)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        return self.case.starts[self.planned]

    @cached_property
    def times(self) -> tuple[str, ...]:
        return tuple(map(self.case.time_label, self.starts))

    @cached_property
    def day(self) -> Indices:
        """Of each step, counted from 1 as the case counts them."""
        return np.array([start // DAY + 1 for start in self.starts])

    @cached_property
    def available(self) -> tuple[Device, ...]:
        return tuple(device for device in self.case.devices if device.name not in self.unavailable)

    @cached_property
    def movable(self) -> tuple[Control, ...]:
        return tuple(control for control in self.controls if not control.is_fixed)

    def positions(self, given: Positions | None = None) -> Positions:
        """For every control. One that is not given stays where it starts."""
        held = {control.name: np.full(self.steps, control.position_init) for control in self.controls}
        return {**held, **(given or {})}

    def profile(self, kind: str, column: str | None = None) -> Series:
        """The profile of this kind, or the named column in its place, as the spec scales that kind."""
        factor = next((by for name, by in self.spec.scale.items() if name == kind), 1.0)
        return self.case.profiles[column or kind][self.planned] * factor

    @cached_property
    def loads(self) -> list[tuple[Phasors, Series]]:
        """Nominal kVA by bus, and the share of it that is drawn in each step."""
        return [(kva, self.profile("load", column)) for column, kva in self.case.load_kva_by_profile.items()]

    @cached_property
    def load_kva(self) -> Phasors:
        """Bus by step."""
        return np.asarray(sum(np.outer(kva, share) for kva, share in self.loads))

    @cached_property
    def total_load_kw(self) -> Series:
        return np.asarray(self.load_kva.real.sum(axis=0))

    @cached_property
    def ratings(self) -> dict[str, Ratings]:
        return {device.name: self._ratings(device) for device in self.case.devices}

    @cached_property
    def base_kva(self) -> float:
        """A round figure near a quarter of the load."""
        load_kva = np.hypot(self.case.load_kw, self.case.load_kvar).sum()
        return float(f"{max(load_kva, 4, *(device.rating_kva for device in self.available)) / 4:.1g}")

    @cached_property
    def dearest_kwh(self) -> float:
        return float(np.abs([*self.profile("price"), *(d.cost_per_kwh for d in self.available)]).max()) or 1.0

    def held_at_zero(self, name: str) -> Flags:
        """The steps in which a rule allows this device no active power."""
        held = np.zeros(self.steps, dtype=bool)
        for limit in self.limits:
            if (limit.series, limit.rule.take, limit.rule.max) == ("p_kw", "each", 0):
                for names, steps in limit.blocks:
                    held[steps] |= name in names
        return held

    def _ratings(self, device: Device) -> Ratings:
        s_max_kva, is_in = (
            np.full(self.steps, device.s_max_kva or np.inf),
            device.name not in self.unavailable,
        )
        ranges = (*device.p_range_kw(self), *device.q_range_kvar(self), device.left_alone(self))
        p_min, p_max, q_min, q_max, alone = (np.zeros(self.steps) + is_in * np.asarray(x) for x in ranges)
        return Ratings(p_min, p_max, q_min, q_max, s_max_kva, alone.astype(complex))
