"""What the agents added to a request, worked out on a replayed schedule."""

from typing import TYPE_CHECKING

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.devices import Test
from tercet_dispatch.spec.additions import OF_PLAN, SQUARED, Additions, scale_of

if TYPE_CHECKING:
    from tercet_dispatch.verify.operation import Operation


def added_values(operation: "Operation", added: Additions) -> Series:
    """The series that they name, and then their unknowns. A schedule that has none gives NaN."""
    unknowns = operation.schedule.added
    if unknowns is None:
        unknowns = np.full(len(added.unknowns.low), np.nan)
    return added.settled(
        np.concatenate([*(series_values(operation, *key) for key in added.series), unknowns])
    )


def added_test(operation: "Operation", added: Additions) -> Test:
    """No plan can keep inside an equation, so where another engine's flow differs, the checker judges it."""
    rows, room = added.rows_at(x := added_values(operation, added)), added.tolerance_at(x)
    past = np.maximum(added.low - rows, rows - added.high) / room
    tested = past[added.low < added.high] if operation.engine else past
    return Test("keeps its constraints", "", tested.max(keepdims=True).clip(0), high=1)


def series_values(operation: "Operation", quantity: str, name: str) -> Series:
    if quantity in OF_PLAN:
        return np.full(operation.problem.steps, operation.value({quantity: 1}))  # type: ignore[dict-item]
    if quantity == "position":
        return np.asarray(operation.schedule.position[name], dtype=float)
    if quantity == "moves":
        return operation.moves(next(c for c in operation.problem.controls if c.name == name))
    return operation.series[quantity][name] ** (2 if quantity in SQUARED else 1) * scale_of(quantity)
