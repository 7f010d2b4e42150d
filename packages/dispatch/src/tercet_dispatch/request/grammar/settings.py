"""Statements other than limits: the objective, the span to plan, outages and forecast scaling."""

import re

from tercet_dispatch.clock import DAY
from tercet_dispatch.request.grammar.clause import MOODS, Clause, Statement, UnclearError
from tercet_dispatch.request.language import Amount, Span
from tercet_dispatch.spec import Objective, Rule

_TIMING = ("span", "all_day", "part_of_day", "period")
_AROUND_A_PLAN = (*MOODS, *_TIMING, "plan", "run", "only", "link", "at", "to", "colon", "comma", "dash")
_GOALS: dict[Objective, str] = {
    "cost": "cost",
    "loss": "loss( lines)?|lines loss",
    "peak_import": "(peak|cap) (substation )?(import|draw|load|power)( from)?( substation)?|(substation )?(import|load) peak"
    "|(substation )?peak( substation)?|substation peak load",
    "curtailment": "(type )?curtail( type)?",
    "voltage_deviation": "voltage deviation|deviation( voltage)?",
}


def objective(clause: Clause) -> Statement | None:
    """ "Cheapest plan", "keep losses to a minimum from 10:00 to 15:00", "cost does not matter"."""
    core = clause.shape(*_AROUND_A_PLAN, "total", "utmost", "everywhere", "and", "all", "buses", "use")
    if not clause.joins_only_lists and not clause.fits("(plan|run|span|all_day|link| )+ and .*"):
        return None
    if clause.values("type") not in ([], ["pv"]) or any(value != "least" for value in clause.values("floor")):
        return None
    if re.fullmatch("(aim )?goal( aim)?", core):
        return Statement(objective=clause.values("goal")[0], plan=_planned(clause))
    down = "(minimise|floor|down)"
    for name, goal in _GOALS.items():
        if re.fullmatch(
            f"(aim )?({down} ({goal})( minimise)?|({goal}) {down})( aim)?|aim ({goal})|({goal}) aim", core
        ):
            if (clause.fits(".*is (down|floor).*") and not clause.has("aim")) or (
                clause.has("cap") and not clause.has("minimise")
            ):
                return None  # "losses are down" is news, and "lowest cap" is no goal
            return Statement(objective=name, plan=_planned(clause))
        if re.fullmatch(f"(indifferent|not) ({goal})|({goal}) indifferent", core) and not clause.has("span"):
            return (
                Statement(not_objective=name)
                if clause.values("not") in ([], [""])
                and not clause.has("must", "want")
                and (clause.has("indifferent") or name != "curtailment")
                else None
            )
    return None


def plan(clause: Clause) -> Statement | None:
    """ "Plan 10:00 to 15:00 only", "for the whole day"."""
    if not clause.has_only((*_AROUND_A_PLAN, "aim", "each")) or not clause.joins_only_lists:
        return None
    if clause.has("span") and not clause.has("plan", "period", "run", "aim"):
        return None
    return Statement(plan=_planned(clause))


def outage(clause: Clause) -> Statement | None:
    """ "The SVC is out", "no diesels from 22:00 to 06:00", "dg1 is back in service"."""
    if not clause.has("device", "type", "which") or not clause.joins_only_lists:
        return None
    ignored = (*MOODS, *_TIMING, "all", "each", "and", "or", "comma", "link", "to", "colon", "switch", "at")
    core = re.sub(r"(device|type|which)( (device|type|which))*", "things", clause.shape(*ignored))
    is_out = re.fullmatch(
        "things (out|down)|out things|not things|(plan |run )?not (use|run|plan) things|(plan|run) not things"
        "|things not (available|use|run)|not things (available|use|run)",
        core,
    ) or (core == "things not" and clause.values("not") == ["banned"])
    is_in = re.fullmatch("things (available|not out)|not (out things|things out)", core)
    if not (is_out or is_in):
        return None
    negated = clause.has("not")
    if clause.has("may") and not negated:
        raise UnclearError("it does not say whether the unit is out", "dg1 is out of service")
    if negated and (clause.fits(".*not (all|each) .*") and clause.values("not") != ["no"]):
        raise UnclearError("it does not say which units", "dg1 is out of service")
    if core == "things down" and "pv" in clause.values("type"):
        raise UnclearError("it could mean out of service, or less sun", "PV is 80% of forecast")
    if core == "not things" and clause.values("not") != ["no"]:
        return None
    if (
        clause.has("must")
        and negated
        and clause.fits(".*not.* must.*")
        and not clause.fits("not (device|type) must.*")
    ):
        return None
    names, windows = clause.devices(), clause.windows()
    if is_in:
        if windows != [None]:
            raise UnclearError(
                "say when the unit is out, not when it is in", "dg1 is out from 00:00 to 10:00"
            )
        return Statement(available=names)
    if windows == [None]:
        return Statement(unavailable=names)
    return Statement(
        rules=tuple(
            Rule(quantity=quantity, of=name, min=0, max=0, window=window)
            for name in names
            for window in windows
            for quantity in ("p_kw", "q_kvar")
        )
    )


