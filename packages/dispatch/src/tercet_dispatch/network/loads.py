"""Whatever draws or injects power between two nodes, and how that power follows the voltage."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tercet_dispatch.arrays import Indices, Phasors, Series


class Curve(NamedTuple):
    """The share of its nominal power that a load draws at v times its nominal voltage.

    From `v_min` to `v_max` that is z·v² + i·v + (1 − z − i)·v^exponent, for P and for Q. Above, it is
    `y_above`·v². Below, its current falls in a line from `i_below` to that of an impedance at `v_low`.
    """

    z_p: float = 0.0
    i_p: float = 0.0
    exponent_p: float = 0.0
    z_q: float = 0.0
    i_q: float = 0.0
    exponent_q: float = 0.0
    v_low: float = -1.0
    v_min: float = 0.0
    v_max: float = np.inf
    i_below: float = 1.0
    y_above: float = 1.0


@dataclass(frozen=True)
class Ports:
    """A wye load has a port from each phase to its neutral, and a delta load one between each two phases."""

    first: Indices  # nodes
    second: Indices
    volts: Series  # nominal, in per unit of the nodes' base: √3 between two phases
    curve: Series  # a row of `Curve` for each

    @classmethod
    def steady(cls, pairs: Sequence[tuple[int, int]]) -> "Ports":
        """Of constant power."""
        first, second = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        return cls(first, second, np.ones(len(first)), np.tile(Curve(), (len(first), 1)))

    @property
    def has_jumps(self) -> bool:
        """Whether some curve breaks off at `v_min` or `v_max`."""
        curves, nominal = Curve(*self.curve.T), np.full((len(self.first), 2), 1 + 1j)
        edges = np.array([curves.v_min, curves.v_max]).T.clip(0.1, 10) * self.volts[:, None]
        return not np.allclose(self.drawn(nominal, edges - 1e-9), self.drawn(nominal, edges + 1e-9))

    def __add__(self, other: "Ports") -> "Ports":
        return Ports(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    @cached_property
    def _curved(self) -> tuple[Indices, Any]:
        rows = np.flatnonzero((self.curve != Curve()).any(axis=1))
        return rows, Curve(*np.ascontiguousarray(self.curve[rows].T)[:, :, None])

    def drawn(self, nominal_kva: Phasors, across: Series) -> Phasors:
        """By port and step, at these magnitudes of voltage."""
        rows, c = self._curved
        if not rows.size:
            return nominal_kva
        v = across[rows] / self.volts[rows, None]
        square = v * v
        p, q = (
            z * square + i * v + (1 - z - i) * (v**exponent if np.any(exponent) else 1)
            for z, i, exponent in (c[:3], c[3:6])
        )
        falling = v * (c.v_low + (c.i_below - c.v_low) * (v - c.v_low) / (c.v_min - c.v_low))
        outside = np.where(v > c.v_max, c.y_above * square, np.where(v > c.v_low, falling, square))
        is_inside, drawn = (c.v_min < v) & (v <= c.v_max), nominal_kva.copy()
        drawn.real[rows] *= np.where(is_inside, p, outside)
        drawn.imag[rows] *= np.where(is_inside, q, outside)
        return drawn
