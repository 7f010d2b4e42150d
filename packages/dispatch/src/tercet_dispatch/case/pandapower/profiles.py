"""`net.profiles`, in which SimBench keeps a year: any one day of it, as a case's profiles."""

import datetime
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.layout import STARTER, column_name
from tercet_dispatch.case.pandapower.frames import Frames, cell
from tercet_dispatch.case.starter import made_up
from tercet_dispatch.case.table import Table

_SOURCES = {
    "load": ("load",),
    "sgen": ("renewables", "powerplants"),
    "gen": ("powerplants", "renewables"),
    "storage": ("storage",),
}
_WINTER, _SUMMER = "+01:00", "+02:00"  # SimBench's clocks are Germany's


@dataclass
class Calendar:
    frames: Frames
    followed: dict[str, tuple[str, str]] = field(default_factory=dict)  # table and heading, by column

    def column(self, table: str, element: Row, suffix: str = "") -> str | None:
        """The column of the case's profiles for this element, if the network gives it one."""
        profiles = self.frames.profiles
        if table not in _SOURCES or not element.has("profile") or not any(map(len, profiles.values())):
            return None
        heading = element.text("profile") + suffix
        for source in _SOURCES[table]:
            if source in profiles and [*profiles[source].columns].count(heading) == 1:
                column = column_name(f"{source} {heading}")
                if self.followed.setdefault(column, (source, heading)) != (source, heading):
                    raise element.error(f"the profile {heading} is named almost like another. Rename one.")
                return column
        raise element.error(
            f"the profile {heading} is not one column of net.profiles. Mend that, or clear it."
        )

    def day(self, draft: Draft, day: datetime.date | None) -> Table:
        """A load without a profile keeps its power, as in SimBench's own time series."""
        path, dates = self.frames.path, self._times.astype("datetime64[D]")
        why = "" if day or dates.min() == dates.max() else ", the day of their highest load (--date chooses)"
        day = day or dates[self._load_kw(draft).argmax()].item()
        if not (steps := np.flatnonzero(dates == np.datetime64(day))).size:
            raise InputError(f"{path}: its profiles run from {dates.min()} to {dates.max()}, without {day}.")
        invented = [name for name in ("price", "pv", "wind") if name not in draft.prices]
        table = Table(f"{path}, profiles", headings=draft.price_heading)
        table.notices.append(f"{path}: loads and units follow its own profiles for {day}{why}.")
        own = {column: self._values(column, steps) for column in self.followed}
        for n, (time, label) in enumerate(zip(self._times[steps], _labels(self._times[steps]), strict=True)):
            shares = {name: made_up(name, time.item().hour) for name in invented} | draft.prices
            shares |= {column: float(values[n]) for column, values in own.items()}
            table.add(label, time=label, load=1.0, **shares, note=f"{STARTER}: made-up {', '.join(invented)}")
        return table

    def _load_kw(self, draft: Draft) -> Any:
        steps, nominal_kw = np.arange(len(self._times)), dict.fromkeys(self.followed, 0.0)
        for row in (row for row in draft.rows("loads") if row.has("profile")):
            nominal_kw[row.text("profile")] += row.value("p_kw")
        return sum((kw * self._values(c, steps) for c, kw in nominal_kw.items() if kw), 0.0 * steps)

    def _values(self, column: str, steps: Any) -> Any:
        import pandas

        source, heading = self.followed[column]
        given = self.frames.profiles[source][heading].iloc[steps]
        values = pandas.to_numeric(given, errors="coerce").to_numpy(float)
        for step in np.flatnonzero(~np.isfinite(values))[:1]:
            place = f"profiles, {source} at {self._times[steps[step]]}"
            raise InputError(
                f"{self.frames.path}, {place}: {heading} is {cell(given.iloc[step])!r:.40}, not a number."
            )
        return values

    @cached_property
    def _times(self) -> Any:
        first, *others = dict.fromkeys(source for source, _ in self.followed.values())
        times = self._times_of(first)
        for source in others:
            if not np.array_equal(self._times_of(source), times):
                raise InputError(
                    f"{self.frames.path}, profiles, {source}: its times differ from those of {first}."
                )
        return times

    def _times_of(self, source: str) -> Any:
        """As SimBench writes them, in ISO 8601, or as dates, which a file holds in milliseconds."""
        import pandas

        frame = self.frames.profiles[source]
        given = pandas.Series(frame["time"].to_numpy() if "time" in frame else frame.index).infer_objects()
        if given.dtype.kind in "if":
            times = pandas.to_datetime(given.where(given.between(1e11, 9e12)), unit="ms")
        else:
            text = given.astype(str).str.replace(r"^(\d\d)\.(\d\d)\.(\d{4})", r"\3-\2-\1", regex=True)
            local = text.str.replace(r"(?<=:\d\d)(Z|[+-]\d\d:?\d\d)$", "", regex=True)
            times = pandas.to_datetime(local, format="ISO8601", errors="coerce")
        if times.empty or times.isna().any():
            found = f"{given[times.isna()].iloc[0]!r:.40} is no time" if len(times) else "has no rows"
            raise InputError(
                f"{self.frames.path}, profiles, {source}: {found}. Give time as 31.05.2016 17:30."
            )
        return times.to_numpy().astype("datetime64[m]")


def _labels(times: Any) -> list[str]:
    """Where an hour is skipped or comes twice at night, the clocks change, and times get their offsets."""
    labels, gaps = [str(time) for time in times], np.diff(times).astype(int)
    shifts = gaps - (np.median(gaps) if len(gaps) > 2 else gaps)
    if np.count_nonzero(shifts) != 1 or abs(shifts).max() != 60:
        return labels
    if times[after := abs(shifts).argmax() + 1].item().hour > 4:
        return labels
    before, later = (_WINTER, _SUMMER) if shifts.max() > 0 else (_SUMMER, _WINTER)
    return [label + (before if n < after else later) for n, label in enumerate(labels)]
