"""Pose a spec on a case: find the steps and the things that it names, and list every limit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case import CONTROL_TYPES, Case, Control
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec.horizon import horizon
from tercet_dispatch.spec.limit import Block, Limit, each_step, in_every_corner, sides
from tercet_dispatch.spec.overrides import periods
from tercet_dispatch.spec.printing import rule_words, types_with
from tercet_dispatch.spec.problem import Problem
from tercet_dispatch.spec.quantities import QUANTITIES, SUBSTATION, SUMMED
from tercet_dispatch.spec.schema import TOTAL, Rule, Spec
from tercet_dispatch.spec.standing import standing_limits


def pose(case: Case, spec: Spec, origin: str = "spec") -> Problem:
    """Raises `InputError` where the spec names what the case does not have."""
    try:
        plan = horizon(case, spec)
        case, timed = periods(plan, spec)
        unavailable = frozenset(
            unit.name
            for word in spec.unavailable
            for unit in case.controls_called(word) or _devices(case, word, "unavailable")
        )
        problem = Problem(case, plan.planned, spec, timed, unavailable, _controls(case, spec, unavailable))
        _check_forecasts(problem)
        _check_island(problem)
        requested = [
            each for n, rule in enumerate(spec.rules) for each in limits_of(problem, rule, f"rules[{n}]")
        ]
    except (ValueError, InputError) as error:
        raise InputError(f"{origin}: {error}") from None
    limits = (*requested, *standing_limits(replace(problem, limits=tuple(requested))))
    return replace(problem, limits=tuple(in_every_corner(limit, len(problem.corners)) for limit in limits))


def _check_forecasts(problem: Problem) -> None:
    case, spec = problem.case, problem.spec
    named: dict[str, list[str]] = {"scale.wind": [*spec.scale], "forecast_error.wind": [*spec.forecast_error]}
    for place, kinds in (named | {"adjust": [change.forecast for change in spec.adjust]}).items():
        if "wind" in kinds and not case.has_wind:
            raise ValueError(f"{place}: {case.name} has no wind turbine.")
    for number, change in enumerate(spec.adjust):
        problem.require_steps(change, f"adjust[{number}]")
        if change.bus is not None:
            _buses(case, change.bus, f"adjust[{number}].bus")


def _check_island(problem: Problem) -> None:
    case, island = problem.case, problem.spec.island
    if island is None:
        return
    problem.require_steps(island, "island")
    formers = [device.name for device in problem.available if device.forms_grid]
    if island.formed_by not in formers:
        raise ValueError(
            f"island.formed_by: {island.formed_by!r:.40} is no available generator or battery. "
            + suggest(island.formed_by, formers)
        )
    if case.owner or not problem.suits_distflow:
        raise ValueError(
            "island: needs a balanced radial feeder in Tercet's own tables, with loads of constant power. "
            "`tercet dispatch import` makes those of a pandapower network."
        )
    if len(case.sources) > 1:
        raise ValueError(f"island: {case.name} has several sources, and an island needs a feeder with one.")


def _buses(case: Case, word: str, place: str) -> tuple[str, ...]:
    if not (buses := case.buses_called(word)):
        known = case.phased.phases if case.phased else case.buses
        raise ValueError(f"{place}: unknown bus {word!r} in {case.name}. {suggest(word, known)}")
    return buses


def _three_phase_buses(problem: Problem, rule: Rule, place: str) -> tuple[str, ...]:
    if not (buses := problem.places(rule.quantity)):
        raise ValueError(
            f"{place}: {problem.case.name} is taken to be balanced, so it has no {rule.quantity}."
        )
    for word in (word for word in rule.subjects if word.lower() not in buses):
        raise ValueError(f"{place}: {word!r:.40} is no bus with three phases. {suggest(word, buses)}")
    return tuple(dict.fromkeys(map(str.lower, rule.subjects)) or buses)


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
            if control.automatic or control.max_operations is None or most < control.max_operations:
                controls[control.name] = replace(control, max_operations=most, automatic=False)
    for control in (controls[name] for name in unavailable & controls.keys()):
        held = control.position_init if control.type == "tap" else 0
        controls[control.name] = replace(
            control, position_min=held, position_max=held, position_init=held, automatic=False
        )
    return tuple(controls.values())


def limits_of(problem: Problem, rule: Rule, place: str = "rule") -> Iterator[Limit]:
    problem.require_steps(rule, place)
    names = _subjects(problem, rule, f"{place}.of")
    keys = (TOTAL,) if rule.total or names == (SUBSTATION,) else names
    if strays := rule.so_far.keys() - keys:
        raise ValueError(
            f"{place}.so_far: {min(strays)!r:.40} is not in this rule. {suggest(min(strays), keys)}"
        )
    spans, so_far = (
        problem.spans(rule.window, rule.days),
        np.array([rule.so_far.get(key, 0.0) for key in keys]),
    )
    # A window that the plan cuts short has not ended, and need not have reached a floor.
    ended = [span for span in spans if span.ends] or spans
    whole = [span for span in spans if span.share == 1 or (span is spans[0] and rule.so_far)] or spans
    for side in sides(rule) if names else ():
        if rule.take in SUMMED:
            blocks = tuple(
                Block(names, span.steps, so_far=(so_far if len(keys) > 1 else so_far[0]) * (span is spans[0]))
                for span in (spans if side.min is None else whole)
            )
        else:
            last = np.array([span.steps[-1] for span in ended])
            blocks = each_step(
                rule, names, last if rule.take == "last" else np.flatnonzero(problem.during(rule))
            )
        if blocks:
            yield Limit(side, "request", rule_words(side, problem.case), blocks, rule.quantity)


def _subjects(problem: Problem, rule: Rule, place: str) -> tuple[str, ...]:
    case = problem.case
    match QUANTITIES[rule.quantity].of:
        case "bus" if rule.quantity == "unbalance":
            return _three_phase_buses(problem, rule, place)
        case "bus":
            return (
                tuple({bus: None for word in rule.subjects for bus in _buses(case, word, place)})
                or case.buses
            )
        case "line":
            words = [word.lower() if case.phased else word for word in rule.subjects]
            if unknown := [word for word in words if problem.line_names.get(word) not in problem.line_index]:
                raise ValueError(
                    f"{place}: {case.name} has no closed line {unknown[0]!r}. "
                    + suggest(unknown[0], problem.lines)
                )
            return tuple({problem.line_names[word]: None for word in words}) or problem.lines
        case "device":
            found = (d for word in rule.subjects or [None] for d in _owners(case, rule.quantity, word, place))
            # A rule on a type passes over units that are out; a rule on one unit by name does not.
            return tuple(
                {d.name: None for d in found if d.name in rule.subjects or d.name not in problem.unavailable}
            )
    return (SUBSTATION,)


def _owners(case: Case, quantity: str, word: str | None, place: str) -> list[Device]:
    kinds = types_with(quantity)
    devices = (
        _devices(case, word, place) if word is not None else [d for d in case.devices if d.type in kinds]
    )
    if not devices:
        raise ValueError(f"{place}: {case.name} has no device of type {word or kinds[0]}.")
    if devices[0].type not in kinds:
        raise ValueError(
            f"{place}: {quantity} is for devices of type {' or '.join(kinds)}, which {word} is not."
        )
    if not (owners := [device for device in devices if device.has(quantity)]):
        raise ValueError(f"{place}: {word or kinds[0]} is not controllable, so it has no {quantity} to keep.")
    return owners
