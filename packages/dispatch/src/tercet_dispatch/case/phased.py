"""An unbalanced network in the place of a draft's own tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet_core.errors import suggest
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.draft import Phased
from tercet_dispatch.case.feeder import Load
from tercet_dispatch.network import GROUND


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

    def parts(self) -> dict[str, Any]:
        """The network's part of a case. A load between two phases counts half at each."""
        circuit = self.given.circuit
        names = {node: place for place, node in circuit.places.items()}
        kva, loads = dict.fromkeys(circuit.places, 0j), []
        for *ends, nominal, profile in zip(
            circuit.loads.first.tolist(),
            circuit.loads.second.tolist(),
            circuit.load_kva.tolist(),
            circuit.load_profiles,
            strict=True,
        ):
            places = [names[node] for node in ends if node != GROUND and node in names]
            for place in places:
                kva[place] += (share := nominal / len(places))
                loads += [Load(place, share.real, share.imag, profile)] if profile != "load" else []
        nominal = np.array([*kva.values()])
        return {
            "buses": tuple(circuit.places),
            "load_kw": nominal.real,
            "load_kvar": nominal.imag,
            "profiled_loads": tuple(loads),
            "phased": circuit,
            **{
                key: getattr(self.given, key)
                for key in ("lines", "open_lines", "bus_kv", "coordinates", "distance_km")
            },
        }
