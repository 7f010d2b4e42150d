"""A cost curve of MATPOWER or pandapower, which is in MW, as the columns and settings of a case."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tercet_dispatch.case.cells import Cell, Row
from tercet_dispatch.tiers import Tiers, rises, tiers_text

NOT_CONVEX = "this cost is not convex: a further MW must cost no less than the one before."


@dataclass(frozen=True)
class Cost:
    row: Row = field(compare=False)
    per_h: float = 0.0
    per_kwh: float = 0.0
    per_kw2h: float = 0.0
    tiers: Tiers = field(default_factory=list)
    below_zero: tuple[float, ...] = ()  # per kWh, in each segment of a piecewise curve that lies there

    @property
    def is_linear(self) -> bool:
        return not (self.per_kw2h or self.tiers)

    def of_device(self, kind: str) -> dict[str, Cell | None]:
        if kind != "dg" and not self.is_linear:
            raise self.row.error(f"the cost of a {kind} unit must be linear. Keep only that term.")
        curve = {"cost_per_kw2h": self.per_kw2h or None, "cost_tiers": tiers_text(self.tiers) or None}
        return {"cost_per_kwh": self.per_kwh, **curve}

    @property
    def prices(self) -> dict[str, float]:
        """As a source's, by column of the profiles."""
        if len(earned := {*self.below_zero} or {self.per_kwh}) > 1:
            raise self.row.error("export can earn only one price. Give this cost one segment below 0 MW.")
        return {"price": self.per_kwh} | ({} if self.per_kwh in earned else {"export_price": earned.pop()})

    @property
    def surcharges(self) -> dict[str, Cell | None]:
        """What a source's curve adds to its price, as settings."""
        tiers = tiers_text((kw, price - self.per_kwh) for kw, price in self.tiers)
        return {"import_cost_per_kw2h": self.per_kw2h or None, "import_cost_tiers": tiers or None}


def polynomial(row: Row, coefficients: Sequence[float]) -> Cost:
    """From the constant upward."""
    constant, linear, quadratic, *higher = *coefficients, 0.0, 0.0, 0.0
    if any(higher):
        raise row.error("this cost has a term above the quadratic. Give it as a piecewise linear one.")
    if quadratic < 0:
        raise row.error(NOT_CONVEX)
    return Cost(row, constant, linear / 1e3, quadratic / 1e6)


def piecewise(row: Row, points: Sequence[tuple[float, float]]) -> Cost:
    """Through these points of MW and money an hour. The first and last segments go on beyond them."""
    if len(points) < 2 or any(b[0] <= a[0] for a, b in pairwise(points)):
        raise row.error("a piecewise linear cost needs two points or more, in rising order of power.")
    segments = [
        (1e3 * a[0], float(f"{(b[1] - a[1]) / (b[0] - a[0]) / 1e3:.10g}")) for a, b in pairwise(points)
    ]
    first = max(sum(kw <= 0 for kw, _ in segments) - 1, 0)  # the one that holds just above 0 kW
    if any(rise < 0 for _, rise in rises(segments[first:])):
        raise row.error(NOT_CONVEX)
    kw, per_kwh = segments[first]
    return Cost(
        row,
        per_h=round(points[first][1] - per_kwh * kw, 9),
        per_kwh=per_kwh,
        tiers=[now for before, now in pairwise(segments[first:]) if now[1] > before[1]],
        below_zero=tuple(price for kw, price in segments if kw < 0),
    )
