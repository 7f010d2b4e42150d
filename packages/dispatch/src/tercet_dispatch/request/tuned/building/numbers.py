"""Every number and time is either used by the spec, or plainly asks for nothing."""

from collections.abc import Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.request.tuned.building.timing import takes_time_from
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.labels import BANS, CHANGES, MEASURES, PROFILES, SIDES
from tercet_dispatch.request.tuned.pieces import Piece

# The roles of an amount that each kind of clause turns into a part of the spec.
_USED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*MEASURES, *BANS), SIDES),
    **dict.fromkeys(PROFILES, CHANGES),
    "voltage_deviation": ("centre",),
}


def check_used(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause], case: Case) -> None:
    """Raises `DoubtError` where a role would drop a number without a word."""
    bounds = [piece.value for other in earlier for piece in other.playing(*SIDES)]
    is_revived = any(other.says("revived") for other in (clause, *later) if other.is_remark)
    for piece, role in zip(clause.pieces, clause.roles, strict=True):
        if role == "background":
            is_used = _is_background(clause, piece) and piece.value not in bounds and not is_revived
        elif piece.kind == "time":
            is_used = not clause.is_remark or any(takes_time_from(other, clause) for other in later)
        else:
            is_used = piece.kind != "amount" or _has_a_use(clause, piece, role, case)
        if not is_used:
            raise DoubtError(clause, f'the spec does not use "{piece.text}"')


def _has_a_use(clause: Clause, piece: Piece, role: str | None, case: Case) -> bool:
    if role == "withdrawn":
        return bool(found("corrected", clause.after(piece)) or found("replaced", clause.before(piece)))
    is_a_count = piece.value.unit is None and piece.text.isalpha() and piece.value.value > 0
    if role == "count":
        is_counting = found("before_a_count", clause.before(piece)) or found("counted", clause.after(piece))
        return is_a_count and bool(clause.is_remark or is_counting)
    if role == "name" and is_a_count and not clause.is_remark:  # "bus five", but not "five buses"
        return bool(found("numbered", clause.before(piece)))
    if not clause.is_remark:
        return role in ("name", "duration", *_USED.get(clause.kind, ()))  # a place or a time checks these two
    if piece.value.unit is None and case.buses_called(piece.text) and clause.says("place_noun"):
        return not clause.says("out")  # a spec cannot switch lines or buses
    return is_a_count or (role == "name" and bool(clause.of("type", "device")) and not clause.says("order"))


def _is_background(clause: Clause, piece: Piece) -> bool:
    """A label or a time stamp may be. What could be a limit is so only if it is past, or taken back."""
    is_a_report = clause.says("past") and clause.says("always")  # "dg1 tripped at 04:10 and is out all day"
    if piece.kind == "time":
        is_a_moment = piece.value is None or piece.value.shape == "moment"
        is_a_stamp = clause.says("past") or piece == clause.pieces[0]
        return is_a_moment and (is_a_stamp if clause.is_remark else is_a_report)
    if piece.value and piece.value.unit is None and piece.value.value % 1 == 0:
        return clause.is_remark or is_a_report
    is_about_something_else = piece.shown == "half" and not clause.says("plant")  # "the town is half empty"
    return clause.is_remark and (is_about_something_else or clause.says("bygone") or clause.says("lifted"))
