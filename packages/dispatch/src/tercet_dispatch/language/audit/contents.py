"""The numbers, times and names in parts of a spec, and the numbers that an amount can account for."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, parse_clock
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.words.amounts import Amount

_SIZES = ("p_max_kw", "q_max_kvar", "capacity_kwh", "energy_kwh", "cost_per_kwh")


def tables(value: Any) -> Iterator[Fragment]:
    if isinstance(value, dict):
        yield value
        value = [*value.values()]
    for inner in value if isinstance(value, list | tuple) else ():
        yield from tables(inner)


def numbers(fragments: Sequence[Fragment]) -> list[float]:
    return [
        value for table in tables(fragments) for value in table.values() if isinstance(value, int | float)
    ]


def edges(fragments: Sequence[Fragment]) -> tuple[set[int], set[int]]:
    """When their windows and stays open, and when they close."""
    spans = [table.get("window") or (table.get("arrive"), table.get("depart")) for table in tables(fragments)]
    opens, closes = ({parse_clock(str(span[edge])) % DAY for span in spans if span[edge]} for edge in (0, 1))
    return opens, closes


def named(fragments: Sequence[Fragment], case: Case) -> set[str]:
    words = [
        word for f in fragments for key in ("unavailable", "set", "max_operations") for word in f.get(key, ())
    ]
    for given in (table.get(key) for table in tables(fragments) for key in ("of", "bus", "formed_by")):
        words += [given] if isinstance(given, str) else given or ()
    return with_units(words, case)


def with_units(words: Sequence[str], case: Case) -> set[str]:
    """A type stands for its units too."""
    return {
        *words,
        *(unit.name for word in words for unit in case.units_called(word)),
    }


def converted(amount: Amount, case: Case, names: set[str]) -> set[float]:
    """Itself, in each unit that a spec may hold it in."""
    levels = {case.base_kv, *case.bus_kv.values()}
    scales = {
        "": {1000, 0.01},
        "%": {0.01, *(size / 100 for size in _sizes(case, names))},
        "kWh": {1 / size for size in _sizes(case, names)},
        "kV": {1 / kv for kv in levels},
        "V": {1 / 120, *(1e-3 / kv for kv in levels)},
        "kW": {case.step_minutes / 60, 60 / case.step_minutes},
    }.get("%" if amount.unit in ("rating", "full") else amount.unit, set())
    scales |= {1, 1e-3, 1000} if amount.is_doubtful else {1}
    return {
        abs(value) * scale for value in (amount.value, amount.high) if value is not None for scale in scales
    }


def derived(amount: Amount, case: Case, names: set[str]) -> set[float]:
    """Those, and what it makes of the figures of what is named, as a change to them."""
    value, found = abs(amount.value), converted(amount, case, names)
    bands = [
        (getattr(d, "soc_min", 0), getattr(d, "soc_max", 0), d.stores_kwh)
        for d in case.devices
        if d.name in names
    ]
    if amount.unit == "full":
        found |= {level for *band, _ in bands for level in band}
    if amount.unit in ("price", ""):
        found |= {
            abs(value / price + step)
            for price in {*case.profiles["price"].tolist()} - {0}
            for step in (-1, 0, 1)
        }
    for size in {1.0, *_sizes(case, names), *((high - low) * kwh for low, high, kwh in bands)}:
        found |= {
            size + value,
            abs(size - value),
            size * value,
            *(size * (base + value / 100) for base in (0, 1)),
        }
        found.add(size * (1 - value / 100))
    return found


def is_among(number: float, values: set[float]) -> bool:
    return any(math.isclose(abs(number), value, rel_tol=2e-3) for value in values)


def _sizes(case: Case, names: set[str]) -> set[float]:
    sizes = {
        getattr(device, column, None) for device in case.devices if device.name in names for column in _SIZES
    }
    return {size for size in sizes | {line.max_a for line in case.lines if line.name in names} if size}
