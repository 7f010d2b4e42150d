"""What each clause says, and the spec that they make together."""

from collections.abc import Sequence
from typing import cast

from pydantic import ValidationError

from tercet_core.errors import describe
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.request.grammar.clause import Statement
from tercet_dispatch.request.language import Span
from tercet_dispatch.request.tuned.building import limits, timing
from tercet_dispatch.request.tuned.building.devices import devices
from tercet_dispatch.request.tuned.building.numbers import check_used
from tercet_dispatch.request.tuned.clause import Clause, DoubtError
from tercet_dispatch.request.tuned.labels import CHANGES, OBJECTIVES, PROFILES
from tercet_dispatch.spec import Rule, Spec
from tercet_dispatch.spec.schema import Forecast


def statements(clauses: Sequence[Clause], case: Case) -> list[Statement]:
    """One for each clause. Raises `DoubtError` unless every number, time and name takes part in one."""
    for clause in clauses:
        for piece in clause.of("amount", "time", "bus"):
            if piece.value is None:
                raise DoubtError(
                    clause, f'"{piece.text}" could be read in two ways, or is beyond this reader'
                )
    return [
        _statement(clause, clauses[:index], clauses[index + 1 :], case)
        for index, clause in enumerate(clauses)
    ]


def as_spec(said: Sequence[Statement], case: Case) -> Spec:
    objectives = {statement.objective for statement in said if statement.objective}
    if len(objectives) != 1:
        raise DoubtError(
            None, "a plan minimises exactly one thing" if objectives else "it does not say what to minimise"
        )
    plans = {statement.plan.window for statement in said if statement.plan}
    if len(plans) > 1:
        raise DoubtError(None, "it gives two different spans to plan")
    out = [name for statement in said for name in statement.unavailable]
    for name in (name for statement in said for name in statement.available):
        if set() < _units([name], case) <= _units(out, case):
            raise DoubtError(None, f"{name} is both out and in service")
    scale = [pair for statement in said for pair in statement.scale]
    if len(dict(scale)) < len(scale):
        raise DoubtError(None, "a forecast is scaled twice")
    return Spec(
        objective=objectives.pop(),
        window=next((window for window in plans if window != Span(0, DAY).window), None),
        unavailable=tuple(dict.fromkeys(out)),
        scale=dict(scale),
        rules=tuple(dict.fromkeys(rule for statement in said for rule in statement.rules)),
    )


def _statement(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause], case: Case) -> Statement:
    check_used(clause, earlier, later, case)
    if clause.is_remark:
        return _remark(clause, case)
    spans = timing.spans(clause, earlier, case.step_minutes)
    if clause.kind in PROFILES:
        if spans or clause.says("same_time") or clause.of("device", "bus") or clause.playing("name"):
            raise DoubtError(clause, "a forecast can be scaled only for the whole feeder and the whole day")
        return Statement(scale=tuple((profile, _factor(clause)) for profile in _profiles(clause)))
    if not clause.can_be_timed:
        if (
            clause.kind == "plan"
            and not spans
            and not _restates_the_span(clause, [*earlier[-1:], *later[:1]])
        ):
            raise DoubtError(clause, "it gives no clock times to plan")
        return _goal(clause, spans, case)
    if clause.kind == "level":
        spans = [timing.ending_at(span, clause, case) if span.shape == "moment" else span for span in spans]
    if clause.kind != "outage":
        return _limited(clause, list(limits.bounds(clause, earlier, case)), spans)
    names = devices(clause, earlier, case, implied=None)
    if (
        not spans
        and not clause.of("device", "type")
        and not clause.says("always")
        and any(other.of("time") for other in earlier[-2:] if other.kind == "outage")
    ):
        raise DoubtError(clause, "it could mean the time given before, or the whole day")
    if not spans:
        return Statement(unavailable=tuple(names))
    stopped: list[limits.Found] = [(power, name, (0, 0)) for name in names for power in ("p_kw", "q_kvar")]
    return _limited(clause, stopped, spans)


