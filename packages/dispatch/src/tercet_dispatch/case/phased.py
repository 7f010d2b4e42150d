"""An unbalanced network in the place of a draft's own tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tercet_core.errors import suggest
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import Phased
from tercet_dispatch.case.feeder import Line, Load


@dataclass(frozen=True)
class PhasedNetwork:
    given: Phased

    def bus(self, row: Row, column: str = "bus") -> str:
        """A bus, or some of its phases."""
        circuit, word = self.given.circuit, row.text(column).lower()
        if word.startswith("phase ") or not (places := circuit.places_called(word)):
            known = circuit.phases.get(word.partition(".")[0]) or circuit.phases
            raise row.error(
                f"unknown bus {word!r:.40} in {column}: no such node has supply. {suggest(word, known)}"
            )
        if len(places) == 1 and circuit.places[places[0]] in circuit.ungrounded:
            raise row.error(
                f"bus {word} has no neutral. Join two of its phases, as in {word.partition('.')[0]}.1.2."
            )
        return word

    @cached_property
    def kv(self) -> dict[str, float]:
        return {bus: self.given.bus_kv[places[0]] for bus, places in self.given.circuit.phases.items()}

    @cached_property
    def tree(self) -> tuple[Line, ...]:
        """One line into each bus, after the line that feeds it."""
        feeding: dict[str, Line] = {}
        for line in self.given.lines:
            if line.from_bus != line.to_bus and line.ends <= self.kv.keys():
                feeding.setdefault(line.to_bus, line)
        return tuple(feeding.values())

    def nominal_loads(self) -> list[tuple[str, complex]]:
        return [(load.bus.rpartition(".")[0], complex(load.p_kw, load.q_kvar)) for load in self._loads]

    @cached_property
    def _loads(self) -> list[Load]:
        """A load between two phases counts half at each."""
        circuit, loads = self.given.circuit, []
        names = {node: place for place, node in circuit.places.items()}
        ends = zip(circuit.loads.first.tolist(), circuit.loads.second.tolist(), strict=True)
        for nodes, kva, profile in zip(ends, circuit.load_kva.tolist(), circuit.load_profiles, strict=True):
            places = [names[node] for node in nodes if node in names]
            loads += [Load(at, kva.real / len(places), kva.imag / len(places), profile) for at in places]
        return loads

    def parts(self) -> dict[str, Any]:
        """The network's part of a case."""
        circuit = self.given.circuit
        kva = dict.fromkeys(circuit.places, 0j)
        for load in self._loads:
            kva[load.bus] += complex(load.p_kw, load.q_kvar)
        nominal = np.array([*kva.values()])
        behind = abs(circuit.source_volts).tolist()
        sources = {at.rpartition(".")[0]: behind[node] for at, node in circuit.places.items() if behind[node]}
        return {
            "other_sources": dict([*sources.items()][1:]),  # the engine numbers the circuit's own first
            "buses": tuple(circuit.places),
            "load_kw": nominal.real,
            "load_kvar": nominal.imag,
            "profiled_loads": tuple(load for load in self._loads if load.profile != "load"),
            "phased": circuit,
            **{
                key: getattr(self.given, key)
                for key in ("lines", "open_lines", "bus_kv", "coordinates", "distance_km")
            },
        }
