"""Limits on a device's power, level or curtailment."""

from collections.abc import Iterator

from tercet_dispatch.devices import Device
from tercet_dispatch.language.reading import Quantity
from tercet_dispatch.request.grammar.bounds import Bounds, Range
from tercet_dispatch.request.grammar.clause import Clause, UnclearError

Found = tuple[Quantity, str | None, Range]

_WEATHER = ("pv", "wind")
_LEVEL = {"soc", "reserve"}
OF_A_DEVICE = {*_LEVEL, "output", "power", "reactive", "charge", "discharge", "inject", "absorb", "curtail"}


def implied_type(words: set[str]) -> str | None:
    return "pv" if "curtail" in words else "bess" if words & {*_LEVEL, "charge", "discharge"} else None


def on_devices(clause: Clause, words: set[str], bounds: Bounds) -> Iterator[Found]:
    if words - OF_A_DEVICE or clause.has(
        "bus", "buses", "line", "lines", "substation", "nominal", "deviation"
    ):
        return
    implied = implied_type(words)
    owners = _WEATHER if implied == "pv" else (implied,) if implied else ()
    names = clause.devices() or tuple(kind for kind in owners if clause.case.devices_called(kind))
    units = [device for name in names for device in clause.case.devices_called(name)]
    types = {device.type for device in units}
    if not units or (owners and types - {*owners}):
        return
    _check_direction(clause, words, bounds, has_battery="bess" in types)
    if types == {"svc"}:  # whose only output is reactive
        words = words | {"reactive"}
    if clause.has("rating"):
        if bounds.unit == "%" and words <= {"output", "power"} and types <= {"dg", *_WEATHER}:
            yield from (("p_kw", unit.name, bounds.times(unit.p_max_kw / 100)) for unit in units)
    elif words & _LEVEL or (types == {"bess"} and bounds.unit in ("%", "kWh")):
        yield from _level(clause, names, units, words, bounds)
    elif meaning := _reactive(words, bounds) or _active(words, bounds, has_battery="bess" in types):
        if len(units) > 1 and (bounds.low or bounds.high) and not _is_one_by_one(clause):
            raise UnclearError("it could limit each unit or their sum", "each generator at most 300 kW")
        yield from ((meaning[0], name, meaning[1]) for name in names)


def _check_direction(clause: Clause, words: set[str], bounds: Bounds, has_battery: bool) -> None:
    """The same verb can name an amount or a target: "curtail by 200 kW" against "curtail to 200 kW"."""
    is_to_zero = bounds.form == "none" and clause.holds("to amount")
    is_verb = "curtail" in words and not clause.wrote("curtailment|spillage", "quantity")
    if is_verb and (bounds.low is not None or clause.has("below") or clause.holds("(to|at) (cap |amount)")):
        raise UnclearError("it could limit the output, or what is curtailed", "curtail pv1 by at most 100 kW")
    if is_to_zero and words & {"charge", "discharge", "curtail"} and not clause.has("limit", "run"):
        raise UnclearError("it could stop the flow, or set a level", "no discharging from 17:00 to 21:00")
    if has_battery and clause.holds("(output|inject|to) (device|type)|is not charge"):
        raise UnclearError(
            "it could mean power into the battery, or out of it", "bess1 charges at most 200 kW"
        )


def _is_one_by_one(clause: Clause) -> bool:
    is_none_of_them = clause.says_no and clause.holds("^not (type|device)")
    return clause.has("each") or is_none_of_them or ("both" in clause.values("all") and clause.has("device"))


def _reactive(words: set[str], bounds: Bounds) -> tuple[Quantity, Range] | None:
    if bounds.unit != "kvar" and not ("reactive" in words and bounds.is_plain_zero):
        return None
    way = words - {"reactive", "power"}
    if way in ({"absorb"}, {"inject"}):
        return "q_kvar", bounds.directed(-1 if way == {"absorb"} else 1)
    if way - {"output"}:
        return None
    if bounds.form == "none":
        return "q_kvar", (0, 0)
    if bounds.is_two_sided or (bounds.form == "plain" and (way or bounds.low is not None)):
        return "q_kvar", bounds.directed(1)
    raise UnclearError("it could limit one direction or both", "svc1 within ±300 kvar")


def _active(words: set[str], bounds: Bounds, has_battery: bool) -> tuple[Quantity, Range] | None:
    if "reactive" in words:
        return None
    if bounds.unit != "kW" and not bounds.is_plain_zero:
        return None
    way = words - {"power"}
    if way == {"curtail"}:
        return "curtailed_kw", bounds.times(1)
    if way in ({"charge"}, {"discharge"}):
        return "p_kw", bounds.directed(-1 if way == {"charge"} else 1)
    if way - {"output", "inject"}:
        return None
    if has_battery and not way and not bounds.is_two_sided and (bounds.low or 0) >= 0:
        raise UnclearError("it could limit charging, discharging or both", "bess1 within ±200 kW")
    return "p_kw", bounds.directed(1)


def _level(
    clause: Clause, names: tuple[str, ...], batteries: list[Device], words: set[str], bounds: Bounds
) -> Iterator[Found]:
    if bounds.form == "limit":
        raise UnclearError("it could be a floor or a ceiling", "state of charge at most 80%")
    # "Never discharge below 20%" is about the level; "discharge at most 20%" is about something else.
    drains_to = words == {"discharge"} and bounds.high is None and clause.has("not")
    fills_to = words == {"charge"} and (bounds.low is not None or clause.has("above", "below"))
    is_a_target = bounds.low is not None and (
        clause.wrote("before", "span") or clause.holds("^(not )?charge")
    )
    if is_a_target or (clause.has("run") and not words):  # "charge to 80% before 5 pm"; "run bess1 at 50%"
        raise UnclearError(
            "a rule can hold a level only throughout a window", "keep bess1 above 80% from 17:00 to 18:00"
        )
    if bounds.form != "plain" or not (words <= _LEVEL or (bounds.unit == "%" and (drains_to or fills_to))):
        return
    if bounds.unit in ("%", None):
        yield from (("soc", name, bounds.times(0.01 if bounds.unit else 1)) for name in names)
    elif (
        bounds.unit == "kWh"
        and (words or bounds.high is None)
        and (len(batteries) == 1 or clause.has("each"))
    ):
        yield from (("soc", battery.name, bounds.times(1 / battery.stores_kwh)) for battery in batteries)