def _remark(clause: Clause, case: Case) -> Statement:
    if clause.kind == "aside" or not clause.of("device", "type"):
        return Statement()
    if clause.of("bus") or clause.playing("name"):
        return Statement(available=tuple(devices(clause, (), case, implied=None)))
    named = [piece.value.name for piece in clause.of("device") if not clause.says("except")]
    return Statement(available=tuple(named or (piece.value for piece in clause.of("type"))))


def _restates_the_span(clause: Clause, beside: Sequence[Clause]) -> bool:
    return clause.says("whole_day") or any(other.of("time") and not other.can_be_timed for other in beside)


def _goal(clause: Clause, spans: list[Span], case: Case) -> Statement:
    is_solar = clause.kind == "curtailment" and all(
        piece.value in ("pv", "wind") for piece in clause.of("type")
    )
    is_a_means = clause.says("by_means_of") and not clause.says(
        "only"
    )  # "use the batteries to shave the peak"
    if clause.of("device") or (clause.of("type") and not (is_solar or is_a_means)):
        raise DoubtError(clause, "an objective covers the whole feeder, not one device")
    if clause.playing("name") or any(
        p.value != case.slack_bus or clause.kind != "peak_import" for p in clause.of("bus")
    ):
        raise DoubtError(clause, "an objective covers the whole feeder, not one place")
    nominal = ((1, None), (1, "pu"), (100, "%"), (case.base_kv, "kV"))
    if any((piece.value.value, piece.value.unit) not in nominal for piece in clause.playing("centre")):
        raise DoubtError(clause, "voltage deviation is measured from 1 p.u.")
    if len(spans) > 1:
        raise DoubtError(clause, "a plan covers one stretch of the day")
    if spans and spans[0].start >= spans[0].end:
        raise DoubtError(clause, "a plan cannot run past midnight")
    objective = next((name for name in OBJECTIVES if name == clause.kind), None)
    return Statement(objective=objective, plan=spans[0] if spans else None)


def _limited(clause: Clause, bounds: list[limits.Found], spans: list[Span]) -> Statement:
    def tidy(bound: float | None) -> float | None:
        return None if bound is None else round(bound, 9) + 0.0

    windows: list[tuple[str, str] | None] = [span.window for span in spans]
    try:
        rules = tuple(
            Rule(quantity=quantity, of=of, min=tidy(low), max=tidy(high), window=window)
            for quantity, of, (low, high) in bounds
            for window in windows or [None]
        )
    except ValidationError as error:
        raise DoubtError(clause, describe(error)) from None
    return Statement(rules=rules)


def _profiles(clause: Clause) -> list[Forecast]:
    named = [cast(Forecast, profile) for profile in PROFILES if clause.says(f"forecast_{profile}")]
    is_other_device = any(piece.value not in ("pv", "wind") for piece in clause.of("type"))
    if (
        clause.kind not in named
        or is_other_device
        or (len(named) > 1 and not clause.says("forecasts_joined"))
    ):
        raise DoubtError(clause, "it is not clear which forecast changes")
    if any(
        piece.text.endswith(("unit", "plant", "farm", "site", "array", "turbine"))
        for piece in clause.of("type")
    ):
        raise DoubtError(clause, "a forecast can be scaled only for all units of a type")
    return named


def _factor(clause: Clause) -> float:
    if len(changes := clause.playing(*CHANGES)) != 1:
        raise DoubtError(clause, "it does not give one exact change")
    amount = changes[0].value
    if clause.playing("to") and amount.unit in ("%", "x", None) and amount.value >= 0:
        factor = amount.value / 100 if amount.unit == "%" else amount.value
    elif amount.unit == "%" and not clause.playing("to"):
        factor = 1 + abs(amount.value) / 100 * (1 if clause.playing("up") else -1)
    else:
        raise DoubtError(clause, "a forecast changes by a percentage or a factor")
    if not 0 <= factor <= 5:
        raise DoubtError(clause, "that is not a likely factor for a forecast")
    return float(round(factor, 9))


def _units(names: Sequence[str], case: Case) -> set[str]:
    return {unit.name for name in names for unit in case.devices_called(name)}
