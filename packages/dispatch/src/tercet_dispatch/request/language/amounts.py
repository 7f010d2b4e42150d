"""Numbers, in digits or words, with their units."""

import re
from dataclasses import dataclass

SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: n for n, word in enumerate(SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_PERCENT_IN = {"half": 50, "quarter": 25, "fifth": 20, "tenth": 10}

# Each spelling, with the unit it is held in and its size in that unit.
_UNITS = [
    (r"kwh|kilowatt[- ]?hours?", "kWh", 1),
    (r"mwh|megawatt[- ]?hours?", "kWh", 1000),
    (r"kvars?|kilovars?", "kvar", 1),
    (r"mvars?|megavars?", "kvar", 1000),
    (r"kva", "kVA", 1),
    (r"mva", "kVA", 1000),
    (r"kw|kilowatts?", "kW", 1),
    (r"mw|megawatts?", "kW", 1000),
    (r"watts?|w(?!/)", "kW", 0.001),
    (r"kv|kilovolts?", "kV", 1),
    (r"volts|v(?! *[<>=≤≥])", "kV", 0.001),
    (r"ka|kiloamps?", "A", 1000),
    (r"amps?|amperes?|a(?! (?:day|step|minute|unit|piece))", "A", 1),
    (r"p\.u\.(?! +[A-Z])|p\.?u|per[- ]unit", "pu", 1),
    (r"%|per ?cent|pct", "%", 1),
    (r"x|×|times", "x", 1),
]
_UNDER_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(SMALL[1:10])})\b)?|{'|'.join(SMALL[::-1])})\b"
_UNDER_1000 = rf"(?:(?:{_UNDER_100}|a) hundred\b(?: (?:and )?{_UNDER_100})?|{_UNDER_100})"
_IN_WORDS = (
    rf"(?:(?:{_UNDER_1000}|a) thousand\b(?: (?:and )?{_UNDER_1000})?|{_UNDER_1000})"
    rf"(?: and a half| point(?: (?:{'|'.join(SMALL[:10])})\b)+)?"
)
_ANY_UNIT = "|".join(spelling for spelling, _, _ in _UNITS)
_AMOUNT = re.compile(
    rf"(?P<number>[1-9]\d{{0,2}}(?:[, ]\d{{3}})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+"
    rf"|{_IN_WORDS})"
    rf"(?: ?(?P<unit>{_ANY_UNIT}))?(?![a-z0-9]|[.,:]\d)",
    re.ASCII,
)
_FRACTION = re.compile(
    rf"(?:(?P<count>a|{'|'.join(SMALL[1:10])})[- ]|(?=half))(?P<part>{'|'.join(_PERCENT_IN)})s?\b"
    rf"(?:(?: of)? an? (?P<unit>{_ANY_UNIT})\b)?"
)


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str | None  # kW, kvar, kWh, kVA, kV, A, pu, % or x
    scale: float = 1  # of the unit as written: 1000 for MW

    def with_unit_of(self, other: "Amount") -> "Amount":
        """In "1 to 2 MW", the 1 is in MW too."""
        return self if self.unit else Amount(round(self.value * other.scale, 9), other.unit, other.scale)


def match_amount(text: str, start: int) -> tuple[int, Amount | None] | None:
    """Where the amount at `start` ends, and its value: None if it could be read two ways."""
    if match := _FRACTION.match(text, start):  # first, since "three quarters" opens with a number
        percent = float(_VALUES.get(match["count"], 1) * _PERCENT_IN[match["part"]])
        unit, scale = _unit(match["unit"])
        return match.end(), Amount(percent * scale / 100, unit, scale) if unit else Amount(percent, "%")
    if match := _AMOUNT.match(text, start):
        unit, scale = _unit(match["unit"])
        if _is_doubtful(match["number"], unit, scale):
            return match.end(), None
        return match.end(), Amount(round(_value(match["number"]) * scale, 9), unit, scale)
    return None


def _unit(written: str | None) -> tuple[str | None, float]:
    return next(((u, s) for spelling, u, s in _UNITS if re.fullmatch(spelling, written or "")), (None, 1))


def _is_doubtful(number: str, unit: str | None, scale: float) -> bool:
    """1,500 MW has a decimal comma to some and is absurd to others; 2.500 kW is the reverse."""
    if scale > 1 or unit in ("pu", "x") or (unit, scale) == ("kV", 1):
        return re.fullmatch(r"[1-9]\d?,\d{3}", number) is not None
    return unit in ("kW", "kvar", "kWh") and re.fullmatch(r"[1-9]\d?\.\d\d0", number) is not None


def _value(number: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?", number):
        return float(re.sub("[, ]", "", number))
    if not number[0].isalpha():
        return float(number.replace(",", "."))
    whole, _, decimals = number.replace(" and a half", " point five").partition(" point ")
    total = group = 0
    for word in re.split("[- ]", whole):
        if word == "thousand":
            total, group = (group or 1) * 1000, 0
        elif word == "hundred":
            group = (group or 1) * 100
        else:
            group += _VALUES.get(word, 0)
    return float(f"{total + group}.{''.join(str(_VALUES[word]) for word in decimals.split())}")
