"""The buses of a draft, and what joins them."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case.branches import read_line, read_transformer
from tercet_dispatch.case.cells import Row, by_name
from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.feeder import Line
from tercet_dispatch.case.topology import in_parallel, radial_order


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
        return {
            bus: drawn
            for bus, row in self.buses.items()
            if (drawn := complex(row.optional("shunt_kw") or 0, row.optional("shunt_kvar") or 0))
        }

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
        return tuple(
            line
            for row, line in (*self._transformer_rows, *self._line_rows)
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

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        draft, lines = self.draft, [(row, line) for row, line in self._line_rows if row.is_set("closed")]
        closed = [*self._transformers(), *lines]
        if not closed:
            raise InputError(
                f"{draft.tables['lines'].place}: has no closed line. A feeder needs at least one."
            )
        sources = draft.settings.slack_bus, *self.other_sources
        ordered = radial_order(
            closed, self.buses, *sources, kv=self.kv.__getitem__, to_open=draft.to_open, to_join=draft.to_join
        )
        named: dict[str, Line] = {}
        for line in ordered:
            if (other := named.setdefault(line.name, line)) is not line:
                raise self.buses[line.to_bus].error(
                    f"the lines to bus {line.to_bus} and to bus {other.to_bus} would both be called "
                    f"{line.name}. Rename one of these buses."
                )
        return ordered

    def _transformers(self) -> list[tuple[Row, Line]]:
        """Those in parallel act as one. With different ratios they would drive a current round their loop."""
        banks: dict[tuple[str, str], list[tuple[Row, Line]]] = defaultdict(list)
        for row, line in self._transformer_rows:
            ends = line.from_bus, line.to_bus
            if row.is_set("closed"):
                if banks[ends] and not math.isclose(line.ratio, banks[ends][0][1].ratio):
                    raise row.error(
                        f"this transformer closes a loop ({line.name}) with the one in "
                        f"{banks[ends][0][0].position}, whose ratio differs. Set both to the same tap."
                    )
                banks[ends].append((row, line))
        return [(bank[0][0], in_parallel([line for _, line in bank])) for bank in banks.values()]
