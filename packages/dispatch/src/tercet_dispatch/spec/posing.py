"""Pose a spec on a case: find the steps and the things that it names, and list every limit."""

from collections.abc import Iterator
from dataclasses import replace

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case import CONTROL_TYPES, DEVICE_TYPES, Case, Control, Device
from tercet_dispatch.clock import DAY, parse_clock, steps_in
from tercet_dispatch.spec.problem import OWNER_TYPE, SIDES, SUBSTATION, Limit, Problem
from tercet_dispatch.spec.schema import Rule, Spec

MAX_BUS_STEPS = 1_000_000


def pose(case: Case, spec: Spec, origin: str = "spec") -> Problem:
    """Raises `InputError` where the spec names what the case does not have."""
    try:
        starts = _planned(case, spec)
        if "wind" in spec.scale and not case.has_wind:
            raise ValueError(f"scale.wind: {case.name} has no wind turbine.")
        unavailable = frozenset(
            unit.name
            for word in spec.unavailable
            for unit in case.controls_called(word) or _devices(case, word, "unavailable")
        )
        requested = [
            limit
            for number, rule in enumerate(spec.rules)
            for limit in _limits_of(rule, f"rules[{number}]", case, starts, unavailable)
        ]
        controls = _controls(case, spec, unavailable)
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    limits = (*requested, *_band(case, len(starts), requested), *_line_ratings(case, len(starts)))
    return Problem(case, spec, starts, unavailable, tuple(each for each in limits if each.points), controls)


def _planned(case: Case, spec: Spec) -> tuple[int, ...]:
    if spec.days:
        _require_day(case, spec.days[1], "days")
        begin, end = map(parse_clock, spec.window or ("00:00", "24:00"))
        begin, end = begin + (spec.days[0] - 1) * DAY, end + (spec.days[1] - 1) * DAY
        starts = tuple(start for start in case.starts if begin <= start < end)
    else:
        starts = tuple(case.starts[step] for step in steps_in(case.starts, spec.window))
    if not starts:
        raise ValueError(f"window: {_no_step(case, case.starts)}")
    if starts[-1] - starts[0] != (len(starts) - 1) * case.step_minutes:
        raise ValueError(
            f"window: {case.name} covers {case.days} days, so say which to plan: "
            '"on day 2" in a request, or "days": [2, 2] in a spec.'
        )
    if len(starts) * len(case.buses) > MAX_BUS_STEPS:
        raise ValueError(
            f"{len(case.buses):,} buses over {len(starts):,} steps is past the limit of {MAX_BUS_STEPS:,} "
            "for buses × steps. Plan fewer days or a shorter window, or use longer steps."
        )
    return starts


def _require_day(case: Case, day: int, place: str) -> None:
    if day > case.days:
        raise ValueError(f"{place}: {case.name} has no day {day}. Its last is day {case.days}.")


def _no_step(case: Case, starts: tuple[int, ...]) -> str:
    first, last = case.time_label(starts[0]), case.time_label(starts[-1])
    return f"holds no step. Steps start every {case.step_minutes} minutes, from {first} to {last}."


def _devices(case: Case, word: str, place: str) -> tuple[Device, ...]:
    devices = case.devices_called(word)
    if not devices and case.controls_called(word):
        raise ValueError(f"{place}: {word} has no power to limit. Use max_operations or unavailable.")
    if not devices and word not in (*DEVICE_TYPES, *CONTROL_TYPES):
        known = [unit.name for unit in case.units] + sorted({unit.type for unit in case.units})
        raise ValueError(f"{place}: unknown device {word!r} in {case.name}. {suggest(word, known)}")
    return devices


def _controls(case: Case, spec: Spec, unavailable: frozenset[str]) -> tuple[Control, ...]:
    """A tap that is out stays where it is, and a capacitor that is out is off. The case's caps still hold."""
    controls = {control.name: control for control in case.controls}
    for word, most in spec.max_operations.items():
        if not (called := case.controls_called(word)):
            raise ValueError(
                f"max_operations: {case.name} has no tap or capacitor {word!r}. {suggest(word, controls)}"
            )
        for control in (controls[each.name] for each in called):
            if control.max_operations is None or most < control.max_operations:
                controls[control.name] = replace(control, max_operations=most)
    for control in (controls[name] for name in unavailable & controls.keys()):
        held = control.position_init if control.type == "tap" else 0
        controls[control.name] = replace(control, position_min=held, position_max=held, position_init=held)
    return tuple(controls.values())


def _limits_of(
    rule: Rule, place: str, case: Case, starts: tuple[int, ...], unavailable: frozenset[str]
) -> Iterator[Limit]:
    first, last = rule.days or (1, case.days)
    _require_day(case, last, f"{place}.days")
    # A window that runs past midnight belongs to the day on which it opens.
    opens = parse_clock(rule.window[0]) if rule.window and rule.days else 0
    steps = tuple(t for t in steps_in(starts, rule.window) if first <= (starts[t] - opens) // DAY + 1 <= last)
    if not steps:
        raise ValueError(f"{place}.{'days' if rule.days else 'window'}: {_no_step(case, starts)}")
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
    owners = ("pv", "wind") if owner == "pv" else (owner,)
    word = rule.of if rule.of is not None else str(owner)
    devices = (
        _devices(case, word, place) if rule.of is not None else [d for d in case.devices if d.type in owners]
    )
    if not devices:
        raise ValueError(f"{place}: {case.name} has no device of type {word}.")
    if owner and devices[0].type not in owners:
        raise ValueError(f"{place}: {rule.quantity} is for devices of type {owner}, which {word} is not.")
    if rule.quantity == "soc" and not (devices := [device for device in devices if device.has_level]):
        raise ValueError(f"{place}: {word} is not controllable, so it has no level to keep.")
    # A rule on a type passes over units that are out; a rule on one unit by name does not.
    return tuple(d.name for d in devices if d.name == rule.of or d.name not in unavailable)


def _band(case: Case, step_count: int, requested: list[Limit]) -> Iterator[Limit]:
    """The case's voltage band, wherever no rule sets that bound."""
    every_step = tuple(range(step_count))
    for side, value in zip(SIDES, (case.voltage_min, case.voltage_max), strict=True):
        free = dict.fromkeys(case.buses, every_step)
        for limit in requested:
            if limit.rule.quantity == "voltage" and limit.side == side:
                for buses, steps in limit.blocks:
                    ruled = set(steps.tolist())
                    free |= {bus: tuple(t for t in free[bus] if t not in ruled) for bus in buses}
        rule = Rule.model_validate({"quantity": "voltage", side: value})
        yield Limit(rule, "band", tuple((bus, steps) for bus, steps in free.items() if steps))


def _line_ratings(case: Case, step_count: int) -> Iterator[Limit]:
    every_step = tuple(range(step_count))
    for line in case.lines:
        if line.max_a is not None:
            rule = Rule(quantity="current_a", of=line.name, max=line.max_a)
            yield Limit(rule, "rating", ((line.name, every_step),))
