"""A case in memory. It was checked when it was loaded, so the rest of the package trusts it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from tercet_dispatch.arrays import Phasors, Series
from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.devices import Device
from tercet_dispatch.network import Circuit
from tercet_dispatch.network.loads import Curve
from tercet_dispatch.tiers import Tiers, read_tiers, rises

ControlType = Literal["tap", "capacitor"]
CONTROL_TYPES: tuple[ControlType, ...] = get_args(ControlType)

MAX_BUSES = 20_000
MAX_STEPS = 10_000
IMPORT_LIMITS = {  # settings, each with the quantity and the side that it bounds
    "import_min_kw": ("import_kw", "min"),
    "import_max_kw": ("import_kw", "max"),
    "import_min_kvar": ("import_kvar", "min"),
    "import_max_kvar": ("import_kvar", "max"),
}


@dataclass(frozen=True)
class Line:
    """A closed line, switch or transformer, turned so that `from_bus` is the end nearer its source.

    An ideal transformer at `from_bus` leads to a π section. Ohms, siemens and amperes are those at the
    voltage level of `to_bus`.
    """

    from_bus: str
    to_bus: str
    r_ohm: float
    x_ohm: float
    max_a: float | None = None
    b_us: float = 0.0  # half at each end: positive for cable charging, negative for magnetising
    g_us: float = 0.0  # half at each end: no-load losses
    ratio: float = 1.0  # p.u. voltage at `from_bus` over that at `to_bus`, with no current
    shift_deg: float = 0.0  # by which `to_bus` then lags. It matters only in a loop.
    label: str | None = None  # where its buses do not tell it from another, or its file names it
    switchable: bool = True  # whether the search for open points may open or close it
    open_at: str | None = None  # while it is open: the only end that is, if the other stays connected

    @property
    def name(self) -> str:
        return self.label or f"{self.from_bus}-{self.to_bus}"

    @property
    def ends(self) -> frozenset[str]:
        return frozenset((self.from_bus, self.to_bus))


def by_any_name(lines: Sequence[Line]) -> dict[str, Line]:
    """A line answers to its buses in either order too, unless it has a label and others join them."""
    between = Counter(line.ends for line in lines)
    by_buses = {
        f"{one}-{other}": line
        for line in lines
        if not line.label or between[line.ends] == 1
        for one, other in ((line.to_bus, line.from_bus), (line.from_bus, line.to_bus))
    }
    return by_buses | {line.name: line for line in lines}


@dataclass(frozen=True)
class Load:
    """The part of a bus's nominal load that follows a profile of its own."""

    bus: str
    p_kw: float
    q_kvar: float
    profile: str


@dataclass(frozen=True)
class NamedLoad(Load):
    """A row of the loads table. Its name leads back to the element that it was imported from."""

    name: str
    curve: Curve = Curve()  # noqa: RUF009 (a tuple)


@dataclass(frozen=True)
class Owner:
    """The engine whose format the network is in, and that has the last word on a schedule."""

    engine: Literal["OpenDSS", "pandapower"]
    network: Any  # whatever its replay needs to find the network again


