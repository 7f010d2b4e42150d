"""Stretches of the day that only the tuned reader takes, since it can tell them from other numbers."""

import re
from collections.abc import Iterator

from tercet_dispatch.clock import DAY
from tercet_dispatch.request.language import Span
from tercet_dispatch.request.language.amounts import match_amount
from tercet_dispatch.request.language.times import HALF_DAY, match_span

_CLOCK = r"([01]\d|2[0-4]|\d(?=[:.]))[:.]?(00|15|30|45)"
_TO = r" ?(?:-|~|～|→|->|\.\.) ?| (?:to|till|til|until|through) "
_PAIRS = [  # "1600-2200", "18.00 to 23.00", "[10:00, 16:00)"
    re.compile(rf"(?:from (?:the )?|between )?{_CLOCK}(?:{_TO})(?:the )?{_CLOCK}"),
    re.compile(rf"between (?:the (?:hours of )?)?{_CLOCK} and (?:the )?{_CLOCK}"),
    re.compile(rf"\[(?=\d+:){_CLOCK}, ?{_CLOCK}[)\]]"),
]
_HOURS = re.compile(r"(?:hours |from (?=\d+ (?:till|until) ))(\d\d?)(?:-| to | till | until )(\d\d)")
_EDGE_OF_DAY = re.compile(r"(first|last|final|second) (?:(half)|([\w-]+) hours) of the day")


def spans_at(text: str, start: int, step_minutes: int) -> Iterator[tuple[int, Span | None]]:
    """Where each time phrase at `start` ends, and its span: None if it could be read two ways."""
    if found := match_span(text, start, step_minutes):
        yield found
    for pattern in _PAIRS:
        if (match := pattern.match(text, start)) and _is_bare(text, match.start(3), match.end()):
            yield from ((match.end(), span) for span in _on_the_24_hour_clock(match))
    if (match := _HOURS.match(text, start)) and _is_bare(text, match.start(2), match.end()):
        first, last = int(match[1]) * 60, int(match[2]) * 60
        if first < last and HALF_DAY < last <= DAY:
            yield match.end(), Span(first, last)
    if match := _EDGE_OF_DAY.match(text, start):
        yield match.end(), _edge_of_day(*match.groups())


def _is_bare(text: str, last_start: int, end: int) -> bool:
    """In "1200-1500 kW" and "18.00 to 23.005" the numbers are not times."""
    _, amount = match_amount(text, last_start) or (0, None)
    return not (amount and amount.unit) and not re.match(r"\w|[.,:]\d", text[end:])


def _on_the_24_hour_clock(match: re.Match[str]) -> Iterator[Span]:
    start, end = (int(match[group]) * 60 + int(match[group + 1]) for group in (1, 3))
    has_four_digits = len(match[1]) == len(match[3]) == 2
    is_clear = has_four_digits or (end >= 10 * 60 if start < end else start - end >= HALF_DAY)
    could_be_kilovolts = "." in match[0].replace("..", "") and max(start, end) < 14 * 60
    if is_clear and not could_be_kilovolts and start != end and start < DAY and end <= DAY:
        yield Span(start, end or DAY)


def _edge_of_day(edge: str, half: str | None, hours: str | None) -> Span | None:
    _, amount = match_amount(hours or "", 0) or (0, None)
    length = HALF_DAY if half else round(amount.value * 60) if amount and not amount.unit else 0
    if not 0 < length < DAY or (edge == "second" and not half):
        return None
    return Span(0, length) if edge == "first" else Span(DAY - length, DAY)
