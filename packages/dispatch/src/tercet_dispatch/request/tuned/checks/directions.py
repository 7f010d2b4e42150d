"""Which way a number points, by plain words alone. The tagger must say the same."""

import re

from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found, pattern
from tercet_dispatch.request.tuned.labels import CHANGES, MEASURES, TOPICS
from tercet_dispatch.request.tuned.pieces import Piece

# The entries of `signs.toml` that, with the topics, make up a bare limit.
_PLAIN = (
    "always",
    "other_times",
    "everywhere",
    "bare_word",
    "plain_adverb",
    "function_word",
    "plain_qualifier",
)


def check_direction(clause: Clause, previous: Clause | None) -> None:
    for change in CHANGES:
        for piece in clause.playing(change):
            if _change(clause, piece) != change:
                raise DoubtError(clause, "it is not clear which way the forecast changes")
    bounds = clause.playing("min", "max", "exact", "within")
    if len(bounds) == 2 and _rules_out_a_range(clause):
        raise DoubtError(clause, "a rule keeps a quantity inside a range, never outside it")
    if len(bounds) != 1 or (bounds[0].value.value == 0 and clause.kind.startswith("no_")):
        return  # the order of two bounds is checked by their values
    role = clause.roles[clause.pieces.index(bounds[0])]
    sides = _sides(clause, bounds[0], role, is_negated=inherits_negation(clause, previous))
    if sides is None:
        sides = _unsaid_sides(clause, bounds[0], previous)
    if ("max" if role == "within" else role) not in sides:
        raise DoubtError(clause, "it could be a floor or a ceiling")


def _rules_out_a_range(clause: Clause) -> bool:
    if clause.says("not"):
        return clause.says("range") and not clause.says("leaves")
    return clause.says("outside_a_range")


def inherits_negation(clause: Clause, previous: Clause | None) -> bool:
    """As in "don't let bess1 fall under 20%, nor bess2 under 30%"."""
    if not previous or not previous.says("not"):
        return False
    return bool({previous.wording.split()[-1], *clause.wording.split()[:1]} & {"or", "nor"})


def _sides(clause: Clause, piece: Piece, role: str | None, is_negated: bool) -> set[str] | None:
    """None if no word points either way."""
    first = min(piece, *clause.playing("withdrawn"), piece, key=lambda other: other.start)
    before, after = clause.before(first), clause.after(piece)
    if mirrored := _mirrored_side(clause, piece):
        return {mirrored}
    is_offset = clause.kind == "voltage" and piece.value.unit == "%" and abs(piece.value.value) < 30
    if is_offset and role != "within":  # "at most 4% below nominal"
        return {side for side in ("min", "max") if found(f"{side}_offset", f"{before} # {after}")}
    if clause.kind == "voltage" and 0.98 <= piece.value.value < 1.02 and clause.says("bare_limit"):
        return set()  # so near nominal, a limit is as likely on one side as on the other
    in_reach = pattern("polite").sub("", f"{before} # {re.split(', |but |and no ', after)[0]}")
    negations = len(pattern("not").findall(in_reach)) or is_negated
    is_turned = (negations - (negations == 2 and clause.says("emphatic"))) % 2
    for sign, side, turned in (("less_than", "max", "min"), ("more_than", "min", "max")):
        if found(sign, before):
            return {turned} if is_turned else {side} if _is_an_order(clause, before, after) else set()
    if is_turned:
        return set()
    for text, place in ((after, "after"), (before, "just_before"), (f"{before} # {after}", "anywhere")):
        if sides := {side for side in ("min", "max", "exact") if found(f"{side}_{place}", text)}:
            return sides if len(sides) == 1 or place != "anywhere" else sides & {"min"}
    return None


def _is_an_order(clause: Clause, before: str, after: str) -> bool:
    """As "keep dg1 above 300 kW" and the bare "dg1 above 300 kW" are, unlike "dg1 struggles above 300 kW"."""
    if found("crossing", before) or found("is_so", before) or clause.says("removes"):
        return False
    if clause.says("demands") or any(piece.text[0] in "<>" for piece in clause.pieces):
        return True
    words = pattern("polite").sub("", f"{before} # {pattern('adjunct').sub('', after)}")
    for sign in (*TOPICS, *_PLAIN):
        words = pattern(sign).sub("", words)
    return not re.search(r"(?<![@\w])[a-z]{3}", words)


def _mirrored_side(clause: Clause, piece: Piece) -> str | None:
    """In "450 A >= current" the sign is about the number, not about the quantity."""
    sign, *rest = [other for other in clause.pieces if other.start > piece.start] or [piece]
    if not any(other.text[0].isalpha() for other in rest):
        return None
    return {">": "max", "≥": "max", "<": "min", "≤": "min"}.get(sign.text.strip("="))


def _unsaid_sides(clause: Clause, piece: Piece, previous: Clause | None) -> set[str]:
    goes_on = previous and previous.sentence == clause.sentence and previous.kind in MEASURES
    if previous and goes_on and clause.says("bare_bound"):
        return {side for side in ("min", "max", "exact") if previous.playing(side)}  # "and dg2 at 600 kW"
    if (
        piece.value.value == 0
        or clause.kind == "current"
        or clause.says("between_flows")
        or clause.playing("within")
    ):
        return {"max"}
    return {"exact"} if clause.before(piece).endswith(" at") else set()


def _change(clause: Clause, piece: Piece) -> str | None:
    before, after = clause.before(piece), clause.after(piece)
    ways = {way for way in ("up", "down") if clause.says(way)} | (
        {"down"} if piece.value.value < 0 else set()
    )
    if len(ways) > 1:
        ways = {way for way in ways if found(way, " ".join([*before.split()[-2:], *after.split()[:2]]))}
    share = piece.value.value / 100 if piece.value.unit == "%" else piece.value.value
    is_a_level = piece.value.unit != "%" or found("to_level", before) or found("of_forecast", after)
    if found("by_amount", before) and piece.value.unit == "%":
        is_a_level = False
    elif not ways and (share >= 0.5 or before.endswith(" at")):
        is_a_level = True
    if is_a_level and found("share_of", after) and before and not found("comes_to", before):
        return "down" if ways == {"down"} else None  # "fog takes away 75% of the solar"
    if is_a_level:
        return "to" if ways <= {"up" if share > 1 else "down"} else None
    return ways.pop() if len(ways) == 1 else None
