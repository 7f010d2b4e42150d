"""Constraints and an objective that no spec can say, as numbers alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.spec.quantities import QUANTITIES, UNITS

Key = tuple[str, str]  # a quantity, and the device, bus, line or control that has it

SQUARED = ("voltage", "current_a")
OF_PLAN = ("cost", "emissions")  # the same in every step
OF_CONTROLS = ("position", "moves")
NEWTON_STEPS = 3
SLACK = 2e-5  # of a bound


def scale_of(quantity: str) -> float:
    """Additions are in MW, Mvar and MWh."""
    return 1e-3 if quantity in QUANTITIES and QUANTITIES[quantity].unit.startswith("k") else 1.0


class Unknowns(NamedTuple):
    """The variables that additions bring with them."""

    low: Series
    high: Series
    start: Series
    is_binary: Flags


@dataclass(frozen=True, eq=False)
class Additions:
    """low ≤ linear·x + weights·(roots·x)² ≤ high, where x holds `series` by step, and then `unknowns`.

    Row 0 is the objective, less its `constant`.
    """

    series: tuple[Key, ...]
    unknowns: Unknowns
    linear: sparse.csr_array
    weights: sparse.csr_array
    roots: sparse.csr_array
    low: Series
    high: Series
    statement: Indices  # which line of code made each row
    constant: float | None  # None where the spec's objective stands
    is_elastic: bool = False

    @property
    def has_goal(self) -> bool:
        return self.constant is not None

    @property
    def known(self) -> int:
        """How many entries of x are series."""
        return int(self.linear.shape[1] - len(self.unknowns.low))

    def names(self, *quantities: str) -> list[str]:
        return [name for quantity, name in self.series if quantity in quantities]

    def rows_at(self, x: Series) -> Series:
        return np.asarray(self.linear @ x + self.weights @ (self.roots @ x) ** 2)

    def settled(self, x: Series) -> Series:
        """With the unknowns that equations define brought into line with the series, by Newton's method."""
        rows, free = (
            np.flatnonzero(self.low == self.high),
            self.known + np.flatnonzero(~self.unknowns.is_binary),
        )
        x = x.copy()
        for _ in range(NEWTON_STEPS if rows.size and free.size and np.isfinite(x).all() else 0):
            off = (self.rows_at(x) - self.low)[rows]
            x[free] -= lsqr(self._slopes_at(x)[rows][:, free], off, atol=1e-10, btol=1e-10)[0]
        return x

    def tolerance_at(self, x: Series) -> Series:
        """How far past its bound each row is still on it, if each series errs by its tolerance."""
        errs = np.zeros(len(x))
        by_series = (each[: self.known].reshape(len(self.series) or 1, -1) for each in (x, errs))
        for (quantity, _), values, err in zip(self.series, *by_series, strict=False):
            unit = QUANTITIES[quantity].unit if quantity in QUANTITIES else "kW" * (quantity in OF_PLAN)
            slope = 2 * np.sqrt(values) if quantity in SQUARED else scale_of(quantity)
            err[:] = UNITS[unit].tolerance * slope
        return np.asarray(np.sqrt(self._slopes_at(x).power(2) @ errs**2) + SLACK * self._bound + 1e-6)

    def tightened(self, x: Series, asked: Self) -> Self:
        """Each inequality moves in by as much as x breaks it where it stands in `asked`."""
        rows, room = self.rows_at(x), self.tolerance_at(x)
        under, over = (
            np.where((past > room) & (asked.low < asked.high), past + room, 0)
            for past in (asked.low - rows, rows - asked.high)
        )
        return replace(self, low=self.low + under, high=self.high - over)

    def elastic(self, *, every: bool = True) -> Self:
        """The same, with the least stretch as the objective. The stretch of each statement is a last unknown.

        Unless `every` row stretches, those hold that define an unknown: its equations, rows with no number,
        and rows that tie a binary to a series.
        """
        terms = abs(self.linear) + abs(self.weights) @ abs(self.roots)
        own, has_series = terms[:, self.known :], terms[:, : self.known].sum(axis=1) > 0
        defines = (own.sum(axis=1) > 0) & ((self._bound == 0) | (self.low == self.high))
        defines |= has_series & (own @ self.unknowns.is_binary > 0)
        holds, has_floor, has_cap = defines & (not every), np.isfinite(self.low), np.isfinite(self.high)
        held, floors, caps = map(
            np.flatnonzero, (holds & (has_floor | has_cap), has_floor & ~holds, has_cap & ~holds)
        )
        rows, sign = (
            np.concatenate([held, floors, caps]),
            np.repeat([1, -1, 1], [len(held), len(floors), len(caps)]),
        )
        count, size = int(self.statement.max()) + 1, np.zeros(self.statement.max() + 1)
        np.maximum.at(size, self.statement[rows], self._size[rows])
        of_row, flipped = self.statement[rows], sparse.diags_array(1.0 * sign)
        stretch = sparse.csr_array(
            (-size[of_row] * ~holds[rows], (np.arange(len(rows)), 1 + of_row)), (len(rows), 1 + count)
        )
        under_most = np.hstack([-np.ones((count, 1)), np.eye(count)])
        linear = sparse.block_array(
            [[None, np.ones((1, 1 + count))], [flipped @ self.linear[rows], stretch], [None, under_most]]
        )
        nothing = sparse.csr_array((1 + count, self.weights.shape[1]))
        more = [np.full(1 + count, value) for value in (0.0, np.inf, 1.0, False)]
        high = np.concatenate(
            [[np.inf], self.high[held], -self.low[floors], self.high[caps], np.zeros(count)]
        )
        return replace(
            self,
            unknowns=Unknowns._make(map(np.append, self.unknowns, more)),
            linear=linear.tocsr(),
            weights=sparse.vstack([nothing[:1], flipped @ self.weights[rows], nothing[1:]], format="csr"),
            roots=sparse.hstack([self.roots, sparse.csr_array((self.roots.shape[0], 1 + count))], "csr"),
            low=np.concatenate([[-np.inf], self.low[held], np.full(len(high) - 1 - len(held), -np.inf)]),
            high=high,
            statement=np.concatenate([[0], of_row, np.arange(count)]),
            constant=0.0,
            is_elastic=True,
        )

    def _slopes_at(self, x: Series) -> sparse.csr_array:
        return self.linear + self.weights @ sparse.diags_array(2 * (self.roots @ x)) @ self.roots

    @property
    def _bound(self) -> Series:
        return np.asarray(np.nan_to_num(np.abs([self.low, self.high]), posinf=0).max(axis=0))

    @property
    def _size(self) -> Series:
        terms = sparse.hstack([abs(self.linear), abs(self.weights), self._bound[:, None]], "csr")
        return np.asarray(terms.max(axis=1).toarray().ravel().clip(1e-9))
