"""From tagged clauses to a spec. Every number, time and name is copied from the request."""

from tercet_dispatch.request.tuned.building.statements import as_spec, statements

__all__ = ["as_spec", "statements"]