@dataclass(frozen=True)
class Control:
    """A tap changer or a capacitor bank, which stands at a whole-numbered position.

    A capacitor injects position × `step` kvar at 1 p.u. A tap at a source multiplies its voltage by
    1 + position × `step`. A tap at any other bus multiplies the `ratio` of the line that feeds that bus by
    1 − position × `step`. A bus has at most one tap.
    """

    name: str
    type: ControlType
    bus: str
    step: float
    position_min: int
    position_max: int
    position_init: int = 0  # before the first step
    max_operations: int | None = None  # in a day; a move by one position is one operation
    operations_init: int = 0  # already made on the first day
    automatic: bool = False  # left to its own controller, in the engine that owns the network

    @property
    def is_fixed(self) -> bool:
        """As far as the plan is concerned."""
        return self.automatic or self.max_operations == 0 or self.position_min == self.position_max


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A checked feeder with its forecasts. Rely on `name`, `folder`, `buses`, `lines` and `devices`."""

    name: str
    folder: Path
    base_kv: float
    slack_bus: str
    slack_voltage: float
    voltage_min: float
    voltage_max: float
    buses: tuple[str, ...]
    load_kw: Series  # nominal, by bus
    load_kvar: Series
    lines: tuple[Line, ...]  # each after the line that feeds it, and then those that close `loops`
    devices: tuple[Device, ...]
    starts: tuple[int, ...]  # of each step, in minutes by the clock since the first day's midnight
    step_minutes: int
    profiles: dict[str, Series]  # by step: load, pv, price, and any that a load or a device follows
    bus_kv: dict[str, float] = field(default_factory=dict)  # where it is not `base_kv`
    other_sources: dict[str, float] = field(default_factory=dict)  # p.u. voltage, by bus
    shunt_kva: dict[str, complex] = field(default_factory=dict)  # kW + j·kvar drawn at 1 p.u., by bus
    profiled_loads: tuple[Load, ...] = ()  # counted in `load_kw` and `load_kvar` too
    controls: tuple[Control, ...] = ()
    loops: int = 0
    source_angle_deg: dict[str, float] = field(default_factory=dict)  # by bus; it matters only in a loop
    phased: Circuit | None = None  # an unbalanced network. `buses` are then its nodes, such as 675.2.
    owner: Owner | None = None
    coordinates: dict[str, tuple[float, float]] = field(default_factory=dict)  # by bus
    distance_km: dict[str, float] = field(default_factory=dict)  # from the source, by bus
    open_lines: tuple[Line, ...] = ()
    bus_band: dict[str, dict[str, float]] = field(default_factory=dict)  # its own voltage_min, voltage_max
    demand_charge: float | None = None  # for each kW of the highest import, above `peak_so_far_kw`
    peak_so_far_kw: float | None = None
    co2_kg_per_kwh: float | None = None  # of import, where no profile gives it
    import_min_kw: float | None = None  # of all sources together
    import_max_kw: float | None = None
    import_min_kvar: float | None = None
    import_max_kvar: float | None = None
    import_cost_per_kw2h: float | None = None  # on top of the price, as are the tiers
    import_cost_tiers: str | None = None
    fixed_cost_per_h: float | None = None
    currency: str | None = None
    utc_offsets: tuple[str, ...] = ()  # of each step, where the clocks change
    first_day: date | None = None
    chosen_date: date | None = None  # where its network's file holds other days too
    origin: str | None = None  # the tool whose file it was imported from
    caveats: tuple[str, ...] = ()  # sentences that every result repeats under "Assumed"
    notices: tuple[str, ...] = ()  # about its files, which every result repeats too

    @cached_property
    def bus_index(self) -> dict[str, int]:
        return {bus: index for index, bus in enumerate(self.buses)}

    @property
    def tree(self) -> tuple[Line, ...]:
        return self.lines[: len(self.lines) - self.loops]

    @cached_property
    def suits_distflow(self) -> bool:
        """Whether it is balanced and radial, with loads of constant power and no voltage held."""
        curved = any(isinstance(load, NamedLoad) and load.curve != Curve() for load in self.profiled_loads)
        return not (self.phased or self.loops or curved or any(d.holds_voltage for d in self.devices))

    @cached_property
    def circuit(self) -> Circuit:
        from tercet_dispatch.case.balanced import balanced_circuit

        return (
            self.phased.with_open([line.name for line in self.open_lines])
            if self.phased
            else balanced_circuit(self)
        )

    def buses_called(self, word: str) -> tuple[str, ...]:
        """On an unbalanced network, a bus stands for its phases."""
        return self.phased.places_called(word) if self.phased else (word,) * (word in self.bus_index)

    @cached_property
    def line_index(self) -> dict[str, int]:
        return {line.name: index for index, line in enumerate(self.lines)}

    @cached_property
    def lines_by_name(self) -> dict[str, Line]:
        return by_any_name(self.lines)

    @cached_property
    def sources(self) -> dict[str, float]:
        """The p.u. voltage of each bus that feeds a tree of its own."""
        return {self.slack_bus: self.slack_voltage, **self.other_sources}

    @cached_property
    def load_kva_by_profile(self) -> dict[str, Phasors]:
        """Nominal load by bus, split by the profile that it follows."""
        parts = {"load": np.asarray(self.load_kw + 1j * self.load_kvar, dtype=complex)}
        for load in self.profiled_loads:
            bus, kva = self.bus_index[load.bus], complex(load.p_kw, load.q_kvar)
            parts["load"][bus] -= kva
            parts.setdefault(load.profile, np.zeros(len(self.buses), dtype=complex))[bus] += kva
        return parts

    @cached_property
    def times(self) -> tuple[str, ...]:
        """When each step starts. A time that comes twice, as the clocks go back, has its UTC offset."""
        twice = {start for start, count in Counter(self.starts).items() if count > 1}
        offsets = self.utc_offsets or [""] * len(self.starts)
        return tuple(
            self.time_label(s) + zone * (s in twice) for s, zone in zip(self.starts, offsets, strict=True)
        )

    @cached_property
    def ends(self) -> tuple[str, ...]:
        following = zip(self.starts[1:], self.times[1:], strict=True)
        last = self.end_label(self.starts[-1] + self.step_minutes)
        return *(time if start % DAY else self.end_label(start) for start, time in following), last

    @property
    def units(self) -> tuple[Device | Control, ...]:
        return (*self.devices, *self.controls)

    @property
    def days(self) -> int:
        return self.starts[-1] // DAY + 1

    @property
    def has_wind(self) -> bool:
        return any(device.type == "wind" for device in self.devices)

    @property
    def import_rises(self) -> Tiers:
        return rises(read_tiers(self.import_cost_tiers, 0, "import_cost_tiers"))

    def kv(self, bus: str) -> float:
        """Line to line."""
        return self.bus_kv.get(next(iter(self.buses_called(bus)), bus), self.base_kv)

    def time_label(self, minutes: int) -> str:
        """`17:30`; over several days, `2025-06-02 17:30`, or `day 2 17:30` where the case has no dates."""
        if self.days == 1:
            return clock(minutes)
        day, time = divmod(minutes, DAY)
        return f"{self.first_day + timedelta(day) if self.first_day else f'day {day + 1}'} {clock(time)}"

    def end_label(self, minutes: int) -> str:
        """Like `time_label`, but midnight is 24:00 of the day that it ends."""
        if self.days == 1 or minutes % DAY:
            return self.time_label(minutes)
        return self.time_label(minutes - DAY).removesuffix("00:00") + "24:00"

    def devices_called(self, word: str) -> tuple[Device, ...]:
        """The device of this name, or else every device of this type."""
        named = tuple(device for device in self.devices if device.name == word)
        return named or tuple(device for device in self.devices if device.type == word)

    def devices_at(self, bus: str) -> tuple[Device, ...]:
        """On any of its phases."""
        places = {*self.buses_called(bus)}
        return tuple(device for device in self.devices if places.intersection(self.buses_called(device.bus)))

    def controls_called(self, word: str) -> tuple[Control, ...]:
        """The control of this name, or else every control of this type."""
        named = tuple(control for control in self.controls if control.name == word)
        return named or tuple(control for control in self.controls if control.type == word)

    def units_called(self, word: str) -> tuple[Device | Control, ...]:
        """Devices, or else controls."""
        return self.devices_called(word) or self.controls_called(word)

    def __repr__(self) -> str:
        return f"<Case {self.name}: {len(self.buses)} buses, {len(self.devices)} devices>"
