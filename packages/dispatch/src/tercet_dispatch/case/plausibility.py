"""Figures in the wrong units. Those that cannot be right are refused, and odd ones get a notice."""

from collections.abc import Iterator

import numpy as np

from tercet_core import InputError
from tercet_dispatch.arrays import Series
from tercet_dispatch.case.draft import PRICE_PER_KWH, Draft
from tercet_dispatch.case.feeder import Case

NO_DROP, HEAVY_DROP, IMPOSSIBLE_DROP = 5e-4, 0.3, 3  # in p.u., to first order
USUAL_PRICES = (5e-4, 5)  # per kWh, in most currencies


def refuse_wrong_units(case: Case, draft: Draft) -> None:
    loads = _wrong_loads(case) if _is_typed_tree(case) else ()
    for table, cause in (*loads, *_wrong_ratings(case), *_wrong_prices(case, draft)):
        raise InputError(f"{draft.tables[table].place if table else draft.settings_place}: {cause}")


def doubts(case: Case) -> Iterator[str]:
    drop = _largest_drop(case, _nominal_kva(case)) if _is_typed_tree(case) else NO_DROP
    if _nominal_kva(case).any() and drop < NO_DROP:
        yield (
            f"nominal load lowers the voltage by only {drop:.2g} p.u. "
            "Check that impedances are in ohms, not per unit, and that loads are in kW, not MW."
        )
    elif drop > HEAVY_DROP:
        yield f"nominal load would lower the voltage by more than {HEAVY_DROP:.0%}."
    for profile in ["load"] if case.owner else case.load_kva_by_profile:  # an engine's shapes may be in kW
        if (peak := np.abs(case.profiles[profile]).max()) > 5:
            yield f"the {profile} profile peaks at {peak:g} times nominal load."
    for column in dict.fromkeys(device.column for device in case.devices if device.follows_weather):
        if column and (peak := case.profiles[column].max()) > 1:
            yield f"the {column} profile peaks at {peak:g} times p_max_kw."


def _is_typed_tree(case: Case) -> bool:
    """An engine's own units leave no room for these mistakes, and drops add up only along a tree."""
    return not (case.phased or case.owner or case.loops)


def _wrong_loads(case: Case) -> Iterator[tuple[str | None, str]]:
    nominal, lowest_kv = _nominal_kva(case), min(map(case.kv, case.buses))
    peaks = {name: float(np.abs(case.profiles[name]).max()) for name in case.load_kva_by_profile}
    peak_kva = np.sum([abs(kva) * peaks[name] for name, kva in case.load_kva_by_profile.items()], axis=0)
    total, drop, peak_drop = nominal.sum(), _largest_drop(case, nominal), _largest_drop(case, peak_kva)
    if total and drop < NO_DROP and lowest_kv >= 200:
        yield None, f"base_kv is {lowest_kv:g}, which looks like volts. Write {lowest_kv / 1000:g}."
    # One or two small loads may be the auxiliaries of a plant.
    is_tiny = 0 < total < (5 * lowest_kv if np.count_nonzero(nominal) > 2 else min(5 * lowest_kv, 5))
    if is_tiny and drop < NO_DROP and peak_drop < NO_DROP:
        yield "buses", (
            f"the loads add up to only {total:.3g} kVA at {lowest_kv:g} kV. If they are in MW, head their "
            "columns p_mw and q_mvar. If they are really so small, write 0."
        )  # fmt: skip
    for name, peak in peaks.items():
        is_followed = abs(case.load_kva_by_profile[name]).sum() > 1e-6
        if is_followed and ((peak > 5 and peak_drop > HEAVY_DROP) or (name == "load" and 0 < peak < 0.02)):
            yield "profiles", (
                f"{name} peaks at {peak:g}, but it multiplies nominal load, so 1 means 100%. "
                f"Write shares such as 0.8, or percentages such as 80 under the heading '{name} (%)'."
            )  # fmt: skip
    if peak_drop > IMPOSSIBLE_DROP:
        bus = case.buses[peak_kva.argmax()]
        yield "buses", (
            f"the load ({peak_kva.sum():,.0f} kVA at its peak) is too heavy for any power flow. The largest "
            f"is at bus {bus}. If loads are in W, head their columns p_w and q_var. Otherwise check that "
            "base_kv is line to line, and that impedances are in ohms at the voltage of to_bus."
        )  # fmt: skip


