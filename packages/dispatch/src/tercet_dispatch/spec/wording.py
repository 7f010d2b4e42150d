"""A spec in plain words: what was understood, and what was assumed."""

import inspect
import re
from collections.abc import Iterator, Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.clock import parse_clock
from tercet_dispatch.devices import KINDS, Device
from tercet_dispatch.spec.limit import Limit
from tercet_dispatch.spec.objectives import OBJECTIVES, Objective, Weights
from tercet_dispatch.spec.problem import Corner, Problem
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED
from tercet_dispatch.spec.schema import Adjustment, Change, Rule, Timed

MOST_LISTED, MOST_ALIKE = 12, 3
_CONTROL_NOUNS = {"tap": "tap changer", "capacitor": "capacitor bank"}
_TAKEN: dict[object, str] = {
    "change": "the change per step in {}",
    "energy": "the energy of {}",
    ("p_kw", "energy"): "the energy",
    ("import_kw", "energy"): "imported energy",
    ("on", "hours"): "the running time",
    ("on", "each"): "the state (1 is on)",
    ("on", "last"): "the state (1 is on)",
}
_FORECAST_NOUNS = {"load": "load", "pv": "PV", "wind": "wind"}
_PROFILE_NOUNS = {"load": "Load is", "pv": "PV is", "price": "Prices are", "wind": "Wind is"}


def understood(problem: Problem) -> list[str]:
    spec, case = problem.spec, problem.case
    lines = [f"Minimise {', and then '.join(weights_words(rank, case) for rank in spec.priorities)}."]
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
    lines += [_adjustment_words(change, case) for change in spec.adjust]
    lines += [_change_words(word, change, case) for word, changes in spec.set.items() for change in changes]
    if island := spec.island:
        lines.append(
            f"The feeder is an island{during_words(island, case) or ' throughout'}: {island.formed_by} "
            f"holds its bus at {island.voltage:g} p.u., and neither kW nor kvar is imported."
        )
    if spec.forecast_error:
        errors = [f"{_FORECAST_NOUNS[name]} {100 * share:g}%" for name, share in spec.forecast_error.items()]
        lines.append(f"The network's limits hold with {listed(errors)} off forecast, either way.")
    return lines + [sentence(rule_words(rule, case)) for rule in spec.rules]


def assumed(problem: Problem) -> list[str]:
    lines = list(problem.case.caveats)
    if not (problem.spec.window or problem.spec.days):
        lines.append(f"Plan all of the case's forecasts: {_horizon(problem)}.")
    lines += dict.fromkeys(_surprises(problem))
    if problem.available:
        which = "Every other device" if problem.unavailable else "Every device"
        lines.append(f"{which} is available, within its ratings.")
    band = [limit.rule for limit in problem.limits if limit.source == "band"]
    if usual := [rule for rule in band if rule.of is None]:
        bounds = " and ".join(map(_bounds, usual))
        lines.append(f"Where no rule says otherwise, voltage stays {bounds}, as the case sets.")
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
    errors = [
        f"{_FORECAST_NOUNS[name]} {100 * (by - 1):+g}%" for name, by in corner._asdict().items() if by != 1
    ]
    return f" with {listed(errors)}" if errors else ""


def _adjustment_words(change: Adjustment, case: Case) -> str:
    subject = _PROFILE_NOUNS[change.forecast] if change.bus is None else f"Load at bus {change.bus} is"
    more = [
        amount(value, unit) for value, unit in ((change.add_kw, "kW"), (change.add_kvar, "kvar")) if value
    ]
    plus = f", plus {listed(more)}," if more else ""
    return (
        f"{subject} {100 * change.factor:.6g}% of forecast{plus}{during_words(change, case)}".rstrip(",")
        + "."
    )


def _change_words(word: str, change: Change, case: Case) -> str:
    called = case.devices_called(word) or case.controls_called(word)
    subject = word if any(unit.name == word for unit in called) else f"Each {noun(word)}" if called else None
    values = {
        name: "none" if v is None else v if isinstance(v, str) else f"{v:.6g}"
        for name, v in change.values.items()
    }
    closed = values.pop("closed", None)
    parts = [f"is {'open' if closed.lower() in ('0', 'false', 'no', 'open') else 'closed'}"] if closed else []
    parts += [f"has {listed([f'{name} = {value}' for name, value in values.items()])}"] if values else []
    subject = subject or ("The case" if word == "case" else f"Line {word}")
    return f"{subject} {' and '.join(parts)}{during_words(change, case)}."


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
            yield f"No {noun(str(rule.of))} is available, so a rule on each has no effect."


