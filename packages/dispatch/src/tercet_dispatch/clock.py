"""Times, held as minutes since the first day's midnight."""

import re
from collections.abc import Iterable, Sequence

DAY = 24 * 60

_CLOCK = re.compile(r"(\d{1,2})(?::(\d\d)(?::00(?:\.0+)?)?)?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)


def parse_clock(text: str) -> int:
    """`17:30`, `17:30:00` or `5:30 pm`. `24:00` is the end of the day."""
    match = _CLOCK.fullmatch(text.strip())
    if match and (match[2] or match[3]):
        hour, minute = int(match[1]), int(match[2] or 0)
        if match[3] and 1 <= hour <= 12 and minute < 60:
            return (hour % 12 + (12 if match[3].lower() == "p" else 0)) * 60 + minute
        if not match[3] and minute < 60 and hour * 60 + minute <= DAY:
            return hour * 60 + minute
    raise ValueError(f"{text!r:.40} is not a time of day such as 17:30")


def clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def steps_in(starts: Sequence[int], window: tuple[str, str] | None) -> tuple[int, ...]:
    """The steps that start in the window, on whichever day, or all of them."""
    begin, end = map(parse_clock, window or ("00:00", "24:00"))
    return tuple(step for step, start in enumerate(starts) if _within(start % DAY, begin, end))


def _within(minute: int, start: int, end: int) -> bool:
    """Whether `minute` is in [start, end), which wraps past midnight if it ends before it starts."""
    return start <= minute < end if start <= end else minute >= start or minute < end


def stretches(steps: Iterable[int]) -> list[tuple[int, int]]:
    """Steps in order, as the first and the last of each unbroken run."""
    joined: list[tuple[int, int]] = []
    for step in steps:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == step - 1 else step, step))
    return joined
