"""An answer to "why?", as data and in print."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tercet_core.terminal import without_controls

MOST_PRICES = 12


@dataclass(frozen=True)
class Price:
    """A `limit` that binds. Moving it `by` this much `saves` so much of the `objective`, at the margin."""

    limit: str
    where: str  # and when
    by: str = ""
    saves: float | None = None  # None where it has no price to give
    objective: str = ""

    def __str__(self) -> str:
        saving = f": {self.by} saves up to {number(self.saves)} in {self.objective}" if self.saves else ""
        return f'"{self.limit}" binds{f" {self.where}".rstrip()}{saving}.'


@dataclass(frozen=True)
class Worth:
    """What a small `move` of a set-point saves of the `objective`, by cause. A cost is negative."""

    move: str
    objective: str
    shares: dict[str, float]
    verdict: str

    @property
    def net(self) -> float:
        return sum(self.shares.values())

    def __str__(self) -> str:
        if not self.shares:
            return f"{self.move} would save nothing in {self.objective}, and cost nothing."
        rows = [*self.shares.items(), (f"in all. {self.verdict}", self.net)]
        digits = max(decimals(max(abs(share) for _, share in rows), 3), 4)
        lines = [f"  {round(share, digits) + 0:+{digits + 4}.{digits}f}  {cause}" for cause, share in rows]
        return "\n".join([f"{self.move} would save, in {self.objective}:", *lines])


@dataclass(frozen=True)
class Alternative:
    """Something else, planned afresh. `extra` is what it adds to the objective: None if nothing was found."""

    says: str
    extra: float | None = None


@dataclass(frozen=True)
class Reason:
    """What one `unit` `does` in the steps that start at these `times`, and why."""

    unit: str
    times: tuple[str, ...]
    does: str
    premise_holds: bool = True
    worths: tuple[Worth, ...] = ()
    otherwise: tuple[Alternative, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.does, *map(str, self.worths), *(each.says for each in self.otherwise)])


@dataclass(frozen=True)
class Answer:
    """`reasons` has one for each unit that was asked about, and `prices` the limits, dearest first."""

    reasons: tuple[Reason, ...] = ()
    prices: tuple[Price, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = ["\n".join(self.notes), *map(str, self.reasons), "\n".join(self._price_lines())]
        return without_controls("\n\n".join(filter(None, parts)))

    def _price_lines(self) -> Iterator[str]:
        if self.prices:
            yield "The limits behind that:" if self.reasons else "The limits that bind:"
        yield from (f"  - {price}" for price in self.prices[:MOST_PRICES])
        if len(self.prices) > MOST_PRICES:
            yield f"  - And {len(self.prices) - MOST_PRICES} more."


def decimals(value: float, significant: int) -> int:
    return max(significant - 1 - math.floor(math.log10(abs(value) or 1)), 2)


def number(value: float) -> str:
    return f"{value:,.{decimals(value, 2)}f}"
