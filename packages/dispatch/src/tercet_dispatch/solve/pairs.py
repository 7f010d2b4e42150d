"""Where both of a pair flow at once, as charge and discharge may, the lesser is priced out."""

from dataclasses import replace

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.program import Program
from tercet_dispatch.model.standalone import OVERLAP, RETRIES
from tercet_dispatch.solve.interior import Bend, Optimum, minimise


def minimise_apart(m: Program, goal: Expression, bend: Bend | None = None) -> Optimum | None:
    """The multipliers and the bound are those of the first solution, before any such price."""
    if (first := minimise(m, goal, bend)) is None:
        return None
    x = first.x
    for price, _ in RETRIES if m.form == "exact" else ():
        if all(np.minimum(a.at(x), b.at(x)).sum() < OVERLAP for a, b in m.pairs):
            break
        lesser = lift(sum(_lesser(m, a, b, x) for a, b in m.pairs))
        x = again.x if (again := minimise(m, goal + price * m.size_of(goal) * lesser, bend)) else x
    return replace(first, x=x)


def _lesser(m: Program, a: Expression, b: Expression, x: Series) -> Expression:
    is_a = a.at(x) < b.at(x)
    return (a * is_a / m.size_of(a) + b * ~is_a / m.size_of(b)).sum()
