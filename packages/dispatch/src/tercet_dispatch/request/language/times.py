"""Clock times and stretches of the day, as people say them."""

import re
from dataclasses import dataclass
from typing import Literal

from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.request.language.amounts import SMALL

HALF_DAY = DAY // 2
ONE_PM = 13 * 60  # from here on, a time can only be on the 24-hour clock

_HOUR = rf"(?:\d{{1,2}}|{'|'.join(SMALL[12:0:-1])})"
_MARK = (
    r"(?: ?[ap]\.m\.(?= [a-z0-9]|,)| ?[ap]\.?m\b"
    r"| (?:in the|this) (?:morning|afternoon|evening)| at night| tonight)"
)
_TIME = (
    r"(?:(?:12 )?(?:noon|midday|midnight)|(?:the )?end of (?:the )?day"
    rf"|(?:half past |(?:a )?quarter (?:past|to) )?{_HOUR}(?::\d\d|h\d\d|\.\d\d(?={_MARK})|h\b)?"
    rf"(?: ?o'clock| ?hrs\b| h\b)?{_MARK}?"
    r"|[012]\d[0-5]\d(?: ?(?:hrs|hours|h)\b)?)(?![a-z0-9%]|[.,:]\d| ?(?:[km]w|[km]var|%|p\.?u|amp|a\b|kv))"
)
_UNTIL = r"(?: ?(?:-|→|->) ?| (?:to|until|till|til|through to|through|thru|up to) )"
_RANGE = re.compile(rf"(?:between ({_TIME}) and |(?:between |from |since )?({_TIME}){_UNTIL})({_TIME})")
_OPEN = re.compile(
    rf"(before|until|till|til|through|thru|after|from|starting at|starting from) ({_TIME})"
    r"(?: onwards?| for the rest of the day| on\b(?! [a-z]))?"
)
_MOMENT = re.compile(rf"({_TIME})")


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    shape: Literal["range", "open", "moment"] = "range"

    @property
    def window(self) -> tuple[str, str]:
        return clock(self.start), clock(self.end)


@dataclass(frozen=True)
class _Time:
    minute: int
    sure: bool  # am, pm, noon, 17:00 or 05:00; not 5 or 5:00
    looks_like_time: bool
    twelve_hour: bool = False


def match_span(text: str, start: int, step_minutes: int) -> tuple[int, Span | None] | None:
    """Where the time phrase at `start` ends, and its span: None if it could be read two ways."""
    if match := _RANGE.match(text, start):
        first, last = _time(match[1] or match[2]), _time(match[3])
        if first and last and (first.looks_like_time or last.looks_like_time):
            return match.end(), _range(first, last)
    if (match := _OPEN.match(text, start)) and (time := _time(match[2])) and time.looks_like_time:
        ends = not match[1].startswith(("after", "from", "starting"))
        span = Span(0, time.minute or DAY, "open") if ends else Span(time.minute, DAY, "open")
        return match.end(), span if time.sure and 0 < time.minute < DAY else None
    if (match := _MOMENT.match(text, start)) and (time := _time(match[1])) and time.looks_like_time:
        span = Span(time.minute, min(time.minute + step_minutes, DAY), "moment")
        return match.end(), span if time.sure and time.minute < DAY else None
    return None


def _time(text: str) -> _Time | None:
    if "end of" in text:
        return _Time(DAY, True, True)
    if named := re.search("noon$|midday|midnight", text.replace("afternoon", "")):
        return _Time(
            0 if named[0] == "midnight" else HALF_DAY, True, True, twelve_hour=named[0] != "midnight"
        )
    if re.match(r"\d{4}", text):
        minute = int(text[:2]) * 60 + int(text[2:4])
        return _Time(minute, True, text[0] == "0" or len(text) > 4) if minute <= DAY else None
    offset = 30 * ("half past" in text) + 15 * ("quarter past" in text) - 15 * ("quarter to" in text)
    match = re.match(rf"(?:.*(?:past|quarter to) )?({_HOUR})(?:[:.h](\d\d))?(.*)", text)
    assert match
    hour, minutes = int(match[1]) if match[1].isdigit() else SMALL.index(match[1]), int(match[2] or 0)
    if minutes >= 60 or hour * 60 + minutes > DAY:
        return None
    morning, later = re.search(r"a\.?m|morning", match[3]), re.search(r"p\.?m|noon|evening|night", match[3])
    if "night" in match[3] and hour in (4, 5):
        return _Time(hour * 60 + minutes + offset, False, True)  # the late afternoon, or the small hours
    if (morning or later) and 1 <= hour <= 12:
        if "night" in match[3] and not 5 <= hour <= 11:
            morning, later = later, None  # "2 at night"
        return _Time(((hour % 12 + 12 * bool(later)) * 60 + minutes + offset) % DAY, True, True, True)
    if (morning and hour > 12) or (later and hour == 0):
        return None
    sure = hour > 12 or match[1].startswith("0") or (hour >= 10 and match[2] is not None)
    return _Time(hour * 60 + minutes + offset, sure, bool(match[2] or match[3] or offset))


def _range(first: _Time, last: _Time) -> Span | None:
    start, end = first.minute, last.minute
    if (
        last.twelve_hour and not first.twelve_hour and start < ONE_PM
    ):  # "5 to 9 pm": the last 5 before the end
        start = (end - ((end - start) % HALF_DAY or HALF_DAY)) % DAY
        is_clear = (start == first.minute or end == 0) if first.sure else end != 0
        start = first.minute if first.sure else start
    elif (
        first.twelve_hour and not last.twelve_hour and end < ONE_PM
    ):  # "5 pm to 9": the first 9 after the start
        end = (start + ((end - start) % HALF_DAY or HALF_DAY)) % DAY
        is_clear = end == last.minute or not last.sure
    elif start < end:
        is_clear = first.sure or last.sure  # "5:00 to 9:00" could be morning or evening
    else:
        is_clear = first.sure and (last.sure or end + HALF_DAY <= start)  # "14:00 to 4:30" may end at 16:30
    start, end = start % DAY, end or DAY
    is_empty = start == end or (first.minute == last.minute and first.sure)
    return Span(start, end) if is_clear and not is_empty else None
