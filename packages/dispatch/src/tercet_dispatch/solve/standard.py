"""A program in the form that the interior-point method takes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Indices, Series
from tercet_dispatch.model.program import Cones, Program

ROOM = 1e-9  # bounds move apart by this share of a variable's size, so that each has an inside


@dataclass(frozen=True)
class StandardForm:
    """matrix·x + cones(x) = right, low ≤ x ≤ high. Every variable and row is scaled to a size near 1."""

    matrix: sparse.csr_array
    right: Series
    cones: Cones
    low: Series  # of the free variables, which come first
    high: Series
    start: Series
    size: Series  # the scale of each variable
    place: Indices  # where each of the program's variables now stands
    row_size: Series
    row_place: Indices


def standard_form(program: Program) -> StandardForm | None:
    """None if the program contradicts itself on its face."""
    size, step = program.columns[3:]
    low, high, start = program.columns[:3] / size
    if program.is_impossible or (low > high + ROOM).any():
        return None
    linear, row_step, fixed = program.equations(), np.zeros(program.row_count), high - low < ROOM
    np.maximum.at(row_step, linear.entry, step[linear.variable])
    # Each step's variables and rows lie together in memory, since they are worked on together.
    order, row_order = np.lexsort((step, fixed)), np.argsort(row_step, kind="stable")
    place, row_place, free = np.argsort(order), np.argsort(row_order), order[: np.count_nonzero(~fixed)]

    rows, values = row_place[linear.entry], linear.coefficient * size[linear.variable]
    row_size = np.full(program.row_count, 1e-12)
    np.maximum.at(row_size, rows, abs(values))
    row, a, b, d, a_weight, b_weight = map(np.concatenate, zip(*program.cones, strict=True))
    by = size[d] * row_size[row := row_place[row]]
    return StandardForm(
        sparse.csr_array(
            (values / row_size[rows], (rows, place[linear.variable])), (len(row_size), len(order))
        ),
        -linear.constant[row_order] / row_size,
        Cones(row, place[a], place[b], place[d], a_weight * size[a] ** 2 / by, b_weight * size[b] ** 2 / by),
        low=low[free] - ROOM,
        high=high[free] + ROOM,
        start=np.where(fixed, low, start)[order],
        size=size[order],
        place=place,
        row_size=row_size,
        row_place=row_place,
    )
