"""A limit: a quantity, of some things, within bounds, during some windows."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import ValidationError

from tercet_core.errors import describe
from tercet_dispatch.request.grammar.bounds import COMPARISONS, Bounds, read_bounds
from tercet_dispatch.request.grammar.clause import MOODS, THINGS, Clause, Statement, UnclearError
from tercet_dispatch.spec import Quantity, Rule

_Limit = tuple[Quantity, str | None, float | None, float | None]

_SUBJECT = ("quantity", *THINGS, "buses", "lines", "substation", "each", "all", "everywhere")
_ALLOWED = (
    *_SUBJECT, *COMPARISONS, *MOODS, "amount", "signed", "not", "limit", "exactly", "between", "within",
    "either_way", "nominal", "rating", "deviation", "peak", "span", "all_day", "part_of_day", "period", "run",
    "only", "total", "and", "or", "comma", "colon", "dash", "to", "by", "at", "from", "link",
)  # fmt: skip
_OF_A_DEVICE = {"soc", "output", "power", "reactive", "charge", "discharge", "inject", "absorb", "curtail"}


def limit(clause: Clause, previous: Statement | None) -> Statement | None:
    """`previous` lends its subject to a clause such as "and below 1.05"."""
    if not clause.has_only(_ALLOWED) or not clause.joins_only_lists or not (bounds := read_bounds(clause)):
        return None
    if clause.has("total") and not {"import", "export"} & {*clause.values("quantity")}:
        return None
    if clause.has("only") and (clause.has("span", "above", "below") or bounds.form == "none"):
        return None
    if clause.has("peak") and bounds.low is not None and not clause.fits(".*span peak.*"):
        return None
    stated, clause = clause, _with_subject(clause, previous)
    words = set(clause.values("quantity"))
    if bounds.form == "none" and not words:
        return None
    if clause.has("device", "type", "which") or words & _OF_A_DEVICE - {"power"}:
        found = list(_on_devices(clause, words, bounds))
    elif words & {"import", "export", "draw"}:
        found = list(_on_import(clause, words, bounds))
    elif words <= {"current"} and bounds.unit == "A":
        found = list(_on_current(clause, bounds))
    else:
        found = list(_on_voltage(clause, words, bounds))
    try:
        rules = tuple(
            Rule(quantity=quantity, of=of, min=_tidy(low), max=_tidy(high), window=window)
            for quantity, of, low, high in found
            for window in clause.windows()
        )
    except ValidationError as error:
        raise UnclearError(describe(error)) from None
    subject = tuple(clause.of(*_SUBJECT))
    return Statement(rules=rules, subject=subject, borrowed_subject=clause is not stated) if rules else None


def _with_subject(clause: Clause, previous: Statement | None) -> Clause:
    if previous is None or clause.has(*THINGS, "buses", "lines", "substation", "everywhere", "each", "all"):
        return clause
    words = set(clause.values("quantity"))
    if not words:
        borrowed = previous.subject
    elif words <= _OF_A_DEVICE:
        borrowed = tuple(t for t in previous.subject if t.kind in ("device", "type", "each"))
        types = {t.value.type if t.kind == "device" else t.value for t in borrowed if t.kind != "each"}
        needed = (
            {"pv"} if "curtail" in words else {"bess"} if words & {"soc", "charge", "discharge"} else types
        )
        borrowed = borrowed if types and types == needed else ()
    else:
        borrowed = ()
    return replace(clause, tokens=(*borrowed, *clause.tokens)) if borrowed else clause


def _on_voltage(clause: Clause, words: set[str], bounds: Bounds) -> Iterator[_Limit]:
    is_voltage = words == {"voltage"} or (
        not words and (bounds.unit in ("pu", "kV") or clause.has("bus", "buses"))
    )
    if not is_voltage or clause.has("line", "lines", "substation", "rating") or bounds.form == "none":
        return
    per_unit = {None: 1, "pu": 1, "%": 100, "kV": clause.case.base_kv}.get(bounds.unit)
    if per_unit is None or (clause.has("or") and not clause.has("not")):
        return
    low, high = (None if bound is None else bound / per_unit for bound in (bounds.low, bounds.high))
    if bounds.form in ("within", "either_way") or clause.has("deviation"):
        if low is not None or high is None or high > 0.3:
            return
        low, high = 1 - high, 1 + high
    elif bounds.unit == "%" and low is not None and high is not None and low < 0 < high:
        low, high = 1 + low, 1 + high
    elif bounds.form == "limit" and high is not None and high <= 1:
        raise UnclearError("it could be a floor or a ceiling", "voltage at least 0.95")
    if any(bound is not None and not 0.5 <= bound <= 1.5 for bound in (low, high)):
        raise UnclearError("that is not a voltage near nominal", "voltage between 0.95 and 1.05 p.u.")
    for bus in clause.values("bus") or [None]:
        yield "voltage", bus, low, high


def _on_current(clause: Clause, bounds: Bounds) -> Iterator[_Limit]:
    if clause.has("bus", "buses", "substation", "nominal", "rating", "deviation"):
        return
    if clause.has("or") and not clause.has("not"):
        return
    for line in clause.values("line") or [None]:
        yield "current_a", line, bounds.low, bounds.high


def _on_import(clause: Clause, words: set[str], bounds: Bounds) -> Iterator[_Limit]:
    elsewhere = any(bus != clause.case.slack_bus for bus in clause.values("bus"))
    if elsewhere or clause.has("line", "lines", "buses", "nominal", "rating", "deviation"):
        return
    if words - {"power", "draw"} not in ({"import"}, {"export"}) and not (
        words == {"draw"} and clause.has("substation")
    ):
        return
    if bounds.unit is None and bounds.form != "none":
        raise UnclearError("the number has no unit", "import at most 2.5 MW")
    if bounds.unit in ("kW", None):
        yield "import_kw", None, *_directed(bounds, -1 if "export" in words else 1)


def _on_devices(clause: Clause, words: set[str], bounds: Bounds) -> Iterator[_Limit]:
    if (
        clause.has("bus", "buses", "line", "lines", "substation", "nominal", "deviation")
        or not words <= _OF_A_DEVICE
    ):
        return
    implied = ("pv",) if "curtail" in words else ("bess",) if words & {"soc", "charge", "discharge"} else ()
    names = clause.devices() or implied
    units = [device for name in names for device in clause.case.devices_called(name)]
    if not units or (implied and {device.type for device in units} != {*implied}):
        return
    is_battery = all(device.type == "bess" for device in units)
    if "soc" in words or (is_battery and bounds.unit in ("%", "kWh")):
        yield from _on_level(clause, names, words, bounds)
        return
    if clause.has("rating"):
        if bounds.unit == "%" and words <= {"output", "power"} and all(d.type in ("dg", "pv") for d in units):
            for device in units:
                low, high = (
                    None if b is None else b / 100 * device.p_max_kw for b in (bounds.low, bounds.high)
                )
                yield "p_kw", device.name, low, high
        return
    if not (meaning := _power(words, bounds, has_battery=any(device.type == "bess" for device in units))):
        return
    one_by_one = (
        clause.has("each")
        or (clause.values("not") == ["no"] and clause.fits("not (each )?type .*"))
        or ("both" in clause.values("all") and clause.has("device"))
    )
    if len(units) > 1 and (bounds.low or bounds.high) and not one_by_one:
        raise UnclearError("it could limit each unit or their sum", "each generator at most 300 kW")
    for name in names:
        yield meaning[0], name, meaning[1], meaning[2]


def _power(
    words: set[str], bounds: Bounds, has_battery: bool
) -> tuple[Quantity, float | None, float | None] | None:
    words = words - {"power"} if words != {"power"} else words
    is_signed = bounds.form == "either_way" or (bounds.low is not None and bounds.high is not None)
    if bounds.unit == "kvar" or ("reactive" in words and bounds.unit is None and bounds.form == "none"):
        way = words - {"reactive"}
        if way in ({"absorb"}, {"inject"}):
            return "q_kvar", *_directed(bounds, -1 if way == {"absorb"} else 1)
        if way - {"output", "power"}:
            return None
        if bounds.form == "none":
            return "q_kvar", 0, 0
        if is_signed or (bounds.form == "plain" and (way == {"output"} or bounds.low is not None)):
            return "q_kvar", *_directed(bounds, 1)
        raise UnclearError("it could limit one direction or both", "svc1 within ±300 kvar")
    if bounds.unit != "kW" and not (bounds.unit is None and bounds.form == "none"):
        return None
    if words == {"curtail"}:
        return "curtailed_kw", *_directed(bounds, 1)
    if words in ({"charge"}, {"discharge"}):
        return "p_kw", *_directed(bounds, -1 if words == {"charge"} else 1)
    if not words <= {"output", "power", "inject"}:
        return None
    if has_battery and not is_signed and not words & {"output", "inject"} and (bounds.low or 0) >= 0:
        raise UnclearError("it could limit charging, discharging or both", "bess1 within ±200 kW")
    return "p_kw", *_directed(bounds, 1)


def _on_level(clause: Clause, names: tuple[str, ...], words: set[str], bounds: Bounds) -> Iterator[_Limit]:
    is_floor = bounds.high is None
    if bounds.form != "plain":
        if bounds.form == "limit":
            raise UnclearError("it could be a floor or a ceiling", "state of charge at most 80%")
        return
    # "Never discharge below 20%" is about the level; "discharge at most 20%" is about something else.
    drains_to = words == {"discharge"} and is_floor and clause.has("not") and bounds.unit == "%"
    fills_to = (
        words == {"charge"}
        and bounds.unit == "%"
        and (bounds.low is not None or clause.has("above", "below"))
    )
    if clause.has("rating") or not (words <= {"soc"} or drains_to or fills_to):
        return
    if bounds.unit == "kWh":
        batteries = [device for name in names for device in clause.case.devices_called(name)]
        if (words or is_floor) and (len(batteries) == 1 or clause.has("each")):
            for battery in batteries:
                low, high = (
                    None if b is None else b / battery.capacity_kwh for b in (bounds.low, bounds.high)
                )
                yield "soc", battery.name, low, high
    elif bounds.unit in ("%", None):
        whole = 100 if bounds.unit else 1
        for name in names:
            yield "soc", name, *(None if b is None else b / whole for b in (bounds.low, bounds.high))  # type: ignore[misc]


def _directed(bounds: Bounds, sign: int) -> tuple[float | None, float | None]:
    """Export, charging and absorbing count against the sign of the spec's quantity."""
    if bounds.form == "either_way" and bounds.high is not None:
        return -bounds.high, bounds.high
    if sign > 0:
        return bounds.low, bounds.high
    if any(bound is not None and bound < 0 for bound in (bounds.low, bounds.high)):
        raise UnclearError("the minus sign could be meant once or twice", "export at most 500 kW")
    return None if bounds.high is None else -bounds.high, None if bounds.low is None else -bounds.low


def _tidy(bound: float | None) -> float | None:
    return None if bound is None else round(bound, 9) + 0.0
