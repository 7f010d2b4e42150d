"""Split a request into pieces. Code reads the numbers, times and names; the tagger sees only stand-ins."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from tercet_dispatch.case import Case
from tercet_dispatch.request.language import Amount, Span
from tercet_dispatch.request.language.amounts import match_amount
from tercet_dispatch.request.language.names import match_names
from tercet_dispatch.request.language.tokens import scan
from tercet_dispatch.request.tuned.clocks import spans_at

Kind = Literal["word", "stop", "amount", "time", "device", "type", "bus"]
Candidate = tuple[int, Kind, Any, str]  # end, kind, value, and what the tagger is shown

_UNIT = r"(?:[ -](?:unit|plant|system|array|site|farm|inverter|set|panel|bank|pack|installation|generator)s?)"
_TYPES = {
    "pv": rf"(?:solar pv|pvs?|solar|photovoltaics?){_UNIT}?|panels|arrays?",
    "dg": rf"(?:(?:diesel|backup|standby) )?(?:gen(?:erator|[ -]?set)?s?|genn(?:y|ies)|engines?){_UNIT}?"
    rf"|(?:diesels?|dgs?){_UNIT}?",
    "bess": rf"(?:(?:battery |energy )*storage|batter(?:y|ies)|batts?|bess(?:es|s)?|ess){_UNIT}?",
    "svc": rf"(?:svcs?|statcoms?|(?:static )?(?:(?:var )?compensators?|var compensation)){_UNIT}?",
    "wind": rf"(?:wind )?turbines?|wind{_UNIT}?",
}
_TYPE = re.compile("(?:" + "|".join(f"(?P<{kind}>{nouns})" for kind, nouns in _TYPES.items()) + r")(?!\w)")
_LETTER = re.compile(r"[ -][b-h]\b(?![./])")
_NOUN = {"pv": "solar", "dg": "generator", "bess": "battery", "svc": "regulator", "wind": "turbine"}
_UNIT_SHOWN = {"kW": "kw", "kvar": "var", "A": "amp", "min": "hours", "x": "times"}
_FACTORS = {"doubl": 2, "twice": 2, "tripl": 3, "trebl": 3, "halv": 0.5}
_FACTOR = re.compile(rf"({'|'.join(_FACTORS)})(?:e[ds]?|ing)?\b(?![ -]check)")
_END_OF_LINE = re.compile(r"\d+(?= \d{3} ?(?:a|amps?)\b)")  # "line 1-2 200 A" is not 2,200 A
_MINUS = re.compile("-|minus |negative ")
_DURATION = re.compile(r"[ -](?:(hours?|hrs?)|minutes?|mins)\b")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?"
# Each of these is one word to the tagger. Those with digits are numbers that no spec could use.
_STAND_INS = [
    (re.compile(pattern), shown)
    for pattern, shown in {
        r"(?:from )?midnight (?:to|until) midnight"
        r"|24[ -]?(?:hours?|hrs?|h)\b|twenty[ -]four[ -]hours?\b|24/7": "day",
        r"(?:ticket|tkt|ref(?:erence)?|req|permit|order|wo|job|ext(?:ension)?|crew|shift|clause)"
        r"[.:]? ?(?:no\.? ?|#)?(?:[a-z]{1,4}-?(?=\d{3}))?\d+(?:[-./]\d+)*"
        r"(?![\w.,:]?\d| ?(?:[km%]|a\b|amp))": "ticket",
        r"(?:(?:inc|chg|sr|cr)-?|#)\d{4,}\b(?![.,]\d| ?[km%])": "ticket",
        r"-?\d+ ?(?:°[cf]?|degrees\b)": "degrees",
        rf"\d\d?(?:st|nd|rd|th)? (?:of )?(?!may (?!\d)){_MONTH}\b(?: 20\d\d)?|20\d\d-\d\d-\d\d": "today",
        r"i(?:²|\^?2) ?r\b": "resistive",
        r"i\.e\.": "that is",
        r"s\.t\.": "subject to",
        r"∈": "in",
        r"&&": "and",
        r"->": "→",
        r"<=|=<|≤": "at most",
        r">=|=>|≥": "at least",
        r"<": "below",
        r"(?<!-)>": "above",
        r"\+ ?/? ?-|plus(?: or |/|-)minus": "±",
        r"o/s\b|u/s\b|oos\b": "unavailable",
        r"\.\.(?=-?\d)": "to",
        r"w/o\b": "without",
        r"w/": "with",
    }.items()
]
_STOP = re.compile(r"[.!?]+|[;\n•]|//+|(?<![^ \n])[/|](?![^ \n])")  # but not the bars of |Q|
_BULLET = re.compile(r"(?:[-*•·>]|\(?(?:\d{1,2}|[a-e])[.)]) +")
_ITEM = re.compile(r"\(?[1-9]\) +")
_WORD = re.compile(r"x(?=\d)|_*[^\W_]+(?:'(?!s\b)[a-z]+)?_*|'s\b|\S")


@dataclass(frozen=True)
class Piece:
    kind: Kind
    value: Any  # None for a number, time or name that could be read two ways
    start: int  # in the request
    end: int
    text: str  # as written, in lower case
    shown: str


def split(request: str, case: Case) -> list[Piece]:
    pieces: list[Piece] = []

    def candidates(text: str, start: int) -> Iterator[tuple[int, str, Any]]:
        follows_amount = bool(pieces) and pieces[-1].kind == "amount"
        for end, kind, value, shown in _candidates(text, start, case, follows_amount):
            yield end, kind, (value, text[start:end], shown)

    for token in scan(request, candidates):
        value, text, shown = token.value
        pieces.append(Piece(cast(Kind, token.kind), value, token.start, token.end, text, shown))
    return pieces


def _candidates(text: str, start: int, case: Case, follows_amount: bool) -> Iterator[Candidate]:
    opens_line = start == 0 or text[start - 1] == "\n"
    opens_item = "1) " in text and "2) " in text and text[start - 1 : start] == " "
    if mark := (opens_line and _BULLET.match(text, start)) or (opens_item and _ITEM.match(text, start)):
        yield mark.end(), "stop", "", ";"
    if mark := _STOP.match(text, start):
        yield mark.end(), "stop", "", text[start] if text[start] in ".!?" else ";"
    for pattern, shown in _STAND_INS:
        if match := pattern.match(text, start):
            yield match.end(), "word", "stand-in", shown
    for end, span in sorted(spans_at(text, start, case.step_minutes), key=lambda found: found[1] is None):
        yield end, "time", span, _time_shown(span)
    yield from _names(text, start, case)
    yield from _amounts(text, start, follows_amount)
    word = _WORD.match(text, start)
    yield word.end() if word else start + 1, "word", "", (word and word[0].strip("_")) or ";"


def _names(text: str, start: int, case: Case) -> Iterator[Candidate]:
    for end, kind, value in match_names(text, start, case):
        if kind == "device":
            yield end, "device", value, f"{_NOUN.get(value.type, 'unit')} x"
        elif kind == "filler":
            yield end, "word", "stand-in", "feeder"
        elif kind == "bus":
            yield end, "bus", value, "bus x"
        elif kind not in ("type", "mass", "one"):  # a tap changer, a date, or a name that two things share
            yield end, "bus", None, "bus x"
    if match := _TYPE.match(text, start):
        yield match.end(), "type", match.lastgroup, match[0]
        if letter := _LETTER.match(text, match.end()):  # "STATCOM B", unless the case has one
            yield letter.end(), "bus", None, "bus x"
    stems = [re.sub(r"[ _-]?\d+$", "", device.name.lower()) for device in case.devices]
    for stem, device in zip(stems, case.devices, strict=True):  # "the CHP", where CHP-1 is the only one
        is_word = stem.isalpha() and len(stem) > 2 and text.startswith(stem, start)
        if (
            is_word
            and Counter(stems)[stem] == 1
            and re.match(r"(?![ _-]?\d+\b(?! ?[km%])|\w)", text[start + len(stem) :])
        ):
            yield start + len(stem), "device", device, f"{_NOUN.get(device.type, 'unit')} x"


def _amounts(text: str, start: int, follows_amount: bool) -> Iterator[Candidate]:
    if match := _FACTOR.match(text, start):
        yield match.end(), "amount", Amount(_FACTORS[match[1]], "x"), match[0]
    is_a_dash = text[start] == "-" and (follows_amount or text[start - 1 : start].isalnum())
    if text[start - 1 : start] == "-" and (bus := _END_OF_LINE.match(text, start)):
        yield bus.end(), "amount", Amount(int(bus[0]), None), "12"
        return
    minus = None if is_a_dash else _MINUS.match(text, start)
    if not (found := match_amount(text, minus.end() if minus else start)):
        return
    end, amount = found
    if amount and amount.unit is None and (length := _DURATION.match(text, end)):
        end, amount = length.end(), Amount(amount.value * (60 if length[1] else 1), "min")
    if amount and minus:
        amount = replace(amount, value=-amount.value)
    yield end, "amount", amount, _amount_shown(amount, text[start:end])


def _amount_shown(amount: Amount | None, written: str) -> str:
    if amount is None:
        return "12"
    if amount.unit is None and written in ("one", "two", "three", "four"):
        return written
    if amount.unit == "%" and re.search("half|quarter|fifth|tenth", written):
        return "half"
    is_fraction = amount.unit is None and amount.value % 1 != 0
    number = "zero" if amount.value == 0 else "½" if is_fraction else "12"
    unit = _UNIT_SHOWN.get(amount.unit or "", amount.unit or "")
    return f"{'- ' * (amount.value < 0)}{number} {unit}".strip()


def _time_shown(span: Span | None) -> str:
    if span is None or span.shape == "range":
        return "during 1800"
    return "1800" if span.shape == "moment" else "after 1800" if span.start else "until 1800"
