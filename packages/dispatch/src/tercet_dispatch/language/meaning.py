"""What a part of a spec demands, step by step, so that two wordings of one thing compare equal."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, parse_clock
from tercet_dispatch.devices import Device
from tercet_dispatch.language.grammar import Fragment, as_list
from tercet_dispatch.language.words.names import line_names
from tercet_dispatch.spec.horizon import Horizon
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED

# (what, of which, side, value), with the steps in which it holds as the bits of a number.
Demand = tuple[Hashable, Hashable, str, Hashable]
Demands = dict[Demand, int]

_AS_RULES = {
    "max_a": "current_a",
    "charge_max_kw": "charge_kw",
    "voltage_max": "voltage",
    "voltage_min": "voltage",
}
_OTHER_SIDE = {"min": "max", "max": "min"}


def demands(fragments: Iterable[Fragment], case: Case) -> Demands:
    found: Demands = defaultdict(int)
    for fragment in fragments:
        for (what, name, side, value), steps in _demands(fragment, case):
            if steps:
                found[
                    what, name, side, float(f"{value:.4g}") if isinstance(value, float | int) else value
                ] |= steps
    return dict(found)


def same_meaning(one: Fragment, other: Fragment, case: Case) -> bool:
    """Whether two specs demand the same of a case, however their parts are worded, split or ordered."""
    return one.get("objective", "cost") in (first := other.get("objective", "cost"), [first]) and (
        demands([one | {"objective": None}], case) == demands([other | {"objective": None}], case)
    )


def steps_of(timed: dict[str, Any], case: Case) -> int:
    return _steps(case, *_when(timed))


def _when(timed: dict[str, Any]) -> tuple[Any, Any]:
    return tuple(timed.get("window") or ()) or None, tuple(timed.get("days") or ()) or None


@lru_cache(maxsize=4096)
def _steps(case: Case, window: Any, days: Any, last: bool = False) -> int:
    spans = Horizon(case, slice(None)).spans(window, days)
    return sum(1 << int(step) for span in spans for step in (span.steps[-1:] if last else span.steps))


def _demands(fragment: Fragment, case: Case) -> Iterator[tuple[Demand, int]]:
    always = steps_of({}, case)
    if objective := fragment.get("objective"):
        for rank in as_list(objective):
            yield ("objective", str(rank), "", ""), 1
    for key in fragment.keys() & {"window", "days"}:
        if (planned := steps_of({key: fragment[key]}, case)) != always:
            yield ("plan", key, "", str(planned)), 1
    for word in fragment.get("unavailable", ()):
        yield from _rule(case, {"quantity": "on", "of": word, "max": 0} if case.devices_called(word) else {})
        for control in case.controls_called(word):
            yield ("max_operations" if control.type == "tap" else "out", control.name, "max", 0), always
    for word, most in fragment.get("max_operations", {}).items():
        yield from ((("max_operations", c.name, "max", most), always) for c in case.controls_called(word))
    for rule in fragment.get("rules", ()):
        yield from _rule(case, rule)
    scaled = [{"forecast": forecast, "factor": by} for forecast, by in fragment.get("scale", {}).items()]
    for change in (*scaled, *fragment.get("adjust", ())):
        places = case.buses_called(change["bus"]) if change.get("bus") else [""]
        for key, idle in (("factor", 1), ("add_kw", 0), ("add_kvar", 0)):
            for place in places if change.get(key, idle) != idle else ():
                yield (change.get("forecast", "load"), place, key, change[key]), steps_of(change, case)
    for word, changes in fragment.get("set", {}).items():
        for change in as_list(changes):
            yield from _change(case, word, change)
    if island := fragment.get("island"):
        yield ("island", island["formed_by"], "", island.get("voltage", 1)), steps_of(island, case)
    yield from ((("error", name, "", share), 1) for name, share in fragment.get("forecast_error", {}).items())


def _change(case: Case, word: str, change: dict[str, Any]) -> Iterator[tuple[Demand, int]]:
    when = {key: change.get(key) for key in ("window", "days")}
    for column, value in ((c, v) for c, v in change.items() if c not in when):
        if column in _AS_RULES and value is not None:
            side, of = "min" if column.endswith("_min") else "max", None if word == "case" else word
            yield from _rule(case, {"quantity": _AS_RULES[column], "of": of, side: value, **when})
        elif column == "soc_final" and value is not None:
            yield from _rule(case, {"quantity": "soc", "of": word, "take": "last", "min": value})
        elif column == "ramp_kw_per_h" and value is not None:
            step = value * case.step_minutes / 60
            yield from _rule(
                case, {"quantity": "p_kw", "of": word, "take": "change", "min": -step, "max": step}
            )
        elif column == "max_operations":
            yield from _demands({column: {word: value}}, case)
        else:
            value = parse_clock(value) % DAY if column in ("arrive", "depart") and value else value
            for unit in case.units_called(word) or [None]:
                was = getattr(unit, column, None)
                if value != (parse_clock(was) % DAY if column in ("arrive", "depart") and was else was):
                    yield (
                        (
                            column,
                            unit.name if unit else line_names(case).get(word.lower(), word),
                            "set",
                            value,
                        ),
                        steps_of(when, case),
                    )


def _rule(case: Case, rule: dict[str, Any]) -> Iterator[tuple[Demand, int]]:
    if not rule:
        return
    quantity, take, of = rule["quantity"], rule.get("take", "each"), rule.get("of")
    words = [of] if isinstance(of, str) else of or []
    steps = _steps(case, *_when(rule), take == "last")
    what = (quantity, "each" if take == "last" else take, steps * (take in SUMMED))
    bounds = {side: rule[side] for side in ("min", "max") if rule.get(side) is not None}
    if QUANTITIES[quantity].of != "device":
        is_bus = QUANTITIES[quantity].of == "bus"
        places = [
            place
            for word in words
            for place in (case.buses_called(word) if is_bus else [line_names(case).get(word.lower(), word)])
        ]
        yield from (((what, place, *bound), steps) for place in places or [""] for bound in bounds.items())
        return
    devices = [d for word in words for d in case.devices_called(word)] or [
        d for d in case.devices if d.has(quantity)
    ]
    if rule.get("total") and len(devices) > 1 and bounds.get("max") != 0:
        yield from (((what, frozenset(d.name for d in devices), *bound), steps) for bound in bounds.items())
        return
    for device in devices:
        if take == "each" and quantity in ("on", "p_kw", "q_kvar", "charge_kw", "discharge_kw"):
            yield from _power(case, device, quantity, bounds, steps)
        else:
            yield from (((what, device.name, *bound), steps) for bound in bounds.items())


def _power(
    case: Case, device: Device, quantity: str, bounds: dict[str, float], steps: int
) -> Iterator[tuple[Demand, int]]:
    """In kW and kvar injected, and without what the device could not do anyway."""
    if quantity == "on" and bounds.get("max") == 0:
        for power in ("p_kw", "q_kvar"):
            yield from _power(case, device, power, {"min": 0, "max": 0}, steps)
        return
    if quantity in ("charge_kw", "discharge_kw"):
        bounds = {side: kw for side, kw in bounds.items() if (side, kw) != ("min", 0)}
        if quantity == "charge_kw":
            bounds = {_OTHER_SIDE[side]: -kw for side, kw in bounds.items()}
        quantity = "p_kw"
    if device.has("drawn_kwh"):
        steps = steps & _steps(case, device.window, None) or steps  # type: ignore[attr-defined]
    rating = device.p_max_kw if quantity == "p_kw" else device.q_max_kvar
    draws = quantity == "q_kvar" or device.has("charge_kw")
    delivers = quantity == "q_kvar" or not device.has("drawn_kwh")
    for side, value in bounds.items():
        is_idle = value == 0 and not (rating and (draws if side == "min" else delivers))
        is_implied = bounds.get("min") == bounds.get("max") and value == (
            rating if side == "max" else -rating
        )
        if quantity == "on" or not (is_idle or is_implied):
            yield ((quantity, "each", 0), device.name, side, value + 0), steps
