"""When no schedule exists: which limit fails, where, when, and the nearest value that can be met."""

import math
from dataclasses import dataclass

import numpy as np

from tercet_dispatch.clock import spans
from tercet_dispatch.model.rules import add_limits
from tercet_dispatch.solve.continuous import build
from tercet_dispatch.solve.discrete import reach
from tercet_dispatch.solve.elastic import Stretched, stretch
from tercet_dispatch.solve.interior import is_infeasible
from tercet_dispatch.spec import Limit, Problem
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.spec.wording import amount, listed, sentence
from tercet_dispatch.verify import Finding, Operation, check, excess

MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Remedy:
    """A limit that cannot be met, and the nearest value that a schedule was found and checked for."""

    limit: Limit
    where: str
    when: str
    during: str
    nearest: float

    def __str__(self) -> str:
        nearest = amount(self.nearest, self.limit.quantity.unit)
        return sentence(
            f'the limit "{self.limit.says}" fails {self.during}, worst at {self.where} at {self.when}. '
            f"The nearest limit that can be met is {nearest}"
        )


@dataclass(frozen=True)
class Explanation:
    remedies: tuple[Remedy, ...]
    all_needed: bool  # otherwise any one remedy is enough
    proven: bool  # by the relaxation; otherwise a local search of the exact model found nothing
    nearest: Operation  # what happens under the first remedy, or under all where all are needed

    @property
    def headline(self) -> str:
        return (
            "No schedule can meet the request." if self.proven else "No schedule was found for the request."
        )

    @property
    def advice(self) -> str:
        if len(self.remedies) == 1:
            return "One limit is in the way:"
        return (
            "All of these limits must give:" if self.all_needed else "Loosening any one of these is enough:"
        )


def explain(problem: Problem, together: Stretched) -> Explanation | None:
    """`together` has every limit elastic. None if no limit is to blame."""
    if not (joint := _remedies(together.operation)):
        return None
    proven = _is_impossible(problem)
    if len(joint) == 1 and len(together.in_conflict) <= 1:
        return Explanation(joint, False, proven, together.operation)

    # The operator's own rules are the easiest to change, so they are tried first.
    suspects = sorted(together.in_conflict, key=lambda index: problem.limits[index].source != "request")
    alternatives = []
    for index in suspects[:MOST_ALTERNATIVES]:
        if [remedy.limit for remedy in joint] == [problem.limits[index]]:
            alternatives.append((joint[0], together.operation))
        elif (alone := stretch(problem, [index])) and len(found := _remedies(alone.operation)) == 1:
            alternatives.append((found[0], alone.operation))
    if not alternatives:
        return Explanation(joint, len(joint) > 1, proven, together.operation)
    return Explanation(tuple(remedy for remedy, _ in alternatives), False, proven, alternatives[0][1])


def _is_impossible(problem: Problem) -> bool:
    """Whether even the relaxation, which is convex and holds every real schedule, has none."""
    m = build(problem, reach(problem), exact=False)
    add_limits(m, problem.limits)
    return is_infeasible(m)


def _remedies(operation: Operation) -> tuple[Remedy, ...]:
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
    sign, (tolerance, step) = limit.sign, UNITS[limit.quantity.unit]
    return round(sign * math.ceil((sign * value - tolerance / 10) / step) * step, 6) + 0.0


def _extent(operation: Operation, limit: Limit) -> str:
    problem, case = operation.problem, operation.problem.case
    broken = excess(operation, limit) > UNITS[limit.quantity.unit].tolerance
    starts = [problem.starts[t] for t in np.flatnonzero(broken.any(axis=0))]
    places = int(broken.any(axis=1).sum())
    where = f"at {places:,} buses " if limit.rule.quantity == "voltage" and places > 1 else ""
    stretches = [
        (case.time_label(start), case.end_label(end)) for start, end in spans(starts, case.step_minutes)
    ]
    if len(stretches) > 3:
        return f"{where}at times from {stretches[0][0]} to {stretches[-1][1]}"
    return where + listed([f"from {start} to {end}" for start, end in stretches])
