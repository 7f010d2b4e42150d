"""How a power flow answers to each set-point and position: its slopes, from one factorisation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tercet_dispatch.arrays import Indices, Phasors, Series
from tercet_dispatch.network.flow import Flow
from tercet_dispatch.network.jacobian import Jacobian

NODES_AT_ONCE = 12_000  # over the steps whose equations are factorised together


class Injection(NamedTuple):
    pairs: Sequence[tuple[int, int]]  # of nodes, which share it equally
    kva: complex


Input = Injection | str  # or a control, by one position


@dataclass(frozen=True, eq=False)
class Response:
    """Arrays end with the step and the input."""

    flow: Flow
    steps: Indices
    inputs: Sequence[Input]

    @cached_property
    def volts(self) -> Phasors:
        flow, loading, circuit = self.flow, self.flow.loading, self.flow.loading.circuit
        at = flow.volts[:, self.steps]
        injected = np.zeros((*at.shape, len(self.inputs)), dtype=complex)
        grounded = np.vstack([at, np.zeros(len(self.steps))])
        for number, each in enumerate(self.inputs):
            if isinstance(each, str):
                injected[..., number] = circuit.source_admittance @ self._source_volts(each)
                outer, inner = self._turned(each)
                entering = outer + loading.factors[0][:, self.steps] * (circuit.conductors.admittance @ inner)
                injected[..., number] -= circuit.to_conductors.T @ entering
                continue
            for pair in each.pairs:
                current = (each.kva / len(each.pairs) / (grounded[pair[0]] - grounded[pair[1]])).conj()
                for node, sign in zip(pair, (1, -1), strict=True):
                    injected[node, :, number] += sign * current * (node >= 0)
        equations = Jacobian(loading, self.steps, at, flow.held_kvar[:, self.steps])
        return equations.solve(injected, np.zeros((len(loading.held), *injected.shape[1:])))[0]

    @cached_property
    def conductor_volts(self) -> Phasors:
        """Of closed lines alone."""
        loading, circuit = self.flow.loading, self.flow.loading.circuit
        change, counts = (
            self.volts[circuit.conductors.node],
            circuit.is_lossy * (circuit.conductors.node >= 0),
        )
        change.view(float)[:] *= (loading.factors[1][:, self.steps] * counts[:, None])[..., None]
        for number, control in self._controls:
            change[..., number] += counts[:, None] * self._turned(control)[1]
        return change

    @cached_property
    def conductor_currents(self) -> Phasors:
        change, admittance = self.conductor_volts, self.flow.loading.circuit.conductors.admittance
        return np.asarray((admittance @ change.reshape(len(change), -1)).reshape(change.shape))

    def amperes(self, conductors: Indices) -> Phasors:
        loading = self.flow.loading
        change, amperes = (
            self.conductor_currents[conductors],
            loading.circuit.conductors.amperes[conductors, None],
        )
        change.view(float)[:] *= (amperes * loading.factors[0][:, self.steps][conductors])[..., None]
        for number, control in self._controls:
            change[..., number] += amperes * self._turned(control)[0][conductors]
        return change

    @property
    def import_kva(self) -> Phasors:
        flow, admittance = self.flow, self.flow.loading.circuit.source_admittance
        nodes = np.unique(admittance.indices)
        across = -self.volts[nodes]
        for number, control in self._controls:
            across[..., number] += self._source_volts(control)[nodes]
        current = np.tensordot(admittance[nodes][:, nodes].toarray(), across, 1)
        at, supplied = (x[nodes][:, self.steps, None] for x in (flow.volts, flow.source_currents))
        return np.asarray((self.volts[nodes] * supplied.conj() + at * current.conj()).sum(axis=0))

    @property
    def loss_kw(self) -> tuple[Series, Series]:
        """Its slopes, and its curvature as far as it is a square of the voltages (Gauss and Newton)."""
        flow, changes = self.flow, (self.conductor_volts, self.conductor_currents)
        now = (x[:, self.steps, None].copy() for x in (flow.conductor_currents, flow.conductor_volts))
        slopes = sum(_products(change, x) for change, x in zip(changes, now, strict=True))
        square = _products(*changes)
        return np.asarray(slopes)[..., 0], square + square.swapaxes(1, 2)

    @property
    def _controls(self) -> list[tuple[int, str]]:
        return [(number, each) for number, each in enumerate(self.inputs) if isinstance(each, str)]

    def _source_volts(self, control: str) -> Phasors:
        circuit = self.flow.loading.circuit
        change, adjustable = (
            np.zeros((circuit.size, len(self.steps)), dtype=complex),
            circuit.controls[control],
        )
        if adjustable.kind == "source":
            change[adjustable.where] = adjustable.step * circuit.source_volts[adjustable.where, None]
        return change

    def _turned(self, control: str) -> tuple[Phasors, Phasors]:
        """By conductor, with every node held: what its factor adds to its current, and to its voltage."""
        flow, circuit = self.flow, self.flow.loading.circuit
        adjustable, where = circuit.controls[control], circuit.controls[control].where
        outer, inner = np.zeros((2, len(circuit.conductors.node), len(self.steps)), dtype=complex)
        if adjustable.kind == "capacitor":
            outer[where] = adjustable.step * flow.conductor_currents[where][:, self.steps]
        elif adjustable.kind == "tap":
            rate = -adjustable.step / flow.loading.factor(control)[self.steps]
            outer[where] = (
                rate * (flow.loading.factors[0][where] * flow.conductor_currents[where])[:, self.steps]
            )
            inner[where] = rate * flow.conductor_volts[where][:, self.steps]
        return outer, inner


def _products(one: Phasors, other: Phasors) -> Series:
    """Re(oneᵀ·conj(other)) in each step, summed over the first axis."""
    parts = one.view(float).transpose(1, 2, 0) @ other.view(float).swapaxes(0, 1)
    return np.asarray(parts[:, ::2, ::2] + parts[:, 1::2, 1::2])


def responses(flow: Flow, inputs: Sequence[Input], steps: Indices) -> Iterator[Response]:
    together = max(NODES_AT_ONCE // flow.loading.circuit.size, 1)
    return (
        Response(flow, steps[first : first + together], inputs) for first in range(0, len(steps), together)
    )
