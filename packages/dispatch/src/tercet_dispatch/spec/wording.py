"""What a plan takes for granted, and the words that results share. `printing` says what the spec does."""

import inspect
from collections.abc import Iterator

from tercet_dispatch.case import Case
from tercet_dispatch.clock import parse_clock
from tercet_dispatch.devices import Device
from tercet_dispatch.spec.limit import Limit
from tercet_dispatch.spec.objectives import OBJECTIVES, Objective, Weights
from tercet_dispatch.spec.printing import FORECASTS, NOUNS, bounds_words, rule_words, sentences
from tercet_dispatch.spec.printing import listed as listed
from tercet_dispatch.spec.problem import Corner, Problem
from tercet_dispatch.spec.quantities import QUANTITIES

MOST_ALIKE = 3


def understood(problem: Problem) -> list[str]:
    return sentences(problem.spec, problem.case)


def assumed(problem: Problem) -> list[str]:
    lines = list(problem.case.caveats)
    is_part = problem.spec.window or problem.spec.days
    lines.append(
        f"The plan covers {_horizon(problem)}."
        if is_part
        else f"Plan all of the case's forecasts: {_horizon(problem)}."
    )
    lines += dict.fromkeys(_surprises(problem))
    out = [c for c in problem.case.controls if c.type == "tap" and c.name in problem.unavailable]
    lines += [f"{tap.name} is held at position {tap.position_init}." for tap in out]
    if problem.available:
        which = "Every other device" if problem.unavailable else "Every device"
        lines.append(f"{which} is available, within its ratings.")
    band = [limit.rule for limit in problem.limits if limit.source == "band"]
    if usual := [rule for rule in band if rule.of is None]:
        bounds = " and ".join(bounds_words(rule.min, rule.max, "p.u.") for rule in usual)
        lines.append(f"Where no rule says otherwise, voltage is {bounds}, as the case sets.")
    if own := dict.fromkeys(bus for rule in band for bus in rule.subjects):
        lines.append(f"These buses keep a band of their own: {listed([*own])}.")
    if any(limit.source == "rating" for limit in problem.limits):
        lines.append("Lines stay within their ratings.")
    if of_source := [rule_words(k.rule, problem.case) for k in problem.limits if k.source == "source"]:
        lines.append(f"The source's limits hold: {'; '.join(of_source)}.")
    if fixed := [device.name for device in problem.available if not device.controllable]:
        names = listed(fixed if len(fixed) <= 8 else [*fixed[:7], f"{len(fixed) - 7} more"])
        lines.append(f"These are not controllable, so they inject just what the case gives: {names}.")
    lines += dict.fromkeys(_device_assumptions(problem))
    if problem.case.demand_charge:
        lines.append(_demand_charge_words(problem.case))
    if problem.movable:
        lines.append("Taps and capacitors take whole positions, within the case's caps on daily operations.")
    if automatic := [control.name for control in problem.controls if control.automatic]:
        lines.append(f"These are left to their own controllers: {listed(automatic)}.")
    if held := [c.name for c in problem.case.controls if c.is_fixed and not c.automatic]:
        lines.append(f"The case holds these where they stand: {listed(held)}.")
    if len(problem.case.sources) > 1:
        lines.append(f"Import is the sum over the {len(problem.case.sources)} sources.")
    return lines


def _device_assumptions(problem: Problem) -> Iterator[str]:
    for kind in dict.fromkeys(device.type for device in problem.available):
        said = (device.assumption(problem) for device in problem.available if device.type == kind)
        lines = [*dict.fromkeys(filter(None, said))]
        yield from lines if len(lines) <= MOST_ALIKE + 1 else lines[:MOST_ALIKE]
        if len(lines) > MOST_ALIKE + 1:
            yield f"And likewise for {len(lines) - MOST_ALIKE} more of type {kind}."


def _demand_charge_words(case: Case) -> str:
    charge = (
        f"The demand charge is {case.demand_charge:,g}{f' {case.currency}' * bool(case.currency)} for each kW"
    )
    if case.peak_so_far_kw is None:
        return f"{charge} of the plan's whole peak, since no peak_so_far_kw is given."
    return f"{charge} by which import passes the peak so far, {amount(case.peak_so_far_kw, 'kW')}."


def objective_words(objective: Objective, case: Case) -> str:
    if objective == "curtailment":
        return "PV and wind curtailment" if case.has_wind else "PV curtailment"
    return OBJECTIVES[objective].noun


def weights_words(weights: Weights, case: Case) -> str:
    terms = [
        f"{weight:g} × " * (weight != 1) + objective_words(name, case) for name, weight in weights.items()
    ]
    return " + ".join(terms)


def corner_words(corner: Corner) -> str:
    errors = [f"{FORECASTS[name]} {100 * (by - 1):+g}%" for name, by in corner._asdict().items() if by != 1]
    return f" with {listed(errors)}" if errors else ""


def _surprises(problem: Problem) -> Iterator[str]:
    """Where a rule covers less than its words may suggest."""
    case = problem.case
    spec = problem.spec
    for rule in (
        *spec.rules,
        *spec.adjust,
        *filter(None, [spec.island]),
        *(c for cs in spec.set.values() for c in cs),
    ):
        if rule.window and any(
            (parse_clock(edge) - case.starts[0]) % case.step_minutes for edge in rule.window
        ):
            yield (
                f"{rule.window[0]} to {rule.window[1]} falls between steps of {case.step_minutes} minutes: "
                "it covers only the steps that start inside it."
            )
    for rule in spec.rules:
        if rule.take == "change" and problem.during(rule).sum() == 1:
            yield f'"{rule_words(rule, case)}" covers one step, so it has no effect: a change needs two.'
        units = {device.name for device in case.devices if device.type == rule.of}
        if units and units <= problem.unavailable and QUANTITIES[rule.quantity].of == "device":
            yield f"No {NOUNS[str(rule.of)]} is available, so a rule on each has no effect."


def equipment(problem: Problem) -> str:
    """The mathematics of the kinds of device that take part."""
    return "\n\n".join({inspect.getdoc(kind) or "": None for kind in (Device, *map(type, problem.available))})


def place_words(limit: Limit, name: str) -> str:
    places = {"feeder": "the substation", "renewables": "the PV and wind units", "device": name}
    return (
        "the devices together"
        if limit.rule.total
        else places.get(limit.quantity.of, f"{limit.quantity.of} {name}")
    )


def amount(value: float, unit: str) -> str:
    """A number with as many digits as its unit deserves."""
    if unit == "%":
        return f"{round(value * 100, 2) + 0:g}%"
    digits = f"{round(value, 6 if unit in ('p.u.', 'pf') else 3) + 0:,f}".rstrip("0").rstrip(".")
    return digits if unit in ("", "pf") else f"{digits} {unit}"


def sentence(words: str) -> str:
    return words[0].upper() + words[1:] + ("" if words.endswith(".") else ".")


def _horizon(problem: Problem) -> str:
    steps = "one step" if problem.steps == 1 else f"{problem.steps} steps"
    return f"{problem.times[0]} to {problem.ends[-1]}, in {steps} of {problem.case.step_minutes} minutes"
