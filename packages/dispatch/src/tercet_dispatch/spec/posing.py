"""Pose a spec on a case: find the steps and the things that it names, and list every limit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.arrays import Indices
from tercet_dispatch.case import CONTROL_TYPES, Case, Control
from tercet_dispatch.clock import DAY, parse_clock, steps_in
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec.limit import SIDES, Block, Limit
from tercet_dispatch.spec.problem import Problem
from tercet_dispatch.spec.quantities import QUANTITIES, SUBSTATION
from tercet_dispatch.spec.schema import Rule, Spec
from tercet_dispatch.spec.wording import rule_words, types_with

MAX_BUS_STEPS = 1_000_000


def pose(case: Case, spec: Spec, origin: str = "spec") -> Problem:
    """Raises `InputError` where the spec names what the case does not have."""
    try:
        planned = _planned(case, spec)
        if "wind" in spec.scale and not case.has_wind:
            raise ValueError(f"scale.wind: {case.name} has no wind turbine.")
        unavailable = frozenset(
            unit.name
            for word in spec.unavailable
            for unit in case.controls_called(word) or _devices(case, word, "unavailable")
        )
        problem = Problem(case, spec, planned, unavailable, _controls(case, spec, unavailable))
        requested = [
            each for n, rule in enumerate(spec.rules) for each in _requested(problem, rule, f"rules[{n}]")
        ]
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    problem = replace(problem, limits=tuple(requested))
    return replace(problem, limits=(*requested, *_band(problem), *_line_ratings(problem), *_duties(problem)))


def _planned(case: Case, spec: Spec) -> slice:
    if spec.days:
        _require_day(case, spec.days[1], "days")
        begin, end = map(parse_clock, spec.window or ("00:00", "24:00"))
        begin, end = begin + (spec.days[0] - 1) * DAY, end + (spec.days[1] - 1) * DAY
        steps = tuple(step for step, start in enumerate(case.starts) if begin <= start < end)
    else:
        steps = steps_in(case.starts, spec.window)
    if not steps:
        raise ValueError(f"window: {_no_step(case, case.starts)}")
    if steps[-1] - steps[0] >= len(steps):
        raise ValueError(
            f"window: {case.name} covers {case.days} days, so say which to plan: "
            '"on day 2" in a request, or "days": [2, 2] in a spec.'
        )
    if len(steps) * len(case.buses) > MAX_BUS_STEPS:
        raise ValueError(
            f"{len(case.buses):,} buses over {len(steps):,} steps is past the limit of {MAX_BUS_STEPS:,} "
            "for buses × steps. Plan fewer days or a shorter window, or use longer steps."
        )
    return slice(steps[0], steps[-1] + 1)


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
    if not devices and word not in (*KINDS, *CONTROL_TYPES):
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


def _sides(rule: Rule) -> Iterator[Rule]:
    for side, other in (SIDES, SIDES[::-1]):
        if getattr(rule, side) is not None:
            yield rule.model_copy(update={other: None})


def _blocks(rule: Rule, names: tuple[str, ...], steps: Indices) -> tuple[Block, ...]:
    tested = steps[np.isin(steps - 1, steps)] if rule.take == "change" else steps
    return (Block(names, tested),) if names and tested.size else ()


def _requested(problem: Problem, rule: Rule, place: str) -> Iterator[Limit]:
    case, starts = problem.case, problem.starts
    first, last = rule.days or (1, case.days)
    _require_day(case, last, f"{place}.days")
    # A window that runs past midnight belongs to the day on which it opens.
    opens = parse_clock(rule.window[0]) if rule.window and rule.days else 0
    steps = [t for t in steps_in(starts, rule.window) if first <= (starts[t] - opens) // DAY + 1 <= last]
    if not steps:
        raise ValueError(f"{place}.{'days' if rule.days else 'window'}: {_no_step(case, starts)}")
    if blocks := _blocks(rule, _subjects(problem, rule, f"{place}.of"), np.array(steps)):
        yield from (
            Limit(side, "request", rule_words(side, case), blocks, rule.quantity) for side in _sides(rule)
        )


def _subjects(problem: Problem, rule: Rule, place: str) -> tuple[str, ...]:
    case, of = problem.case, rule.of
    match QUANTITIES[rule.quantity].of:
        case "feeder":
            return (SUBSTATION,)
        case "bus" if of is None or of in case.bus_index:
            return case.buses if of is None else (of,)
        case "bus":
            raise ValueError(f"{place}: unknown bus {of!r} in {case.name}. {suggest(str(of), case.buses)}")
        case "line" if of is None or of in case.lines_by_name:
            return tuple(case.line_index) if of is None else (case.lines_by_name[of].name,)
        case "line":
            raise ValueError(
                f"{place}: {case.name} has no closed line {of!r}. {suggest(str(of), case.line_index)}"
            )
    owners = types_with(rule.quantity)
    devices = _devices(case, of, place) if of is not None else [d for d in case.devices if d.type in owners]
    if not devices:
        raise ValueError(f"{place}: {case.name} has no device of type {of or owners[0]}.")
    if devices[0].type not in owners:
        raise ValueError(
            f"{place}: {rule.quantity} is for devices of type {' or '.join(owners)}, which {of} is not."
        )
    if not (devices := [device for device in devices if device.has(rule.quantity)]):
        raise ValueError(
            f"{place}: {of or owners[0]} is not controllable, so it has no {rule.quantity} to keep."
        )
    # A rule on a type passes over units that are out; a rule on one unit by name does not.
    return tuple(d.name for d in devices if d.name == of or d.name not in problem.unavailable)


def _band(problem: Problem) -> Iterator[Limit]:
    """The case's voltage band, wherever no rule sets that bound."""
    case = problem.case
    for rule in _sides(Rule(quantity="voltage", min=case.voltage_min, max=case.voltage_max)):
        free = np.ones((len(case.buses), problem.steps), dtype=bool)
        for limit in problem.limits:
            if limit.series == "voltage" and (limit.side == "min") == (rule.max is None):
                for buses, steps in limit.blocks:
                    free[np.array([[case.bus_index[bus]] for bus in buses]), steps] = False
        alike = defaultdict(list)
        for bus, is_free in zip(case.buses, free, strict=True):
            alike[is_free.tobytes()].append(bus)
        blocks = [
            Block(tuple(same), np.flatnonzero(free[case.bus_index[same[0]]])) for same in alike.values()
        ]
        if kept := tuple(block for block in blocks if block.steps.size):
            yield Limit(rule, "band", f"{rule_words(rule, case)} (the case's band)", kept, "voltage")


def _line_ratings(problem: Problem) -> Iterator[Limit]:
    for line in problem.case.lines:
        if line.max_a is not None:
            rule = Rule(quantity="current_a", of=line.name, max=line.max_a)
            blocks = (Block((line.name,), np.arange(problem.steps)),)
            yield Limit(rule, "rating", f"{rule_words(rule, problem.case)} (its rating)", blocks, "current_a")


def _duties(problem: Problem) -> Iterator[Limit]:
    for device in problem.available:
        for duty in device.duties(problem):
            rule = Rule(quantity=duty.quantity, of=device.name, min=duty.min, max=duty.max, take=duty.take)
            if blocks := _blocks(rule, (device.name,), np.arange(problem.steps)[duty.steps]):
                says, series = f"{device.name} {duty.says}", duty.series or duty.quantity
                yield from (Limit(side, "device", says, blocks, series) for side in _sides(rule))