def scaling(clause: Clause) -> Statement | None:
    """ "Load is 10% above forecast", "PV at 60% of forecast", "prices × 2"."""
    profiles = [token.value for token in clause.of("profile", "type")]
    if not profiles or not {*profiles} <= {"load", "pv", "price"} or not clause.joins_only_lists:
        return None
    if len(profiles) > 1 and not clause.has("and"):
        return None
    if clause.values("quantity") not in ([], ["output"] if profiles == ["pv"] else []):
        return None
    ignored = (
        "profile",
        "type",
        "quantity",
        "is",
        "want",
        "all",
        "all_day",
        "and",
        "comma",
        "link",
        "colon",
        "run",
        "only",
        "total",
        "everywhere",
        "switch",
        "use",
    )
    factor = _factor(clause, clause.shape(*ignored, *_TIMING))
    if factor is None:
        return None
    if clause.has("span", "part_of_day", "period"):
        raise UnclearError("a forecast can be scaled only for the whole day", "load is 10% above forecast")
    if factor < 0:
        raise UnclearError("a forecast cannot fall by more than 100%", "load is 10% below forecast")
    return Statement(scale=tuple((profile, round(factor, 9)) for profile in profiles))


def _factor(clause: Clause, shape: str) -> float | None:
    core = " ".join(word for word in shape.split() if word != "forecast")
    if core == "factor":
        return float(clause.values("factor")[0])
    amounts: list[Amount] = clause.values("amount", "signed")
    if len(amounts) != 1:
        return None
    value, unit = amounts[0].value, amounts[0].unit
    if unit in (None, "x"):
        multiplies = re.fullmatch("(scale )+(by |to )?(scale )?amount|times amount", core)
        return value if multiplies or (unit == "x" and core in ("amount", "at amount")) else None
    if unit != "%":
        return None
    if core == "signed":
        return 1 + value / 100
    for sign, way, side in ((1, "up", "above"), (-1, "down", "below")):
        if re.fullmatch(f"(scale )?{way} (by )?amount|amount {way}", core):
            return 1 + sign * value / 100
        if re.fullmatch(f"(at )?amount {side}", core) and f"{side} forecast" in shape:
            return 1 + sign * value / 100
        if re.fullmatch(f"(scale )?{way} to amount", core):
            return value / 100 if sign * (value - 100) > 0 else None
    if core == "floor amount" and clause.values("floor") == ["down to"]:
        return value / 100 if value < 100 else None
    if re.fullmatch("(at |(scale )?to )amount", core) or (
        core == "amount" and ("forecast" in shape or value >= 50)
    ):
        return value / 100
    return None


def _planned(clause: Clause) -> Span | None:
    spans = clause.spans()
    if len(spans) > 1:
        raise UnclearError("a plan covers one stretch of the day", "plan 10:00 to 15:00")
    if spans and spans[0].start > spans[0].end:
        raise UnclearError("a plan cannot run past midnight", "plan 22:00 to 24:00")
    return spans[0] if spans else Span(0, DAY) if clause.has("all_day") else None
