"""A spec posed on a case: the steps to plan, the forecasts for them, and every limit that must hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tercet_dispatch.arrays import Flags, Indices, Phasors, Positions, Series
from tercet_dispatch.case import Control, Line
from tercet_dispatch.case.feeder import by_any_name
from tercet_dispatch.devices.device import Device, Values
from tercet_dispatch.spec.horizon import Horizon
from tercet_dispatch.spec.limit import Limit
from tercet_dispatch.spec.objectives import Weights
from tercet_dispatch.spec.overrides import Period
from tercet_dispatch.spec.quantities import QUANTITIES
from tercet_dispatch.spec.schema import Spec

if TYPE_CHECKING:
    from tercet_dispatch.spec.additions import Additions
    from tercet_dispatch.verify import Schedule


class Ratings(NamedTuple):
    """What a device can do, by step."""

    p_min_kw: Series
    p_max_kw: Series
    q_min_kvar: Series
    q_max_kvar: Series
    s_max_kva: Series
    alone_kva: Phasors  # what it injects with no schedule

    @property
    def reach_kva(self) -> Series:
        return np.asarray(np.hypot(np.abs(self[:2]).max(axis=0), np.abs(self[2:4]).max(axis=0)))


class Corner(NamedTuple):
    """How the forecasts turn out: a factor on each. PV and wind deliver that share of their set-points."""

    load: float = 1.0
    pv: float = 1.0
    wind: float = 1.0

    def of(self, device: Device) -> float:
        return float(getattr(self, device.type, 1.0)) if device.follows_weather else 1.0


@dataclass(frozen=True, eq=False)
class Problem(Horizon):
    """`case` is as the spec sets it for the whole plan. Each of `periods` has its timed changes too."""

    spec: Spec
    periods: tuple[Period, ...]
    unavailable: frozenset[str]
    controls: tuple[Control, ...]  # as the spec narrows them
    limits: tuple[Limit, ...] = ()
    ceilings: tuple[tuple[Weights, float], ...] = ()  # what objectives of a higher priority have reached
    found: Positions = field(default_factory=dict)  # where their own controllers put the automatic controls
    near: "Schedule | None" = None  # from which a search by linearisation starts
    added: "Additions | None" = None  # by the agents

    @cached_property
    def available(self) -> tuple[Device, ...]:
        return tuple(device for device in self.case.devices if device.name not in self.unavailable)

    @cached_property
    def movable(self) -> tuple[Control, ...]:
        return tuple(control for control in self.controls if not control.is_fixed)

    def positions(self, given: Positions | None = None) -> Positions:
        """For every control. One that is not given stays where it starts."""
        held = {control.name: np.full(self.steps, control.position_init) for control in self.controls}
        return {**held, **self.found, **(given or {})}

    # Forecasts

    def profile(self, kind: str, column: str | None = None) -> Series:
        """The profile of this kind, or the named column in its place, as the spec scales that kind."""
        factor = next((by for name, by in self.spec.scale.items() if name == kind), 1.0)
        values = self.case.profiles[column or kind][self.planned] * factor
        for change in self.spec.adjust:
            if change.forecast == kind and change.bus is None:
                values[self.during(change)] *= change.factor
        return values

    @cached_property
    def export_price(self) -> Series:
        return self.profile("price", "export_price" if "export_price" in self.case.profiles else None)

    @cached_property
    def grid_co2(self) -> Series | None:
        """Of what is imported, in kg per kWh."""
        if "co2_kg_per_kwh" in self.case.profiles:
            return self.profile("co2_kg_per_kwh")
        return None if self.case.co2_kg_per_kwh is None else np.full(self.steps, self.case.co2_kg_per_kwh)

    @cached_property
    def loads(self) -> list[tuple[Phasors, Series]]:
        """Nominal kVA by bus, and the share of it that is drawn in each step."""
        loads = [(kva, self.profile("load", column)) for column, kva in self.case.load_kva_by_profile.items()]
        added = [(self._at(bus) / self._at(bus).sum(), kva) for bus, kva in self.added_loads]
        parts = [(at * way, part) for at, kva in added for way, part in ((1, kva.real), (1j, kva.imag))]
        more = [
            (kva * self._at(bus), share * (by - 1))
            for bus, by in self.load_factors.items()
            for kva, share in loads
        ]
        return loads + [(kva, share) for kva, share in (*more, *parts) if kva.any() and share.any()]

    @cached_property
    def load_factors(self) -> dict[str, Series]:
        """On the load of each bus that the spec adjusts."""
        factors: dict[str, Series] = {}
        for change in self.spec.adjust:
            for bus in self.case.buses_called(change.bus) if change.bus is not None else ():
                factors.setdefault(bus, np.ones(self.steps))[self.during(change)] *= change.factor
        return factors

    @cached_property
    def added_loads(self) -> list[tuple[str, Phasors]]:
        """A bus, and the kVA that the spec adds there."""
        return [
            (change.bus, complex(change.add_kw, change.add_kvar) * self.during(change))
            for change in self.spec.adjust
            if change.bus is not None and (change.add_kw or change.add_kvar)
        ]

    @cached_property
    def port_kva(self) -> Phasors:
        """What each of the circuit's loads draws at its nominal voltage, by step."""
        circuit = self.case.circuit
        shares = {column: self.profile("load", column) for column in {*circuit.load_profiles}}
        kva = circuit.load_kva[:, None] * np.array([shares[c] for c in circuit.load_profiles]).reshape(
            -1, self.steps
        )
        for bus, factor in self.load_factors.items():
            kva[circuit.loads.first == circuit.places[bus]] *= factor
        return np.asarray(kva)

    def load_at(self, bus: str) -> Phasors:
        return np.asarray(
            self.load_kva[[self.case.bus_index[at] for at in self.case.buses_called(bus)]].sum(axis=0)
        )

    @cached_property
    def load_kva(self) -> Phasors:
        """Bus by step."""
        return np.asarray(sum(np.outer(kva, share) for kva, share in self.loads))

    @cached_property
    def total_load_kw(self) -> Series:
        return np.asarray(self.load_kva.real.sum(axis=0))

    @cached_property
    def corners(self) -> tuple[Corner, ...]:
        """The forecast itself, and then each extreme of its error."""
        error = self.spec.forecast_error
        ends = product(*((1 - share, 1 + share) for share in error.values())) if error else ()
        return Corner(), *(Corner(**dict(zip(error, end, strict=True))) for end in ends)

    # The network

    @cached_property
    def suits_distflow(self) -> bool:
        return all(period.case.suits_distflow for period in self.periods)

    def places(self, quantity: str) -> Mapping[str, int]:
        """The buses or lines that have it, each with its row."""
        if quantity == "unbalance":
            return {bus: row for row, bus in enumerate(self.case.phased.triples if self.case.phased else ())}
        return self.line_index if QUANTITIES[quantity].of == "line" else self.case.bus_index

    @cached_property
    def line_names(self) -> dict[str, str]:
        """For each line that is ever closed, by any of its names: the one that it goes by."""
        first: dict[object, Line] = {}
        for lines in (self.case.lines, *(period.case.lines for period in self.periods)):
            first |= {key: line for line in lines if (key := line.label or line.ends) not in first}
        return {word: line.name for word, line in by_any_name([*first.values()]).items()}

    @cached_property
    def lines(self) -> tuple[str, ...]:
        ever = {self.line_names[line.name] for period in self.periods for line in period.case.lines}
        in_order = (
            self.line_names[k.name]
            for case in (self.case, *(p.case for p in self.periods))
            for k in case.lines
        )
        return tuple(name for name in dict.fromkeys(in_order) if name in ever)

    @cached_property
    def line_index(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.lines)}

    @cached_property
    def islanded(self) -> Flags:
        return self.during(self.spec.island) if self.spec.island else np.zeros(self.steps, dtype=bool)

    @cached_property
    def base_kva(self) -> float:
        """A round figure near a quarter of the load."""
        load_kva = np.hypot(self.case.load_kw, self.case.load_kvar).sum()
        return float(f"{max(load_kva, 4, *(device.rating_kva for device in self.available)) / 4:.1g}")

    # Devices

    @cached_property
    def versions(self) -> dict[str, dict[Device, Flags]]:
        """Each device as it stands at one time or another, with the steps in which it does."""
        versions: dict[str, dict[Device, Flags]] = {device.name: {} for device in self.case.devices}
        for period in self.periods:
            for device in period.case.devices:
                versions[device.name].setdefault(device, np.zeros(self.steps, dtype=bool))[period.steps] = (
                    True
                )
        return versions

    def costs(self, device: Device, x: Mapping[str, Values]) -> dict[str, Values]:
        """Its money in each step, by part, at the rates that then stand."""
        if len(versions := self.versions[device.name]) == 1:
            return next(iter(versions)).costs(x, self.hours)
        parts: dict[str, Values] = {}
        for version, steps in versions.items():
            for part, money in version.costs(x, self.hours).items():
                parts[part] = parts[part] + money * steps if part in parts else money * steps
        return parts

    @cached_property
    def ratings(self) -> dict[str, Ratings]:
        return {device.name: self._ratings(device) for device in self.case.devices}

    @cached_property
    def dearest_kwh(self) -> float:
        fuels = [device.cost_per_kwh for device in self.available if not device.is_last_resort]
        return float(np.abs([*self.profile("price"), *self.export_price, *fuels]).max()) or 1.0

    def ruled(self, name: str, *series: str) -> list[tuple[Limit, Indices]]:
        """The request's limits on these series of one device, with their steps."""
        limits = (limit for limit in self.limits if limit.source == "request" and limit.series in series)
        return [(limit, block.steps) for limit in limits for block in limit.blocks if name in block.names]

    def _ratings(self, device: Device) -> Ratings:
        table = np.zeros((len(Ratings._fields), self.steps), dtype=complex)
        for each, steps in self.versions[device.name].items():
            rows = (
                *each.p_range_kw(self),
                *each.q_range_kvar(self),
                each.s_max_kva or np.inf,
                each.left_alone(self),
            )
            for row, values in zip(table, rows, strict=True):
                np.copyto(row, values, where=steps & (device.name not in self.unavailable))
        return Ratings(*(table[:-1].real + 0), table[-1])  # type: ignore[call-arg]

    def _at(self, bus: str) -> Series:
        return 1.0 * np.isin(self.case.buses, self.case.buses_called(bus))
