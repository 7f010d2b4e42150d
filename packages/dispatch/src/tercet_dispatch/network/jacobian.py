"""Kirchhoff's current law to first order, dI = A·dV + B·conj(dV), as real equations for some steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Indices, Phasors, Series
from tercet_dispatch.network.loading import Loading, factorised

NUDGE = 1e-6


class Jacobian:
    """Each step has a block: the real parts, the imaginary parts, and then the kvar that hold voltages."""

    def __init__(self, loading: Loading, steps: Indices, volts: Phasors, kvar: Series) -> None:
        self.size, self.count = size, count = loading.circuit.size, len(steps)
        held = np.array([*loading.held], dtype=np.int64)
        offset = (width := 2 * size + len(held)) * np.arange(count)
        own, at = held[:, None] + offset, volts[held]
        terms = [*_network(loading, steps, offset), *_loads(loading, steps, volts, offset)]
        row, column, a, b = _joined([*terms, (own, own, 0, (1j * kvar / at**2).conj())])
        extra, given = 2 * size + np.arange(len(held))[:, None] + offset, -(1j / at).conj()
        row, column, values = _joined(
            [
                (row, column, (a + b).real),
                (row, column + size, (b - a).imag),
                (row + size, column, (a + b).imag),
                (row + size, column + size, (a - b).real),
                (own, extra, given.real),
                (own + size, extra, given.imag),
                (extra, own, at.real / abs(at)),
                (extra, own + size, at.imag / abs(at)),
            ]
        )
        self.factors = factorised(sparse.coo_array((values, (row, column)), (width * count,) * 2))

    def solve(self, current: Phasors, magnitude: Series) -> tuple[Phasors, Series]:
        """The change in voltage and in held kvar. All are by node, step, and then right side."""
        right = np.concatenate([current.real, current.imag, magnitude]).swapaxes(0, 1)
        found = self.factors.solve(right.reshape(-1, right.shape[2])).reshape(right.shape).swapaxes(0, 1)
        change = np.empty(current.shape, dtype=complex)
        change.real, change.imag, kvar = np.split(found, [self.size, 2 * self.size])
        return change, kvar


def _network(loading: Loading, steps: Indices, offset: Indices) -> Iterator[tuple[Any, ...]]:
    for sharing, admittance in loading.admittances:
        y, first = admittance.entries, offset[np.isin(steps, sharing), None]
        yield y.row + first, y.col + first, y.data, 0


def _loads(loading: Loading, steps: Indices, volts: Phasors, offset: Indices) -> Iterator[tuple[Any, ...]]:
    """A port draws I = conj(S(|V|) / V)."""
    ports, nominal, at = loading.ports, loading.nominal_kva[:, steps], loading.across @ volts
    at = np.where(abs(at) < NUDGE, 1, at)
    drawn = ports.drawn(nominal, abs(at))
    a = (ports.drawn(nominal, abs(at) + NUDGE) - drawn).conj() / (2 * NUDGE * abs(at))
    b = (a * at - (drawn / at).conj()) / at.conj()
    for row, row_sign in ((ports.first, 1), (ports.second, -1)):
        for column, sign in ((ports.first, row_sign), (ports.second, -row_sign)):
            both = (row >= 0) & (column >= 0)
            yield row[both, None] + offset, column[both, None] + offset, sign * a[both], sign * b[both]


def _joined(terms: list[tuple[Any, ...]]) -> list[Any]:
    flat = (map(np.ravel, np.broadcast_arrays(*term)) for term in terms)
    return [np.concatenate(each) for each in zip(*flat, strict=True)]
