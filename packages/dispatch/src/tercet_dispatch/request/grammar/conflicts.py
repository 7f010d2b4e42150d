"""Statements that are each clear, but do not fit together."""

from collections.abc import Iterator
from itertools import combinations, pairwise, permutations

from tercet_dispatch.language.reading import Objection
from tercet_dispatch.request.grammar.clause import Parsed
from tercet_dispatch.request.language import quote
from tercet_dispatch.request.suggestions import OBJECTIVE_WORDING, wording_like


def conflicts(parse: list[Parsed], request: str) -> Iterator[Objection]:
    def objection(parts: list[Parsed], why: str, suggestion: str = "") -> Objection:
        words = '" and "'.join(quote(part.clause.tokens, request) for part in parts)
        return Objection(words, why, suggestion or wording_like(parts[-1].clause.tokens))

    aims = [part for part in parse if part.statement.objective]
    objectives = {part.statement.objective for part in aims}
    if not aims:
        yield Objection(request, "it does not say what to minimise", OBJECTIVE_WORDING)
    if len(objectives) > 1 or any(part.statement.not_objective in objectives for part in parse):
        yield objection(aims, "a plan minimises exactly one thing", OBJECTIVE_WORDING)
    plans = [part for part in parse if part.statement.plan]
    if len({part.statement.plan for part in plans}) > 1:
        yield objection(plans, "these give two different spans to plan", "plan 10:00 to 15:00")
    dated = [part for part in parse if part.statement.days]
    if len({part.statement.days for part in dated}) > 1:
        yield objection(dated, "these give different days to plan", "plan days 1 to 2")
    for one, other in permutations(parse, 2):
        if both := _units(one, one.statement.unavailable) & _units(other, other.statement.available):
            yield objection([one, other], f"{min(both)} is both out and in service", f"{min(both)} is out")
    for left, right in pairwise(parse):
        for period, other in ((left, right), (right, left)):
            is_bare = period.statement.plan and period.clause.has("period") and not period.clause.has("plan")
            is_near = other is left or right.joint
            could_be_timed = (other.statement.rules or other.statement.unavailable) and not other.is_timed
            if is_bare and is_near and could_be_timed and not period.statement.objective:
                yield objection(
                    [left, right], "the time could be what to plan, or when this holds", "plan 10:00 to 15:00"
                )
    for earlier, later in combinations(parse, 2):
        if twice := dict(earlier.statement.scale).keys() & dict(later.statement.scale).keys():
            yield objection([earlier, later], f"{min(twice)} is scaled twice")
        if (
            capped := dict(earlier.statement.max_operations).keys()
            & dict(later.statement.max_operations).keys()
        ):
            yield objection([earlier, later], f"the operations of {min(capped)} are capped twice")
        if _may_mean_the_same_unit(earlier, later):
            yield objection([later], "it could mean the unit named before, or all. Name it")


def _units(part: Parsed, names: tuple[str, ...]) -> set[str]:
    return {device.name for name in names for device in part.clause.case.devices_called(name)}


def _may_mean_the_same_unit(earlier: Parsed, later: Parsed) -> bool:
    """As in "bess1 charges at most 200 kW. Keep SoC above 30%"."""
    subject = later.statement.subject
    if not subject or any(token.kind in ("device", "type", "bus", "line") for token in subject):
        return False
    members = _units(later, later.statement.rules[0].subjects or ("",))
    return len(members) > 1 and any(rule.of in members for rule in earlier.statement.rules)
