"""The `time` column of the profiles: evenly spaced steps, over one day or several."""

import re
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

from tercet_core import InputError
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.table import Table
from tercet_dispatch.clock import DAY, clock, parse_clock

_STAMP = re.compile(
    r"""(?:(?P<day>day\ ?\d{1,4}|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}
            |\d{1,2}\.?[-\ ][a-z]{3,9}\.?[-\ ]\d{2,4}|[a-z]{3,9}\.?\ \d{1,2},?\ \d{4})(?:,?[\ t]|$))?
        (?P<time>.*?)\ ?(?P<zone>z|utc|(?<=:\d\d)[+-]\d\d:?\d\d)?""",
    re.VERBOSE | re.IGNORECASE,
)
# Without spaces, a dash after a date and a time begins a UTC offset.
_SPAN = re.compile(r"(.*:.*?)(?: - | ?– ?| to )(.+)|(\d\d?:\d\d)-(\d\d?:\d\d)")
_DATE_ORDERS = [
    order.replace("Y", year)
    for order in ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
    for year in "Yy"
]


class Timeline(NamedTuple):
    starts: tuple[int, ...]  # in minutes since the first day's midnight
    step_minutes: int
    first_day: date | None
    utc_offsets: tuple[str, ...]  # of each step, where they differ


class _Stamp(NamedTuple):
    day: str
    minutes: int
    zone: str
    lasts: int | None = None  # minutes, where the time is a span such as 00:00 - 00:15


def read_timeline(table: Table) -> Timeline:
    rows = table.rows
    if not rows:
        raise InputError(f"{table.place}: has no rows. It needs one for each time step.")
    stamps = [_step_stamp(row) for row in rows]
    for row, stamp in zip(rows, stamps, strict=True):
        if bool(stamp.zone) != bool(stamps[0].zone):
            raise row.error("some times have a UTC offset and others have none. Give it in every row.")
        if bool(stamp.day) != bool(stamps[0].day) and not stamp.day.startswith("day"):
            raise row.error("some times have a day and others have none. Give it in every row.")
    days, first_day = _days(rows, [stamp.day for stamp in stamps])
    starts = tuple(days[stamp.day] * DAY + stamp.minutes for stamp in stamps)
    elapsed = [start - _offset_minutes(stamp.zone) for start, stamp in zip(starts, stamps, strict=True)]
    step = elapsed[1] - elapsed[0] if len(rows) > 1 else stamps[0].lasts or min(60, DAY - starts[0])
    clocks = pairwise(clock(start % DAY) for start in starts)
    for row, (before, start), (then, now) in zip(rows[1:], pairwise(elapsed), clocks, strict=True):
        shift = start - before - step
        if abs(shift) == 60 and now[:2] in ("00", "01", "02", "03", "04") and not stamps[0].zone:
            raise row.error(
                f"uneven time steps: {now} follows {then}. If the clocks change here, give every time its "
                "UTC offset, as in 2026-03-29T03:00+02:00."
            )
        if start <= before:
            raise row.error(
                f"time {now} does not come after {then}. List the steps in order. Over several days, "
                "write each as '2026-03-02 00:15' or 'day 2 00:15'."
            )
        if start - before != step:
            raise row.error(
                f"uneven time steps: {now} comes {start - before} minutes after {then}, "
                f"but the first step lasts {step}."
            )
        if step >= DAY:
            raise row.error("time is a day or more after the row before. Steps must be shorter than a day.")
    for row, stamp in zip(rows, stamps, strict=True):
        if stamp.lasts not in (None, step):
            raise row.error(f"time spans {stamp.lasts} minutes, but a step starts every {step}.")
    ends_at_midnight = len(rows) > 1 and starts[-1] % DAY == 0 and not stamps[-1].lasts
    if ends_at_midnight and (starts[0] == step or not stamps[0].day):
        raise rows[-1].error("these times look like the ends of steps. Give each step's start, from 00:00.")
    zones = tuple(_offset_words(_offset_minutes(stamp.zone)) for stamp in stamps)
    if abs(max(map(_offset_minutes, zones)) - min(map(_offset_minutes, zones))) > 120:
        raise rows[-1].error(
            "the UTC offsets differ by more than clocks change. Give local times throughout."
        )
    return Timeline(starts, step, first_day, zones if len({*zones}) > 1 else ())


def _offset_minutes(zone: str) -> int:
    digits = re.sub(r"\D", "", zone) or "0000"
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if zone.startswith("-") else 1)


def _offset_words(minutes: int) -> str:
    return ("-" if minutes < 0 else "+") + clock(abs(minutes))


def _step_stamp(row: Row) -> _Stamp:
    text = row.text("time")[:100]
    span = _SPAN.fullmatch(text)
    start, *end = (_stamp(row, part) for part in (span.groups() if span else [text]) if part)
    if start.minutes == DAY:
        raise row.error("time is the start of a step, so the day's last cannot be 24:00. Begin at 00:00.")
    return start._replace(lasts=(end[0].minutes - start.minutes) % DAY) if end else start


def _stamp(row: Row, text: str) -> _Stamp:
    match = _STAMP.fullmatch(text)
    assert match  # its `time` takes anything
    try:
        minutes = parse_clock(match["time"]) if match["time"] or not match["day"] else 0
    except ValueError as error:
        raise row.error(f"time {error}.") from None
    day = match["day"] or (row.text("date").removesuffix(" 00:00") if row.has("date") else "")
    return _Stamp(" ".join(re.findall(r"\d+|[^\W\d]+", day.lower())), minutes, match["zone"] or "")


def _days(rows: list[Row], texts: list[str]) -> tuple[dict[str, int], date | None]:
    """How long after the first each day comes. 01/02 and 02/02 are read so that they follow each other."""
    distinct = list(dict.fromkeys(texts))
    if all(re.fullmatch(r"(day )?\d{0,4}", text) for text in distinct):
        numbers = [int(text.removeprefix("day ") or 1) for text in distinct]
        return {text: number - numbers[0] for text, number in zip(distinct, numbers, strict=True)}, None
    readings: set[tuple[date, ...]] = set()
    for order in _DATE_ORDERS:
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(text, order).date() for text in distinct))
    if not readings and len(distinct) == 1:
        return {distinct[0]: 0}, None
    if not readings:
        second = rows[texts.index(distinct[1])]
        raise second.error("the dates are not all in one known form. Write them as 2026-03-02.")
    offsets = {days: [(day - days[0]).days for day in days] for days in sorted(readings)}
    closest = min(offsets.values(), key=lambda gaps: sum(map(abs, gaps)))
    firsts = [days[0] for days, gaps in offsets.items() if gaps == closest]
    return dict(zip(distinct, closest, strict=True)), firsts[0] if len(firsts) == 1 else None
