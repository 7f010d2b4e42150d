"""A spec as plain sentences, which `language.grammar` reads back to an equal spec."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.devices import KINDS, Uncontrollable
from tercet_dispatch.spec.horizon import WHOLE_DAY
from tercet_dispatch.spec.objectives import OBJECTIVES, Weights
from tercet_dispatch.spec.overrides import CASE, CONTROL_COLUMNS, LINE_COLUMNS, SETTINGS
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED
from tercet_dispatch.spec.schema import TOTAL, Adjustment, Change, Rule, Spec, Timed, spec_part

NOUNS = {name: kind.noun for name, kind in KINDS.items()}
NOUNS |= {"tap": "tap changer", "capacitor": "capacitor bank"}
PLURALS = {name: re.sub("y$", "ie", noun) + "s" for name, noun in NOUNS.items()}
FORECASTS = {"load": "load", "pv": "PV", "wind": "wind", "price": "price"}
COLUMNS = {column for kind in KINDS.values() for column in kind.model_fields}
COLUMNS |= {*Uncontrollable.model_fields, "controllable", *CONTROL_COLUMNS, *LINE_COLUMNS, *SETTINGS}
MOST_LISTED = 12
CLOCK = r"[0-9]{1,2}:[0-9]{2}"

# These are names only in quotes, so that "Nothing is out of service" names no device.
_SMALL_WORDS = (
    "all|and|any|anything|are|at|both|each|either|every|everything|from|has|in|is|it|neither|no|none|not|"
    "nothing|of|on|one|or|something|that|the|these|they|this|those|together|we|what|which|who"
)
NAME_END = r"(?!\w|[-./]+\w)"
BARE_NAME = rf"(?!(?i:{_SMALL_WORDS}){NAME_END})\w+(?:[-./]+\w+)*"


def sentences(spec: Spec | Mapping[str, Any], case: Case | None = None) -> list[str]:
    """Of a spec, or of part of its JSON. The `case` tells of a unit that is named like a type."""
    has_objective = isinstance(spec, Spec) or "objective" in spec
    spec = spec if isinstance(spec, Spec) else spec_part(spec)
    objective = [f"Minimise {', then '.join(map(_weights, spec.priorities))}"] * has_objective
    return [line if line.endswith(".") else f"{line}." for line in (*objective, *_clauses(spec, case))]


def _clauses(spec: Spec, case: Case | None) -> Iterator[str]:
    if spec.window and spec.days and spec.days[0] < spec.days[1]:
        yield f"Plan from {spec.window[0]} on day {spec.days[0]} to {spec.window[1]} on day {spec.days[1]}"
    elif spec.window or spec.days:
        yield "Plan" + during_words(Timed(window=spec.window, days=spec.days)).removeprefix(" on")
    for word in spec.unavailable:
        yield f"{_unit(word, case)} is out of service"
    for word, most in spec.max_operations.items():
        yield f"{_unit(word, case)} {cap_words(most)}"
    for forecast, factor in spec.scale.items():
        yield _capital(f"{FORECASTS[forecast]} is {_amount(factor, '%')} of forecast")
    yield from (_adjustment(change, case) for change in spec.adjust)
    yield from (_change(word, change, case) for word, changes in spec.set.items() for change in changes)
    if island := spec.island:
        voltage = f" at {_amount(island.voltage, 'p.u.')}" * (island.voltage != 1)
        yield f"{_name(island.formed_by)} forms an island{voltage}{during_words(island, case)}"
    for forecast, share in spec.forecast_error.items():
        yield f"Limits hold with {FORECASTS[forecast]} up to {_amount(share, '%')} above or below forecast"
    rules = [*spec.rules]
    while rules:
        rule = rules.pop(0)
        if rules and _is_outage(rule, rules[0]):
            yield f"{_unit(rule.subjects[0], case)} is out of service{during_words(rules.pop(0), case)}"
        else:
            yield _rule(rule, case)


def _is_outage(rule: Rule, following: Rule) -> bool:
    """For part of a plan, a spec holds that as two rules: no kW, and then no kvar."""
    if len(rule.subjects) != 1 or not (rule.window or rule.days):
        return False
    still = {"of": rule.of, "min": 0, "max": 0, "window": rule.window, "days": rule.days}
    return [rule, following] == [Rule.model_validate({"quantity": q, **still}) for q in ("p_kw", "q_kvar")]


def _weights(weights: Weights) -> str:
    return " + ".join(f"{_number(by)} × " * (by != 1) + OBJECTIVES[name].noun for name, by in weights.items())


def _adjustment(change: Adjustment, case: Case | None) -> str:
    where = "" if change.bus is None else f" at bus {_name(change.bus)}"
    more = [_amount(by, unit) for by, unit in ((change.add_kw, "kW"), (change.add_kvar, "kvar")) if by]
    rest = (f" plus {listed(more)}" if more else "") + during_words(change, case)
    said = f"{FORECASTS[change.forecast]}{where} is {_amount(change.factor, '%')} of forecast{rest}"
    return _capital(said if where or rest else f"{said} throughout")  # without which it is a `scale`


def _change(word: str, change: Change, case: Case | None) -> str:
    values, during = change.values, during_words(change, case)
    if values in ({"closed": 0}, {"closed": 1}):
        return f"Line {_name(word)} is {'closed' if values['closed'] else 'open'}{during}"
    if values.keys() <= {*LINE_COLUMNS}:
        subject = f"Line {_name(word)}"
    else:
        subject = "The case" if word == CASE and values.keys() <= {*SETTINGS} else _unit(word, case)
    return f"{subject} has {listed([_cell(*pair) for pair in values.items()], None)}{during}"


def _cell(column: str, value: str | float | None) -> str:
    column = column if column in COLUMNS else _quoted(column)
    if isinstance(value, str):
        return f"{column} {value if re.fullmatch(CLOCK, value) else _quoted(value)}"
    if value is None:
        return f"no {column}"
    return f"{column} {str(value).lower() if isinstance(value, bool) else _number(value)}"


def rule_words(rule: Rule, case: Case) -> str:
    """A limit's name: its clause, rounded and cut short, and signed as the figures shown beside it are."""
    digits = 6 if QUANTITIES[rule.quantity].unit in ("p.u.", "pf", "%") else 3
    low, high = (bound and round(bound, digits) for bound in (rule.min, rule.max))
    return _rule(rule.model_copy(update={"min": low, "max": high}), case, is_name=True)


