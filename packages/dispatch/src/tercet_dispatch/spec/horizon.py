"""The steps that a spec plans, and which of them a window holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tercet_dispatch.arrays import Flags, Indices
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, parse_clock, steps_in
from tercet_dispatch.spec.schema import Spec, Timed

MAX_BUS_STEPS = 1_000_000
MAX_NODE_STEPS = 2_500_000  # on an unbalanced network, whose nodes are no variables
WHOLE_DAY = ("00:00", "24:00")


class Span(NamedTuple):
    """One opening of a window."""

    steps: Indices  # in the order in which the window meets them
    share: float  # of its length that the plan holds
    ends: bool  # whether the plan holds its end


@dataclass(frozen=True, eq=False)
class Horizon:
    case: Case
    planned: slice  # which of the case's steps

    @property
    def hours(self) -> float:
        """The length of a step."""
        return self.case.step_minutes / 60

    @property
    def steps(self) -> int:
        return len(self.starts)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        return self.case.starts[self.planned]

    @cached_property
    def times(self) -> tuple[str, ...]:
        return self.case.times[self.planned]

    @cached_property
    def ends(self) -> tuple[str, ...]:
        """When each step ends."""
        return self.case.ends[self.planned]

    @cached_property
    def day(self) -> Indices:
        """Of each step, counted from 1 as the case counts them."""
        return np.array([start // DAY + 1 for start in self.starts])

    def during(self, timed: Timed) -> Flags:
        held = np.zeros(self.steps, dtype=bool)
        for span in self.spans(timed.window, timed.days):
            held[span.steps] = True
        return held

    def spans(self, window: tuple[str, str] | None, days: tuple[int, int] | None = None) -> list[Span]:
        """A window that runs past midnight belongs to the day on which it opens.

        In a case of one day it wraps instead: that evening is followed by that morning.
        """
        begin, end = map(parse_clock, window or WHOLE_DAY)
        steps = np.array(steps_in(self.starts, window), dtype=np.int64)
        opened = (np.array(self.starts)[steps] - begin) // DAY
        if days:
            kept = (days[0] <= opened + 1) & (opened + 1 <= days[1])
            steps, opened = steps[kept], opened[kept]
        if not steps.size:
            return []
        if window is None:
            return [Span(steps, 1.0, True)]
        if self.case.days == 1:
            share = steps.size / len(steps_in(self.case.starts, window))
            return [Span(steps[np.argsort(-opened, kind="stable")], share, True)]
        first, last, length = (
            self.starts[0],
            self.starts[-1] + self.case.step_minutes,
            (end - begin) % DAY or DAY,
        )
        openings = {int(day) * DAY + begin: steps[opened == day] for day in np.unique(opened)}
        return [
            Span(held, (min(at + length, last) - max(at, first)) / length, at + length <= last)
            for at, held in openings.items()
        ]

    def require_steps(self, timed: Timed, place: str) -> None:
        _require_day(self.case, timed.days[1] if timed.days else 1, f"{place}.days")
        if not self.spans(timed.window, timed.days):
            raise ValueError(
                f"{place}.{'days' if timed.days else 'window'}: {_no_step(self.case, self.times)}"
            )


def horizon(case: Case, spec: Spec) -> Horizon:
    if spec.days:
        _require_day(case, spec.days[1], "days")
        begin, end = map(parse_clock, spec.window or WHOLE_DAY)
        begin, end = begin + (spec.days[0] - 1) * DAY, end + (spec.days[1] - 1) * DAY
        steps = tuple(step for step, start in enumerate(case.starts) if begin <= start < end)
    else:
        steps = steps_in(case.starts, spec.window)
    if not steps:
        raise ValueError(f"window: {_no_step(case, case.times)}")
    if steps[-1] - steps[0] >= len(steps) and case.starts[steps[0]] // DAY != case.starts[steps[-1]] // DAY:
        raise ValueError(
            f"window: {case.name} covers {case.days} days, so say which to plan: "
            '"on day 2" in a request, or "days": [2, 2] in a spec.'
        )
    if len(steps) * len(case.buses) > (most := MAX_NODE_STEPS if case.phased else MAX_BUS_STEPS):
        raise ValueError(
            f"{len(case.buses):,} buses over {len(steps):,} steps is past the limit of {most:,} "
            "for buses × steps. Plan fewer days or a shorter window, or use longer steps."
        )
    return Horizon(case, slice(steps[0], steps[-1] + 1))


def _require_day(case: Case, day: int, place: str) -> None:
    if day > case.days:
        raise ValueError(f"{place}: {case.name} has no day {day}. Its last is day {case.days}.")


def _no_step(case: Case, times: tuple[str, ...]) -> str:
    return f"holds no step. Steps start every {case.step_minutes} minutes, from {times[0]} to {times[-1]}."
