"""The linear program that sets every continuous control at once.

Each control has an offset d from its schedule, which is d₀ now. Line l's loading is linear in the changes, in the grid
as it is and after each outage that is guarded against. With a slack e for each limit,

    minimise  Σ |d| + Σ weight · e
    so that   loading + sensitivity · (d − d₀) ≤ limit + e,   Σ (d − d₀) = 0,   low ≤ d ≤ high,   e ≥ 0.

Σ |d| is what the challenges charge for, so the same program undoes every offset that is no longer needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from tercet_coach.grid.layout import Floats, Ints
from tercet_coach.search.families.family import Controls, Dispatch, Order
from tercet_coach.search.state import State

IMBALANCE_WEIGHT = 1e4  # for each MW; forecasts may leave no balanced choice within the ramps
NEAR = 0.2  # a loading this far below its limit does not reach it in one step
LEAST_MW = 0.05


@dataclass(frozen=True)
class Limit:
    """On every line's loading in one state."""

    state: State
    loading: float | Floats
    weight: float  # the MW that are worth moving to take 1 off a loading above it

    @property
    def excess(self) -> float:
        return float((self.state.solved.rho - self.loading).max())


@dataclass(frozen=True)
class _Rows:
    excess: Floats  # over the limit, with no change
    sensitivity: Floats  # line × control
    weight: Floats


def dispatch(state: State, groups: Sequence[Controls], limits: Sequence[Limit]) -> Dispatch:
    elements, offset, low, high = (
        np.concatenate([getattr(group, part) for group in groups])
        for part in ("elements", "offset", "low", "high")
    )
    wanted = _solve(offset, low, high, [_rows(limit, elements) for limit in limits if limit.excess > -NEAR])
    wanted[np.abs(wanted) < LEAST_MW] = 0
    order: Order = {}
    offsets_mw = {}
    for group, own in zip(groups, np.split(wanted, np.cumsum([len(g.offset) for g in groups])), strict=False):
        order |= {key: value for key, value in group.order(own).items() if value}
        offsets_mw[group.family] = float(np.abs(own).sum())
    change = np.bincount(elements, wanted - offset, len(state.buses))
    return Dispatch(offsets_mw, change, order, any(g.is_brief and offsets_mw[g.family] for g in groups))


def _rows(limit: Limit, elements: Ints) -> _Rows:
    """A current's size changes by the part of its change that lies along it."""
    flow, rho = limit.state.flow, limit.state.solved.rho
    near = np.flatnonzero(rho > limit.loading - NEAR)
    direction = np.exp(-1j * np.angle(flow.current[near]))
    along = (direction[:, None] * flow.by_injection.current[np.ix_(near, flow.node[elements])]).real
    return _Rows((rho - limit.loading)[near], along, np.full(len(near), limit.weight))


def _solve(offset: Floats, low: Floats, high: Floats, limits: Sequence[_Rows]) -> Floats:
    """The variables: each offset's part above 0 and its part below, the slacks, and the imbalance both ways."""
    limits = [*limits, _Rows(np.zeros(0), np.zeros((0, len(offset))), np.zeros(0))]
    excess, sensitivity, weight = (
        np.concatenate([getattr(limit, part) for limit in limits]) for part in ("excess", "sensitivity", "weight")
    )
    n, m = len(offset), len(excess)
    rows = np.zeros((m + 1, 2 * n + m + 2))
    rows[:m, : 2 * n + m] = np.hstack([sensitivity, -sensitivity, -np.eye(m)])
    rows[m, :n], rows[m, n : 2 * n], rows[m, -2:] = 1, -1, (1, -1)
    most = np.append(sensitivity @ offset - excess, offset.sum())
    solution = milp(
        np.concatenate([np.ones(2 * n), weight, [IMBALANCE_WEIGHT] * 2]),
        constraints=LinearConstraint(rows, np.append(np.full(m, -np.inf), offset.sum()), most),
        bounds=Bounds(
            np.concatenate([np.maximum(low, 0), np.maximum(-high, 0), np.zeros(m + 2)]),
            np.concatenate([np.maximum(high, 0), np.maximum(-low, 0), np.full(m + 2, np.inf)]),
        ),
        options={"presolve": False},
    )
    return np.asarray(solution.x[:n] - solution.x[n : 2 * n])
