"""A spec in plain words: what was understood, and what was assumed."""

from collections.abc import Iterator, Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.clock import parse_clock
from tercet_dispatch.spec.problem import OWNER_TYPE, Limit, Problem
from tercet_dispatch.spec.schema import Objective, Quantity, Rule

MOST_LISTED = 12
OBJECTIVES: dict[Objective, tuple[str, str]] = {
    "cost": ("cost", ""),
    "loss": ("line losses", "kWh"),
    "peak_import": ("peak import", "kW"),
    "curtailment": ("PV curtailment", "kWh"),
    "voltage_deviation": ("voltage deviation", "p.u."),
}
UNITS: dict[Quantity, str] = {
    "voltage": "p.u.",
    "import_kw": "kW",
    "current_a": "A",
    "p_kw": "kW",
    "q_kvar": "kvar",
    "soc": "%",
    "curtailed_kw": "kW",
}
TYPE_NOUNS = {
    "pv": "PV unit",
    "dg": "generator",
    "bess": "battery",
    "svc": "SVC",
    "wind": "wind turbine",
    "tap": "tap changer",
    "capacitor": "capacitor bank",
}
_QUANTITY_NOUNS: dict[Quantity, str] = {
    "p_kw": "active power",
    "q_kvar": "reactive power",
    "soc": "state of charge",
    "curtailed_kw": "curtailment",
}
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
        who = word if any(control.name == word for control in case.controls) else f"Each {TYPE_NOUNS[word]}"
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
    if any(device.has_level for device in problem.available):
        lines.append("Each battery ends no emptier than it starts.")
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
        if units and units <= problem.unavailable and rule.quantity not in ("voltage", "current_a"):
            yield f"No {TYPE_NOUNS[str(rule.of)]} is available, so a rule on each has no effect."


def rule_words(rule: Rule, case: Case) -> str:
    during = f" from {rule.window[0]} to {rule.window[1]}" if rule.window else ""
    if rule.days:
        first, last = rule.days
        during += f" on day {first}" if first == last else f" on days {first} to {last}"
    elif rule.window and case.days > 1:
        during += " every day"
    return f"{_subject(rule, case)} stays {_bounds(rule)}{during}{_sign_note(rule, case)}"


def limit_words(limit: Limit, case: Case) -> str:
    source = {"request": "", "band": " (the case's band)", "rating": " (its rating)"}[limit.source]
    return rule_words(limit.rule, case) + source


def cap_words(operations: int) -> str:
    return f"operates at most {'once' if operations == 1 else f'{operations} times'} a day"


def place_words(quantity: Quantity, name: str) -> str:
    places = {"voltage": f"bus {name}", "current_a": f"line {name}", "import_kw": "the substation"}
    return places.get(quantity, name)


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
    if rule.quantity == "import_kw":
        return "import"
    if rule.quantity == "voltage":
        return f"voltage at bus {rule.of}" if rule.of else "voltage at every bus"
    if rule.quantity == "current_a":
        return f"current in line {rule.of}" if rule.of else "current in every line"
    word = rule.of or OWNER_TYPE[rule.quantity]
    if rule.of is None and word == "pv" and case.has_wind:
        return "curtailment of each available PV unit and wind turbine"
    named = any(device.name == rule.of for device in case.devices)
    return f"{_QUANTITY_NOUNS[rule.quantity]} of {word if named else 'each available ' + TYPE_NOUNS[word]}"


def _bounds(rule: Rule) -> str:
    low, high = (None if b is None else amount(b, UNITS[rule.quantity]) for b in (rule.min, rule.max))
    if low and high:
        return f"at {low}" if low == high else f"between {low} and {high}"
    return f"at or above {low}" if low else f"at or below {high}"


def _sign_note(rule: Rule, case: Case) -> str:
    if (
        not any(bound is not None and bound <= 0 for bound in (rule.min, rule.max))
        or rule.min == rule.max == 0
    ):
        return ""
    if rule.quantity == "p_kw" and case.devices_called(rule.of or "")[0].type == "bess":
        return " (negative is charging)"
    return {"import_kw": " (negative is export)", "q_kvar": " (negative is absorbing)"}.get(rule.quantity, "")
