"""Clock times, stretches of the day and days, as people say them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal, NamedTuple

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.language.words.amounts import SMALL, UNIT, VALUES

HALF_DAY = DAY // 2

Shape = Literal["range", "until", "before", "from", "by", "at", "days"]
Half = Literal["", "am", "pm", "long"]

_WORD_HOUR = "|".join(SMALL[12:0:-1])
_WORD_MINUTES = "fifteen|thirty|forty[ -]five"
_PART = r"(?:in the|this|tomorrow|tmrw|that|of the|at) (?:morning|afternoon|evening|night)|tonight"
_MARK = rf"(?: ?[ap]\.m\.(?= [a-z0-9]|,)| ?[ap][. ]?m\b|(?<=\d)[ap]\b| (?:{_PART})\b)"
_HOURS = r"(?: ?(?:o'? ?clock|hrs?|hours|h|uhr|horas)\b)?"
_TIME = (
    r"(?:(?:12(?::00)? ?)?(?:noon|midday|midnight)|(?:the )?(?:end|close|start) of (?:the )?(?:day|plan)|eod"
    rf"|(?:hour )?(?:[012]\d[0-5]\d{_HOURS}|\d{{1,2}}(?:[:h]\d\d(?::\d\d)?|\.[0-5][05]){_HOURS}"
    rf"|(?:half (?:past )?|(?:a )?quarter (?:past|to) )?"
    rf"(?:\d{{1,2}}|(?:{_WORD_HOUR})(?: (?:{_WORD_MINUTES}))?)"
    rf"(?: ?o'? ?clock|h\b| hrs\b| h\b)?){_MARK}?)"
    rf"(?![a-z0-9%]|[.,:]\d| ?(?!a |p |c |x |times|v )(?:{UNIT})(?![a-z])"
    r"| (?:hundred|thousand|point|quarters|of|and a half)\b)"
)
_ABOUT = r"(?:(?:about|around|approx\.?|roughly|kl\.?) )?"
_UNTIL = r"(?:un)?till?|'til|through to|through|thru|up (?:to|until|till?)"
_RANGE = re.compile(
    rf"(?:(?:between|btwn|betw?) {_ABOUT}({_TIME}) (?:and|&|n) |(?:between |from |since )?{_ABOUT}({_TIME})"
    rf"(?: ?(?:-+|→|->|~|\.\.) ?| (?:to|(?:right )?(?:{_UNTIL})) )){_ABOUT}({_TIME})"
)
_SHAPES: dict[Shape, str] = {
    "until": _UNTIL,
    "before": "before|prior to|ahead of",
    "from": "from|after|since|as of|starting(?: at| from)?|beginning(?: at)?|past",
    "by": "by|no later than",
    "at": "at|@|for(?= \\S*(?:[:ap]|noon))",
}
_SMALL_WORD = "|".join(f"(?P<{shape}>{words})" for shape, words in _SHAPES.items())
_POINT = re.compile(rf"(?:(?:{_SMALL_WORD}) {_ABOUT})?(?P<time>{_TIME})(?P<onward> onwards?\b| on\b(?! \w))?")
_EDGE = re.compile(rf"(?:the )?(first|last|final) (\d\d?|{_WORD_HOUR}) hours(?: of the day|(?![ \w]))")
_CAPPING = re.compile(r"(?:cap|limit|import|export|max|min|hold|keep|run)\w*\b[^.;\n]{0,30}$")


class Stretch(NamedTuple):
    start: int
    end: int  # the same as `start`, for one moment
    half: Half = ""  # where the words leave open which half of the day is meant


class Time(NamedTuple):
    shape: Shape
    readings: tuple[Stretch, ...]  # for days, the first and the last


class _Clock(NamedTuple):
    minute: int
    is_sure: bool  # as 5 pm, noon, 17:00 and 05:00 are, but not 5 or 5:00
    is_marked: bool = False  # with am or pm
    is_bare: bool = False  # so that it may be any other number


def match_time(text: str, start: int, case: Case) -> tuple[int, Time] | None:
    """Where the time at `start` ends, and what it may mean."""
    if case.days > 1 and (days := _match_days(text, start, case)):
        return days
    if match := _EDGE.match(text, start):
        length = 60 * (VALUES.get(match[2]) or int(match[2]))
        edges = (0, length) if match[1] == "first" else (DAY - length, DAY)
        return (match.end(), Time("range", (Stretch(*edges),))) if 0 < length < DAY else None
    if match := _RANGE.match(text, start):
        first, last = _clock(match[1] or match[2]), _clock(match[3])
        if first and last and (readings := (*_stretches(first, last),)):
            return match.end(), Time("range", readings)
    if not (match := _POINT.match(text, start)) or not (time := _clock(match["time"])):
        return None
    shape = next((shape for shape in _SHAPES if match[shape]), None)
    is_amount = shape == "at" and len(match["time"]) == 4 and _CAPPING.search(text, 0, start)
    if time.is_bare and (shape is None or is_amount or re.fullmatch(r"[01]\.\d\d|0", match["time"])):
        return None
    halves: list[tuple[int, Half]] = [
        (time.minute % HALF_DAY, "am"),
        (time.minute % HALF_DAY + HALF_DAY, "pm"),
    ]
    moments = [(time.minute, "")] if time.is_sure else halves
    shape = "from" if match["onward"] else shape or "at"
    return match.end(), Time(shape, tuple(Stretch(minute, minute, half) for minute, half in moments))  # type: ignore[arg-type]


def _clock(text: str) -> _Clock | None:
    if named := re.search(r"end of|close of|eod|start of|midnight|(?<!after)noon|midday", text):
        minute = {"start of": 0, "midnight": 0, "noon": HALF_DAY, "midday": HALF_DAY}.get(named[0], DAY)
        return _Clock(minute, is_sure=True)
    match = re.search(
        rf"(?:(\d\d)(\d\d)|(\d+|\b(?:{_WORD_HOUR})\b)(?:[:.h ](\d\d|{_WORD_MINUTES}))?)(.*)", text
    )
    assert match
    digits, written, rest = match[1] or match[3], match[2] or match[4], match[5]
    hour = int(digits) if digits.isdigit() else VALUES[digits]
    minutes = sum(VALUES.get(word) or int(word) for word in re.findall(r"\w+", written or ""))
    if minutes >= 60 or hour * 60 + minutes > DAY:
        return None
    minutes += 30 * ("half" in text) + 15 * ("quarter past" in text) - 15 * ("quarter to" in text)
    early, late = (
        re.search(r"\ba\W?m|^a\b|morning", rest),
        re.search(r"\bp\W?m|^p\b|noon|evening|night", rest),
    )
    if (early or late) and 1 <= hour <= 12 and not ("night" in rest and hour in (4, 5)):
        is_late = bool(late) and not ("night" in rest and not 6 <= hour <= 11)  # "2 at night"
        return _Clock(((hour % 12 + 12 * is_late) * 60 + minutes) % DAY, is_sure=True, is_marked=True)
    is_sure = (
        hour > 12
        or digits[0] == "0"
        or (hour >= 10 and (written or "").isdigit())
        or bool(re.match(r"\d+h", text))
    )
    is_bare = bool(re.fullmatch(rf"\d\d?(\.\d\d)?|[12]\d{{3}}|(?:{_WORD_HOUR})|\d\d? ?h(rs)?", text))
    return _Clock(hour * 60 + minutes, is_sure, is_bare=is_bare)


def _stretches(first: _Clock, last: _Clock) -> Iterator[Stretch]:
    """A time that is not sure is the one that makes the stretch shortest: "5 to 9 pm" starts at 17:00."""
    start, end = first.minute, last.minute
    length = (end - start) % HALF_DAY or HALF_DAY
    if first.is_sure and last.is_sure:
        if last.is_marked and not first.is_marked and 10 * 60 <= start < 13 * 60 and end >= 22 * 60:
            yield Stretch(start + HALF_DAY, end, "pm")  # "10:00 to 11:30 pm"
            yield Stretch(start, end, "long")
        elif start != end or start == 0:
            yield Stretch(start % DAY, end or DAY)
    elif first.is_sure or last.is_sure:
        start, end = (start, start + length) if first.is_sure else (end - length, end)
        yield Stretch(start % DAY, end % DAY or DAY)
    else:
        start %= HALF_DAY
        yield Stretch(start, start + length, "am")
        yield Stretch(start + HALF_DAY, (start + HALF_DAY + length) % DAY or DAY, "pm")
        if start + length < HALF_DAY:
            yield Stretch(start, start + length + HALF_DAY, "long")


def _match_days(text: str, start: int, case: Case) -> tuple[int, Time] | None:
    """As in "day 2", "days 2 to 3", "2025-06-02" and "Tuesday 2 March". A day that the case lacks is 0."""
    if match := re.compile(rf"the (first|last|final)(?: ({_WORD_HOUR}))? days?\b").match(text, start):
        count = VALUES.get(match[2], 1)
        days = (1, count) if match[1] == "first" else (case.days - count + 1, case.days)
        return match.end(), Time("days", (Stretch(*days),))
    one = r"(?:days? (?:\d{1,3}|one|two|three)|\d{4}-\d\d-\d\d"
    if case.first_day:
        dates = [case.first_day + timedelta(n) for n in range(case.days)]
        month = "|".join({f"{day:%B}|{day:%b}".lower() for day in dates})
        of_month = rf"(?:the )?\d\d?(?:st|nd|rd|th)?(?: of)? (?:{month})\b|(?:{month}) \d\d?(?:st|nd|rd|th)?"
        weekday = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
        one += rf"|(?:{weekday},? )?(?:{of_month}|the \d\d?(?:st|nd|rd|th))|{weekday}"
    one += ")"
    pattern = rf"({one})(?:(?: ?- ?| to | through | and )({one}|\d\d?(?! ?[ap]m| to|-)))?(?![\w%]|[.,:]\d)"
    if not (match := re.compile(pattern).match(text, start)):
        return None
    first, last = _day(match[1], case), _day(match[2] or match[1], case)
    if " and " in match[0] and last != first + 1:
        return match.end(1), Time("days", (Stretch(first, first),))
    return match.end(), Time("days", (Stretch(first, last),))


def _day(text: str, case: Case) -> int:
    if text.startswith("day") or text.isdigit():
        word = text.split()[-1]
        return VALUES.get(word) or int(word)
    dates = [case.first_day + timedelta(n) for n in range(case.days)] if case.first_day else []
    with suppress(ValueError):
        dates = [day if day == date.fromisoformat(text) else date.min for day in dates]
        return next((n for n, day in enumerate(dates, 1) if day != date.min), 0)
    number = re.search(r"\d+", text)
    found = [
        n
        for n, d in enumerate(dates, 1)
        if (d.day == int(number[0]) if number else f"{d:%A}".lower() == text)
    ]
    return found[0] if len(found) == 1 else 0
