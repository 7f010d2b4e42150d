"""The buses of a draft, and what joins them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case.branches import read_line, read_transformer
from tercet_dispatch.case.cells import Row, by_name
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.feeder import Line
from tercet_dispatch.case.topology import in_order, in_parallel, open_ended_kva


@dataclass(frozen=True)
class Network:
    """Each part is read, and so checked, on first use. The importers need some before the rest exists."""

    draft: Draft

    @cached_property
    def buses(self) -> dict[str, Row]:
        draft, slack = self.draft, self.draft.settings.slack_bus
        if slack not in (buses := by_name(draft.rows("buses"), "bus")):
            raise InputError(
                f"{draft.settings_place}: slack_bus {slack!r} is not in {draft.title('buses')}. "
                + suggest(slack, buses)
            )
        return buses

    def bus(self, row: Row, column: str = "bus") -> str:
        if (bus := row.name(column)) not in self.buses:
            raise row.error(
                f"unknown bus {bus!r} in {column}: it is not in {self.draft.title('buses')}. "
                + suggest(bus, self.buses)
            )
        written = row.text(column)
        is_grouped = re.fullmatch(r"\d{1,3}[.,]000", written) and written != self.buses[bus].text("bus")
        if is_grouped and f"{bus}000" in self.buses:
            raise row.error(
                f"{column} is {written}, which could be bus {bus} or {bus}000. Write one of those."
            )
        return bus

    @cached_property
    def kv(self) -> dict[str, float]:
        usual = self.draft.settings.base_kv
        return {bus: row.optional("base_kv", 0.01, 1200) or usual for bus, row in self.buses.items()}

    @cached_property
    def other_sources(self) -> dict[str, float]:
        slack, voltage = self.draft.settings.slack_bus, self.draft.settings.slack_voltage
        sources = {
            bus: v for bus, row in self.buses.items() if (v := row.optional("source_voltage", 0.5, 1.5))
        }
        if total := next((bus for bus in sources if bus.lower().rstrip("s:") in ("total", "sum")), None):
            raise self.buses[total].error("this looks like a row of totals, not a source. Delete it.")
        if sources.pop(slack, voltage) != voltage:
            raise self.buses[slack].error(
                f"source_voltage is not slack_voltage, {voltage:g}. Leave it empty."
            )
        return sources

    @cached_property
    def shunt_kva(self) -> dict[str, complex]:
        ties = open_ended_kva(self.open_lines, self.kv.__getitem__)
        own = {
            bus: complex(row.optional("shunt_kw") or 0, row.optional("shunt_kvar") or 0)
            for bus, row in self.buses.items()
        }
        return {bus: drawn for bus, kva in own.items() if (drawn := kva + ties.get(bus, 0))}

    @cached_property
    def bus_band(self) -> dict[str, dict[str, float]]:
        bands = {}
        for bus, row in self.buses.items():
            if own := {c: row.value(c, 0.5, 1.5) for c in ("voltage_min", "voltage_max") if row.has(c)}:
                low, high = (
                    own.get(c, getattr(self.draft.settings, c)) for c in ("voltage_min", "voltage_max")
                )
                if low > high:
                    raise row.error(f"voltage_min {low:g} is above voltage_max {high:g}.")
                bands[bus] = own
        return bands

    @cached_property
    def open_lines(self) -> tuple[Line, ...]:
        """Those that a spec may close. One between two levels needs its ratio."""
        rows = (*self._transformer_rows, *self._line_rows)
        between = Counter(line.ends for _, line in rows)
        return tuple(
            replace(line, label=row.name("name")) if between[line.ends] > 1 and row.has("name") else line
            for row, line in rows
            if not row.is_set("closed")
            and (self.kv[line.from_bus] == self.kv[line.to_bus] or row.has("tap_ratio") or row.has("s_kva"))
        )

    @cached_property
    def _line_rows(self) -> list[tuple[Row, Line]]:
        rows = self.draft.rows("lines")
        return [
            (row, read_line(row, self.bus(row, "from_bus"), self.bus(row, "to_bus"), self.kv)) for row in rows
        ]

    @cached_property
    def _transformer_rows(self) -> list[tuple[Row, Line]]:
        rows = self.draft.rows("transformers")
        return [
            (row, read_transformer(row, self.bus(row, "hv_bus"), self.bus(row, "lv_bus"), self.kv))
            for row in rows
        ]

    @property
    def lines(self) -> tuple[Line, ...]:
        return self._ordered[0]

    @property
    def loops(self) -> int:
        return self._ordered[1]

    @property
    def tree(self) -> tuple[Line, ...]:
        return self.lines[: len(self.lines) - self.loops]

    def nominal_loads(self) -> list[tuple[str, complex]]:
        rows = (*self.draft.rows("buses"), *self.draft.rows("loads"))
        return [(self.bus(row), complex(row.value("p_kw"), row.value("q_kvar"))) for row in rows]

    def parts(self) -> dict[str, Any]:
        """The network's part of a case, but for its loads."""
        return {
            "buses": tuple(self.buses),
            "bus_kv": {bus: kv for bus, kv in self.kv.items() if kv != self.draft.settings.base_kv},
            "coordinates": self._by_bus("x", "y"),
            "source_angle_deg": {bus: angle for bus, (angle,) in self._by_bus("source_angle_deg").items()},
            **{
                key: getattr(self, key)
                for key in ("lines", "loops", "open_lines", "bus_band", "other_sources", "shunt_kva")
            },
        }

    def _by_bus(self, *columns: str) -> dict[str, tuple[float, ...]]:
        return {
            bus: tuple(map(row.value, columns))
            for bus, row in self.buses.items()
            if all(map(row.has, columns))
        }

    @cached_property
    def _ordered(self) -> tuple[tuple[Line, ...], int]:
        draft, lines = self.draft, [(row, line) for row, line in self._line_rows if row.is_set("closed")]
        if not (closed := _told_apart([*self._transformers(), *lines])):
            raise InputError(
                f"{draft.tables['lines'].place}: has no closed line. A feeder needs at least one."
            )
        sources = draft.settings.slack_bus, *self.other_sources
        ordered, loops = in_order(closed, self.buses, *sources, kv=self.kv.__getitem__, to_join=draft.to_join)
        named: dict[str, Line] = {}
        for line in ordered:
            if (other := named.setdefault(line.name, line)) is not line:
                raise self.buses[line.to_bus].error(
                    f"the lines to bus {line.to_bus} and to bus {other.to_bus} would both be called "
                    f"{line.name}. Rename one of these buses."
                )
        return ordered, loops

    def _transformers(self) -> list[tuple[Row, Line]]:
        """Those in parallel act as one, if they have the same ratio and phase shift."""
        banks: dict[object, list[tuple[Row, Line]]] = defaultdict(list)
        for row, line in self._transformer_rows:
            if row.is_set("closed"):
                banks[line.name, round(line.ratio, 9), line.shift_deg % 360].append((row, line))
        return [(bank[0][0], in_parallel([line for _, line in bank])) for bank in banks.values()]


def _told_apart(lines: list[tuple[Row, Line]]) -> list[tuple[Row, Line]]:
    """A second line between two buses needs a name, so that a row copied twice is not taken for one."""
    first: dict[frozenset[str], Row] = {}
    apart = []
    for row, line in lines:
        other = first.setdefault(line.ends, row)
        if other is not row and (
            not row.has("name") or (other.has("name") and other.name("name") == row.name("name"))
        ):
            raise row.error(
                f"line {line.name} is already in {other.position}. If the two run in parallel, give "
                "this one a name of its own, under the heading name."
            )
        apart.append((row, line if other is row else replace(line, label=row.name("name"))))
    return apart
