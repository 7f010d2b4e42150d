"""Where the rule-based reader understands the same words as a model, the two must agree.

The audit shows that numbers came from the request. This catches the right number on the wrong side.
"""

import math
from collections.abc import Iterator

from tercet_core import InputError
from tercet_dispatch.request.accounting import Audit
from tercet_dispatch.request.extraction import Extraction, Quoted, QuotedRule, QuotedScale
from tercet_dispatch.request.grammar.clause import Statement
from tercet_dispatch.request.grammar.reader import parse_statements, read_by_rules
from tercet_dispatch.request.reading import Objection
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.spec import Problem, Rule, pose

_WHY = "the model and the rule-based reader read this differently"


def disagreements(extraction: Extraction, problem: Problem, audit: Audit) -> Iterator[Objection]:
    try:
        by_rules = pose(audit.case, read_by_rules(audit.request, audit.case).spec)
    except InputError:
        for part in extraction.spec_parts:
            if not _agrees(part, audit):
                yield Objection(part.quote, _WHY, "")
        return
    if extraction.passed_on or not same_meaning(problem, by_rules):
        yield Objection(audit.request, _WHY, "")


def _agrees(part: Quoted, audit: Audit) -> bool:
    try:
        statements = [parsed.statement for parsed in parse_statements(part.quote, audit.case)]
    except InputError:
        return not isinstance(part, QuotedRule) or _side_fits_the_words(part, audit)
    if part.goal:
        return {statement.objective for statement in statements} - {None} <= {part.goal}
    if isinstance(part, QuotedScale):
        factors = [dict(s.scale)[part.profile] for s in statements if part.profile in dict(s.scale)]
        return all(math.isclose(factor, part.factor, rel_tol=1e-3) for factor in factors)
    if isinstance(part, QuotedRule):
        rules = [rule for statement in statements for rule in statement.rules]
        return not rules or all(_holds(side, part, rules) for side in ("min", "max"))
    return not _is_available(part, statements)


def _holds(side: str, part: QuotedRule, rules: list[Rule]) -> bool:
    """Whether the grammar sets the same bound. A zero may be added, as in "0 to 300 kW" for "at most 300"."""
    value = getattr(part, side)
    alike = [getattr(rule, side) for rule in rules if rule.quantity == part.quantity]
    if value is None or (value == 0 and part.min is not None and part.max is not None and alike):
        return True
    return any(other is not None and math.isclose(value, other, rel_tol=1e-3) for other in alike)


def _is_available(part: Quoted, statements: list[Statement]) -> bool:
    return any(part.subject in statement.available for statement in statements)


def _side_fits_the_words(part: QuotedRule, audit: Audit) -> bool:
    """For a quote with a single comparison, on a quantity that has only one direction."""
    tokens = audit.tokens(part.quote)
    comparisons = [token for token in tokens if token.kind in ("cap", "floor", "above", "below")]
    negations = [token for token in tokens if token.kind == "not"]
    is_signed = part.quantity in ("p_kw", "q_kvar") or any(
        t.value in ("export", "discharge") for t in tokens if t.kind == "quantity"
    )
    if is_signed or len(comparisons) != 1 or len(part.numbers) != 1 or len(negations) > 1:
        return True
    word = comparisons[0]
    if word.kind in ("cap", "floor"):
        return bool(negations) or word.value == "down to" or (word.kind == "cap") == (part.max is not None)
    is_order = any(token.kind == "must" for token in tokens)
    if not negations and not is_order:
        return True  # "anything below 0.96 is off limits"
    return ((word.kind == "below") != bool(negations)) == (part.max is not None)
