"""From briefs to candidates that are worth training: draft, check, and send back for repair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tercet_core import Executor
from tercet_evolve.designer.brief import Brief, Candidate, Designer
from tercet_evolve.program.source import Kind, fingerprint, problem_in
from tercet_evolve.search.steps import in_order
from tercet_evolve.trial.pool import Pool
from tercet_evolve.trial.records import Score, Trial


@dataclass(frozen=True)
class Drafting:
    designer: Designer
    kind: Kind
    repairs: int
    pool: Pool
    executor: Executor

    def generation(
        self, briefs: Sequence[Brief], number: int, earlier: Sequence[Candidate]
    ) -> list[Candidate]:
        """The designer gets all the briefs at once, then all the repairs at once."""
        asked = {brief.number: brief for brief in briefs}
        made = {
            brief.number: Candidate(
                brief.number, number, brief.operator, tuple(p.id for p in brief.parents), ()
            )
            for brief in briefs
        }
        known = {fingerprint(c.source): c.id for c in earlier if not c.drafts[-1].problem}

        def design(candidate: Candidate) -> tuple[Candidate, Score]:
            draft = self.designer.draft(asked[candidate.number], candidate.drafts)
            return replace(candidate, drafts=(*candidate.drafts, draft)), self._check(draft.source, known)

        pending = list(made.values())
        for _ in range(1 + self.repairs):
            # In the briefs' order, so that which of two twins is the duplicate does not depend on timing.
            for candidate, verdict in in_order(self.executor, design, pending):
                if verdict.status == "ok":
                    twin = known.setdefault(fingerprint(candidate.source), candidate.id)
                    verdict = verdict if twin == candidate.id else _duplicate(twin)
                made[candidate.number] = _judged(candidate, verdict)
            pending = [candidate for candidate in made.values() if candidate.status != "ok"]
        return list(made.values())

    def _check(self, source: str, known: dict[str, str]) -> Score:
        if not source:
            return Score(status="invalid", detail="The reply holds no complete ```python block.")
        if problem := problem_in(source, self.kind):
            return Score(status="invalid", detail=problem)
        if twin := known.get(fingerprint(source)):
            return _duplicate(twin)
        return self.pool.score(Trial(source, self.kind))


def _duplicate(twin: str) -> Score:
    return Score(status="duplicate", detail=f"It is the same program as {twin}, but for names and layout.")


def _judged(candidate: Candidate, verdict: Score) -> Candidate:
    drafts = (*candidate.drafts[:-1], replace(candidate.drafts[-1], problem=verdict.detail))
    return replace(
        candidate, drafts=drafts, status=verdict.status, detail=verdict.detail, parameters=verdict.parameters
    )
