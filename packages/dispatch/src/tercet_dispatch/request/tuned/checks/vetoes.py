"""Words that a spec cannot honour, whatever the tagger makes of their clause."""

from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.labels import MEASURES, OBJECTIVES, PROFILES, REFUSALS

_UNFIT = dict.fromkeys(MEASURES, "power") | dict.fromkeys(PROFILES, "forecast")
_UNFIT |= {kind: kind for kind in (*OBJECTIVES, "curtailed", "level", "voltage")}


def check_vetoes(clause: Clause) -> None:
    wording = clause.plain_wording
    reasons = ["condition", "vague", "two_ways", "other"]
    reasons += ["sum", "change", "total"] if clause.can_be_timed else []
    is_history = clause.kind == "outage" and clause.says("past") and clause.says("always")
    reasons += [] if clause.of("time") or clause.says("same_time") or is_history else ["vague_time"]
    reasons += ["other_goal"] if clause.kind in OBJECTIVES else []
    for reason in reasons:
        words = found(f"refused_{reason}", wording)
        is_supposed = words in ("if", "when") and (
            clause.kind in PROFILES or (clause.kind == "outage" and wording.startswith(("if", "what if")))
        )
        if words and not is_supposed:
            raise DoubtError(clause, REFUSALS[reason])
    is_taken_back = clause.says("second_thoughts") and not clause.playing("withdrawn")
    if is_taken_back or (clause.kind in MEASURES and clause.says("lifted")):
        raise DoubtError(clause, "it may take something back. Say only what holds")
    if clause.kind in _UNFIT and clause.says(f"unfit_{_UNFIT[clause.kind]}"):
        raise DoubtError(clause, REFUSALS["other_goal" if clause.kind in OBJECTIVES else "two_ways"])
    if clause.kind in OBJECTIVES and clause.says("raised"):
        raise DoubtError(clause, REFUSALS["other_goal"])
    if clause.says("choice") and not clause.says("not"):
        raise DoubtError(clause, '"or" leaves a choice open. Name the unit')


def check_exceptions(clause: Clause) -> None:
    things, spared = clause.playing("subject", "spared"), clause.playing("spared")
    for thing in things:
        is_excepted = found("except_unit", clause.before(thing))
        if (thing in spared and not is_excepted) or (is_excepted and thing not in (*spared, things[0])):
            raise DoubtError(clause, "it is not clear which units are meant. Name them")
    is_placed = spared or clause.playing("outside") or clause.says("other_times")
    before = clause.before(things[0]) if things and clause.kind == "outage" else ""
    is_the_exception = found("except_unit", before) and not found("out", before)  # "all is well but dg1"
    if clause.says("except") and not is_placed and not is_the_exception:
        raise DoubtError(clause, "it makes an exception that the reader cannot place")
