"""A circuit with all that acts on it, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tercet_dispatch.arrays import Indices, Phasors, Series
from tercet_dispatch.network.circuit import Circuit
from tercet_dispatch.network.loads import Ports

LEAK = 1e-9  # kVA to ground at each node, so that one that nothing feeds has a voltage of 0


@dataclass(frozen=True, eq=False)
class Loading:
    circuit: Circuit
    ports: Ports
    nominal_kva: Phasors  # drawn, by port and step
    position: Mapping[str, Series]
    held: Mapping[int, float]  # nodes at which a generator gives whatever kvar keeps this voltage

    @property
    def steps(self) -> int:
        return int(self.nominal_kva.shape[1])

    @cached_property
    def across(self) -> sparse.csr_array:
        """From the voltages of nodes to those of ports."""
        return self.circuit.incidence(self.ports.first) - self.circuit.incidence(self.ports.second)

    @cached_property
    def back(self) -> sparse.csr_array:
        """From the currents of ports to those of nodes."""
        return sparse.csr_array(self.across.T)

    def factor(self, control: str) -> Series:
        adjustable = self.circuit.controls[control]
        return adjustable.at_zero + adjustable.step * self.position[control]

    @cached_property
    def factors(self) -> tuple[Series, Series]:
        """By conductor and step: on the current that enters it, and on the voltage that it meets."""
        shape = (len(self.circuit.conductors.node), self.steps)
        outer, inner = np.ones(shape) * self.circuit.is_closed[:, None], np.ones(shape)
        for name in self.position:
            kind, where = self.circuit.controls[name].kind, self.circuit.controls[name].where
            if kind == "capacitor":
                outer[where] *= self.factor(name)
            elif kind == "tap":
                outer[where] /= self.factor(name)
                inner[where] /= self.factor(name)
        return outer, inner

    @cached_property
    def source_volts(self) -> Phasors:
        volts = np.repeat(self.circuit.source_volts[:, None], self.steps, axis=1)
        for name in (name for name in self.position if self.circuit.controls[name].kind == "source"):
            volts[self.circuit.controls[name].where] *= self.factor(name)
        return volts

    @cached_property
    def supplied(self) -> Phasors:
        """The current of each source into a short circuit."""
        return np.asarray(self.circuit.source_admittance @ self.source_volts)

    def drawn(self, steps: Indices, volts: Phasors) -> Phasors:
        """The current that leaves each node through its loads and devices."""
        at = self.across @ volts
        size = abs(at).clip(1e-12)
        kva = self.ports.drawn(self.nominal_kva[:, steps], size)
        return np.asarray(self.back @ (kva.conj() * at / size**2))

    @cached_property
    def admittances(self) -> list[tuple[Indices, "Admittance"]]:
        """Steps with the same positions share one."""
        names = [name for name in self.position if self.circuit.controls[name].kind != "source"]
        table = np.array([np.zeros(self.steps), *(self.position[name] for name in names)])
        _, first, which = np.unique(table, axis=1, return_index=True, return_inverse=True)
        return [
            (
                np.flatnonzero(which == number),
                _admittance(self.circuit, *(f[:, t].tobytes() for f in self.factors)),
            )
            for number, t in enumerate(first)
        ]


class Admittance:
    def __init__(self, circuit: Circuit, outer: Series, inner: Series) -> None:
        self.circuit, (row, column, entries), node = circuit, circuit.entries, circuit.conductors.node
        nodes, source = np.arange(circuit.size), circuit.source_admittance.tocoo()
        values = np.concatenate(
            [outer[row] * entries * inner[column], source.data, np.full(len(nodes), LEAK)]
        )
        places = (
            np.concatenate(each)
            for each in ((node[row], source.row, nodes), (node[column], source.col, nodes))
        )
        self.matrix = sparse.csc_array((values, (*places,)), (circuit.size,) * 2)

    @cached_property
    def entries(self) -> sparse.coo_array:
        return self.matrix.tocoo()

    @cached_property
    def factorised(self) -> Any:
        return factorised(self.matrix + self.circuit.steadying)


@lru_cache(maxsize=64)
def _admittance(circuit: Circuit, outer: bytes, inner: bytes) -> Admittance:
    return Admittance(circuit, np.frombuffer(outer), np.frombuffer(inner))


def factorised(matrix: Any) -> Any:
    """A feeder is nearly a tree, so it has no use for SuperLU's dense blocks."""
    return splu(
        sparse.csc_matrix(matrix), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=1e-3, relax=1, panel_size=1
    )
