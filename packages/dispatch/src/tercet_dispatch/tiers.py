"""A cost that rises in steps with the power, written as `0.2 above 250; 0.3 above 350`."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

Tiers = list[tuple[float, float]]  # from each kW upward, what a kWh costs

_TIER = re.compile(r"\s*(\d+(?:[.,]\d+)?)\s+above\s+(\d+(?:\.\d+)?)\s*(?:kW)?\s*", re.IGNORECASE)


def read_tiers(text: str | None, first: float, name: str) -> Tiers:
    """A kWh costs `first` from 0 kW. Raises ValueError, in words about the column or setting `name`."""
    found = [_TIER.fullmatch(part) for part in text.split(";")] if text else []
    if not all(found):
        raise ValueError(f"{name} is {text!r:.60}. Write it as: 0.2 above 250; 0.3 above 350")
    tiers = [(0, first), *((float(m[2]), float(m[1].replace(",", "."))) for m in found if m)]
    if any(b[0] <= a[0] or b[1] < a[1] for a, b in pairwise(tiers)):
        raise ValueError(f"{name} must rise from {first:g}, in kW and in cost, so that the curve is convex")
    return tiers


def tiers_text(tiers: Iterable[tuple[float, float]]) -> str:
    def plain(number: float) -> str:
        return np.format_float_positional(number, precision=12, trim="-")

    return "; ".join(f"{plain(price)} above {plain(kw)}" for kw, price in tiers)


def rises(tiers: Tiers) -> Tiers:
    """Above each kW, how much more a kWh costs than just below it."""
    return [(kw, price - below) for (_, below), (kw, price) in pairwise(tiers)]
