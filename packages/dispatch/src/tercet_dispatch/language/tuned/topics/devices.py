"""What an amount could say of devices."""

from typing import Any

from tercet_dispatch.clock import DAY, clock, parse_clock
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.tuned.topics.about import (
    About,
    Convert,
    Said,
    against_rating,
    as_given,
    factors,
)
from tercet_dispatch.language.words.amounts import Amount

FLOWS = ("charge_kw", "discharge_kw", "curtailed_kw", "shed_kw")
_ENERGIES = {
    "storage": ("charge_kw", "discharge_kw"),
    "fleet": ("charge_kw",),
    "shed": ("shed_kw",),
    "renewable": ("p_kw", "curtailed_kw"),
}
_LEVELS: dict[str, Convert] = {
    "%": lambda value, _: value / 100,
    "pu": as_given,
    "kWh": lambda value, battery: value / battery.capacity_kwh,
    "full": lambda value, battery: battery.soc_max if value else battery.soc_min,
}


def of_any(amount: Amount, about: About) -> Said:
    value, is_storage = amount.value, about.role == "storage"
    has_output = not any(device.is_load for device in about.devices) and (value < 0 or not is_storage)
    for how, convert in against_rating(amount, "kW", "p_max_kw").items():
        for quantity in (*filter(about.has, FLOWS), *["p_kw"] * has_output):
            yield from about.limits((quantity, how), amount, quantity, convert)
        if is_storage:
            yield from about.limits(("both ways", how), amount, "p_kw", convert, "both")
    for how, convert in against_rating(amount, "kvar", "q_max_kvar").items():
        yield from about.limits(("injects", how), amount, "q_kvar", convert)
        yield from about.limits(("absorbs", how), amount, "q_kvar", convert, "reverse")
        yield from about.limits(("kvar both ways", how), amount, "q_kvar", convert, "both")
    for quantity in _ENERGIES.get(about.role, ["p_kw"]) if amount.unit == "kWh" else ():
        yield from about.limits(("energy", f"energy {quantity}"), amount, quantity, take="energy")
    match amount:
        case (_, "kW", None, _):
            yield ("ramp",), about.set(ramp_kw_per_h=value)
            yield ("ramp", "a step"), about.set(ramp_kw_per_h=value * 60 / about.case.step_minutes)
            if all(value > device.p_max_kw for device in about.devices):
                yield ("new rating",), about.set(p_max_kw=value)
        case (1, "pf" | "pu", None, _):
            yield ("no kvar",), about.rule("q_kvar", min=0, max=0)
        case (_, "price", None, _):
            yield from _changes("fuel", about, "cost_per_kwh", amount)


def _changes(tag: str, about: About, column: str, amount: Amount) -> Said:
    """A column is set to the amount, or moved by it."""
    ways = {way: (factor, 0.0) for way, factor in factors(amount).items()}
    if amount.unit not in ("%", "x"):
        ways = {"to": (0, amount.value), "up": (1, amount.value), "down": (1, -amount.value)}
    for way, (factor, more) in ways.items():
        new = {d.name: {column: round(factor * (getattr(d, column) or 0) + more, 6)} for d in about.devices}
        yield (tag, way), {"set": new}


def scaled(about: About, factor: float) -> Fragment:
    """A forecast is for all units of a type. Some of them are scaled by their rating instead."""
    types = {device.type: factor for device in about.devices}
    if len(about.devices) == sum(device.type in types for device in about.case.devices):
        return {"scale": types}
    return about.set_each("p_max_kw", factor, lambda by, device: by * device.p_max_kw)


def of_renewable(amount: Amount, about: About) -> Said:
    yield from ((("forecast", way), scaled(about, factor)) for way, factor in factors(amount).items())
    if amount.unit == "%":
        yield ("error",), {"forecast_error": {device.type: amount.value / 100 for device in about.devices}}


def of_storage(amount: Amount, about: About) -> Said:
    value, level = amount.value, _LEVELS.get(amount.unit)
    batteries: list[Any] = about.devices
    if level and all(0 <= level(amount.high or value, battery) <= 1 for battery in batteries):
        yield from about.limits(("level",), amount, "soc", level)
        yield from about.limits(("last level",), amount, "soc", level, take="last")
        is_deeper = all(level(value, battery) < battery.soc_min for battery in batteries)
        for column in ("soc_init", "soc_final", *["soc_min"] * is_deeper) if amount.high is None else ():
            yield (column,), about.set_each(column, value, level)
    match amount:
        case (_, "%", None, _) if 0 <= value <= 100:
            yield from about.limits(("level", "empty"), amount, "soc", lambda percent, _: 1 - percent / 100)
            yield ("efficiency",), about.set(efficiency=value / 100)
        case (_, "kWh", None, _):
            yield ("capacity_kwh",), about.set(capacity_kwh=value)
        case (
            _,
            "count" | "x",
            None,
            _,
        ):  # a cycle is of the whole capacity to some, and of its band to others
            for depths in (
                [1] * len(batteries),
                [battery.soc_max - battery.soc_min for battery in batteries],
            ):
                most = {
                    b.name: round(value * b.capacity_kwh * d, 6)
                    for b, d in zip(batteries, depths, strict=True)
                }
                rules = [
                    {"quantity": "discharge_kw", "of": name, "take": "energy", "max": most[name]}
                    for name in most
                ]
                yield ("cycles",), {"rules": rules}


def of_generator(amount: Amount, about: About) -> Said:
    if amount.high is not None:
        return
    if amount.unit == "h":
        yield from about.limits(("running hours",), amount, "on", take="hours")
    if amount.unit in ("count", "x"):
        yield from about.limits(("starts",), amount, "starts", take="sum")
        yield ("how many run",), about.rule("on", total=True, max=amount.value)
    if amount.unit in ("%", "x"):
        yield from _changes("fuel", about, "cost_per_kwh", amount)
    costs = {"start_cost": "start_cost", "no_load_cost": "no_load_cost"}
    columns = {
        "h": {"min_up_h": "min_up_h", "min_down_h": "min_down_h"},
        "kW": {"least output": "p_min_kw"},
        "carbon": {"carbon": "co2_kg_per_kwh"},
        "money": costs,
        "count": costs,
    }
    yield from (
        ((tag,), about.set(**{column: amount.value})) for tag, column in columns.get(amount.unit, {}).items()
    )


def of_fleet(amount: Amount, about: About) -> Said:
    if amount.high is None and amount.unit in ("kWh", "%", "x"):
        yield from _changes("needs", about, "energy_kwh", amount)
    if amount.high is None and amount.unit in ("kWh", "%"):
        drawn: Convert = as_given if amount.unit == "kWh" else lambda percent, d: percent / 100 * d.energy_kwh
        yield from about.limits(("drawn",), amount, "drawn_kwh", drawn)
    for column in ("arrive", "depart") if amount.unit == "h" else ():
        for way, minutes in (("later", round(60 * amount.value)), ("earlier", -round(60 * amount.value))):
            moved = {
                d.name: {column: clock((parse_clock(getattr(d, column)) + minutes) % DAY)}
                for d in about.devices
            }
            yield (f"{column}s", way), {"set": moved}