def _wrong_ratings(case: Case) -> Iterator[tuple[str, str]]:
    """pandapower's units leave no room for this mistake."""
    largest = max(case.devices, key=lambda device: device.rating_kva, default=None)
    is_tiny = largest and 0 < largest.rating_kva < min(5, case.load_kw.max() / 50)
    if largest and is_tiny and case.kv(largest.bus) > 1 and not (case.origin or case.owner):
        yield "devices", (
            f"the largest device is rated {largest.rating_kva:g} kW, at {case.kv(largest.bus):g} kV. If that "
            "is in MW, head the columns p_max_mw, q_max_mvar, s_max_mva and capacity_mwh."
        )  # fmt: skip


def _wrong_prices(case: Case, draft: Draft) -> Iterator[tuple[str, str]]:
    """Only a heading's unit, or fuel costs of the same size, can tell 70 yen a kWh from 70 euros a MWh."""
    prices = np.abs(case.profiles["price"])
    if not prices.any():
        return
    price, (low, high) = float(np.median(prices[prices > 0])), USUAL_PRICES
    fuels = [device for device in case.devices if device.type == "dg" and device.cost_per_kwh > 0]
    cheapest = min(fuels, key=lambda device: device.cost_per_kwh, default=None)
    ratio = cheapest.cost_per_kwh / price if cheapest else None
    is_vouched_for = (ratio and 1 / 30 < ratio < 30) or (
        draft.states_price_unit and not (ratio and ratio < 0.01)
    )
    if price > high and not is_vouched_for:
        yield "profiles", (
            f"prices are around {price:g} per kWh. If they are per MWh, head their column price_per_mwh. If "
            f"they are per kWh, head it {PRICE_PER_KWH}, and give every cost_per_kwh in the same money."
        )  # fmt: skip
    if (exported := np.abs(case.profiles.get("export_price", 0))).any() and np.median(exported) > 100 * price:
        yield "profiles", (
            f"export earns around {np.median(exported):g} per kWh, while prices are around {price:g}. If "
            "it is per MWh, head its column export_price_per_mwh. Give both in the same money."
        )  # fmt: skip
    if prices.max() < low and draft.tables["profiles"].headings.get("price") != PRICE_PER_KWH:
        yield "profiles", (
            f"prices are at most {prices.max():g} per kWh. If the column holds prices per kWh, "
            f"head it {PRICE_PER_KWH}."
        )  # fmt: skip
    if cheapest and ratio and ratio > 500 and cheapest.cost_per_kwh > high:
        yield "devices", (
            f"{cheapest.name} costs {cheapest.cost_per_kwh:g} per kWh, while prices are around {price:g}. "
            "If costs are per MWh, head their column cost_per_mwh. Give both in the same money."
        )  # fmt: skip


def _nominal_kva(case: Case) -> Series:
    return np.hypot(case.load_kw, case.load_kvar)


def _largest_drop(case: Case, load_kva: Series) -> float:
    """In p.u., to first order, if each line's load drew its current in phase with the line's impedance."""
    carried_kva = dict(zip(case.buses, load_kva, strict=True))
    for line in reversed(case.tree):
        carried_kva[line.from_bus] += carried_kva[line.to_bus]
    drops = dict.fromkeys(case.sources, 0.0)
    for line in case.tree:
        per_kva = abs(complex(line.r_ohm, line.x_ohm)) / (1000 * case.kv(line.to_bus) ** 2)
        drops[line.to_bus] = drops[line.from_bus] + per_kva * carried_kva[line.to_bus]
    return max(drops.values())
