"""From briefs to candidates that are worth training: draft, check, and send back for repair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tercet_core import Executor
from tercet_evolve.config import SearchConfig
from tercet_evolve.designer.brief import Brief, Candidate, Designer, Draft
from tercet_evolve.program.source import fingerprint, is_near_copy, problem_in, settings_in
from tercet_evolve.search.steps import in_order
from tercet_evolve.trial.pool import Pool
from tercet_evolve.trial.records import MAX_PARAMETERS, Score, Trial


@dataclass(frozen=True)
class Drafting:
    designer: Designer
    config: SearchConfig
    fixed: dict[str, Any]  # the baseline's own settings of PPO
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
        known = {c.id: c.source for c in earlier if not c.drafts[-1].problem}

        before: dict[str, str] = {}  # those that were known when this round began

        def design(candidate: Candidate) -> tuple[Candidate, Score]:
            draft = self.designer.draft(asked[candidate.number], candidate.drafts)
            return replace(candidate, drafts=(*candidate.drafts, draft)), self._check(draft, before)

        pending = list(made.values())
        for _ in range(1 + self.config.repairs):
            before.update(known)
            # In the briefs' order, so that which of two twins is the duplicate does not depend on timing.
            for candidate, verdict in in_order(self.executor, design, pending):
                if verdict.status == "ok":
                    verdict = self._copied(candidate.source, known) or verdict
                if verdict.status == "ok":
                    known[candidate.id] = candidate.source
                made[candidate.number] = _judged(candidate, verdict)
            pending = [candidate for candidate in made.values() if candidate.status != "ok"]
        return list(made.values())

    def _check(self, draft: Draft, known: dict[str, str]) -> Score:
        config, source = self.config, draft.source
        if not source:
            return Score(
                status="invalid", detail=draft.problem or "The reply holds no complete ```python block."
            )
        if problem := problem_in(source, config.evolves):
            return Score(status="invalid", detail=problem)
        if config.is_papers and settings_in(source) not in ({}, self.fixed):
            return Score(status="invalid", detail="In this search a program may not change PPO's settings.")
        trial = Trial(source, config.evolves, max_parameters=config.max_parameters or MAX_PARAMETERS)
        return self._copied(source, known) or self.pool.score(trial)

    def _copied(self, source: str, known: dict[str, str]) -> Score | None:
        own = fingerprint(source)
        for twin, other in known.items():
            if own == fingerprint(other):
                return Score(
                    status="duplicate", detail=f"It is the same program as {twin}, but for names and layout."
                )
            if not self.config.is_papers and is_near_copy(source, other):
                return Score(
                    status="duplicate", detail=f"Its numbers are too close to {twin}'s to tell them apart."
                )
        return None


def _judged(candidate: Candidate, verdict: Score) -> Candidate:
    drafts = (*candidate.drafts[:-1], replace(candidate.drafts[-1], problem=verdict.detail))
    return replace(
        candidate, drafts=drafts, status=verdict.status, detail=verdict.detail, parameters=verdict.parameters
    )
