"""When no schedule exists: which limit fails, where, when, and the nearest value that can be met."""

import math
from dataclasses import dataclass

import numpy as np

from tercet_dispatch.clock import stretches
from tercet_dispatch.model.rules import add_limits
from tercet_dispatch.solve.continuous import build
from tercet_dispatch.solve.discrete import reach
from tercet_dispatch.solve.elastic import Stretched, stretch
from tercet_dispatch.solve.interior import is_infeasible
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.quantities import SUMMED, UNITS
from tercet_dispatch.spec.wording import amount, listed, sentence
from tercet_dispatch.verify import Finding, Operation, check, excess

MOST_ALTERNATIVES, MOST_DUTIES = 3, 2


@dataclass(frozen=True)
class Remedy:
    """A limit that cannot be met, and the nearest value that a schedule was found and checked for."""

    limit: Limit
    where: str
    when: str
    during: str
    nearest: float

    def __str__(self) -> str:
        limit, nearest = self.limit, amount(self.nearest, self.limit.unit)
        fails = f'the limit "{limit.says}" fails {self.during}, worst at {self.where} at {self.when}.'
        if limit.source == "island":
            return sentence(
                f"{fails} It {'lacks' if limit.side == 'max' else 'cannot take up'} {nearest.lstrip('-')}"
            )
        how = f", as {limit.column} of {limit.rule.of or 'the case'}" if limit.column else ""
        return sentence(f"{fails} The nearest limit that can be met is {nearest}{how}")


@dataclass(frozen=True)
class Unmet:
    """A requirement beyond the spec, and the nearest value that a schedule was found and checked for."""

    requirement: str  # in the user's words
    what: str
    nearest: float
    unit: str

    def __str__(self) -> str:
        return (
            f'"{self.requirement}" asks for {self.what}. The nearest that can be met is '
            f"{f'{self.nearest:,.10g} {self.unit}'.strip()}, as model-written code measured it."
        )


@dataclass(frozen=True)
class Explanation:
    remedies: tuple[Remedy, ...]
    all_needed: bool  # otherwise any one remedy is enough
    proven: bool  # by the relaxation; otherwise a local search of the exact model found nothing
    nearest: Operation  # what happens under the first remedy, or under all where all are needed
    unmet: tuple[Unmet, ...] = ()  # in place of remedies, where requirements beyond the spec are in the way

    @property
    def headline(self) -> str:
        return (
            "No schedule can meet the request." if self.proven else "No schedule was found for the request."
        )

    @property
    def advice(self) -> str:
        if self.unmet:
            which = "these, whose nearest values hold together" if self.unmet[1:] else "this"
            return f"The rest of it can be met, but not with {which}:"
        if len(self.remedies) == 1:
            return "One limit is in the way:"
        return (
            "All of these limits must give:" if self.all_needed else "Loosening any one of these is enough:"
        )


def explain(problem: Problem, together: Stretched) -> Explanation | None:
    """`together` has every limit elastic. None if no limit is to blame."""
    if not (joint := remedies_of(together.operation)):
        return None
    proven = _is_impossible(problem)
    if len(joint) == 1 and len(together.in_conflict) <= 1:
        return Explanation(joint, False, proven, together.operation)

    alternatives = []
    for index in _suspects(problem, together.in_conflict):
        if [remedy.limit for remedy in joint] == [problem.limits[index]]:
            alternatives.append((joint[0], together.operation))
        elif (alone := stretch(problem, [index])) and _is_remedy_for(
            problem.limits[index], found := remedies_of(alone.operation)
        ):
            alternatives.append((found[0], alone.operation))
    if not alternatives:
        return Explanation(joint, len(joint) > 1, proven, together.operation)
    return Explanation(tuple(remedy for remedy, _ in alternatives), False, proven, alternatives[0][1])


def _is_remedy_for(limit: Limit, found: tuple[Remedy, ...]) -> bool:
    """Where loosening it is not enough, a store may charge and discharge at once, and so end past full."""
    if [remedy.limit for remedy in found] != [limit]:
        return False
    return limit.series != "soc" or limit.rule.take == "change" or 0 <= found[0].nearest <= 1


def _suspects(problem: Problem, in_conflict: list[int]) -> list[int]:
    """A device's own rule comes first where it clashes with the operator's on that very series."""
    duties = [index for index in in_conflict if problem.limits[index].source == "device"]
    others = [index for index in in_conflict if index not in duties]
    others.sort(key=lambda index: problem.limits[index].source != "request")  # the easiest to change
    ruled = {(problem.limits[i].series, name) for i in others for name, _ in problem.limits[i].points}
    clashing = [i for i in duties if (problem.limits[i].series, problem.limits[i].rule.of) in ruled]
    return [*dict.fromkeys([*clashing[:MOST_DUTIES], *others[:MOST_ALTERNATIVES], *duties[:MOST_DUTIES]])]


def _is_impossible(problem: Problem) -> bool:
    """Whether even the relaxation, which is convex and holds every real schedule, has none."""
    if not problem.suits_distflow:
        return False
    m = build(problem, reach(problem), form="relaxed")
    add_limits(m, problem.limits)
    return is_infeasible(m)


def remedies_of(operation: Operation) -> tuple[Remedy, ...]:
    problem, checked = operation.problem, check(operation)
    if not all(finding.passed for finding in checked.devices):
        return ()
    return tuple(
        Remedy(
            limit,
            where=finding.where,
            when=finding.when,
            during=_extent(operation, limit),
            nearest=_rounded_outward(finding.worst, limit),
        )
        for limit, finding in sorted(
            zip(problem.limits, checked.limits, strict=True), key=_worst_rating_first
        )
        if not finding.passed
    )


def _worst_rating_first(tested: tuple[Limit, Finding]) -> tuple[bool, float]:
    """A feeder may have hundreds of ratings, so they come last, in order of overload."""
    limit, finding = tested
    return (True, -finding.worst / limit.value) if limit.source == "rating" else (False, 0.0)


def _rounded_outward(value: float, limit: Limit) -> float:
    sign, (tolerance, step) = limit.sign, UNITS[limit.unit]
    return round(sign * math.ceil((sign * value - tolerance / 4) / step) * step, 6) + 0.0


def _extent(operation: Operation, limit: Limit) -> str:
    problem, broken = operation.problem, excess(operation, limit) > UNITS[limit.unit].tolerance
    names = [name for block in limit.blocks for name in block.names]
    places = len({name for name, row in zip(names, broken, strict=False) if row.any()})
    where = f"at {places:,} buses " if limit.series == "voltage" and places > 1 else ""
    runs = [(problem.times[a], problem.ends[b]) for a, b in stretches(np.flatnonzero(broken.any(axis=0)))]
    if limit.rule.take in SUMMED:
        return f"by {runs[0][1]}"
    if len(runs) > 3:
        return f"{where}at times from {runs[0][0]} to {runs[-1][1]}"
    return where + listed([f"from {start} to {end}" for start, end in runs])
