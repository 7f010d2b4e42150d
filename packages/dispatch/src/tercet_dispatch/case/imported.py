"""What the MATPOWER and pandapower readers share: they gather buses and lines, and end with a draft."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tercet_core.errors import validated
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import FORMAT, Draft, Settings
from tercet_dispatch.case.feeder import Line
from tercet_dispatch.case.table import Table
from tercet_dispatch.case.topology import in_parallel, turned

USUAL_BAND = (0.9, 1.1)
NOT_LINEAR = "the cost of {} is not linear, so it gets no cost_per_kwh. Give it one before you minimise cost."


@dataclass
class Bus:
    position: str  # in the file
    kv: float
    load_kva: complex = 0
    shunt_kva: complex = 0
    source_voltage: float | None = None
    band: tuple[float | None, float | None] = (None, None)
    note: str | None = None


@dataclass(frozen=True)
class Branch:
    position: str
    line: Line
    closed: bool = True
    note: str | None = None


@dataclass
class Import:
    path: Path
    buses: dict[str, Bus] = field(default_factory=dict)
    branches: list[Branch] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)
    shifts: dict[tuple[str, str], tuple[str, float]] = field(default_factory=dict)  # position and degrees

    def table(self, name: str) -> Table:
        return self.tables.setdefault(name, Table(str(self.path)))

    def finished(self, draft: Draft) -> Draft:
        """The draft, with all that there is to say about the file."""
        notices = list(self.notices)
        if left_out := "; ".join(f"{what}: {count}" for what, count in self.left_out.items() if count):
            notices.append(f"left out, with no effect on the power flow: {left_out}.")
        return replace(draft, notices=[f"{self.path}: {notice}" for notice in notices])

    def kv(self, bus: str) -> float:
        return self.buses[bus].kv

    def leave_out_shift(self, row: Row, near: str, far: str, degrees: float) -> None:
        """A closed branch's phase shift changes no flow in a tree, unless one in parallel has another."""
        self.shifts.setdefault((far, near), (row.position, -degrees))
        position, other = self.shifts.setdefault((near, far), (row.position, degrees))
        if near != far and abs(math.remainder(degrees - other, 360)) > 1e-6:
            raise row.error(
                f"closes a loop ({near}-{far}) with {position}, whose phase shift differs. "
                "Give both the same shift, or take one out of service."
            )
        self.left_out["phase shifts"] += bool(degrees)

    def draft(self, name: str, **settings: Any) -> Draft:
        """Call it once the buses and branches are in. It shares `tables`, so devices may follow."""
        sources = {name: bus.source_voltage for name, bus in self.buses.items() if bus.source_voltage}
        slack, base_kv = next(iter(sources)), Counter(map(self.kv, self.buses)).most_common(1)[0][0]
        self._add_buses(slack, base_kv)
        self._add_lines()
        settings |= {"format": FORMAT, "name": name, "base_kv": base_kv, **self._band([*sources.values()])}
        settings |= {"slack_bus": slack, "slack_voltage": sources[slack]}
        place = str(self.path)
        return Draft(self.path, validated(Settings, settings, place), place, self.tables)

    def _add_buses(self, slack: str, base_kv: float) -> None:
        for name, bus in self.buses.items():
            self.table("buses").add(
                bus.position,
                bus=name,
                p_kw=bus.load_kva.real,
                q_kvar=bus.load_kva.imag,
                base_kv=None if bus.kv == base_kv else bus.kv,
                source_voltage=None if name == slack else bus.source_voltage,
                shunt_kw=bus.shunt_kva.real or None,
                shunt_kvar=bus.shunt_kva.imag or None,
                note=bus.note,
            )

    def _add_lines(self) -> None:
        between: dict[frozenset[str] | int, list[Branch]] = defaultdict(list)
        for index, branch in enumerate(self.branches):
            ends = frozenset((branch.line.from_bus, branch.line.to_bus))
            between[ends if branch.closed else index].append(branch)
        table = self.table("lines")
        for branch in (one for group in between.values() for one in self._merged(group)):
            line = branch.line
            transforms = line.ratio != 1 or self.kv(line.from_bus) != self.kv(line.to_bus)
            table.add(
                branch.position,
                from_bus=line.from_bus,
                to_bus=line.to_bus,
                r_ohm=line.r_ohm,
                x_ohm=line.x_ohm,
                closed=float(branch.closed),
                max_a=line.max_a,
                b_us=line.b_us or None,
                g_us=line.g_us or None,
                tap_ratio=line.ratio if transforms else None,
                note=branch.note,
            )

    def _merged(self, group: list[Branch]) -> list[Branch]:
        """Lines in parallel act as one. With different ratios they stay a loop, which is refused later."""
        first = group[0]
        lines = [b.line if b.line.to_bus == first.line.to_bus else turned(b.line, self.kv) for b in group]
        if len(group) == 1 or not all(math.isclose(line.ratio, first.line.ratio) for line in lines):
            return group
        try:
            return [Branch(first.position, in_parallel(lines), note=f"{len(group)} in parallel")]
        except ZeroDivisionError:  # their admittances cancel
            return group

    def _band(self, sources: Sequence[float]) -> dict[str, float]:
        """A case has one band, which holds at its sources too. Files often pin a bus with min = max."""
        bands = [
            bus.band for bus in self.buses.values() if bus.band[0] != bus.band[1] and not bus.source_voltage
        ]
        floors = {low for low, _ in bands if low is not None and 0.5 <= low <= 1.5}
        ceilings = {high for _, high in bands if high is not None and 0.5 <= high <= 1.5}
        given = max(floors, default=USUAL_BAND[0]), min(ceilings, default=USUAL_BAND[1])
        low, high = min(given[0], *sources), max(given[1], *sources)
        if (low, high) != given:
            why = "so that it holds the source's voltage"
        elif len(floors) > 1 or len(ceilings) > 1:
            why = "the tightest limits of any bus"
        else:
            why = "" if floors and ceilings else "where the file gives no limits"
        if why:
            self.notices.append(f"the voltage band is set to {low:g} to {high:g} p.u., {why}.")
        return {"voltage_min": low, "voltage_max": high}
