"""One side of a rule, with the places and the steps that it covers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tercet_dispatch.arrays import Indices, Series
from tercet_dispatch.devices.device import Values
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED, Quantity
from tercet_dispatch.spec.schema import Rule

Side = Literal["min", "max"]
SIDES: tuple[Side, ...] = ("min", "max")


class Block(NamedTuple):
    names: tuple[str, ...]  # of buses, lines or devices
    steps: Indices
    corner: int = 0  # which of the problem's forecasts
    so_far: Series | float = 0.0  # toward a sum, by name


@dataclass(frozen=True, eq=False)
class Limit:
    rule: Rule  # with only this side set
    source: Literal["request", "band", "rating", "source", "device", "island"]
    says: str
    blocks: tuple[Block, ...]
    series: str  # the name of what it bounds, in the model and in the check
    column: str | None = None  # that a spec can set to loosen it

    @property
    def quantity(self) -> Quantity:
        return QUANTITIES[self.rule.quantity]

    @property
    def unit(self) -> str:
        return self.quantity.unit_of(self.rule.take)

    @property
    def side(self) -> Side:
        return "min" if self.rule.min is not None else "max"

    @property
    def value(self) -> float:
        return float(getattr(self.rule, self.side))

    @property
    def sign(self) -> int:
        """+1 for a cap, and −1 for a floor."""
        return 1 if self.side == "max" else -1

    @property
    def points(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        """Each place, with its steps."""
        return tuple((name, tuple(b.steps.tolist())) for b in self.blocks for name in b.names if not b.corner)

    def moved_to(self, value: float) -> "Limit":
        return replace(self, rule=self.rule.model_copy(update={self.side: value}))

    def tested_at(self, block: Block) -> Indices:
        """A sum is tested at the last of its steps."""
        return block.steps[-1:] if self.rule.take in SUMMED else block.steps

    def taken(
        self, table: Values, block: Block, hours: float, index: Callable[[Indices], Any] = lambda at: at
    ) -> Values:
        """What is held against the limit, from a block's series. Sums have one axis fewer."""
        if self.rule.total and len(table.shape) > 1:
            table = table.sum(axis=0)
        now = table[..., index(block.steps)]
        if self.rule.take in SUMMED:
            summed: Values = now.sum(axis=-1) if self.rule.take == "sum" else now.sum(axis=-1) * hours
            return summed + block.so_far if np.any(block.so_far) else summed
        return now - table[..., index(block.steps - 1)] if self.rule.take == "change" else now


def sides(rule: Rule) -> Iterator[Rule]:
    for side, other in (SIDES, SIDES[::-1]):
        if getattr(rule, side) is not None:
            yield rule.model_copy(update={other: None})


def each_step(rule: Rule, names: tuple[str, ...], steps: Indices) -> tuple[Block, ...]:
    """A change is tested at each step that follows another of these."""
    tested = steps[np.isin(steps - 1, steps)] if rule.take == "change" else steps
    return (Block(names, tested),) if tested.size else ()


def in_every_corner(limit: Limit, count: int) -> Limit:
    if count == 1 or not limit.quantity.is_of_network:
        return limit
    return replace(
        limit, blocks=tuple(b._replace(corner=corner) for corner in range(count) for b in limit.blocks)
    )
