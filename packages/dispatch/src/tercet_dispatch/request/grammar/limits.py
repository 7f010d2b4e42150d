"""A limit: a quantity, of some things, within bounds, during some windows."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import ValidationError

from tercet_core.errors import describe
from tercet_dispatch.request.grammar.bounds import COMPARISONS, Bounds, read_bounds
from tercet_dispatch.request.grammar.clause import MOODS, THINGS, TIMING, Clause, Statement, UnclearError
from tercet_dispatch.request.grammar.device_limits import OF_A_DEVICE, Found, implied_type, on_devices
from tercet_dispatch.spec import Rule

_PLACES = (*THINGS, "buses", "lines", "substation", "each", "all", "everywhere")
_ALLOWED = (
    "quantity", *_PLACES, *COMPARISONS, *MOODS, *TIMING, "amount", "signed", "not", "limit", "exactly",
    "between", "within", "either_way", "nominal", "rating", "deviation", "peak", "run", "only", "total",
    "and", "or", "comma", "colon", "dash", "to", "by", "at", "from", "link",
)  # fmt: skip


def limit(clause: Clause, previous: Statement | None) -> Statement | None:
    """`previous` lends its subject to a clause such as "and below 1.05"."""
    if not clause.has_only(_ALLOWED) or not clause.joins_only_lists:
        return None
    bounds = read_bounds(clause)
    if bounds is None or _changes_the_meaning(clause, bounds):
        return None
    whole = _with_subject(clause, previous)
    try:
        rules = tuple(
            Rule(quantity=quantity, of=of, min=_tidy(low), max=_tidy(high), window=window)
            for quantity, of, (low, high) in _on_subject(whole, bounds)
            for window in whole.windows()
        )
    except ValidationError as error:
        raise UnclearError(describe(error)) from None
    subject = tuple(whole.of("quantity", *_PLACES))
    return Statement(rules=rules, subject=subject, borrowed_subject=whole is not clause) if rules else None


def _changes_the_meaning(clause: Clause, bounds: Bounds) -> bool:
    """Words that are harmless in some limits, and turn others into something that a rule cannot say."""
    is_highest_value = bounds.low is None and clause.holds("peak (import|export|draw|current|voltage)")
    return (
        (clause.has("total") and not clause.holds("import|export"))
        or (clause.has("only") and (clause.has("span", "above", "below") or bounds.form == "none"))
        or (clause.has("peak") and not is_highest_value and not clause.holds("span peak|peak span"))
        or clause.holds(f"only ({'|'.join(THINGS)})")
        or (clause.has("or") and not clause.has("not"))
        or (clause.says_not and clause.has_only(("not", "link", *TIMING)))  # "…, not from 5 to 9 pm"
    )


def _with_subject(clause: Clause, previous: Statement | None) -> Clause:
    if previous is None or clause.has(*_PLACES):
        return clause
    words, borrowed = {*clause.values("quantity")}, previous.subject
    if words:  # "bess1 discharges at most 300 kW, and charges at most 200 kW"
        borrowed = tuple(token for token in borrowed if token.kind in ("device", "type", "each"))
        types = {t.value.type if t.kind == "device" else t.value for t in borrowed if t.kind != "each"}
        if not (types and words <= OF_A_DEVICE and implied_type(words) in (None, *types)):
            return clause
    return replace(clause, tokens=(*borrowed, *clause.tokens)) if borrowed else clause


def _on_subject(clause: Clause, bounds: Bounds) -> Iterator[Found]:
    words = {*clause.values("quantity")}
    if bounds.form == "none" and not words:
        return iter(())
    if clause.has("device", "type", "which") or words & OF_A_DEVICE - {"power"}:
        return on_devices(clause, words, bounds)
    if words & {"import", "export", "draw"}:
        return _on_import(clause, words - {"power"}, bounds)
    if words <= {"current"} and bounds.unit == "A":
        return _on_current(clause, bounds)
    if words == {"voltage"} or (not words and (bounds.unit in ("pu", "kV") or clause.has("bus", "buses"))):
        return _on_voltage(clause, bounds)
    return iter(())


def _on_voltage(clause: Clause, bounds: Bounds) -> Iterator[Found]:
    levels = {clause.case.kv(bus) for bus in clause.values("bus") or clause.case.buses}
    if bounds.unit == "kV" and len(levels) > 1:
        raise UnclearError(
            "these buses are at different voltage levels", "voltage between 0.95 and 1.05 p.u."
        )
    per_unit = {None: 1, "pu": 1, "%": 100, "kV": levels.pop()}.get(bounds.unit)
    if per_unit is None or bounds.form == "none" or clause.has("line", "lines", "substation", "rating"):
        return
    low, high = bounds.times(1 / per_unit)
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
        yield "voltage", bus, (low, high)


def _on_current(clause: Clause, bounds: Bounds) -> Iterator[Found]:
    if not clause.has("bus", "buses", "substation", "nominal", "rating", "deviation"):
        for line in clause.values("line") or [None]:
            yield "current_a", line, bounds.times(1)


def _on_import(clause: Clause, words: set[str], bounds: Bounds) -> Iterator[Found]:
    only_source = set() if clause.case.other_sources else {clause.case.slack_bus}
    is_elsewhere = {*clause.values("bus")} - only_source or clause.has("line", "lines", "buses")
    is_one_way = len(words - {"draw"}) == 1 or (words == {"draw"} and clause.has("substation"))
    if is_elsewhere or not is_one_way or clause.has("nominal", "rating", "deviation"):
        return
    if bounds.unit is None and bounds.form != "none":
        raise UnclearError("the number has no unit", "import at most 2.5 MW")
    if bounds.unit in ("kW", None) and words <= {"import", "export", "draw"}:
        yield "import_kw", None, bounds.directed(-1 if "export" in words else 1)


def _tidy(bound: float | None) -> float | None:
    return None if bound is None else round(bound, 9) + 0.0
