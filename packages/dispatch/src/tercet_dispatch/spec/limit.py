"""One side of a rule, with the places and the steps that it covers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from tercet_dispatch.arrays import Indices
from tercet_dispatch.devices.device import Values
from tercet_dispatch.spec.quantities import QUANTITIES, Quantity
from tercet_dispatch.spec.schema import Rule

Side = Literal["min", "max"]
SIDES: tuple[Side, ...] = ("min", "max")


class Block(NamedTuple):
    names: tuple[str, ...]  # of buses, lines or devices
    steps: Indices


@dataclass(frozen=True, eq=False)
class Limit:
    rule: Rule  # with only this side set
    source: Literal["request", "band", "rating", "device"]
    says: str
    blocks: tuple[Block, ...]
    series: str  # the name of what it bounds, in the model and in the check

    @property
    def quantity(self) -> Quantity:
        return QUANTITIES[self.rule.quantity]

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
        return tuple((name, tuple(steps.tolist())) for names, steps in self.blocks for name in names)

    def moved_to(self, value: float) -> "Limit":
        return replace(self, rule=self.rule.model_copy(update={self.side: value}))

    def taken(self, table: Values, steps: Indices, index: Callable[[Indices], Any] = lambda at: at) -> Values:
        """What is held against the limit, from a block's series."""
        now = table[..., index(steps)]
        return now - table[..., index(steps - 1)] if self.rule.take == "change" else now
