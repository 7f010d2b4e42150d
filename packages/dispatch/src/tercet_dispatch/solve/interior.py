"""A primal-dual interior-point method with Mehrotra's predictor and corrector.

It finds the optimum of a convex program, and a local optimum of one whose cones are equalities.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.program import Program
from tercet_dispatch.solve.newton import FINER_SHIFTS, SHIFTS, Newton
from tercet_dispatch.solve.standard import StandardForm, standard_form

GAP = 1e-7  # as a share of the objective
FEASIBLE = 1e-8  # as a share of each row's size
NEARLY_FEASIBLE = 2e-4
OBJECTIVE_DIVISOR = 100
SEARCH_ITERATIONS = 100
DAMPED_ITERATIONS = 20
FIRST_DAMPING = 1e-8
INSIDE = 0.1  # how far the start keeps from each bound
TO_BOUNDARY = 0.995
DIVERGED = 30  # times the objective's extent
PROOF_MARGIN = 1e3  # a loose cone's current may be far above its size
SMALLEST_VALUE = 1e-4  # of the objective's extent: the gap is a share of no less
FLOW_SWING = 3.0  # no flow moves by more than this many times its size


@dataclass(frozen=True)
class Optimum:
    x: Series
    multipliers: Series  # by row
    bound: float  # no point does better. It is far below the optimum if the problem is not convex here.


class Bend(NamedTuple):
    """Adds ½·(x − centre)ᵀ·matrix·(x − centre) to an objective."""

    matrix: sparse.coo_array
    centre: Series


def minimise(program: Program, goal: Expression, bend: Bend | None = None) -> Optimum | None:
    """None if the method reaches no point that meets the rows.

    Multipliers grow only as fast as the Newton matrix's shift lets them. Where they must be large, the search
    stalls just short of the rows, and it starts again with the objective scaled down, which shrinks them,
    and then with a finer shift.
    """
    if (form := standard_form(program)) is None:
        return None
    for shifts, divisor in product((SHIFTS, FINER_SHIFTS), (1, OBJECTIVE_DIVISOR)):
        search = _Search(form, goal, divisor, shifts, bend)
        with np.errstate(all="ignore"):
            optimum = _converge(search)
        if optimum or not abs(search.residual).max() < NEARLY_FEASIBLE:
            break
    return optimum


def _converge(search: "_Search") -> Optimum | None:
    """Where the objective is nearly flat, the search can drift along it and never quite meet the cones.

    So its last iterations have ever more damping, which holds the flows still.
    """
    form, scale, damping, bound = search.form, search.scale, 0.0, -np.inf
    for iteration in range(SEARCH_ITERATIONS + DAMPED_ITERATIONS):
        search.measure()
        if not damping:
            bound = search.bound()
        if damping or search.is_optimal() or iteration >= SEARCH_ITERATIONS:
            if abs(search.residual).max() < FEASIBLE:
                x, y = search.x * form.size, search.y * scale / form.row_size
                return Optimum(x[form.place], y[form.row_place], bound * scale)
            damping = max(10 * damping, FIRST_DAMPING)
        if search.has_diverged() or not search.step(damping):
            break
    return None


def is_infeasible(program: Program) -> bool:
    """Whether multipliers prove that no point meets the rows: they bound an objective of 0 above 0."""
    if (form := standard_form(program)) is None:
        return True
    search = _Search(form, lift(0))
    with np.errstate(all="ignore"):
        for _ in range(SEARCH_ITERATIONS):
            search.measure()
            if search.bound() > PROOF_MARGIN * search.imbalance + search.enough:
                return True
            if abs(search.residual).max() < FEASIBLE or not search.step(0):
                break
    return False


class _Search:
    """x is the point and y holds the rows' multipliers. Each bound is s away, and has the multiplier z."""

    def __init__(
        self,
        form: StandardForm,
        goal: Expression,
        divisor: float = 1,
        shifts: tuple[float, ...] = SHIFTS,
        bend: Bend | None = None,
    ) -> None:
        self.form, self.free = form, len(form.low)
        slope = np.bincount(form.place[goal.variable], goal.coefficient, len(form.size)) * form.size
        self.scale = divisor * _usual(abs(slope[: self.free]))  # of the objective
        self.slope, self.offset = slope / self.scale, float(goal.constant) / self.scale
        self.bend = _scaled(bend, form, self.scale) if bend else None
        self.newton = Newton(form, shifts, self.bend.matrix if self.bend else None)
        self.extent = max(abs(self.slope[: self.free]).sum(), 1)
        lower, upper = np.flatnonzero(np.isfinite(form.low)), np.flatnonzero(np.isfinite(form.high))
        self.at, self.side = np.append(lower, upper), np.append(np.ones(len(lower)), -np.ones(len(upper)))
        self.x, self.y = form.start.copy(), np.zeros(len(form.right))
        margin = INSIDE * np.minimum(form.high - form.low, 1)
        self.x[: self.free] = self.x[: self.free].clip(form.low + margin, form.high - margin)
        self.s = self.side * (self.x[self.at] - np.append(form.low[lower], form.high[upper]))
        self.z = self.extent / max(len(self.s), 1) / self.s

    def measure(self) -> None:
        self.value = float(self.slope @ self.x) + self.offset
        self.residual, pulls = self.newton.linearise(self.x, self.y)
        self.downhill = -self.slope[: self.free] - pulls
        if self.bend:
            rising = self.bend.matrix @ (away := self.x - self.bend.centre)
            self.value += float(rising @ away) / 2
            self.downhill -= rising[: self.free]
        self.gap = float(self.s @ self.z)
        self.imbalance = float(abs(self.downhill + self._by_variable(self.side * self.z)).sum())
        self.lagrangian = float(self.value + self.y @ self.residual - self.gap)
        self.enough = GAP * max(abs(self.value), SMALLEST_VALUE * self.extent)

    def is_optimal(self) -> bool:
        return self.gap < self.enough and self.imbalance < 10 * self.enough

    def has_diverged(self) -> bool:
        """Where no point meets the rows, the Lagrangian leaves the objective's value behind without end."""
        slack = self.imbalance * max(10, abs(self.x).max())
        return not self.lagrangian - slack - max(self.value, 0) < DIVERGED * self.extent

    def bound(self) -> float:
        """With no negative multiplier on a cone, the Lagrangian is convex, and its least value is a bound.

        A negative one lowers that by the most that its cone can leave its tangent.
        """
        cones = self.form.cones
        concave = (
            np.maximum(-self.y[cones.row], 0) @ np.maximum(cones.a_weight, cones.b_weight) * FLOW_SWING**2
        )
        return float(self.lagrangian - self.imbalance * abs(self.x).max() - concave)

    def step(self, damping: float) -> float:
        """Move, and return the share of the Newton step that was taken."""
        s, z, at, side = self.s, self.z, self.at, self.side
        curvature = self._by_variable(z / s)
        predicted = self.newton.factorise(curvature, damping, np.append(self.downhill, -self.residual))
        if predicted is None:
            return 0.0
        ds = side * predicted[at]
        dz = -z - z * ds / s
        primal, dual = _longest(s, ds), _longest(z, dz)
        shrink = min(float((s + primal * ds) @ (z + dual * dz)) / (self.gap or 1), 1)
        centre = max(shrink**2 * self.gap, self.enough / 10) / max(len(s), 1)
        trust = min(2 * np.sqrt(primal * dual), 1)  # a short prediction corrects only a little
        target = (centre - trust * ds * dz) / s

        step = self.newton.solve(np.append(self.downhill + self._by_variable(side * target), -self.residual))
        ds = side * step[at]
        dz = target - z - z * ds / s
        primal, dual = _longest(TO_BOUNDARY * s, ds), _longest(TO_BOUNDARY * z, dz)
        self.x[: self.free] += primal * step[: self.free]
        self.s, self.y, self.z = s + primal * ds, self.y + dual * step[self.free :], z + dual * dz
        return primal

    def _by_variable(self, by_bound: Series) -> Series:
        return np.bincount(self.at, by_bound, self.free).astype(float, copy=False)


def _scaled(bend: Bend, form: StandardForm, scale: float) -> Bend:
    row, column, centre = form.place[bend.matrix.row], form.place[bend.matrix.col], np.zeros(len(form.size))
    centre[form.place[: len(bend.centre)]] = bend.centre
    values = bend.matrix.data * form.size[row] * form.size[column] / scale
    return Bend(sparse.coo_array((values, (row, column)), (len(centre),) * 2), centre / form.size)


def _usual(slopes: Series) -> float:
    """Between the steepest and the median, so that slight costs are not lost in the Newton matrix's shift."""
    some = slopes[slopes > 0]
    return float(np.sqrt(some.max() * np.median(some))) if some.size else 1.0


def _longest(values: Series, change: Series) -> float:
    """The largest share of the change, up to all of it, that takes no value below zero."""
    return 1 / max(1.0, float((-change / values).max(initial=0)))
