"""Numbers, in digits or words, with their units."""

import re
from typing import NamedTuple

SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
VALUES = {word: n for n, word in enumerate(SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}

_PER = r" ?(?:/|per |an? )? ?"
_COIN = r"(?:cents?|pence|ct|c|¢|p(?!\.u))"
_CASH = r"(?:(?:euros?|eur|dollars?|usd|pounds?|gbp|€|\$) ?)?"
# Each spelling, with the unit it is held in and its size in that unit.
_UNITS = [
    (rf"{_COIN}(?:{_PER}(?:kwh|unit|kilowatt[- ]?hour))?", "price", 0.01),
    (rf"{_CASH}(?:/ ?|per |an? )(?:kwh|kilowatt[- ]?hour)|a unit", "price", 1),
    (rf"{_CASH}(?:/ ?|per |an? )(?:mwh|megawatt[- ]?hour)", "price", 0.001),
    (rf"{_CASH}(?:/ ?|per |an? )(?:kw|kilowatt)", "per kW", 1),
    (r"euros?|eur|dollars?|bucks|pounds?|quid|€", "money", 1),
    (r"kwhr?s?|kw h|kilowatt[- ]?hours?|units", "kWh", 1),
    (r"mwhr?s?|megawatt[- ]?hours?", "kWh", 1000),
    (r"kvars?|kilovars?|k ?vars?", "kvar", 1),
    (r"mvars?|megavars?", "kvar", 1000),
    (r"kva", "kVA", 1),
    (r"mva", "kVA", 1000),
    (r"kw|kilo ?watts?|k w", "kW", 1),
    (r"mw|mega ?watts?|megs?", "kW", 1000),
    (r"watts?|w(?!/)", "kW", 0.001),
    (r"kv|kilovolts?", "kV", 1),
    (r"volts|v(?! *[<>=≤≥])", "V", 1),
    (r"ka|kiloamps?", "A", 1000),
    (r"amps?|amperes?|a(?! (?:day|step|minute|unit|piece|side|start|time))", "A", 1),
    (r"p\.u\.?|pu|per[- ]unit", "pu", 1),
    (r"%|per ?cent|pct|pc", "%", 1),
    (r"x|×|times", "x", 1),
    (r"(?:running |run )?(?:hours?|hrs?|h)", "h", 1),
    (r"minutes|mins?(?= (?:later|earlier)|[.,;\n]|$)", "h", 1 / 60),
    (r"kg(?: ?co2e?)? ?(?:/|per |a )kwh", "carbon", 1),
    (r"g(?:rams)?(?: ?co2e?)? ?(?:/|per |a )kwh", "carbon", 0.001),
    (r"kg|tonnes?|tons?|litres?|liters?|gallons?|hz|mph|°c?|degrees|km|days|weeks?|years?", "other", 1),
]
_UNDER_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(SMALL[1:10])})\b)?|{'|'.join(SMALL[::-1])})\b"
_UNDER_1000 = (
    rf"(?:(?:{_UNDER_100}|a) hundred\b(?: (?:and )?{_UNDER_100})?"
    rf"|(?:{'|'.join(SMALL[1:10])}) (?=[a-z]+ty\b){_UNDER_100}|{_UNDER_100})"
)
_DECIMALS = rf"point(?: (?:{'|'.join(SMALL[:10])}|oh)\b)+"
_NUMBER = (
    r"[1-9]\d{0,2}(?:[, ]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+"
    rf"|(?:(?:{_UNDER_1000}|a) thousand\b(?: (?:and )?{_UNDER_1000})?|{_UNDER_1000})"
    rf"(?: and a half| {_DECIMALS})?|{_DECIMALS}"
)
UNIT = "|".join(spelling for spelling, _, _ in _UNITS)
_END = r"(?![a-z0-9]|[.,:]\d)"
_AMOUNT = re.compile(
    rf"(?P<sign>(?<![\w%)])(?:-|\+ ?)(?=[\d.])|minus |plus (?=\d)|[x×*] ?)?(?P<cash>[$£€] ?)?"
    rf"(?P<number>{_NUMBER})(?:[ -]?(?P<unit>{UNIT}))?{_END}"
)
_RANGE = re.compile(
    rf"(?P<between>between )?(?P<low>[-+]?(?:{_NUMBER}))(?: ?(?P<first>{UNIT}))?"
    rf"(?(between)(?: and | ?- ?| to )|(?: ?(?:-|\.\.) ?| to ))"
    rf"(?P<high>[-+]?(?:{_NUMBER}))(?: ?(?P<unit>{UNIT}))?{_END}"
)
_FRACTION = re.compile(
    rf"(?:(?P<count>a|{'|'.join(SMALL[1:10])})[- ]|(?=half))(?P<part>{'|'.join(_PARTS)})s?\b"
    rf"(?:(?: of)? an? (?P<unit>{UNIT})\b)?"
)