def _rule(rule: Rule, case: Case | None, is_name: bool = False) -> str:
    quantity, low, high = QUANTITIES[rule.quantity], rule.min, rule.max
    unit, noun, verb = quantity.unit_of(rule.take), quantity.noun_of(rule.take), "is"
    whose, when = _whose(rule, case, MOST_LISTED if is_name else None), _when(rule, case)
    if rule.quantity == "on" and rule.take != "hours":
        if rule.total:
            noun, whose = "the number running", f" among{whose.removeprefix(' of').removesuffix(' together')}"
        elif len(rule.subjects) < 2 and (low, high) in ((1, None), (None, 0)):
            who = _unit(rule.subjects[0], case) if rule.subjects else _capital(whose.removeprefix(" of "))
            return f"{who} must {'run' if low else 'not run'}{when}"
    is_below_zero = min(low or 0, high or 0) < 0
    is_reversed = not is_name and max(low or 0, high or 0) <= 0 and (is_below_zero or high is None)
    if rule.take == "change":
        verb, when = "falls by" if is_reversed else "rises by", f" a step{when}"
        if high is not None and low == -high:
            verb, low = "changes by", None
    elif is_reversed := is_reversed and bool(quantity.opposite) and rule.take not in SUMMED:
        noun = quantity.opposite
    elif quantity.negative and is_below_zero:
        when += f" (negative is {quantity.negative})"
    if is_reversed:
        low, high = (bound and -bound for bound in (high, low))
    used = [_amount(by, unit) + f" for {_name(key)}" * (key != TOTAL) for key, by in rule.so_far.items()]
    said = f"{noun if is_name else _capital(noun)}{whose} {verb} {bounds_words(low, high, unit)}{when}"
    return f"{said}, counting {listed(used, None)} so far" if used else said


