"""Wherever the rule-based reader understands a clause alone, the two readers must agree."""

import re
from collections.abc import Sequence

from tercet_core import InputError
from tercet_dispatch.case import Case
from tercet_dispatch.request.grammar.clause import Statement
from tercet_dispatch.request.grammar.reader import parse_statements
from tercet_dispatch.request.sense import same_meaning
from tercet_dispatch.request.tuned.checks.directions import inherits_negation
from tercet_dispatch.request.tuned.clause import Clause, DoubtError
from tercet_dispatch.spec import Problem, Spec, pose

_JOINT = re.compile(r"(?i)\W+(and|but|so|then)$")


def check_agreement(clauses: Sequence[Clause], said: Sequence[Statement], request: str, case: Case) -> None:
    for previous, clause, statement in zip([None, *clauses], clauses, said, strict=False):
        if inherits_negation(clause, previous):
            continue
        stands_alone = not clause.can_be_timed or (
            (clause.of("device", "type", "bus") or clause.says("names_a_quantity"))
            and not clause.says("pronoun")
        )
        if not stands_alone or not (words := _JOINT.sub("", clause.quote(request))):
            continue
        try:
            theirs = _posed([parsed.statement for parsed in parse_statements(words, case)], case)
            ours = _posed([statement], case)
        except InputError:
            continue
        if not same_meaning(theirs, ours):
            raise DoubtError(clause, "the tuned reader and the rule-based reader read this differently")


def _posed(said: Sequence[Statement], case: Case) -> Problem:
    """A spec needs an objective, so one that is not said stands as cost on both sides."""
    spec = Spec(
        objective=next((s.objective for s in said if s.objective), "cost"),
        window=next((s.plan.window for s in said if s.plan and s.plan.start < s.plan.end), None),
        unavailable=tuple(name for s in said for name in s.unavailable),
        scale=dict(pair for s in said for pair in s.scale),
        rules=tuple(rule for s in said for rule in s.rules),
    )
    return pose(case, spec)
