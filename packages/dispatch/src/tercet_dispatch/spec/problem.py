"""A spec posed on a case: the steps to plan, the forecasts for them, and every limit that must hold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case import DEVICE_TYPES, Case, Device, Series
from tercet_dispatch.clock import clock, steps_in
from tercet_dispatch.spec.schema import Profile, Quantity, Rule, Spec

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


@dataclass(frozen=True, eq=False)
class Problem:
    case: Case
    spec: Spec
    starts: tuple[int, ...]
    unavailable: frozenset[str]
    limits: tuple[Limit, ...]

    @property
    def hours(self) -> float:
        """The length of a step."""
        return self.case.step_minutes / 60

    @cached_property
    def times(self) -> tuple[str, ...]:
        return tuple(map(clock, self.starts))

    @cached_property
    def available(self) -> tuple[Device, ...]:
        return tuple(device for device in self.case.devices if device.name not in self.unavailable)

    def profile(self, name: Profile) -> Series:
        first = self.case.starts.index(self.starts[0])
        return self.case.profiles[name][first : first + len(self.starts)] * self.spec.scale.get(name, 1.0)

    def forecast_kw(self, device: Device) -> Series:
        """What a device could deliver from the sun: nothing, unless it is available PV."""
        shines = device.type == "pv" and device.name not in self.unavailable
        return self.profile("pv") * device.p_max_kw if shines else np.zeros(len(self.starts))


def pose(case: Case, spec: Spec, origin: str = "spec") -> Problem:
    """Raises `InputError` where the spec names what the case does not have."""
    try:
        starts = tuple(case.starts[step] for step in steps_in(case.starts, spec.window))
        if not starts:
            raise ValueError(f"window: {_no_step(case.starts, case.step_minutes)}")
        unavailable = frozenset(
            device.name for word in spec.unavailable for device in _devices(case, word, "unavailable")
        )
        requested = [
            limit
            for number, rule in enumerate(spec.rules)
            for limit in _limits_of(rule, f"rules[{number}]", case, starts, unavailable)
        ]
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    limits = (*requested, *_band(case, len(starts), requested), *_line_ratings(case, len(starts)))
    return Problem(case, spec, starts, unavailable, tuple(limit for limit in limits if limit.points))


def _no_step(starts: tuple[int, ...], step_minutes: int) -> str:
    first, last = clock(starts[0]), clock(starts[-1])
    return f"holds no step. Steps start every {step_minutes} minutes, from {first} to {last}."


def _devices(case: Case, word: str, place: str) -> tuple[Device, ...]:
    devices = case.devices_called(word)
    if not devices and word not in DEVICE_TYPES:
        known = [device.name for device in case.devices] + sorted({device.type for device in case.devices})
        raise ValueError(f"{place}: unknown device {word!r} in {case.name}. {suggest(word, known)}")
    return devices


def _limits_of(
    rule: Rule, place: str, case: Case, starts: tuple[int, ...], unavailable: frozenset[str]
) -> Iterator[Limit]:
    steps = steps_in(starts, rule.window)
    if not steps:
        raise ValueError(f"{place}.window: {_no_step(starts, case.step_minutes)}")
    points = tuple((name, steps) for name in _subjects(rule, f"{place}.of", case, unavailable))
    for side, other in (SIDES, SIDES[::-1]):
        if getattr(rule, side) is not None:
            yield Limit(rule.model_copy(update={other: None}), "request", points)


def _subjects(rule: Rule, place: str, case: Case, unavailable: frozenset[str]) -> tuple[str, ...]:
    if rule.quantity == "import_kw":
        return (SUBSTATION,)
    if rule.quantity == "voltage":
        if rule.of is not None and rule.of not in case.bus_index:
            raise ValueError(
                f"{place}: unknown bus {rule.of!r} in {case.name}. {suggest(rule.of, case.buses)}"
            )
        return case.buses if rule.of is None else (rule.of,)
    if rule.quantity == "current_a":
        names = tuple(line.name for line in case.lines)
        if rule.of is not None and rule.of not in case.lines_by_name:
            raise ValueError(
                f"{place}: {case.name} has no closed line {rule.of!r}. {suggest(rule.of, names)}"
            )
        return names if rule.of is None else (case.lines_by_name[rule.of].name,)
    owner = OWNER_TYPE.get(rule.quantity)
    word = rule.of if rule.of is not None else str(owner)
    if not (devices := _devices(case, word, place)):
        raise ValueError(f"{place}: {case.name} has no device of type {word}.")
    if owner and devices[0].type != owner:
        raise ValueError(f"{place}: {rule.quantity} is for devices of type {owner}, which {word} is not.")
    # A rule on a type passes over units that are out; a rule on one unit by name does not.
    return tuple(d.name for d in devices if d.name == word or d.name not in unavailable)


def _band(case: Case, step_count: int, requested: list[Limit]) -> Iterator[Limit]:
    """The case's voltage band, wherever no rule sets that bound."""
    for side, value in zip(SIDES, (case.voltage_min, case.voltage_max), strict=True):
        ruled: dict[str, set[int]] = defaultdict(set)
        for limit in requested:
            if limit.rule.quantity == "voltage" and limit.side == side:
                for bus, steps in limit.points:
                    ruled[bus].update(steps)
        free = [(bus, tuple(t for t in range(step_count) if t not in ruled[bus])) for bus in case.buses]
        rule = Rule.model_validate({"quantity": "voltage", side: value})
        yield Limit(rule, "band", tuple((bus, steps) for bus, steps in free if steps))


def _line_ratings(case: Case, step_count: int) -> Iterator[Limit]:
    for line in case.lines:
        if line.max_a is not None:
            rule = Rule(quantity="current_a", of=line.name, max=line.max_a)
            yield Limit(rule, "rating", ((line.name, tuple(range(step_count))),))
