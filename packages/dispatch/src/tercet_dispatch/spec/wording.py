"""A spec in plain words: what was understood, and what was assumed."""

import inspect
from collections.abc import Iterator, Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.clock import parse_clock
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec.limit import Limit
from tercet_dispatch.spec.problem import Problem
from tercet_dispatch.spec.quantities import QUANTITIES
from tercet_dispatch.spec.schema import Objective, Rule

MOST_LISTED = 12
OBJECTIVES: dict[Objective, tuple[str, str]] = {
    "cost": ("cost", ""),
    "loss": ("line losses", "kWh"),
    "peak_import": ("peak import", "kW"),
    "curtailment": ("PV curtailment", "kWh"),
    "voltage_deviation": ("voltage deviation", "p.u."),
}
_CONTROL_NOUNS = {"tap": "tap changer", "capacitor": "capacitor bank"}
_PROFILE_NOUNS = {"load": "Load is", "pv": "PV is", "price": "Prices are", "wind": "Wind is"}


def understood(problem: Problem) -> list[str]:
    spec, case = problem.spec, problem.case
    lines = [f"Minimise {objective_words(spec.objective, case)}."]
    if spec.window or spec.days:
        lines.append(f"Plan {_horizon(problem)}.")
    out = [unit for unit in case.units if unit.name in problem.unavailable]
    if names := [unit.name for unit in out if unit.type != "tap"]:
        lines.append(f"Out of service: {listed(names)}.")
    lines += [
        f"{c.name} is held at position {c.position_init}."
        for c in case.controls
        if c in out and c.type == "tap"
    ]
    for word, most in spec.max_operations.items():
        who = word if any(control.name == word for control in case.controls) else f"Each {noun(word)}"
        lines.append(f"{who} {cap_words(most)}.")
    lines += [f"{_PROFILE_NOUNS[name]} {by * 100:.6g}% of forecast." for name, by in spec.scale.items()]
    return lines + [sentence(rule_words(rule, case)) for rule in spec.rules]


def assumed(problem: Problem) -> list[str]:
    lines = list(problem.case.caveats)
    if not (problem.spec.window or problem.spec.days):
        lines.append(f"Plan all of the case's forecasts: {_horizon(problem)}.")
    lines += dict.fromkeys(_surprises(problem))
    if problem.available:
        which = "Every other device" if problem.unavailable else "Every device"
        lines.append(f"{which} is available, within its ratings.")
    if band := [limit for limit in problem.limits if limit.source == "band"]:
        bounds = " and ".join(_bounds(limit.rule) for limit in band)
        lines.append(f"Where no rule says otherwise, voltage stays {bounds}, as the case sets.")
    if any(limit.source == "rating" for limit in problem.limits):
        lines.append("Lines stay within their ratings.")
    if fixed := [device.name for device in problem.available if not device.controllable]:
        names = listed(fixed if len(fixed) <= 8 else [*fixed[:7], f"{len(fixed) - 7} more"])
        lines.append(f"These are not controllable, so they inject just what the case gives: {names}.")
    lines += dict.fromkeys(filter(None, (device.assumption for device in problem.available)))
    if problem.movable:
        lines.append("Taps and capacitors take whole positions, within the case's caps on daily operations.")
    if held := [control.name for control in problem.case.controls if control.is_fixed]:
        lines.append(f"The case holds these where they stand: {listed(held)}.")
    if len(problem.case.sources) > 1:
        lines.append(f"Import is the sum over all {len(problem.case.sources)} sources.")
    return lines


def objective_words(objective: Objective, case: Case) -> str:
    if objective == "curtailment" and case.has_wind:
        return "PV and wind curtailment"
    return OBJECTIVES[objective][0]


def _surprises(problem: Problem) -> Iterator[str]:
    """Where a rule covers less than its words may suggest."""
    case = problem.case
    for rule in problem.spec.rules:
        if rule.window and any(
            (parse_clock(edge) - case.starts[0]) % case.step_minutes for edge in rule.window
        ):
            yield (
                f"{rule.window[0]} to {rule.window[1]} falls between steps of {case.step_minutes} minutes: "
                "it covers only the steps that start inside it."
            )
        units = {device.name for device in case.devices if device.type == rule.of}
        if units and units <= problem.unavailable and QUANTITIES[rule.quantity].of == "device":
            yield f"No {noun(str(rule.of))} is available, so a rule on each has no effect."


