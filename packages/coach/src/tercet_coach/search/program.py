"""The linear program that sets every continuous control at once.

Each control has an offset d from its schedule, which is d₀ now. Each line's loading is linear in the changes,
in the grid as it is and after each outage that is guarded against. With a slack e for each limit,

    minimise  Σ price · |d − rest| + Σ weight · e
    so that   loading + sensitivity · (d − d₀) ≤ limit + e,   Σ (d − d₀) = 0,   low ≤ d ≤ high,   e ≥ 0.

The challenges charge for Σ |d|, and the same term undoes every offset that is no longer needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from tercet_coach.grid.layout import Floats
from tercet_coach.grid.wiring import Ints
from tercet_coach.search.families.family import Controls, Dispatch, Order
from tercet_coach.search.state import State

IMBALANCE_WEIGHT = 1e5  # for each MW; forecasts may leave no balanced choice within the ramps
# Grid2Op ends the episode if generators cannot make up for curtailment and storage. Forecasts err, so only
# this share of their ramps is counted on.
RAMP_SHARE = 0.4
LEAST_MW = 0.05  # a smaller offset is dropped


@dataclass(frozen=True)
class Limit:
    """On every line's loading in one state."""

    state: State
    loading: float | Floats
    weight: float  # the MW that are worth moving to take 1 off a loading above it
    near: float = 0.1  # lines that are further below it are left out

    @property
    def excess(self) -> float:
        return float((self.state.solved.rho - self.loading).max())


def dispatch(state: State, groups: Sequence[Controls], limits: Sequence[Limit]) -> Dispatch | None:
    """None if the solver fails."""

    def joined(part: str) -> Floats:
        return np.concatenate([np.broadcast_to(getattr(group, part), group.offset.shape) for group in groups])

    elements = np.concatenate([group.elements for group in groups])
    offset, rest, low, high, is_balancing = map(joined, ("offset", "rest", "low", "high", "is_balancing"))
    down, up = low - offset, high - offset
    balancing = np.array([is_balancing, np.logical_not(is_balancing)], dtype=float)
    reserve = RAMP_SHARE * np.array([np.maximum(-down, 0), np.maximum(up, 0)]) @ balancing[0]
    rows = [
        (np.array([[1], [-1]]) * np.ones(len(offset)), np.zeros(2), IMBALANCE_WEIGHT),
        (np.array([[1], [-1]]) * balancing[1], reserve, IMBALANCE_WEIGHT),
        *(_rows(limit, elements, down, up) for limit in limits if limit.excess > -limit.near),
    ]
    matrix = np.vstack([own for own, _, _ in rows])
    most = np.concatenate([room for _, room, _ in rows]) + matrix @ (offset - rest)
    weights = np.concatenate([np.full(len(room), weight) for _, room, weight in rows])
    if (away := _solve(joined("price"), low - rest, high - rest, matrix, most, weights)) is None:
        return None
    wanted = np.where(np.abs(away + rest) < LEAST_MW, 0, away + rest)
    order: Order = {}
    offsets_mw = {}
    for group, own in zip(groups, np.split(wanted, np.cumsum([len(g.offset) for g in groups])), strict=False):
        order |= {key: value for key, value in group.order(own).items() if value}
        offsets_mw[group.family] = float(np.abs(own).sum())
    is_brief = any(group.is_brief and offsets_mw[group.family] for group in groups)
    change_mw = np.zeros(len(state.buses))
    change_mw[elements] = wanted - offset
    return Dispatch(offsets_mw, change_mw, order, is_brief)


def _rows(limit: Limit, elements: Ints, down: Floats, up: Floats) -> tuple[Floats, Floats, float]:
    """A limit's sensitivities, room and weight, for just the lines that the controls could take past it."""
    room = limit.loading - limit.state.solved.rho
    near = np.flatnonzero(room < limit.near)
    along = limit.state.flow.loading_by_mw(near)[:, elements]
    can_reach = np.maximum(along * down, along * up).sum(axis=1) > room[near]
    return along[can_reach], room[near][can_reach], limit.weight


def _solve(
    prices: Floats, low: Floats, high: Floats, matrix: Floats, most: Floats, weights: Floats
) -> Floats | None:
    """The x within its bounds with the least prices · |x| + weights · e, where matrix · x ≤ most + e."""
    rows, size = matrix.shape
    solution = milp(
        np.concatenate([prices, prices, weights]),  # x's part above 0, its part below, and e
        constraints=LinearConstraint(np.hstack([matrix, -matrix, -np.eye(rows)]), ub=most),
        bounds=Bounds(
            np.concatenate([np.maximum(low, 0), np.maximum(-high, 0), np.zeros(rows)]),
            np.concatenate([np.maximum(high, 0), np.maximum(-low, 0), np.full(rows, np.inf)]),
        ),
        options={"presolve": False},
    )
    return np.asarray(solution.x[:size] - solution.x[size : 2 * size]) if solution.success else None
