"""Which devices are out, for the whole plan or for part of it."""

import re

from tercet_dispatch.language.reading import Quantity
from tercet_dispatch.request.grammar.clause import MOODS, TIMING, Clause, Statement, UnclearError
from tercet_dispatch.spec import Rule

_AROUND = (*MOODS, *TIMING, "all", "each", "and", "or", "comma", "link", "to", "at", "colon", "switch")
_IS_OUT = (
    "things (out|down)|out things"  # dg1 is offline; disable dg1
    "|things not (available|use|run)|not things (available|use|run)"  # dg1 can't run; no PV is available
    "|(plan |run )?not (use|run|plan) things|(plan|run) not things"  # don't use dg1; plan without dg1
)
_IS_IN = "things (available|not out)|not (out things|things out)"
_POWERS: tuple[Quantity, ...] = ("p_kw", "q_kvar")
_EXAMPLE = "dg1 is out of service"


def outage(clause: Clause) -> Statement | None:
    """As in "the SVC is out", "no diesels from 22:00 to 06:00" and "dg1 is back in service"."""
    if not clause.joins_only_lists:
        return None
    core = re.sub("(device|type|which)( (device|type|which))*", "things", clause.shape(*_AROUND))
    is_in = re.fullmatch(_IS_IN, core)
    is_banned = (core, clause.values("not")) in (("not things", ["no"]), ("things not", ["banned"]))
    if not (is_in or is_banned or re.fullmatch(_IS_OUT, core)):
        return None
    _check_is_definite(clause, core)
    names, windows = clause.devices(), clause.windows()
    if windows == [None]:
        return Statement(available=names) if is_in else Statement(unavailable=names)
    if is_in:
        raise UnclearError("say when the unit is out, not when it is in", "dg1 is out from 00:00 to 10:00")
    rules = (
        Rule(quantity=quantity, of=name, min=0, max=0, window=window)
        for name in names
        for window in windows
        for quantity in _POWERS
    )
    return Statement(rules=tuple(rules))


def _check_is_definite(clause: Clause, core: str) -> None:
    is_a_guess = (
        clause.has("may") if not clause.has("not") else clause.wrote("may", "not") and clause.has("available")
    )
    if is_a_guess or (clause.says_not and clause.holds("not( .*)? must")):
        raise UnclearError("it does not say whether the unit is out", _EXAMPLE)
    if core == "things down" and clause.wrote("turn", "switch"):
        raise UnclearError("it could mean out of service, or less output", _EXAMPLE)
    is_a_report = clause.wrote("is|are", "not")
    if clause.has("not") and clause.wrote("idle|shut", "out") and not is_a_report:
        raise UnclearError("it asks the unit to run, but gives no amount", "dg1 at least 100 kW")
    if core == "things down" and {"pv", "wind"} & {*clause.values("type")}:
        raise UnclearError("it could mean out of service, or a lower forecast", "PV is 80% of forecast")