def rule_words(rule: Rule, case: Case) -> str:
    during = f" from {rule.window[0]} to {rule.window[1]}" if rule.window else ""
    if rule.days:
        first, last = rule.days
        during += f" on day {first}" if first == last else f" on days {first} to {last}"
    elif rule.window and case.days > 1:
        during += " every day"
    return f"{_subject(rule, case)} stays {_bounds(rule)}{during}{_sign_note(rule, case)}"


def equipment(problem: Problem) -> str:
    """The mathematics of the kinds of device that take part."""
    return "\n\n".join({inspect.getdoc(kind) or "": None for kind in (Device, *map(type, problem.available))})


def noun(kind: str) -> str:
    return KINDS[kind].noun if kind in KINDS else _CONTROL_NOUNS[kind]


def types_with(quantity: str) -> list[str]:
    return [name for name, kind in KINDS.items() if quantity in ("p_kw", "q_kvar", *kind.quantities)]


def cap_words(operations: int) -> str:
    return f"operates at most {'once' if operations == 1 else f'{operations} times'} a day"


def place_words(limit: Limit, name: str) -> str:
    return {"feeder": "the substation", "device": name}.get(limit.quantity.of, f"{limit.quantity.of} {name}")


def amount(value: float, unit: str) -> str:
    """A number with as many digits as its unit deserves."""
    if unit == "%":
        return f"{round(value * 100, 2) + 0:g}%"
    digits = f"{round(value, 6 if unit == 'p.u.' else 3) + 0:,f}".rstrip("0").rstrip(".")
    return f"{digits} {unit}".strip()


def listed(names: Sequence[str]) -> str:
    if len(names) > MOST_LISTED:
        names = [*names[: MOST_LISTED - 1], f"{len(names) - MOST_LISTED + 1} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def sentence(words: str) -> str:
    return words[0].upper() + words[1:] + ("" if words.endswith(".") else ".")


def _horizon(problem: Problem) -> str:
    count, minutes = len(problem.starts), problem.case.step_minutes
    steps = "one step" if count == 1 else f"{count} steps"
    end = problem.case.end_label(problem.starts[-1] + minutes)
    return f"{problem.times[0]} to {end}, in {steps} of {minutes} minutes"


def _subject(rule: Rule, case: Case) -> str:
    quantity = QUANTITIES[rule.quantity]
    what = f"the change in {quantity.noun}" if rule.take == "change" else quantity.noun
    if quantity.of == "feeder":
        return what
    if quantity.of != "device":
        place = f"{quantity.of} {rule.of}" if rule.of else f"every {quantity.of}"
        return f"{what} {'at' if quantity.of == 'bus' else 'in'} {place}"
    if any(device.name == rule.of for device in case.devices):
        return f"{what} of {rule.of}"
    kinds = (
        [rule.of] if rule.of else [kind for kind in types_with(rule.quantity) if case.devices_called(kind)]
    )
    return f"{what} of each available {' and '.join(map(noun, kinds))}"


def _bounds(rule: Rule) -> str:
    low, high = (
        None if b is None else amount(b, QUANTITIES[rule.quantity].unit) for b in (rule.min, rule.max)
    )
    if low and high:
        return f"at {low}" if low == high else f"between {low} and {high}"
    return f"at or above {low}" if low else f"at or below {high}"


def _sign_note(rule: Rule, case: Case) -> str:
    if rule.quantity == "p_kw" and not any(d.has("charge_kw") for d in case.devices_called(rule.of or "")):
        return ""
    is_ambiguous = (
        any(b is not None and b <= 0 for b in (rule.min, rule.max)) and not rule.min == rule.max == 0
    )
    negative = QUANTITIES[rule.quantity].negative
    return f" (negative is {negative})" if negative and is_ambiguous and rule.take == "each" else ""
