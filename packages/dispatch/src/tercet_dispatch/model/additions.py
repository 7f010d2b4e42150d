"""What the agents added to a request, on the model's own series, whatever the formulation."""

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.algebra import Expression, join, lift, stack
from tercet_dispatch.model.assembly import Model
from tercet_dispatch.spec.additions import OF_PLAN, SQUARED, Additions, scale_of
from tercet_dispatch.spec.quantities import SUBSTATION

TANGENTS_AT = np.array([[-1, -0.5, -0.2, -0.05, 0, 0.05, 0.2, 0.5, 1]]).T  # of a root's size, from its start


def add(m: Model, added: Additions, of_plan: dict[str, Expression]) -> Expression:
    """Returns their objective. `of_plan` holds the totals that they name, such as the cost."""
    m.remark("What the request's own code adds, as numbers. Its powers are in MW.")
    named = [_series(m, *key, of_plan) for key in added.series]
    known = join(named) if named else lift(np.empty(0))
    x = m.define("x", join([known, m.unknown(added.unknowns, _sizes(m, added, known))]))
    rows = _times(added.linear, x)
    if added.roots.shape[0]:
        rows += _times(added.weights, _squares(m, added, _times(added.roots, x)))
    rows, is_equal = m.define("added", rows), added.low == added.high
    for at, holds, bound in (
        (is_equal, Expression.__eq__, added.low),
        (np.isfinite(added.low) & ~is_equal, Expression.__ge__, added.low),
        (np.isfinite(added.high) & ~is_equal, Expression.__le__, added.high),
    ):
        if at.any():
            m.require(holds(rows[np.flatnonzero(at)], bound[at]))
    return rows[0] + (added.constant or 0.0)


def _series(m: Model, quantity: str, name: str, of_plan: dict[str, Expression]) -> Expression:
    if quantity in OF_PLAN:
        return stack([of_plan[quantity]])[np.zeros(m.problem.steps, dtype=np.int64)]
    if quantity == "position":
        return m.position(name, *m.network.ranges[name])
    if quantity == "moves":
        return m.moves(name)
    if quantity in SQUARED:
        return _largest(m, m.network.squared(quantity, name))
    own: Expression = getattr(m.network, quantity) if name == SUBSTATION else m.devices[name][quantity]
    return own * scale_of(quantity)


def _largest(m: Model, parts: list[Expression]) -> Expression:
    """Of a line's ends or phases. It is exact wherever more would cost something."""
    if len(parts) == 1:
        return parts[0]
    start = np.max([part.at(m.columns[2]) for part in parts], axis=0)
    most = m.variables("largest", start.shape, start=start, size=max(start.max(), 1.0))
    m.require(stack(parts) <= most)
    return most


def _times(matrix: sparse.csr_array, x: Expression) -> Expression:
    entries = matrix.tocoo()
    if not entries.nnz:
        return lift(np.zeros(matrix.shape[0]))
    terms: Expression = x[entries.col[:, None].astype(np.int64)] * entries.data[:, None]
    return terms.sum_at(entries.row.astype(np.int64), matrix.shape[0])[:, 0]


def _sizes(m: Model, added: Additions, known: Expression) -> Series:
    """An unknown is as large as its bounds, or else as what stands beside it in its rows."""
    beside = np.nan_to_num(np.abs([added.low, added.high]), posinf=0).max(axis=0)
    terms, own = (part.tocoo() for part in (added.linear[:, : added.known], added.linear[:, added.known :]))
    np.maximum.at(beside, terms.row, abs(terms.data) * m.size_of(known)[terms.col])
    beside[0], size = 0, np.full(own.shape[1], np.inf)
    used = (own.data != 0) & (beside[own.row] > 0)
    np.minimum.at(size, own.col[used], beside[own.row[used]] / abs(own.data[used]))
    size = np.minimum(size, np.abs(added.unknowns[:2]).max(axis=0))
    return np.where(np.isfinite(size) & (size > 0), size, 1.0)


def _squares(m: Model, added: Additions, roots: Expression) -> Expression:
    """A linear program has tangents: several where the square is convex, and else the one at its start."""
    start, size = roots.at(m.columns[2]), m.size_of(roots)
    squared = m.variables("squared", start.shape, start=start**2, size=size**2)
    if m.form != "linear":
        root = m.variables("root", start.shape, start=start, size=size)
        m.require(root == roots)
        m.cone(root, 0, 1, squared)
        return squared
    each = added.weights.tocoo()
    is_convex = np.zeros(len(start), dtype=bool)
    is_convex[each.col] = np.isinf(np.where(each.data > 0, added.low[each.row], added.high[each.row]))
    is_convex[each.col[(each.row == 0) & (each.data < 0)]] = False
    at = start + TANGENTS_AT * size * is_convex
    m.require(squared >= 2 * at * roots - at**2)
    m.require((squared - 2 * start * roots + start**2)[~is_convex] <= 0)
    return squared
