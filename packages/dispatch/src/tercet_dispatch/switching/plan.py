"""Switch states as a power flow scores them, and the best that was found, in words."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.arrays import Series
from tercet_dispatch.case import Case, Line, Origin, load_case
from tercet_dispatch.case.feeder import by_any_name
from tercet_dispatch.network.flow import solved
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.spec.wording import listed
from tercet_dispatch.switching.search import Score, least_loss, most_restored
from tercet_dispatch.switching.zones import Tree, Zones
from tercet_dispatch.verify.baseline import nominal_flow
from tercet_dispatch.verify.nodal import at_nominal_power, measured, nominal_loading

COLLAPSED = 1e6


class State(NamedTuple):
    loss_kw: float
    unserved_kw: float
    min_voltage: float  # of the buses with supply
    unsupplied: tuple[str, ...]
    breach: float


@dataclass(frozen=True)
class Switching:
    """`to_open` includes what isolates the faults. `before` is the network once they are isolated."""

    case: str
    faults: tuple[str, ...]
    to_open: tuple[str, ...]
    to_close: tuple[str, ...]
    before: State
    after: State
    conditions: str
    has_ties: bool = True
    is_radial: bool = True

    @property
    def set(self) -> dict[str, dict[str, int]]:
        """For a spec, to plan a day with these states."""
        return {
            name: {"closed": state}
            for state, names in enumerate((self.to_open, self.to_close))
            for name in names
        }

    def __str__(self) -> str:
        aim = f"restore most load after the fault on {listed(self.faults)}" if self.faults else "lose least"
        steps = [
            f"  {verb} {', '.join(names)}"
            for verb, names in (("open ", self.to_open), ("close", self.to_close))
            if names
        ]
        rows = {"Losses (kW)": ("loss_kw", ",.2f"), "Lowest voltage (p.u.)": ("min_voltage", ".4f")}
        rows |= {"Load without supply (kW)": ("unserved_kw", ",.1f")} if self.faults else {}
        lines = [
            f"{self.case}: the best {'radial ' * self.is_radial}states that a search found, to {aim}.",
            *(
                steps
                or ["  leave every switch as it is" + ": no open point can be moved" * (not self.has_ties)]
            ),
            f"{'':26}{'Isolated' if self.faults else 'As it is':>12}{'Switched':>12}",
            *(
                f"  {label:24}{getattr(self.before, key):>12{form}}{getattr(self.after, key):>12{form}}"
                for label, (key, form) in rows.items()
            ),
            self.conditions,
        ]
        if not self.is_radial:
            lines.append("The network stays meshed, since some of its loops hold no switch.")
        if self.after.breach:
            lines.append("No state was found that keeps those limits: this one comes nearest.")
        if self.after.unsupplied:
            lines.append(f"Still without supply: {listed(self.after.unsupplied)}.")
        elif self.set:
            lines.append(
                f'To plan a day so, put this in a spec: "set": {json.dumps(self.set, ensure_ascii=False)}'
            )
        return "\n".join(lines)


def switch(
    case: Origin | Case, *, faults: Sequence[str] = (), load: float = 1.0, voltage_min: float | None = None
) -> Switching:
    """The radial switch states with least loss or, given `faults` on lines, with most load restored.

    Devices are off, and `load` is a share of nominal load. The case's band and ratings hold, except that
    whatever is past one already may stay as far past it. A `voltage_min` holds in any case.
    """
    case = case if isinstance(case, Case) else load_case(case)
    if not 0 < load <= 10 or not 0.5 <= (voltage_min or 1) <= 1.5:
        raise InputError(
            "load is a share of nominal load, such as 0.8, and voltage_min is in p.u., such as 0.92."
        )
    faulted = _lines(case, [faults] if isinstance(faults, str) else faults)
    zones, network = Zones(case, faulted), _Network(case, load, voltage_min)
    if zones.root in zones.faulted:
        raise InputError(
            f"{case.name}: no switch lies between a source and that fault, so it cannot be isolated."
        )
    closed = [each for each in zones.usable if each.is_closed]
    if not zones.is_radial and any(tie.is_closed for tie, _ in zones.loops(zones.tree(closed))):
        raise InputError(
            f"{case.name} is run as a mesh, and some loops hold no switch, so it cannot be made radial."
        )
    were_open = {line.name for line in case.open_lines}
    stay_open = {k.name for k in case.open_lines if not k.switchable} | {
        k.name for k in faulted if k.switchable
    }

    def opened(tree: Tree) -> set[str]:
        closed = zones.closed(tree)
        return stay_open | {name for each in zones.switches if each not in closed for name in each.lines}

    @cache
    def score(tree: Tree) -> Score:
        state = network.state(lines := opened(tree))
        return Score(state.breach, round(state.unserved_kw, 6), len(lines ^ were_open), state.loss_kw)

    now_open = opened(tree := (most_restored if faulted else least_loss)(zones, score))
    isolating = {name for each in zones.switches if zones.faulted & {*each.zones} for name in each.lines}
    names = network.circuit.lines
    return Switching(
        case.name,
        tuple(line.name for line in faulted),
        to_open=tuple(name for name in names if name in now_open - were_open),
        to_close=tuple(name for name in names if name in were_open - now_open),
        before=network.state(were_open | stay_open | isolating),
        after=network.state(now_open),
        conditions=f"By AC power flow at {load:.0%} of nominal load, with devices off. Voltage is held to "
        f"at least {network.floor.min():.4f} p.u., and no overload is made, or made worse.",
        has_ties=any(zones.loops(tree)),
        is_radial=zones.is_radial,
    )


def _lines(case: Case, words: Sequence[str]) -> list[Line]:
    known = by_any_name(case.lines)
    for word in (word for word in words if (word.lower() if case.phased else word) not in known):
        raise InputError(
            f"fault: {case.name} has no closed line {word!r:.40}. {suggest(word, case.line_index)}"
        )
    return [*dict.fromkeys(known[word.lower() if case.phased else word] for word in words)]


class _Network:
    """With every line in its circuit, so that a state only says which are open."""

    def __init__(self, case: Case, load: float, voltage_min: float | None) -> None:
        nominal_flow(case)
        every = (*case.lines, *case.open_lines)
        self.case = replace(case, lines=every, loops=case.loops + len(case.open_lines), open_lines=())
        self.circuit, self.load = self.case.circuit, load
        voltage, current_a, *_ = self._flow({line.name for line in case.open_lines})
        low, high = (
            np.array([case.bus_band.get(bus, {}).get(key, getattr(case, key)) for bus in case.buses])
            for key in ("voltage_min", "voltage_max")
        )
        self.floor = (
            np.minimum(low, np.nanmin(voltage, initial=1))
            if voltage_min is None
            else np.full(len(low), voltage_min)
        )
        self.ceiling = np.maximum(high, np.nanmax(voltage, initial=1))
        self.max_a = np.fmax([line.max_a or np.inf for line in every], current_a)

    def state(self, opened: Collection[str]) -> State:
        voltage, current_a, loss_kw, unserved_kw = self._flow(opened)
        dark = self._by_bus({bus for bus, pu in zip(self.case.buses, voltage, strict=True) if pu == 0})
        live = voltage != 0
        past = np.maximum(self.floor - voltage, voltage - self.ceiling)[live] - UNITS["p.u."].tolerance
        over = (current_a - UNITS["A"].tolerance) / self.max_a - 1
        breach = 10 * past.clip(0).sum() + over.clip(0).sum()
        if np.isnan(breach):  # the less load, the nearer to a power flow
            return State(
                np.inf, unserved_kw, 0.0, dark, COLLAPSED - unserved_kw / (self.case.load_kw.sum() + 1)
            )
        return State(loss_kw, unserved_kw, float(voltage[live].min()), dark, float(breach))

    def _by_bus(self, places: set[str]) -> tuple[str, ...]:
        """A phase is named only where the rest of its bus is not among them."""
        return tuple(
            name
            for bus, own in self.circuit.phases.items()
            for name in ([bus] if places.issuperset(own) else filter(places.__contains__, own))
        )

    def _flow(self, opened: Collection[str]) -> tuple[Series, Series, float, float]:
        circuit = self.circuit.with_open(opened)
        is_live = circuit.is_supplied()
        wanted_kva = self.load * circuit.load_kva
        served_kva = wanted_kva * is_live[circuit.loads.first]
        holding = at_nominal_power(unit for unit in self.case.devices if unit.holds_voltage)
        loading = nominal_loading(
            self.case, replace(circuit, start=circuit.start * is_live, load_kva=served_kva), holding
        )
        flow = measured(self.case, solved(loading))
        voltage = np.where(is_live[circuit.place_nodes], flow.voltage[:, 0], 0)
        return (
            voltage,
            flow.current_a[:, 0],
            float(flow.loss_kw[0]),
            float((wanted_kva - served_kva).real.sum()),
        )
