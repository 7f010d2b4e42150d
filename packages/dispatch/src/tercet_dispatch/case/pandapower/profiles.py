"""The first day of the profiles that a SimBench network carries."""

from dataclasses import dataclass, field

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.imported import Import
from tercet_dispatch.case.layout import STARTER, column_name
from tercet_dispatch.case.pandapower.frames import Frames
from tercet_dispatch.case.starter import made_up
from tercet_dispatch.case.table import Table
from tercet_dispatch.case.timeline import read_timeline

_SOURCES = {
    "load": ("load",),
    "sgen": ("renewables", "powerplants"),
    "gen": ("powerplants", "renewables"),
    "storage": ("storage",),
}


@dataclass
class OwnDay:
    net: Frames
    followed: dict[str, tuple[str, str]] = field(default_factory=dict)  # table and heading, by column

    def column(self, table: str, element: Row, suffix: str = "") -> str | None:
        """The column of the case's profiles for this element, if the network gives it one."""
        if not any(self.net.profiles.values()) or not element.has("profile"):
            return None
        heading = element.text("profile") + suffix
        for source in _SOURCES[table]:
            if (rows := self.net.profiles.get(source)) and heading in rows[0].cells:
                column = column_name(f"{source} {heading}")
                if self.followed.setdefault(column, (source, heading)) != (source, heading):
                    raise element.error(f"the profile {heading} is named almost like another. Rename one.")
                return column
        raise element.error(f"the profile {heading} is not in net.profiles. Add it, or clear the name.")

    def add_to(self, case: Import) -> None:
        """A load without a profile keeps its power, as in SimBench's own time series."""
        if not self.followed:
            return
        days = [self.net.profiles[source] for source in dict.fromkeys(s for s, _ in self.followed.values())]
        times = [row.text("time") for row in days[0]]
        for day in days:
            if [row.text("time") for row in day] != times:
                raise day[0].error(f"its times differ from those of {days[0][0].position}. Make them agree.")
        starts = read_timeline(Table(str(case.path), days[0])).starts
        for step, (row, start) in enumerate(zip(days[0], starts, strict=True)):
            case.table("profiles").add(
                row.position,
                time=times[step],
                load=1.0,
                **{name: made_up(name, start // 60) for name in ("pv", "wind", "price")},
                **{c: self.net.profiles[s][step].value(heading) for c, (s, heading) in self.followed.items()},
                note=f"{STARTER}: made-up pv, wind and price",
            )
        case.notices.append(
            f"loads and units follow the first day of the network's own profiles, from {times[0]}. "
            "Only the price, and the weather for a unit without a profile, are made up."
        )
