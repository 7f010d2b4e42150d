"""Signs that a case is in the wrong units. It may be right all the same, so these are warnings."""

from collections.abc import Iterator

import numpy as np

from tercet_dispatch.case.feeder import Case


def doubts(case: Case) -> Iterator[str]:
    load_kva, drop = float(np.hypot(case.load_kw, case.load_kvar).sum()), _largest_drop(case)
    lowest_kv = min(map(case.kv, case.buses))
    if lowest_kv >= 200:
        yield f"base_kv is {lowest_kv:g}, a transmission voltage. If it is in volts, divide it by 1,000."
    elif load_kva and drop < 5e-4 and load_kva < 5 * lowest_kv:
        yield (
            f"the loads add up to only {load_kva:.3g} kVA at {lowest_kv:g} kV. "
            "If they are in MW, head their columns p_mw and q_mvar."
        )
    elif load_kva and drop < 5e-4:
        yield (
            f"nominal load lowers the voltage by only {drop:.2g} p.u. "
            "Check that impedances are in ohms, not per unit, and that loads are in kW, not MW."
        )
    elif drop > 0.3:
        yield (
            "nominal load would lower the voltage by more than 30%. Check that loads are in kW, "
            "that base_kv is line to line, and that impedances are in ohms at the voltage of to_bus."
        )
    largest = max((device.rating_kva for device in case.devices), default=0)
    if 0 < largest < min(5, case.load_kw.max() / 50):
        yield f"the largest device is rated {largest:g} kW. If that is in MW, head its column p_max_mw."
    for profile in case.load_kva_by_profile:
        if (peak := np.abs(case.profiles[profile]).max()) > 5 or (profile == "load" and 0 < peak < 0.02):
            yield f"the {profile} profile peaks at {peak:g}. It multiplies nominal load, so 1 means 100%."
    if (price := np.median(np.abs(case.profiles["price"]))) > 5:
        yield f"prices are around {price:g} per kWh. If they are per MWh, head their column price_per_mwh."


def _largest_drop(case: Case) -> float:
    """In p.u., to first order, if each line's load drew its current in phase with the line's impedance."""
    carried_kva = dict(zip(case.buses, np.hypot(case.load_kw, case.load_kvar), strict=True))
    for line in reversed(case.lines):
        carried_kva[line.from_bus] += carried_kva[line.to_bus]
    drops = dict.fromkeys(case.sources, 0.0)
    for line in case.lines:
        per_kva = abs(complex(line.r_ohm, line.x_ohm)) / (1000 * case.kv(line.to_bus) ** 2)
        drops[line.to_bus] = drops[line.from_bus] + per_kva * carried_kva[line.to_bus]
    return max(drops.values())
