"""A program in the form that the interior-point method takes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tercet_dispatch.arrays import Indices, Series
from tercet_dispatch.model.algebra import Expression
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
    (linear, row_low, row_high), columns = program.linear_rows(), program.columns
    if program.is_impossible or (columns[0] > columns[1] + ROOM * columns[3]).any():
        return None
    row, a, b, d, a_weight, b_weight = map(np.concatenate, zip(*program.cones, strict=True))
    row_step, row_start, start = np.zeros(program.row_count), linear.at(columns[2]), columns[2]
    np.maximum.at(row_step, linear.entry, columns[4, linear.variable])
    row_start[row] += (a_weight * start[a] ** 2 + b_weight * start[b] ** 2) / start[d]

    # An inequality becomes an equation, with a bounded variable of its own.
    loose = np.flatnonzero(row_low < row_high)
    own = np.array([row_low, row_high, row_start, program.size_of(linear), row_step])[:, loose]
    linear -= Expression(
        np.zeros(len(row_low)), loose, program.count + np.arange(len(loose)), np.ones(len(loose)), None
    )
    columns = np.hstack([columns, own])
    (low, high, start), (size, step) = columns[:3] / columns[3], columns[3:]
    fixed = high - low < ROOM
    # Each step's variables and rows lie together in memory, since they are worked on together.
    order, row_order = np.lexsort((step, fixed)), np.argsort(row_step, kind="stable")
    place, row_place, free = np.argsort(order), np.argsort(row_order), order[: np.count_nonzero(~fixed)]

    rows, values = row_place[linear.entry], linear.coefficient * size[linear.variable]
    row_size = np.full(program.row_count, 1e-12)
    np.maximum.at(row_size, rows, abs(values))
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