def during_words(timed: Timed, case: Case) -> str:
    during = f" from {timed.window[0]} to {timed.window[1]}" if timed.window else ""
    if timed.days:
        first, last = timed.days
        return during + (f" on day {first}" if first == last else f" on days {first} to {last}")
    return f"{during} every day" if during and case.days > 1 else during


def rule_words(rule: Rule, case: Case) -> str:
    during, verb = during_words(rule, case), "stays"
    if rule.take == "last":
        during, verb = f" in the last step{during or ' of the plan'}", "is"
    elif rule.take in SUMMED:
        during, verb = during or " over the plan", "is"
    used = [
        f"{amount(value, _unit(rule))}{f' of {name}' * (name != 'total')}"
        for name, value in rule.so_far.items()
    ]
    counting = f", counting {listed(used)} so far" if used else ""
    return f"{_subject(rule, case)} {verb} {_bounds(rule)}{during}{counting}{_sign_note(rule, case)}"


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


def listed(names: Sequence[str]) -> str:
    if len(names) > MOST_LISTED:
        names = [*names[: MOST_LISTED - 1], f"{len(names) - MOST_LISTED + 1} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def sentence(words: str) -> str:
    return words[0].upper() + words[1:] + ("" if words.endswith(".") else ".")


def _horizon(problem: Problem) -> str:
    steps = "one step" if problem.steps == 1 else f"{problem.steps} steps"
    return f"{problem.times[0]} to {problem.ends[-1]}, in {steps} of {problem.case.step_minutes} minutes"


def _subject(rule: Rule, case: Case) -> str:
    quantity, words = QUANTITIES[rule.quantity], rule.subjects
    what = _TAKEN.get((rule.quantity, rule.take)) or _TAKEN.get(rule.take, "{}").format(quantity.noun)
    if quantity.of == "bus" and words and all(word.lower().startswith("phase ") for word in words):
        return f"{what} on {listed(words)}"
    if quantity.of in ("bus", "line"):
        places = (
            f"{quantity.of}{('es' if quantity.of == 'bus' else 's') * (len(words) > 1)} {listed(words)}"
            if words
            else f"every {quantity.of}"
        )
        return f"{what} {'at' if quantity.of == 'bus' else 'in'} {places}"
    if quantity.of != "device":
        return what
    names = [word for word in words if any(device.name == word for device in case.devices)]
    kinds = (
        [w for w in words if w not in names]
        if words
        else [k for k in types_with(rule.quantity) if case.devices_called(k)]
    )
    if rule.total:
        every = [f"all available {re.sub('y$', 'ie', noun(kind))}s" for kind in kinds]
        is_count = rule.quantity == "on" and rule.take != "hours"
        return (
            f"the number running among {listed([*names, *every])}"
            if is_count
            else f"{what} of {listed([*names, *every])} together"
        )
    each = [f"each available {' and '.join(map(noun, kinds))}"] if kinds else []
    return f"{what} of {'each of ' * (len(names) > 1)}{listed([*names, *each])}"


def _unit(rule: Rule) -> str:
    return QUANTITIES[rule.quantity].unit_of(rule.take)


def _bounds(rule: Rule) -> str:
    low, high = (None if b is None else amount(b, _unit(rule)) for b in (rule.min, rule.max))
    if low and high:
        return f"at {low}" if low == high else f"between {low} and {high}"
    return f"at or above {low}" if low else f"at or below {high}"


def _sign_note(rule: Rule, case: Case) -> str:
    if rule.quantity == "p_kw" and not any(
        d.has("charge_kw") for w in rule.subjects for d in case.devices_called(w)
    ):
        return ""
    is_ambiguous = (
        any(b is not None and b <= 0 for b in (rule.min, rule.max)) and not rule.min == rule.max == 0
    )
    negative = QUANTITIES[rule.quantity].negative
    return f" (negative is {negative})" if negative and is_ambiguous and rule.take == "each" else ""
