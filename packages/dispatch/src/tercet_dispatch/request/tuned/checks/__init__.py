"""Checks on the tagger: what it says of a request, plain word lists and the rules must bear out."""

from collections.abc import Collection, Sequence

from tercet_dispatch.request.tuned.checks.agreement import check_agreement
from tercet_dispatch.request.tuned.checks.directions import check_direction
from tercet_dispatch.request.tuned.checks.names import check_names
from tercet_dispatch.request.tuned.checks.negation import check_flow, check_negation
from tercet_dispatch.request.tuned.checks.outages import check_outage
from tercet_dispatch.request.tuned.checks.qualifiers import check_qualifiers
from tercet_dispatch.request.tuned.checks.reach import check_days, check_reach
from tercet_dispatch.request.tuned.checks.remarks import check_remark
from tercet_dispatch.request.tuned.checks.topics import check_topics
from tercet_dispatch.request.tuned.checks.vetoes import check_exceptions, check_vetoes
from tercet_dispatch.request.tuned.clause import Clause

__all__ = ["check_agreement", "check_days", "check_reach", "check_wording"]


def check_wording(clauses: Sequence[Clause], request: str, known: Collection[str]) -> None:
    """Raises `DoubtError`."""
    for index, clause in enumerate(clauses):
        check_names(clause, request, known)
        if clause.is_remark:
            check_remark(clause, clauses[:index], clauses[index + 1 :])
            continue
        previous = clauses[index - 1] if index else None
        check_vetoes(clause)
        check_exceptions(clause)
        check_topics(clause, previous)
        check_negation(clause, previous)
        check_flow(clause)
        check_direction(clause, previous)
        check_qualifiers(clause)
        if clause.kind == "outage":
            check_outage(clause, previous)