def _whose(rule: Rule, case: Case | None, most: int | None) -> str:
    kind, words = QUANTITIES[rule.quantity].of, rule.subjects
    if kind == "bus" and words and all(re.fullmatch("phase [abc]", word) for word in words):
        return f" on phase{'s' * (len(words) > 1)} {listed([word[-1] for word in words], most)}"
    if kind in ("bus", "line"):
        at, several = ("at", "buses") if kind == "bus" else ("in", "lines")
        if not words:
            return f" {at} every {kind}"
        return f" {at} {several if len(words) > 1 else kind} {listed([*map(_name, words)], most)}"
    if kind != "device":
        return ""
    if not words:
        first, *others = types_with(rule.quantity)
        every = f" of every {'device' if others else NOUNS[first]}"
        return " of all devices together" if rule.total else every
    group = listed([f"all {PLURALS[word]}" if _is_type(word, case) else _name(word) for word in words], most)
    if rule.total or len(words) > 1:
        return f" of {group} together" if rule.total else f" of each of {group}"
    return f" of each {NOUNS[words[0]]}" if _is_type(words[0], case) else f" of {group}"


def _when(rule: Rule, case: Case | None) -> str:
    during, days = during_words(rule, case), during_words(Timed(days=rule.days))
    if rule.take in SUMMED:
        return f" a day{days}" if rule.window == WHOLE_DAY else during or " over the plan"
    if rule.take != "last":
        return during
    if QUANTITIES[rule.quantity].is_stored and rule.window and rule.window[0] == WHOLE_DAY[0]:
        return during.replace(f" from {WHOLE_DAY[0]} to", " at")
    if QUANTITIES[rule.quantity].is_stored and not during:
        return " at the end of the plan"
    return f" in the last step{during or ' of the plan'}"


def during_words(timed: Timed, case: Case | None = None) -> str:
    during = f" from {timed.window[0]} to {timed.window[1]}" if timed.window else ""
    if timed.days:
        first, last = timed.days
        return during + (f" on day {first}" if first == last else f" on days {first} to {last}")
    return f"{during} every day" if during and case and case.days > 1 else during


def bounds_words(low: float | None, high: float | None, unit: str) -> str:
    if low is None or high is None:
        return f"at {'most' if low is None else 'least'} {_amount(low or high or 0, unit)}"
    if low == high:
        return f"exactly {_amount(low, unit)}"
    return f"between {_amount(low, unit if unit == '%' else '')} and {_amount(high, unit)}"


def cap_words(operations: int) -> str:
    return f"operates at most {'once' if operations == 1 else f'{operations} times'} a day"


def types_with(quantity: str) -> list[str]:
    return [name for name, kind in KINDS.items() if quantity in ("p_kw", "q_kvar", *kind.quantities)]


def _is_type(word: str, case: Case | None) -> bool:
    return word in NOUNS and not (case and any(unit.name == word for unit in case.units))


def _unit(word: str, case: Case | None) -> str:
    return f"Each {NOUNS[word]}" if _is_type(word, case) else _name(word)


def _name(word: str) -> str:
    return word if re.fullmatch(BARE_NAME, word) else _quoted(word)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _amount(value: float, unit: str) -> str:
    if unit == "%":
        return f"{_number(value, 2)}%"
    return _number(value) if unit in ("", "pf") else f"{_number(value)} {unit}"


def _number(value: float, shift: int = 0) -> str:
    """The fewest digits that give back this very float. In floats, 0.07 × 100 is not 7."""
    exact = Decimal(repr(float(value) + 0)).scaleb(shift).normalize()
    return f"{exact:e}" if exact.adjusted() < -9 else f"{exact:,f}"


def listed(names: Sequence[str], most: int | None = MOST_LISTED) -> str:
    if most and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _capital(words: str) -> str:
    return words[0].upper() + words[1:]
