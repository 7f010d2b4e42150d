"""Where the rule-based reader understands the same words as a model, the two must agree.

The audit shows that numbers came from the request. This catches the right number on the wrong side.
"""

import math
from collections.abc import Iterator

from tercet_core import InputError
from tercet_dispatch.language.reading import Objection
from tercet_dispatch.request.evidence import Evidence
from tercet_dispatch.request.extraction import Extraction, Quoted, QuotedOutage, QuotedRule, QuotedScale
from tercet_dispatch.request.grammar.bounds import COMPARISONS
from tercet_dispatch.request.grammar.clause import Statement
from tercet_dispatch.request.grammar.reader import parse_statements, read_by_rules
from tercet_dispatch.request.language import Token
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.spec import Problem, Rule, pose

_WHY = "the model and the rule-based reader read this differently"


def disagreements(extraction: Extraction, problem: Problem, evidence: Evidence) -> Iterator[Objection]:
    try:
        by_rules = pose(evidence.case, read_by_rules(evidence.request, evidence.case).spec)
    except InputError:
        yield from (
            Objection(part.quote, _WHY) for part in extraction.spec_parts if not _agrees(part, evidence)
        )
        return
    if extraction.passed_on or not same_meaning(problem, by_rules):
        yield Objection(evidence.request, _WHY)


def _agrees(part: Quoted, evidence: Evidence) -> bool:
    try:
        statements = [parsed.statement for parsed in parse_statements(part.quote, evidence.case)]
    except InputError:
        return _direction_fits(part, evidence.tokens(part.quote))
    return _is_stated(part, statements)


def _is_stated(part: Quoted, statements: list[Statement]) -> bool:
    if part.goal:
        return {statement.objective for statement in statements} <= {part.goal, None}
    if isinstance(part, QuotedScale):
        factors = [factor for s in statements for profile, factor in s.scale if profile == part.profile]
        return all(math.isclose(factor, part.factor, rel_tol=1e-3) for factor in factors)
    if isinstance(part, QuotedRule):
        rules = [rule for statement in statements for rule in statement.rules]
        return not rules or all(_sets_side(rules, side, part) for side in ("min", "max"))
    return not isinstance(part, QuotedOutage) or not any(part.of in s.available for s in statements)


def _sets_side(rules: list[Rule], side: str, part: QuotedRule) -> bool:
    """A zero may be added, as in "0 to 300 kW" for "at most 300 kW"."""
    value = getattr(part, side)
    alike = [getattr(rule, side) for rule in rules if rule.quantity == part.quantity]
    if value is None or (value == 0 and len(part.numbers) == 2 and alike):
        return True
    return any(other is not None and math.isclose(value, other, rel_tol=1e-3) for other in alike)


def _direction_fits(part: Quoted, tokens: list[Token]) -> bool:
    """For words that the grammar cannot parse, but that hold one plain sign of direction."""
    kinds = [token.kind for token in tokens]
    if isinstance(part, QuotedScale):
        ways = {kind in ("up", "above") for kind in kinds if kind in ("up", "above", "down", "below")}
        return len(ways) != 1 or "not" in kinds or ways == {part.factor > 1}
    comparisons = [token for token in tokens if token.kind in COMPARISONS]
    if not isinstance(part, QuotedRule) or len(comparisons) != 1 or len(part.numbers) != 1:
        return True
    if part.quantity in ("p_kw", "q_kvar") or part.numbers[0] < 0 or kinds.count("not") > 1:
        return True  # the side depends on a sign convention, or on a double negative
    word, is_negated, is_ceiling = comparisons[0], "not" in kinds, part.max is not None
    if word.kind in ("cap", "floor"):
        return is_negated or word.value == "down to" or (word.kind == "cap") == is_ceiling
    if not is_negated and "must" not in kinds:
        return True  # "anything below 0.96 is off limits"
    return ((word.kind == "below") != is_negated) == is_ceiling
