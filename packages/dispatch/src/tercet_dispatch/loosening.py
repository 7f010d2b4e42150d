"""From the limits that are in a request's way to the spec in which they have given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tercet_core import InputError
from tercet_dispatch.solve import Explanation
from tercet_dispatch.solve.explanation import Remedy
from tercet_dispatch.spec import Problem, Spec, parse_spec, pose
from tercet_dispatch.spec.limit import sides
from tercet_dispatch.spec.overrides import CASE


@dataclass(frozen=True)
class Loosening:
    remedies: tuple[Remedy, ...]
    spec: Spec


def loosenings(problem: Problem, explanation: Explanation) -> Iterator[Loosening]:
    """Each is enough by itself. A line's rating is never offered, since no plan can raise it."""
    remedies = explanation.remedies
    for some in [remedies] if explanation.all_needed else [(remedy,) for remedy in remedies]:
        if some and (spec := _loosened(problem, some)):
            yield Loosening(some, spec)


def _loosened(problem: Problem, remedies: Sequence[Remedy]) -> Spec | None:
    given = problem.spec.to_json()
    rules = given.setdefault("rules", [])
    for remedy in remedies:
        limit = remedy.limit
        if limit.source == "request":
            for rule, written in zip(problem.spec.rules, rules, strict=False):
                if limit.rule in sides(rule):
                    written[limit.side] = remedy.nearest
        elif limit.source == "band" and limit.rule.of is None:
            _set(given, CASE, f"voltage_{limit.side}", remedy.nearest)
        elif limit.source == "band":
            rules.append(limit.moved_to(remedy.nearest).rule.model_dump(mode="json", exclude_defaults=True))
        elif limit.column and limit.source != "rating":
            _set(given, str(limit.rule.of or CASE), limit.column, remedy.nearest)
        else:
            return None
    try:
        return pose(problem.case, parse_spec(given)).spec
    except InputError:  # such as a battery's floor that would lie above its ceiling
        return None


def _set(spec: dict[str, Any], word: str, column: str, value: float) -> None:
    """For the whole plan, in place of any value that the spec gave it."""
    given = spec.setdefault("set", {}).get(word, [])
    others = [
        {key: cell for key, cell in change.items() if key != column}
        for change in (given if isinstance(given, list) else [given])
    ]
    spec["set"][word] = [
        *(change for change in others if change.keys() - {"window", "days"}),
        {column: value},
    ]
