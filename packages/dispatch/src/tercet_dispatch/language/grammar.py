"""Plain sentences to a spec. Only the exact forms are read, which `spec.printing` writes."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedEOF, v_args
from lark.exceptions import VisitError
from lark.lexer import PatternRE, PatternStr, TerminalDef
from pydantic import ValidationError

from tercet_core.errors import describe
from tercet_dispatch.spec import Spec
from tercet_dispatch.spec.horizon import WHOLE_DAY
from tercet_dispatch.spec.objectives import OBJECTIVES
from tercet_dispatch.spec.overrides import CASE
from tercet_dispatch.spec.printing import (
    BARE_NAME,
    CLOCK,
    COLUMNS,
    FORECASTS,
    NAME_END,
    NOUNS,
    PLURALS,
    sentences,
    types_with,
)
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED
from tercet_dispatch.spec.schema import TOTAL, spec_part

Fragment = dict[str, Any]  # part of a spec's JSON
Amount = tuple[Decimal, str | None]
Bounds = tuple[Amount | None, Amount | None]

_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_UNITS = {quantity.unit_of(take) for quantity in QUANTITIES.values() for take in quantity.takes} - {"", "pf"}

# Terminals that are one of a table's phrases, with what each phrase stands for.
_PHRASES: dict[str, Mapping[str, Any]] = {
    "OBJECTIVE": {words: name for name, its in OBJECTIVES.items() for words in (its.noun, name)},
    "QUANTITY": {
        its.noun_of(take).removeprefix("the "): (name, take if take in SUMMED else "each", 1)
        for name, its in QUANTITIES.items()
        for take in its.takes
    }
    | {its.opposite: (name, "each", -1) for name, its in QUANTITIES.items() if its.opposite},
    "SIGN": {f"(negative is {its.negative})": its.negative for its in QUANTITIES.values() if its.negative},
    "UNIT": {unit: unit for unit in _UNITS} | {"p.u": "p.u.", "pu": "p.u."},
    "TYPE": {noun: name for name, noun in NOUNS.items()},
    "TYPES": {noun: name for name, noun in PLURALS.items()},
    "FORECAST": {noun: name for name, noun in FORECASTS.items()} | {"prices": "price"},
    "COLUMN": {column: column for column in COLUMNS},
    "PHASE": {letter: f"phase {letter}" for letter in "abc"},
    "CASE": {"the case": CASE},
    "FLAG": {"true": True, "false": False},
    "SWITCHED": {"open": 0, "closed": 1},
    "MUST": {"must run": {"min": 1}, "must not run": {"max": 0}},
    "MOVES": {"rises by": 1, "falls by": -1, "changes by": 0},
}
_MEANINGS = {name: {k.lower(): v for k, v in table.items()} for name, table in _PHRASES.items()}
_PATTERNS = {"NAME": BARE_NAME, "TEXT": _TEXT, "CLOCK": rf"{CLOCK}\b"}
_VALUES: dict[str, Callable[[str], Any]] = {
    "NUMBER": lambda digits: Decimal(digits.replace(",", "").replace("−", "-")),
    "COUNT": int,
    "TEXT": json.loads,
}
_EXPECTED = {"NAME": "a name", "TEXT": "text in quotes", "CLOCK": "a time such as 17:00", "SIGN": ""}
_EXPECTED |= {"NUMBER": "a number", "COUNT": "a whole number", "COLUMN": "a column such as p_max_kw"}
_EXPECTED |= {"QUANTITY": "a quantity such as import", "UNIT": "a unit"}

_NAME = rf"(?:{BARE_NAME}|{_TEXT})"
_OPENING = rf"[A-Z][a-z]|{_NAME}(?:(?:,| and) {_NAME}){{0,20}} (?:is|are|has|must|operates|forms) "
# The stop of "p.u." or "p.m." ends a sentence only where another plainly opens.
_PIECE = re.compile(
    rf"{_TEXT}|\b[a-zA-Z]\.[a-zA-Z]\.(?![ \t]+(?:{_OPENING})|[a-zA-Z])|(?P<end>\.(?!\S)|[\r\n])"
)


class SentenceError(ValueError):
    """The words are no plain sentence, or say what no spec can hold."""


class FormError(SentenceError):
    """The words do not even have the form of a plain sentence."""


def read_sentences(text: str) -> Spec:
    """With no objective among them, cost is minimised."""
    try:
        return Spec.model_validate({"objective": "cost"} | merged(map(read_sentence, split_sentences(text))))
    except ValidationError as error:
        raise SentenceError(describe(error)) from None


def split_sentences(text: str) -> list[str]:
    ends = [0, *(match.end() for match in _PIECE.finditer(text) if match["end"]), len(text)]
    return [said for a, b in pairwise(ends) if (said := text[a:b].strip()).strip(".")]


def read_sentence(text: str) -> Fragment:
    words, kind = text.strip().removesuffix("."), SentenceError
    try:
        fragment = _Meaning().transform(_parser().parse(words))
        return {key: value for key, value in spec_part(fragment).to_json().items() if key in fragment}
    except UnexpectedCharacters as error:
        why = f'stopped at "{words[error.pos_in_stream :][:40]}". Expected {_expected(error.allowed)}'
        kind = FormError
    except UnexpectedEOF as error:
        why = f"stopped at its end. Expected {_expected(error.expected)}"
        kind = FormError
    except VisitError as error:
        if not isinstance(error.orig_exc, ValueError):
            raise
        why = str(error.orig_exc)
    except ValidationError as error:
        why = re.sub(r"^(rules|adjust)\[0\][.: ]+", "", describe(error))
    raise kind(f'"{text.strip()}": {why.rstrip(".")}.')


def merged(fragments: Iterable[Fragment]) -> Fragment:
    whole: Fragment = {}
    for key, value in (pair for fragment in fragments for pair in fragment.items()):
        if key in ("rules", "adjust", "unavailable"):
            whole[key] = [*whole.get(key, ()), *value]
        elif key == "set":
            for word, new in value.items():
                changes = [*as_list(whole.setdefault(key, {}).get(word, [])), *as_list(new)]
                whole[key][word] = changes[0] if len(changes) == 1 else changes
        elif key in ("scale", "forecast_error", "max_operations"):
            for name, new in value.items():
                _agree({key: {name: whole.setdefault(key, {}).setdefault(name, new)}}, {key: {name: new}})
        else:
            _agree({key: whole.setdefault(key, value)}, {key: value})
    return whole


def as_list(changes: Any) -> list[Any]:
    return [*changes] if isinstance(changes, list | tuple) else [changes]


def _agree(old: Fragment, new: Fragment) -> None:
    if old != new and (said := sentences(old) + sentences(new)) != said[::-1]:
        raise SentenceError(f'"{said[0]}" and "{said[-1]}" cannot both hold. Keep one.')


@cache
def _parser() -> Lark:
    def complete(terminal: TerminalDef) -> None:
        if terminal.name in _PATTERNS:
            terminal.pattern = PatternRE(_PATTERNS[terminal.name])
        elif terminal.name in _PHRASES or isinstance(terminal.pattern, PatternStr):
            phrases = _PHRASES.setdefault(terminal.name, {terminal.pattern.value: None})
            terminal.pattern = PatternRE("|".join(map(_whole, sorted(phrases, key=len, reverse=True))))

    grammar = Path(__file__).with_name("sentences.lark").read_text(encoding="utf-8")
    blanks = "".join(f'{name}: "<{name}>"\n' for name in (*_MEANINGS, *_PATTERNS))
    # Earley's, because a device may be called "load" or "buses".
    return Lark(grammar + blanks, parser="earley", lexer="dynamic", edit_terminals=complete)


def _whole(phrase: str) -> str:
    return "(?ai:" + r"(?u:\s)+".join(map(re.escape, phrase.split())) + ")" + NAME_END * phrase[-1].isalnum()


def _expected(terminals: Iterable[str]) -> str:
    choices = {
        words
        for name in terminals
        for words in ([_EXPECTED[name]] if name in _EXPECTED else map('"{}"'.format, _PHRASES[name]))
    }
    return " or ".join(", ".join(sorted(choices - {""}, key=str.lower)).rsplit(", ", 1)) or "its end"


def _value(amount: Amount, unit: str) -> float:
    number, given = amount
    if (given or "") != (unit := "" if unit == "pf" else unit):
        raise ValueError(f"{number:f} needs {f'the unit {unit}' if unit else 'no unit'} here")
    return float(number.scaleb(-2) if unit == "%" else number)


def _once_each(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key} is given twice")
        found[key] = value
    return found


def _rule(
    name: str, take: str, whose: Fragment | None, bounds: Bounds, time: Fragment, sign: int
) -> Fragment:
    quantity, rule = QUANTITIES[name], {"quantity": name, "take": take, **(whose or {}), **time}
    # Whether a limit is on each device or on their sum is never guessed.
    if (whose or quantity.of == "device") and rule.pop("kind", None) != quantity.of:
        forms = {"bus": '"at bus 18"', "line": '"in line 6-7"', "device": '"of" and a device, or "of each"'}
        raise ValueError(f"{quantity.noun} is followed by {forms.get(quantity.of, 'its limit')}")
    if (every := rule.pop("every", None)) and types_with(name) != [every]:
        rule["of"] = every
    if rule.pop("is_instant", False) and not quantity.is_stored:
        raise ValueError(f'{quantity.noun} holds through a step, so it needs "from" and "to", and not "at"')
    if rule.pop("is_sum", take in SUMMED) != (take in SUMMED):
        raise ValueError(f'"a day" and "over the plan" are for sums, which {quantity.noun} is not')
    if take in SUMMED and rule["take"] != take:
        raise ValueError(
            f'{quantity.noun_of(take)} is a sum, so it needs "from" and "to", or "over the plan"'
        )
    low, high = (bound and sign * _value(bound, quantity.unit_of(take)) + 0 for bound in bounds[::sign])
    return rule | {"min": low, "max": high}


@v_args(inline=True)
class _Meaning(Transformer[Token, Fragment]):
    """One method for each form in sentences.lark."""

    def __default_token__(self, token: Token) -> Any:
        if token.type in _MEANINGS:
            return _MEANINGS[token.type][" ".join(token.lower().split())]
        return _VALUES.get(token.type, str)(token)

    def __default__(self, data: Any, children: list[Any], meta: Any) -> list[Any]:
        return children

    def objective(self, *ranks: list[tuple[Decimal | None, str]]) -> Fragment:
        weights = ([(name, 1.0 if by is None else float(by)) for by, name in rank] for rank in ranks)
        return {"objective": [*map(_once_each, weights)]}

    def plan(self, window: list[str], days: list[int] | None) -> Fragment:
        return self.when(window, days)

    def plan_days(self, days: list[int]) -> Fragment:
        return {"days": days}

    def plan_across(self, start: str, first: int, end: str, last: int) -> Fragment:
        return {"window": [start, end], "days": [first, last]}

    def unavailable(self, units: str | list[str], when: Fragment) -> Fragment:
        if not when:
            return {"unavailable": as_list(units)}
        still = {"min": 0, "max": 0, **when}
        return {
            "rules": [{"quantity": q, "of": of, **still} for of in as_list(units) for q in ("p_kw", "q_kvar")]
        }

    def max_operations(self, unit: str, most: int = 1) -> Fragment:
        return {"max_operations": {unit: most}}

    def scale(self, forecast: str, factor: float, when: Fragment) -> Fragment:
        return self.adjust(forecast, factor, **when) if when else {"scale": {forecast: factor}}

    def adjust(self, forecast: str, factor: float, **more: Any) -> Fragment:
        return {"adjust": [{"forecast": forecast, "factor": factor, **more}]}

    def adjust_bus(self, bus: str, factor: float, more: list[Amount] | None, when: Fragment) -> Fragment:
        added = [
            ("add_kvar", float(by)) if unit == "kvar" else ("add_kw", _value((by, unit), "kW"))
            for by, unit in more or ()
        ]
        return self.adjust("load", factor, bus=bus, **_once_each(added), **when)

    def switch(self, line: str, closed: int, when: Fragment) -> Fragment:
        return self.change(line, [("closed", closed)], when)

    def change(self, word: str, cells: list[tuple[str, Any]], when: Fragment) -> Fragment:
        return {"set": {word: _once_each([*cells, *when.items()])}}

    def cell(self, column: str, value: Any = None) -> tuple[str, Any]:
        if isinstance(value, Decimal):
            value = int(value) if value == int(value) else float(value)
        return column, value

    def island(self, former: str, voltage: Amount | None, when: Fragment) -> Fragment:
        return {"island": {"formed_by": former, "voltage": _value(voltage, "p.u.") if voltage else 1, **when}}

    def forecast_error(self, forecast: str, share: float) -> Fragment:
        return {"forecast_error": {forecast: share}}

    def must_run(self, unit: str | Fragment, bound: Fragment, time: Fragment) -> Fragment:
        return {"rules": [_rule("on", "each", self.devices(unit), (None, None), time, 1) | bound]}

    def number_running(self, *parts: Any) -> Fragment:
        *group, bounds, time = parts
        return {"rules": [_rule("on", "each", self.together(*group), bounds, time, 1)]}

    def rule(
        self, what: Any, whose: Fragment | None, bounds: Bounds, time: Fragment, note: str | None, used: Any
    ) -> Fragment:
        name, take, sign = what
        if note and (sign < 0 or note != QUANTITIES[name].negative):
            raise ValueError(f"negative is not {note} here")
        unit = QUANTITIES[name].unit_of(take)
        so_far = _once_each((TOTAL if key is None else key, _value(by, unit)) for by, key in used or ())
        return {"rules": [_rule(name, take, whose, bounds, time, sign) | {"so_far": so_far}]}

    def ramp(self, what: Any, whose: Fragment | None, way: int, bounds: Bounds, when: Fragment) -> Fragment:
        (name, take, sign), (low, high) = what, bounds
        if take in SUMMED:
            raise ValueError("a sum does not change from step to step")
        if not way:
            if low or not high:
                raise ValueError('"changes by" takes "at most". For one direction, write "rises" or "falls"')
            bounds = (-high[0], high[1]), high
        return {"rules": [_rule(name, "change", whose, bounds, when, sign * way or 1)]}

    def buses(self, names: list[str] | None = None) -> Fragment:
        return {"kind": "bus", "of": names}

    phases = buses

    def lines(self, names: list[str] | None = None) -> Fragment:
        return {"kind": "line", "of": names}

    def devices(self, units: str | list[str] | Fragment | None = None) -> Fragment:
        return {"kind": "device", **(units if isinstance(units, dict) else {"of": units})}

    def together(self, units: list[str] | None = None) -> Fragment:
        return self.devices(units) | {"total": True}

    def every(self, kind: str) -> Fragment:
        return {"every": kind}

    def at_least(self, low: Amount) -> Bounds:
        return low, None

    def at_most(self, high: Amount) -> Bounds:
        return None, high

    def exactly(self, both: Amount) -> Bounds:
        return both, both

    def between(self, low: Amount, high: Amount) -> Bounds:
        return (low[0], low[1] or high[1]), high

    def share(self, percent: Decimal) -> float:
        return _value((percent, "%"), "%")

    def so_far(self, used: list[Any]) -> list[Any]:
        return used

    def over_plan(self) -> Fragment:
        return {"is_sum": True}

    def daily(self, days: list[int] | None) -> Fragment:
        return self.when([*WHOLE_DAY], days) | self.over_plan()

    def at_clock(self, end: str, days: list[int] | None) -> Fragment:
        return self.last(self.when([WHOLE_DAY[0], end], days)) | {"is_instant": True}

    def last(self, when: Fragment | None = None) -> Fragment:
        return {"take": "last", **(when or {})}

    def when(self, window: list[str] | None, days: list[int] | None = None) -> Fragment:
        return {key: value for key, value in (("window", window), ("days", days)) if value}

    def days(self, *days: int) -> list[int]:
        return [days[0], days[-1]]
