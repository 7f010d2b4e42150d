"""The tables poly_cost and pwl_cost."""

import json
from itertools import accumulate, pairwise

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.costs import Cost, piecewise, polynomial
from tercet_dispatch.case.pandapower.frames import Frames

_REACTIVE = "Tercet puts no cost on reactive power. Delete this cost."


class Costs:
    def __init__(self, frames: Frames) -> None:
        self.unused: dict[tuple[str, str], list[Row]] = {}
        for row in (*frames["poly_cost"].values(), *frames["pwl_cost"].values()):
            self.unused.setdefault((row.text("et"), row.name("element")), []).append(row)

    def take(self, table: str, index: str) -> Cost | None:
        rows = self.unused.pop((table, index), [])
        costs = [_piecewise(row) if "points" in row.cells else _polynomial(row) for row in rows]
        if len(costs) > 1:
            raise rows[1].error(f"{table} {index} already has the cost in {rows[0].position}. Keep one.")
        return costs[0] if costs else None


def _polynomial(row: Row) -> Cost:
    if any(map(row.optional, ("cq0_eur", "cq1_eur_per_mvar", "cq2_eur_per_mvar2"))):
        raise row.error(_REACTIVE)
    return polynomial(row, [row.optional(c) or 0 for c in ("cp0_eur", "cp1_eur_per_mw", "cp2_eur_per_mw2")])


def _piecewise(row: Row) -> Cost:
    """Each segment is [from MW, to MW, cost per MWh], and the first lies on a line through the origin."""
    if row.text("power_type") != "p":
        raise row.error(_REACTIVE)
    try:
        segments = [
            (float(low), float(high), float(slope)) for low, high, slope in json.loads(row.text("points"))
        ]
        start, _, first_slope = segments[0]
    except (TypeError, ValueError, IndexError, OverflowError, RecursionError):
        raise row.error("points must be a list of [from MW, to MW, cost per MWh].") from None
    if any(before[1] != after[0] for before, after in pairwise(segments)):
        raise row.error("each segment in points must begin where the one before ends.")
    money = accumulate((slope * (high - low) for low, high, slope in segments), initial=first_slope * start)
    return piecewise(row, [*zip([start, *(high for _, high, _ in segments)], money, strict=True)])
