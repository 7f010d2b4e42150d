"""What the tagger sets aside must not look like a requirement, or change the one beside it."""

from collections.abc import Sequence

from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.labels import NETWORK_MEASURES, PROFILES, REFUSALS, TOPICS


def check_remark(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> None:
    _check_changes_nothing(clause, [other for other in (*earlier[-1:], *later[:1]) if other.can_be_timed])
    _check_is_apart(clause, earlier[-1:], later[:1])
    if clause.says("withdraws") and any(not other.is_remark for other in earlier):
        raise DoubtError(clause, "it may take back what came before. Leave both out")
    is_restored = clause.says("pronoun") and clause.says("available") and not clause.of("device", "type")
    if is_restored and any(other.kind == "outage" and not other.of("time") for other in earlier[-2:]):
        raise DoubtError(clause, "it is not clear whether the unit is out")
    if clause.kind == "in_service":
        if not _is_in_service(clause):
            raise DoubtError(clause, "it is not clear whether the unit is out")
    elif _strands_a_device(clause, earlier, later):
        raise DoubtError(clause, "nothing in the reading accounts for the device that it names")
    elif _looks_like_an_order(clause, later) or _states_terms(clause, [*earlier, *later]):
        raise DoubtError(clause, "this looks like a requirement, but the reader cannot tell which")


def _check_changes_nothing(clause: Clause, beside: Sequence[Clause]) -> None:
    in_sentence = [other for other in beside if other.sentence == clause.sentence]
    untimed = [other for other in in_sentence if not other.of("time") and not other.says("always")]
    within_reach = {"sum": beside, "vague": beside, "condition": in_sentence, "vague_time": untimed}
    for reason, requirements in within_reach.items():
        if requirements and found(f"modifier_{reason}", clause.plain_wording):
            raise DoubtError(clause, REFUSALS[reason])
    if clause.says("likewise") and (
        any(map(clause.says, TOPICS)) or (beside and clause.of("device", "type", "bus"))
    ):
        raise DoubtError(clause, "it may extend the requirement beside it. Say it in full")


def _check_is_apart(clause: Clause, before: Sequence[Clause], after: Sequence[Clause]) -> None:
    """A remark may give a requirement's reason, but not say how far it holds, or be part of its phrase."""
    for last in (other for other in before if other.can_be_timed or other.kind in PROFILES):
        runs_on = last.sentence == clause.sentence and clause.says("circumstance")
        is_scaled_too = last.kind in PROFILES and clause.says("likewise") and _names_a_forecast(clause)
        if runs_on or is_scaled_too or found("about_the_last", clause.plain_wording):
            raise DoubtError(clause, "it may change the requirement before it. Say it in full")
    if clause.says("turns_the_next") and any(not other.is_remark for other in after):
        raise DoubtError(clause, "it may change the requirement after it. Say it in full")


def _names_a_forecast(clause: Clause) -> bool:
    return any(clause.says(f"forecast_{profile}") for profile in PROFILES)


def _strands_a_device(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> bool:
    """Whether it names a device that no statement names or points back to."""
    used = {
        piece.value for other in (*earlier, *later) if other.kind != "aside" for piece in other.of("device")
    }
    is_taken_up = any(_borrows_a_device(other) or other.kind == "in_service" for other in later[:2])
    is_stranded = any(piece.value not in used for piece in clause.of("device"))
    return is_stranded and not is_taken_up and not clause.says("harmless")


def _looks_like_an_order(clause: Clause, later: Sequence[Clause]) -> bool:
    if (clause.of("device", "type") and any(map(_borrows_a_device, later[:1]))) or clause.says("harmless"):
        return False
    has_subject = clause.of("device", "type", "bus") or any(map(clause.says, (*TOPICS, "plant")))
    return bool(
        found("strong_order", clause.plain_wording) or (has_subject and found("order", clause.plain_wording))
    )


def _states_terms(clause: Clause, others: Sequence[Clause]) -> bool:
    """A remark on a limit or a charge is background only as history, or as the reason for a requirement."""
    is_a_reason = any(
        o.sentence == clause.sentence and (o.can_be_timed or o.kind in PROFILES) for o in others
    )
    return clause.says("terms") and not (is_a_reason or clause.says("bygone") or clause.says("harmless"))


def _borrows_a_device(clause: Clause) -> bool:
    is_about_devices = clause.can_be_timed and clause.kind.removeprefix("no_") not in NETWORK_MEASURES
    return is_about_devices and not clause.of("device", "type")


def _is_in_service(clause: Clause) -> bool:
    if clause.says("second_thoughts") and not clause.says("out"):
        return False
    if clause.says("only") or clause.says("not_out"):
        return not clause.says("only")
    if clause.says("not") and not clause.says("not_that_unit"):
        return False
    if clause.says("out"):
        return clause.says("over")  # "the outage was cancelled"
    return any(map(clause.says, ("available", "over", "in_order", "not_that_unit")))