class Amount(NamedTuple):
    value: float
    unit: str  # of those in _UNITS and the lexicon, or empty
    high: float | None = None  # where it is a range
    is_doubtful: bool = False  # 1,500 MW has a decimal comma to some, and thousands to others


def match_amount(text: str, start: int) -> tuple[int, Amount] | None:
    """Where the amount at `start` ends, and what it is."""
    if match := _FRACTION.match(text, start):  # first, since "three quarters" opens with a number
        share, (unit, scale) = VALUES.get(match["count"], 1) / _PARTS[match["part"]], _unit(match["unit"])
        return match.end(), Amount(share * scale, unit) if unit else Amount(100 * share, "%")
    if match := _RANGE.match(text, start):
        (unit, scale), (first, own) = _unit(match["unit"] or match["first"]), _unit(match["first"])
        low, high = _value(match["low"]) * (own if first else scale), _value(match["high"]) * scale
        is_change = text.endswith("from ", 0, start) and " to " in match[0]  # as in "from 700 to 900 kWh"
        if low < high and first in ("", unit) and not is_change:
            return match.end(), Amount(round(low, 9), unit, round(high, 9))
    if not (match := _AMOUNT.match(text, start)):
        return None
    (unit, scale), sign = _unit(match["unit"]), (match["sign"] or "").strip()
    unit = unit or ("x" if sign in ("x", "×", "*") else "money" if match["cash"] else "")
    value = _value(match["number"]) * scale * (-1 if sign in ("-", "minus") else 1)
    return match.end(), Amount(round(value, 9), unit, is_doubtful=_is_doubtful(match["number"], unit, scale))


def _unit(written: str | None) -> tuple[str, float]:
    return next(((u, s) for spelling, u, s in _UNITS if re.fullmatch(spelling, written or "")), ("", 1))


def _is_doubtful(number: str, unit: str, scale: float) -> bool:
    if scale > 1 or unit in ("pu", "x", "kV"):
        return re.fullmatch(r"[1-9]\d?,\d{3}", number) is not None
    return unit in ("kW", "kvar", "kWh") and re.fullmatch(r"[1-9]\d?\.\d\d0", number) is not None


def _value(number: str) -> float:
    if number[0] in "+-":
        return _value(number[1:]) * (-1 if number[0] == "-" else 1)
    if re.fullmatch(r"[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?", number):
        return float(re.sub("[, ]", "", number))
    if not number[0].isalpha():
        return float(number.replace(",", "."))
    whole, _, decimals = number.replace(" and a half", " point five").partition("point")
    total = group = 0
    for word in re.findall(r"\w+", whole):
        if word == "thousand":
            total, group = (group or 1) * 1000, 0
        elif word == "hundred":
            group = (group or 1) * 100
        else:
            group = group * (100 if word in _TENS and group < 10 else 1) + VALUES.get(word, 0)  # "two fifty"
    return float(f"{total + group}.{''.join(str(VALUES.get(word, 0)) for word in decimals.split())}")
