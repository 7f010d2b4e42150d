"""A network as its engine has worked it out. Voltages are per unit and powers in kVA, so S = V·conj(Y·V).

A balanced network has one node for each bus, which carries the power of all three phases.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tercet_dispatch.arrays import Flags, Indices, Phasors, Series
from tercet_dispatch.network.loads import Ports

GROUND = -1
STEADY = "steady"  # the profile of a load that never varies


@dataclass(frozen=True)
class Conductors:
    """Each terminal of each line, transformer, capacitor and shunt."""

    node: Indices
    line: Indices  # which of the circuit's `lines` it belongs to; −1 for a shunt, whose power is no loss
    amperes: (
        Series  # that a current of 1 counts as in its line; 0 for a neutral or a winding that is not rated
    )
    admittance: sparse.csr_array  # a block for each element, with every switch closed


@dataclass(frozen=True)
class Adjustable:
    """What a control's position n changes.

    A `tap` multiplies the turns at its conductors by `at_zero` + n·`step`, and a `source` tap the voltage at
    its nodes. A `capacitor` multiplies the admittance at its conductors by the same.
    """

    kind: Literal["tap", "source", "capacitor"]
    where: Indices
    at_zero: float
    step: float


@dataclass(frozen=True, eq=False)
class Circuit:
    start: Phasors  # by node: voltages near those of a solution
    source_admittance: sparse.csr_array  # node by node
    source_volts: Phasors  # by node: behind that admittance
    conductors: Conductors
    lines: tuple[str, ...]  # transformers too
    places: Mapping[str, int]  # the nodes at which voltage is limited: "12", or "675.2" for a phase
    loads: Ports
    load_kva: Phasors  # nominal, by port
    load_profiles: tuple[str, ...]  # the column that each follows
    load_names: tuple[str, ...] = ()  # of the element that each port belongs to
    controls: Mapping[str, Adjustable] = field(default_factory=dict)
    terminals: Mapping[str, tuple[tuple[int, int], ...]] = field(
        default_factory=dict
    )  # of the file's devices
    ungrounded: frozenset[int] = frozenset()  # nodes of a three-wire system, where devices join phases
    high_legs: frozenset[int] = frozenset()  # of a grounded delta: nodes whose nominal voltage is √3 p.u.
    opened: frozenset[str] = frozenset()  # lines
    is_three_phase: bool = False

    @property
    def size(self) -> int:
        return len(self.start)

    @cached_property
    def phases(self) -> dict[str, list[str]]:
        """The places of each bus."""
        phases: dict[str, list[str]] = {}
        for place in self.places:
            phases.setdefault(place.rpartition(".")[0] if self.is_three_phase else place, []).append(place)
        return phases

    @cached_property
    def triples(self) -> dict[str, list[int]]:
        """The nodes of each bus that has all three phases."""
        whole = {
            bus: [f"{bus}.{n}" for n in "123"] for bus, places in self.phases.items() if len(places) == 3
        }
        return {bus: [self.places[place] for place in places] for bus, places in whole.items()}

    def places_called(self, word: str) -> tuple[str, ...]:
        """A bus, some of its phases as in `675.1.3`, or `phase 2` of every bus. Empty if there is none."""
        if not self.is_three_phase:
            return (word,) if word in self.places else ()
        bus, *phases = word.lower().split(".")
        if bus.startswith("phase ") and (phase := {"a": "1", "b": "2", "c": "3"}.get(bus[6:], bus[6:])):
            return tuple(place for place in self.places if place.endswith(f".{phase}"))
        named = tuple(f"{bus}.{phase}" for phase in phases) or tuple(self.phases.get(bus, ()))
        return named if all(place in self.places for place in named) else ()

    def pairs_at(self, bus: str, device: str = "") -> tuple[tuple[int, int], ...]:
        """The ports over which a device there shares its power equally."""
        nodes = [self.places[place] for place in self.places_called(bus)]
        if (own := self.terminals.get(device)) and {first for first, _ in own} <= {*nodes}:
            return own
        if len(nodes) > 1 and (self.ungrounded | self.high_legs).intersection(nodes):
            return tuple(zip(nodes, [*nodes[1:], nodes[0]], strict=True))[: 1 if len(nodes) == 2 else None]
        return tuple((node, GROUND) for node in nodes)

    def with_open(self, lines: Collection[str]) -> "Circuit":
        return self if self.opened == {*lines} else replace(self, opened=frozenset(lines))

    @cached_property
    def is_closed(self) -> Flags:
        """By conductor."""
        return ~np.isin(self.conductors.line, [n for n, name in enumerate(self.lines) if name in self.opened])

    @cached_property
    def is_lossy(self) -> Series:
        """1 for each conductor of a closed line."""
        return 1.0 * (self.is_closed & (self.conductors.line >= 0))

    @cached_property
    def place_nodes(self) -> Indices:
        return np.array([*self.places.values()])

    def at_places(self, volts: Phasors) -> Phasors:
        """From an array by node, each in per unit of its own nominal voltage."""
        picked = volts[self.place_nodes]
        picked[np.isin(self.place_nodes, [*self.high_legs])] /= np.sqrt(3)
        return picked

    @cached_property
    def rated(self) -> Indices:
        """The conductors whose current counts for their line, line by line."""
        counted = np.flatnonzero((self.conductors.line >= 0) & (self.conductors.amperes > 0))
        return counted[np.argsort(self.conductors.line[counted], kind="stable")]

    @cached_property
    def to_conductors(self) -> sparse.csr_array:
        return self.incidence(self.conductors.node)

    @cached_property
    def entries(self) -> tuple[Indices, Indices, Phasors]:
        """Of the conductors' admittance, but for those of a grounded one: row, column and value."""
        y, is_live = self.conductors.admittance.tocoo(), self.conductors.node != GROUND
        kept = is_live[y.row] & is_live[y.col]
        return y.row[kept], y.col[kept], y.data[kept]

    @cached_property
    def steadying(self) -> sparse.csc_array:
        """Part of each load as an admittance, which holds the nodes that have no path to ground."""
        across = self.incidence(self.loads.first) - self.incidence(self.loads.second)
        part = 0.1 * self.load_kva.conj() / self.loads.volts**2
        return sparse.csc_array(across.T @ sparse.diags_array(part) @ across)

    def incidence(self, nodes: Indices) -> sparse.csr_array:
        rows = np.flatnonzero(nodes != GROUND)
        return sparse.csr_array((np.ones(len(rows)), (rows, nodes[rows])), (len(nodes), self.size))

    def is_supplied(self) -> Flags:
        """By node: whether it has a path to a source."""
        live = sparse.diags_array(1.0 * self.is_closed) @ self.to_conductors
        _, part = connected_components(live.T @ abs(self.conductors.admittance) @ live, directed=False)
        return np.isin(part, part[np.flatnonzero(self.source_volts)])
