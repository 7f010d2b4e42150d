"""A time belongs to its own clause. Wherever it could cover a neighbour too, the request is refused."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from tercet_dispatch.case import Case
from tercet_dispatch.request.tuned.building.timing import points_back
from tercet_dispatch.request.tuned.clause import Clause, DoubtError
from tercet_dispatch.request.tuned.labels import PROFILES

_DAYS = re.compile(r"today|tomorrow|(?:mon|tues|wednes|thurs|fri|satur|sun)day")
_SPLIT_IT = "Give each requirement its own sentence"


def check_reach(clauses: Sequence[Clause], request: str) -> Iterator[str]:
    """Raises `DoubtError`, and yields notes for the operator."""
    asked = [clause for clause in clauses if not clause.is_remark]
    for first, later in combinations(asked, 2):
        reaches = first.sentence == later.sentence or first.says("time_heading")
        if first.can_be_timed and first.says("opening_time") and reaches and _is_open(later):
            raise DoubtError(first, f"the opening time may or may not cover what follows. {_SPLIT_IT}")
    for clause in asked:
        _check_hidden_stop(clause, request)
    for left, right in pairwise(asked):
        _check_bare_time(left, right)
        goes_on = right.says("likewise") or (left.kind == right.kind and not _has_own_subject(right))
        if left.can_be_timed and left.of("time") and _is_open(right) and right.can_be_timed and goes_on:
            raise DoubtError(right, "it could mean the time given before, or another. Give the time")
        if left.sentence == right.sentence and left.can_be_timed and right.can_be_timed:
            yield from _check_neighbours(left, right)
    about_the_plan = [clause for clause in clauses if not clause.can_be_timed and clause.kind not in PROFILES]
    for clause in (clause for clause in about_the_plan if clause.of("time") and not clause.is_remark):
        is_turned = clause.says("left_out") or any(c.says("other_times") for c in asked if not c.can_be_timed)
        if is_turned and not clause.playing("outside"):
            raise DoubtError(clause, "the time could be what to plan, or what to leave out")
        if any(other.says("whole_day") for other in about_the_plan):
            raise DoubtError(clause, "the request speaks both of the whole day and of part of it")


def check_days(clauses: Sequence[Clause], case: Case) -> None:
    def days(among: Sequence[Clause]) -> set[str]:
        return {p.shown for clause in among for p in clause.of("word") if _DAYS.fullmatch(p.shown)}

    if case.days > 1 and (days(clauses) or any("day" in clause.wording.split() for clause in clauses)):
        raise DoubtError(None, "in a case of several days, this reader cannot tell the days apart")
    asked = days([clause for clause in clauses if not clause.is_remark or clause.says("plan_verb")])
    if {"today", "tomorrow"} <= asked or len(asked - {"today", "tomorrow"}) > 1:
        raise DoubtError(None, "it speaks of two days")


def _check_hidden_stop(clause: Clause, request: str) -> None:
    """The full stop of "1.04 p.u." may end its sentence too, and a time after it is then not the limit's."""
    for last, first in pairwise(clause.pieces):
        is_stop = last.kind == "amount" and last.text.endswith(".") and request[first.start].isupper()
        if is_stop and clause.can_be_timed and any(time.start >= first.start for time in clause.of("time")):
            raise DoubtError(clause, "the time could be what to plan, or when a limit holds")


def _check_bare_time(left: Clause, right: Clause) -> None:
    is_heading = left.sentence == right.sentence or not left.says("only")
    for time, limit, is_near in ((left, right, is_heading), (right, left, True)):
        if time.kind == "plan" and not time.says("planning") and is_near and _is_open(limit):
            raise DoubtError(time, "the time could be what to plan, or when a limit holds")


def _check_neighbours(left: Clause, right: Clause) -> Iterator[str]:
    shared = DoubtError(right, f"the time may belong to one part or both. {_SPLIT_IT}")
    if _is_open(left) and right.of("time"):
        is_set_apart = left.wording.endswith((",", "but"))
        if right.says("shared_time") or (
            (left.kind == right.kind or not _has_own_subject(right)) and not is_set_apart
        ):
            raise shared
        yield f'"{right.of("time")[0].text}" applies only to the limit next to it.'


def _has_own_subject(clause: Clause) -> bool:
    return bool(clause.of("device", "type", "bus")) or clause.says("names_a_quantity")


def _is_open(clause: Clause) -> bool:
    """Whether it could take a time, and says nothing about one."""
    is_timed = clause.of("time") or clause.says("always") or points_back(clause)
    return (clause.can_be_timed or clause.kind in PROFILES) and not is_timed
