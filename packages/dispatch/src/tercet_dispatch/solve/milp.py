"""A linear program whose switches are whole, solved by HiGHS."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from tercet_dispatch.arrays import Flags, Series
from tercet_dispatch.model.algebra import Expression
from tercet_dispatch.model.assembly import Model

GAP, ROUGH_GAP = 2e-4, 1e-3
MOST_NODES = 2000  # and not a time limit, so that the same input gives the same schedule
MOST_ROUNDS = 20
BROKEN = 1e-4  # of a row's size
_STDOUT = threading.Lock()


def minimise_whole(
    m: Model, goal: Expression, *, rough: bool = False, whole: Iterable[Expression] = ()
) -> Series | None:
    """Lazy rows come in as they are broken: first in the relaxation, which is quick, and then when whole.

    A `rough` answer takes one round of each, so it may still break some, and it has a wider gap.
    """
    integers = np.concatenate([np.empty(0, int), *(x.variable for x in (*m.switches.values(), *whole))])
    m.columns[3, integers] = 1
    (linear, low, high), (least, most, start, size, step) = m.linear_rows(), m.columns
    if m.is_impossible or (least > most + 1e-9 * size).any():
        return None
    row_size, shape = m.size_of(linear), (m.row_count, m.count)
    values = linear.coefficient * size[linear.variable] / row_size[linear.entry]
    matrix = sparse.csr_array((values, (linear.entry, linear.variable)), shape)
    low, high = (low - linear.constant) / row_size, (high - linear.constant) / row_size
    slope = np.bincount(goal.variable, goal.coefficient, m.count) * size
    scale, is_whole = abs(slope).max() or 1.0, np.zeros(m.count)
    is_whole[integers] = 1

    counts, group = [len(rows.low) for rows in m.rows], np.zeros(m.row_count)
    np.maximum.at(group, linear.entry, step[linear.variable])
    group += np.repeat(np.arange(len(counts)), counts) * m.problem.steps
    held = np.repeat([not rows.is_lazy for rows in m.rows], counts)
    # The gap is a share of the whole objective, so its constant comes in as a variable that is 1.
    slope[0] += goal.constant
    bounds, x = Bounds(least / size, np.maximum(least, most) / size), start / size
    held |= _worst(np.maximum(low - matrix @ x, matrix @ x - high), group, -BROKEN)
    for integrality in (0 * is_whole, is_whole):
        for _ in range(1 if rough else MOST_ROUNDS):
            rows = LinearConstraint(matrix[held], low[held], high[held])
            # With presolve, HiGHS restarts at the root, which takes several times as long.
            options = {
                "mip_rel_gap": ROUGH_GAP if rough else GAP,
                "node_limit": MOST_NODES,
                "presolve": False,
            }
            with _stdout_as_stderr():
                x = milp(
                    slope / scale, integrality=integrality, bounds=bounds, constraints=rows, options=options
                ).x
            if x is None:
                return None
            broken = _worst(np.where(held, 0, np.maximum(low - matrix @ x, matrix @ x - high)), group, BROKEN)
            if not broken.any():
                break
            held |= broken
    return np.asarray(x * size)


@contextmanager
def _stdout_as_stderr() -> Iterator[None]:
    """HiGHS prints a stray line now and then, whatever its options, and stdout may be a pipe for results."""
    with _STDOUT:
        kept = os.dup(1)
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(kept, 1)
            os.close(kept)


def _worst(past: Series, group: Series, least: float) -> Flags:
    """In each group, the row that is furthest past its bound, if by more than `least`."""
    order, chosen = np.lexsort((-past, group)), np.zeros(len(past), dtype=bool)
    chosen[order[np.diff(group[order], prepend=-1) != 0]] = True
    return chosen & (past > least)
