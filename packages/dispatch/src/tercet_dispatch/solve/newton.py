"""The Newton equations of a program, [[H, Jᵀ], [J, 0]], whose pattern never changes.

A feeder's equations are a tree in each step, so their LDLᵀ factors grow in proportion to buses × steps. A
slight shift of the diagonal makes the matrix quasi-definite, so that it needs no pivoting.
"""

import numpy as np
import qdldl  # type: ignore[import-not-found]
from scipy import sparse

from tercet_dispatch.arrays import Series
from tercet_dispatch.solve.standard import StandardForm

SHIFTS = (1e-8, 1e-7, 1e-6, 1e-4)  # tried in turn, until the factors are accurate
FINER_SHIFTS = (1e-10, 1e-9, *SHIFTS)
ACCURATE = 1e-2


class Newton:
    """Call `linearise`, then `factorise`, then `solve`."""

    def __init__(
        self, form: StandardForm, shifts: tuple[float, ...], bend: sparse.coo_array | None = None
    ) -> None:
        """`bend` is the objective's own curvature."""
        self._form, self._shifts, free = form, shifts, len(form.low)
        self._transposed = sparse.csr_array(form.matrix[:, :free].T)
        linear, diagonal = self._transposed.tocoo(), np.arange(free + len(form.right))
        self._signs = np.where(diagonal < free, 1.0, -1.0)

        # Each cone moves eight entries of the upper triangle: three of J, and five of H.
        a, b, d, row = form.cones.a, form.cones.b, form.cones.d, free + form.cones.row
        self._in_cones = np.concatenate([a, b, d])
        first, second = (
            np.concatenate([a, b, d, a, b, d, a, b]),
            np.concatenate([row, row, row, a, b, d, d, d]),
        )
        moving = np.concatenate([a, b, d, a, b, d, np.maximum(a, d), np.maximum(b, d)]) < free
        above, across = np.minimum(first, second)[moving], np.maximum(first, second)[moving]

        places = (
            np.concatenate([linear.row, diagonal, above]),
            np.concatenate([free + linear.col, diagonal, across]),
        )
        values, self._bend = np.pad(linear.data, (0, len(diagonal) + len(above))), np.zeros(free)
        if bend is not None:
            kept, self._bend = (bend.row < bend.col) & (bend.col < free), bend.diagonal()[:free]
            values = np.append(values, bend.data[kept])
            places = np.append(places[0], bend.row[kept]), np.append(places[1], bend.col[kept])
        self._upper = sparse.csc_matrix((values, places))
        self._lower = self._upper.T  # they share their data
        self._diagonal = self._upper.indptr[1:].astype(np.intp) - 1
        keys = np.repeat(diagonal, np.diff(self._upper.indptr)) * len(diagonal) + self._upper.indices
        slots = np.searchsorted(keys, across * len(diagonal) + above)
        self._constant = self._upper.data.copy()
        self._scatter = sparse.csc_array(
            (np.ones(len(slots)), slots, np.append(0, moving.cumsum())), (len(keys), len(moving))
        )
        self._entries = np.empty((8, len(a)))
        self._upper.data[self._diagonal] = self._signs
        self._factors = qdldl.Solver(self._upper, upper=True)  # finds the order of elimination

    def linearise(self, x: Series, y: Series) -> tuple[Series, Series]:
        """Each row's residual, and Jᵀy."""
        form, cones = self._form, self._form.cones
        d, wa, wb, self._pull = x[cones.d], cones.a_weight, cones.b_weight, y[cones.row]
        a, b = x[cones.a] / d, x[cones.b] / d
        square = wa * a * a + wb * b * b
        self._entries[:3] = 2 * wa * a, 2 * wb * b, -square
        self._bends = wa, wb, square, -wa * a, -wb * b
        self._over_d = 2 / d
        residual = form.matrix @ x - form.right
        residual[cones.row] += square * d
        by_cones = np.bincount(self._in_cones, (self._entries[:3] * self._pull).ravel(), len(x))
        return residual, self._transposed @ y + by_cones[: len(form.low)]

    def factorise(self, curvature: Series, damping: float, right: Series) -> Series | None:
        """Also solve for `right`, which tests the factors. None if no shift makes them accurate.

        A negative multiplier would make H indefinite, so each cone is weighed by its multiplier's size.
        """
        upper, weight = self._upper, self._over_d * (abs(self._pull) + damping)
        for row, bend in zip(self._entries[3:], self._bends, strict=True):
            np.multiply(bend, weight, out=row)
        np.add(self._constant, self._scatter @ self._entries.ravel(), out=upper.data)
        diagonal = upper.data[self._diagonal]
        diagonal[: len(curvature)] += curvature + self._bend
        for shift in self._shifts:
            upper.data[self._diagonal] = shifted = diagonal + shift * self._signs
            self._factors.update(upper, upper=True)
            step = self.solve(right)
            error = upper @ step
            error += self._lower @ step
            error -= shifted * step + right
            if max(error.max(), -error.min()) < ACCURATE * max(right.max(), -right.min()):
                return step
        return None

    def solve(self, right: Series) -> Series:
        return np.asarray(self._factors.solve(right))
