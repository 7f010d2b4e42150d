"""When a clause holds."""

from collections.abc import Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.request.language import Span
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.labels import BANS
from tercet_dispatch.request.tuned.pieces import Piece


def spans(clause: Clause, earlier: Sequence[Clause], step_minutes: int) -> list[Span]:
    """The clause's own times, or those that it points back to. There are none if it holds throughout."""
    if clause.of("time") or clause.playing("duration"):
        own = _own(clause)
        lacks_an_end = own[0].end == DAY and all(time.value.shape != "range" for time in clause.of("time"))
        is_one_step = lacks_an_end and clause.says("one_step") and not clause.can_be_timed
        return [Span(own[0].start, own[0].start + step_minutes, "moment")] if is_one_step else own
    timed = [other for other in earlier if other.of("time") and takes_time_from(clause, other)]
    if not timed and not points_back(clause):
        return []
    if len(timed) != 1:
        raise DoubtError(clause, "it is not clear which time it points back to. Give the time")
    if timed[0].playing("outside") and not clause.says("other_times"):
        raise DoubtError(clause, "it could hold during that time, or outside it")
    if timed[0].playing("outside"):
        return _own(timed[0])  # which is already the rest of the day
    return _outside(clause, _own(timed[0])) if clause.says("other_times") else _own(timed[0])


def ending_at(moment: Span, clause: Clause, case: Case) -> Span:
    """A battery's level is that at the end of a step, so the level at 05:00 belongs to the step before."""
    start = moment.start - case.step_minutes
    if not any(other % DAY == start for other in case.starts):
        raise DoubtError(clause, "a level is known only where a step of the day ends. Give such a time")
    return Span(start, moment.start)


def points_back(clause: Clause) -> bool:
    has_pointer = clause.says("same_time") or clause.says("other_times")
    return clause.can_be_timed and has_pointer and not clause.of("time")


def takes_time_from(clause: Clause, earlier: Clause) -> bool:
    """By a word such as "then", or with its subject: "dg1 is on test from 9 to 11 am and must give 1 MW"."""
    goes_on = earlier.is_remark and earlier.pieces[-1].end >= clause.pieces[0].start - 1
    shares_its_subject = goes_on and bool(earlier.of("device")) and not clause.of("device", "type", "time")
    is_open = clause.can_be_timed and clause.sentence == earlier.sentence and not clause.says("always")
    return points_back(clause) or (shares_its_subject and is_open)


def _own(clause: Clause) -> list[Span]:
    # "Only run dg1 from 9 to 5" stops it outside those hours, and "dg1 is out only from 9 to 5" within them.
    is_permission = (clause.says("only") or clause.says("available")) and not clause.says("not")
    is_turned = clause.says("except_time") or (is_permission and not clause.says("out"))
    if outside := clause.playing("outside"):
        if not is_turned or outside != clause.of("time") or clause.playing("duration"):
            raise DoubtError(clause, "it could hold during that time, or outside it")
        return _outside(clause, [piece.value for piece in outside])
    is_a_bare_permission = (
        is_permission and clause.says("only") and not (clause.says("out") or clause.of("amount"))
    )
    if clause.says("except_time") or (is_a_bare_permission and clause.kind in ("outage", *BANS)):
        raise DoubtError(clause, "it could hold during that time, or outside it")
    if clause.can_be_timed and clause.says("whole_day"):
        raise DoubtError(clause, "it says both all day and part of it")
    if clause.playing("duration"):
        return [_lasting(clause)]
    if clause.says("a_length") and any(time.value.shape != "range" for time in clause.of("time")):
        raise DoubtError(clause, "give the times at which it starts and ends")
    return [_between_edges(clause)] if clause.playing("start", "end") else _during(clause)


def _during(clause: Clause) -> list[Span]:
    times = list({piece.value: piece for piece in clause.of("time")}.values())  # a time may be said twice
    for piece in (piece for piece in times if piece.value.shape == "moment"):
        is_an_edge = found("not_a_moment", clause.before(piece)) or found("onwards", clause.after(piece))
        if clause.says("one_step") and not clause.can_be_timed and found("starting", clause.before(piece)):
            is_an_edge = None  # "the one step starting at 13:45"
        is_pointed_at = found("at_a_time", clause.before(piece)) or clause.says("one_step")
        if is_an_edge or not is_pointed_at or len(times) > 1 or clause.kind == "outage":
            raise DoubtError(clause, "it could mean that one step, or a stretch that starts or ends there")
    if not all(found("time_joint", clause.before(piece)) for piece in times[1:]):
        raise DoubtError(clause, "it gives two times")
    during: list[Span] = [piece.value for piece in times]
    if [span.shape for span in during] == ["open", "open"] and 0 < during[0].start < during[1].end < DAY:
        return [Span(during[0].start, during[1].end)]  # "after 5 pm and before 9 pm"
    return during


def _lasting(clause: Clause) -> Span:
    """As in "for two hours from 5 pm", and "the two hours ending at 7 pm"."""
    times, lengths = clause.of("time"), [piece.value for piece in clause.playing("duration")]
    if len(times) != 1 or len(lengths) != 1 or lengths[0].unit != "min":
        raise DoubtError(clause, "its times do not make one stretch of the day")
    given: Span = times[0].value
    length, is_an_end = round(lengths[0].value), _is_an_end(clause, times[0])
    if is_an_end and not (given.shape == "moment" and found("length_ending", clause.before(times[0]))):
        raise DoubtError(clause, "its times do not make one stretch of the day")
    start = (given.start - length) % DAY if is_an_end else given.start
    span = Span(start, (start + length) % DAY or DAY)
    if not 0 < lengths[0].value < DAY or (given.shape == "range" and given != span):
        raise DoubtError(clause, "the length of time does not fit the clock times")
    return span


def _between_edges(clause: Clause) -> Span:
    """As in "goes off at 9 am and is back at noon". A missing edge is that of the day."""
    starts, ends = clause.playing("start", "during"), clause.playing("end")
    is_clear = all(p.value.shape != "range" and _is_an_end(clause, p) == (p in ends) for p in starts + ends)
    is_said = all(p.value.shape != "moment" or found("beginning", clause.before(p)) for p in starts)
    if len(starts) > 1 or len(ends) > 1 or not is_clear or not is_said:
        raise DoubtError(clause, "it is not clear which time starts it and which ends it")
    return Span(_edge(starts[0].value) if starts else 0, (_edge(ends[0].value) if ends else 0) or DAY)


def _is_an_end(clause: Clause, time: Piece) -> bool:
    return bool(found("ending", clause.before(time)) or (time.value.shape == "open" and not time.value.start))


def _edge(span: Span) -> int:
    """The clock time that a moment or an open span names."""
    return span.end if span.shape == "open" and not span.start else span.start


def _outside(clause: Clause, inside: Sequence[Span]) -> list[Span]:
    if len(inside) != 1 or inside[0].shape == "moment" or inside[0].end - inside[0].start == DAY:
        raise DoubtError(clause, "give the times at which it holds")
    return [Span(inside[0].end % DAY, inside[0].start or DAY)]
