"""What is asked for and what is ruled out, by plain words alone. The tagger must say the same."""

from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found, pattern
from tercet_dispatch.request.tuned.labels import BANS, OPPOSITE


def check_negation(clause: Clause, previous: Clause | None) -> None:
    negations = len(pattern("not").findall(clause.plain_wording))
    if clause.kind == "outage":
        is_clear = _takes_out(clause, previous, negations)
    elif clause.kind in BANS and negations:
        is_clear = negations == 1 or (negations == 2 and clause.says("emphatic"))
    elif clause.kind in BANS:
        has_an_alternative = (
            clause.kind != "no_output" or clause.playing("outside") or clause.says("reactive")
        )
        is_zero = (clause.says("nil") or bool(clause.of("amount"))) and not clause.says("or_more")
        is_clear = is_zero or bool(clause.says("only") and has_an_alternative)
    else:
        is_softened = clause.kind == "curtailment" and clause.says("utmost")  # "avoid it as far as you can"
        is_narrowed = negations == 1 and clause.says("nothing_else")
        is_clear = clause.can_be_timed or not negations or is_softened or is_narrowed
    if not is_clear:
        raise DoubtError(clause, "it is not clear what is asked for and what is ruled out")


def _takes_out(clause: Clause, previous: Clause | None, negations: int) -> bool:
    if clause.says("not_out") or (clause.says("restored") and not negations and not clause.of("time")):
        return False
    if spared := clause.playing("spared"):  # the others are out only if the words say so
        rest = f"{pattern('except_unit').sub('', clause.before(spared[0]))} {clause.after(spared[-1])}"
        is_out, is_in = bool(found("out", rest)), bool(found("available", rest))
        if clause.says("only"):  # the words are then about the unit that is spared
            return is_in and not is_out and not negations
        return not is_out if negations else is_out and not is_in
    if any(found("excepted", clause.before(unit)) for unit in clause.playing("subject")[:1]):
        return clause.says("available") and not (negations or clause.says("out"))  # what is said of the rest
    if negations or clause.says("out") or clause.playing("outside"):
        return True
    if clause.playing("end") and clause.says("comes_back"):
        return True
    if clause.says("except"):  # "everything is available except the SVC"
        return any(other.says("available") for other in (clause, previous) if other)
    return previous is not None and previous.kind == "outage" and clause.says("likewise")


def check_flow(clause: Clause) -> None:
    """Charging for discharging is the likeliest slip of all, and it would turn a limit round."""
    measure = clause.kind.removeprefix("no_")
    if clause.kind in ("no_output", "either_way", "exchange", "no_exchange", "reactive", "no_reactive"):
        wording = pattern("harmless_topic").sub("", clause.wording)
        is_clear = all(
            bool(found(one, wording)) == bool(found(other, wording)) for one, other in OPPOSITE.items()
        )
    elif clause.kind not in BANS or measure not in OPPOSITE:
        is_clear = True
    elif negation := pattern("not").search(clause.wording):
        banned = clause.wording[negation.end() :]  # "may absorb but never inject"
        is_clear = not clause.says(OPPOSITE[measure]) or bool(
            found(measure, banned) and not found(OPPOSITE[measure], banned)
        )
    elif clause.says("only") and not clause.playing("outside"):
        is_clear = clause.says(OPPOSITE[measure]) and not clause.says(measure) and not clause.of("time")
    else:
        is_clear = not clause.says(OPPOSITE[measure])
    if not is_clear:
        raise DoubtError(clause, "it is not clear which direction is meant")
