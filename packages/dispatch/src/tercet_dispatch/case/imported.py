"""What the MATPOWER and pandapower readers share: they gather buses and lines, and end with a draft."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tercet_core.errors import validated
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.costs import Cost
from tercet_dispatch.case.draft import FORMAT, Draft, Settings
from tercet_dispatch.case.feeder import IMPORT_LIMITS, Line
from tercet_dispatch.case.table import Table
from tercet_dispatch.case.topology import in_parallel, turned

USUAL_BAND = (0.9, 1.1)
WIDEST_BAND = (0.5, 1.5)
NO_LIMIT_MW = 1e6  # files write such a figure, or a larger one, for none

LineKey = str | frozenset[str]  # a line's label, or else its ends


@dataclass
class Bus:
    position: str  # in the file
    kv: float
    load_kva: complex = 0
    shunt_kva: complex = 0
    band: tuple[float | None, float | None] = (None, None)
    xy: tuple[float | None, float | None] = (None, None)
    note: str | None = None


@dataclass(frozen=True)
class Source:
    row: Row
    bus: str
    voltage: float
    angle_deg: float
    limits_mw: tuple[float | None, ...]  # in the order of `IMPORT_LIMITS`
    cost: Cost | None

    @property
    def limits(self) -> dict[str, float]:
        given = zip(IMPORT_LIMITS, self.limits_mw, strict=True)
        return {key: 1000 * mw for key, mw in given if mw is not None and abs(mw) < NO_LIMIT_MW}


@dataclass(frozen=True)
class Branch:
    position: str
    name: str
    line: Line
    closed: bool = True
    note: str | None = None


@dataclass
class Import:
    path: Path
    buses: dict[str, Bus] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    fixed_cost_per_h: float = 0.0
    left_out: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)
    members: dict[LineKey, list[str]] = field(
        default_factory=dict
    )  # the branches in each of the draft's lines

    def table(self, name: str) -> Table:
        return self.tables.setdefault(name, Table(str(self.path)))

    def kv(self, bus: str) -> float:
        return self.buses[bus].kv

    def draft(self, name: str, **settings: Any) -> Draft:
        """Call it once, when all else is in."""
        slack, base_kv = self.sources[0], Counter(map(self.kv, self.buses)).most_common(1)[0][0]
        (low, high), bands = self._bands()
        self._add_buses(base_kv, (low, high), bands)
        self._add_lines()
        cost = self._cost_of_import()
        fixed = self.fixed_cost_per_h + sum(source.cost.per_h for source in self.sources if source.cost)
        settings |= {
            "format": FORMAT,
            "name": name,
            "base_kv": base_kv,
            "voltage_min": low,
            "voltage_max": high,
        }
        settings |= {
            "slack_bus": slack.bus,
            "slack_voltage": slack.voltage,
            "fixed_cost_per_h": fixed or None,
        }
        settings |= self._limits_of_import() | (cost.surcharges if cost else {})
        if left_out := "; ".join(f"{what}: {count}" for what, count in self.left_out.items() if count):
            self.notices.append(f"left out, with no effect on the plan: {left_out}.")
        return Draft(
            self.path,
            validated(Settings, settings, place := str(self.path)),
            place,
            self.tables,
            notices=[f"{self.path}: {notice}" for notice in self.notices],
            prices=cost.prices if cost else {},
        )

    def _add_buses(
        self, base_kv: float, usual: tuple[float, float], bands: dict[str, tuple[float, float]]
    ) -> None:
        slack, sources = self.sources[0], {source.bus: source for source in self.sources}
        for name, bus in self.buses.items():
            source, (low, high) = sources.get(name), bands[name]
            self.table("buses").add(
                bus.position,
                bus=name,
                p_kw=bus.load_kva.real,
                q_kvar=bus.load_kva.imag,
                base_kv=None if bus.kv == base_kv else bus.kv,
                source_voltage=source.voltage if source and name != slack.bus else None,
                source_angle_deg=source.angle_deg or None if source else None,
                shunt_kw=bus.shunt_kva.real or None,
                shunt_kvar=bus.shunt_kva.imag or None,
                voltage_min=None if low == usual[0] else low,
                voltage_max=None if high == usual[1] else high,
                x=bus.xy[0],
                y=bus.xy[1],
                note=bus.note,
            )

    def _bands(self) -> tuple[tuple[float, float], dict[str, tuple[float, float]]]:
        """The commonest band, and that of each bus. A source's voltage is given, so its band holds that."""
        held = {source.bus: source.voltage for source in self.sources}
        default = min(USUAL_BAND[0], *held.values()), max(USUAL_BAND[1], *held.values())
        with_unit = (
            {row.name("bus") for row in self.tables["devices"].rows} if "devices" in self.tables else ()
        )
        bands, lacking = {}, 0
        for name, bus in self.buses.items():
            if name not in held:
                # Files without limits often write min = max, which only a generator could keep.
                given = bus.band if bus.band[0] != bus.band[1] or name in with_unit else (None, None)
                low, high = (v if v and WIDEST_BAND[0] <= v <= WIDEST_BAND[1] else None for v in given)
                bands[name], lacking = (
                    (low or default[0], high or default[1]),
                    lacking + (not low or not high),
                )
        if lacking:
            where = "where the file gives no limits"
            self.notices.append(f"the voltage band is set to {default[0]:g} to {default[1]:g} p.u., {where}.")
        counted = Counter(band for band in bands.values() if band != WIDEST_BAND)
        low, high = max(counted, key=counted.__getitem__, default=default)
        return (low, high), bands | {bus: (min(low, v), max(high, v)) for bus, v in held.items()}

    def _add_lines(self) -> None:
        for group in self._in_parallel():
            (first, *others), line = group, self._merged(group)
            self.members[first.name] = names = [branch.name for branch in group]
            self.members.setdefault(line.ends, names)
            transforms = line.ratio != 1 or self.kv(line.from_bus) != self.kv(line.to_bus)
            self.table("lines").add(
                first.position,
                from_bus=line.from_bus,
                to_bus=line.to_bus,
                r_ohm=line.r_ohm,
                x_ohm=line.x_ohm,
                closed=float(first.closed),
                max_a=line.max_a,
                b_us=line.b_us or None,
                g_us=line.g_us or None,
                tap_ratio=line.ratio if transforms or min(line.r_ohm, line.g_us) < 0 else None,
                shift_deg=math.remainder(line.shift_deg, 360) or None,
                switchable=None if line.switchable else 0.0,
                open_at=line.open_at,
                name=first.name,
                note=f"{', '.join(names)} in parallel" if others else first.note,
            )

    def _in_parallel(self) -> list[list[Branch]]:
        """Closed branches with the same ends, ratio and shift act as one, which keeps a tree a tree."""
        groups: dict[object, list[Branch]] = defaultdict(list)
        for branch in sorted(self.branches, key=lambda branch: not branch.closed):
            line = branch.line if branch.line.from_bus < branch.line.to_bus else turned(branch.line, self.kv)
            is_capacitive = line.x_ohm < 0  # its admittance could cancel another's
            alike = line.ends, round(line.ratio, 9), round(line.shift_deg % 360, 9), is_capacitive
            groups[alike if branch.closed else branch.name].append(branch)
        return [*groups.values()]

    def _merged(self, group: list[Branch]) -> Line:
        first = group[0].line
        lines = [b.line if b.line.to_bus == first.to_bus else turned(b.line, self.kv) for b in group]
        return in_parallel(lines) if len(lines) > 1 else first

    def _cost_of_import(self) -> Cost | None:
        first, *others = self.sources
        for source in others:
            if source.cost != first.cost or (source.cost and (source.cost.tiers or source.cost.per_kw2h)):
                raise source.row.error(
                    f"all sources import at one price, so this one and {first.row.position} need the same "
                    "linear cost, or none."
                )
        return first.cost

    def _limits_of_import(self) -> dict[str, float]:
        """A case limits what its sources give together, so with several, no single one's limit may matter."""
        if len(self.sources) > 1 and any(source.limits for source in self.sources):
            reach = self._reach()
            for source in self.sources:
                for key, limit in source.limits.items():
                    if limit < reach[key] if "max" in key else limit > reach[key]:
                        raise source.row.error(
                            f"its limit of {limit / 1000:g} {'MW' if key.endswith('kw') else 'Mvar'} could "
                            "bind, and Tercet limits only what all sources give together. Remove it, and "
                            "rate the line that leaves this source."
                        )
            self.notices.append("the power limits of the sources hold for their sum.")
        shared = [key for key in IMPORT_LIMITS if all(key in source.limits for source in self.sources)]
        return {key: sum(source.limits[key] for source in self.sources) for key in shared}

    def _reach(self) -> dict[str, float]:
        """The least and most that the file's own loads and units could ask of one source, less losses."""
        rows = {name: self.tables[name].rows if name in self.tables else [] for name in ("loads", "devices")}
        drawn = [kva for bus in self.buses.values() for kva in (bus.load_kva, bus.shunt_kva)]
        drawn += [complex(row.value("p_kw"), row.value("q_kvar")) for row in rows["loads"]]
        for row in rows["devices"]:
            kvar = max(abs(row.optional(column) or 0) for column in ("q_min_kvar", "q_max_kvar", "q_kvar"))
            kw = row.value("p_max_kw")
            drawn += [complex(-kw, -kvar), complex(kw * (row.text("type") == "bess"), kvar)]
        kws, kvars = [kva.real for kva in drawn], [kva.imag for kva in drawn]
        ends = (sum(end(x, 0) for x in part) for part in (kws, kvars) for end in (min, max))
        return dict(zip(IMPORT_LIMITS, ends, strict=True))
