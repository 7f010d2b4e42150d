"""The search. Its course depends only on its settings, the designer's replies and the trials' scores.

Replies and scores are stored as they arrive, so to resume a search is simply to run it again.
"""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tercet_core import Executor, TercetError
from tercet_core.executor import meanwhile
from tercet_evolve.designer.brief import Candidate, Designer, Draft
from tercet_evolve.evidence import Worth, compare
from tercet_evolve.program.source import MANUAL, settings_in
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import Schedule
from tercet_evolve.search import selection
from tercet_evolve.search.drafting import Drafting
from tercet_evolve.search.explaining import explain
from tercet_evolve.search.steps import in_order
from tercet_evolve.trial.pool import Pool
from tercet_evolve.trial.records import Score, Trial

logger = logging.getLogger("tercet.evolve")

FINALISTS = 2  # at least; one alone would have nothing to be compared with
SHARE_BEFORE_PROOF = 0.6  # of a search's time, roughly, for a progress bar
EXPLAINED = 4  # changes of a winner that is better, unless the settings say otherwise
MANUAL_RATIONALE = "The manual design: two separate 64×64 tanh networks and a learned constant spread."


class NoWinnerError(TercetError):
    """Every candidate failed."""


class Search:
    def __init__(
        self,
        name: str,
        schedule: Schedule,
        designer: Designer,
        pool: Pool,
        executor: Executor,
        on_change: Callable[[list[Candidate]], object],
        logs: Path | None,
    ) -> None:
        self._name, self._schedule, self._pool, self._executor = name, schedule, pool, executor
        self._config, self._budget, self._on_change = schedule.config, schedule.config.budget, on_change
        self._drafting = Drafting(designer, self._config, settings_in(schedule.baseline), pool, executor)
        self._logs = logs
        self._candidates: list[Candidate] = []

    def run(self) -> SearchResult:
        generation = self._design(self._starting_point(), number=0)
        while generation:
            self._candidates += generation
            self._climb([candidate for candidate in generation if candidate.status == "ok"], rung=1)
            # The designer writes the next generation while the best of this one earn their second rung.
            history = tuple(self._candidates)
            coming = meanwhile(functools.partial(self._design, history, generation[0].generation + 1))
            if self._budget.rungs > 1:
                is_last_word = self._budget.rungs == 2 and len(history) == self._budget.candidates
                self._climb(selection.promoted(history, 1, FINALISTS if is_last_word else 1), rung=2)
            generation = coming.result()
        for rung in range(3, self._budget.rungs + 1):
            self._climb(selection.promoted(self._candidates, rung - 1, FINALISTS), rung)
        return self._prove(self._winner())

    def _starting_point(self) -> tuple[Candidate, ...]:
        if self._config.evolves == "policy":
            return ()
        baseline, cap = self._schedule.baseline, self._config.max_parameters
        check = self._check(baseline)
        if cap and check.parameters > cap:  # it is still the bar
            check = Score(
                status="invalid",
                detail=f"The network has {check.parameters:,} parameters; the limit is {cap:,}.",
            )
        draft = Draft(
            baseline, MANUAL_RATIONALE if baseline == MANUAL else "The baseline.", problem=check.detail
        )
        return (Candidate(0, 0, "manual", (), (draft,), check.status, check.detail, check.parameters),)

    def _design(self, earlier: tuple[Candidate, ...], number: int) -> list[Candidate]:
        budget = self._budget
        numbers = range(len(earlier), min(budget.candidates, (number + 1) * budget.population))
        if numbers:
            logger.info("%s: designing generation %d, %d programs", self._name, number, len(numbers))
        history = earlier if number else ()
        parents = (selection.survivors if self._config.is_papers else selection.archive)(
            history, budget.population
        )
        if self._config.designer == "optuna":  # it learns from all the scores, and has no parents
            parents = []
        briefs = selection.briefs(numbers, history, parents, self._config.seed)
        designed = self._drafting.generation(briefs, number, earlier)
        for candidate in designed:
            if candidate.status != "ok":
                logger.info("%s: %s %s: %s", self._name, candidate.id, candidate.status, candidate.detail)
        return designed if number else [*earlier, *designed]

    def _climb(self, candidates: Sequence[Candidate], rung: int) -> None:
        stage = f"rung {rung}"
        jobs = [(c.id, stage, trial) for c in candidates for trial in self._schedule.rung(c.source, rung)]
        scores = in_order(self._executor, self._train, jobs)
        for index, candidate in enumerate(candidates):
            own = tuple(scores[index * rung : (index + 1) * rung])
            verdict = next((score for score in own if score.status != "ok"), own[0])
            self._candidates[candidate.number] = replace(
                candidate, rungs=(*candidate.rungs, own), status=verdict.status, detail=verdict.detail
            )
        if candidates and (order := selection.ranked(self._candidates)):
            tried = f"{len(self._candidates)} of {self._budget.candidates} tried"
            share = SHARE_BEFORE_PROOF * len(self._candidates) / self._budget.candidates
            leader, progress = order[0], {"progress": share, "part": self._name}
            logger.info(
                "%s: %s; %s leads with %.1f", self._name, tried, leader.id, leader.fitness, extra=progress
            )
        self._on_change(self._candidates)

    def _winner(self) -> Candidate:
        if not (finished := selection.ranked(self._candidates)):
            first = self._candidates[0]
            raise NoWinnerError(
                f"{self._name}: no candidate finished. {first.id}, {first.status}: {first.detail}"
            )
        return finished[0]

    def _prove(self, best: Candidate) -> SearchResult:
        both = [(best.id, best.source), ("baseline", self._schedule.baseline)]
        fresh, manual = self._on_fresh_seeds(both)
        long, manual_long = self._on_fresh_seeds(both, is_long=True)
        return SearchResult(
            self._candidates, best, fresh, manual, long, manual_long, self._explain(best, fresh, manual)
        )

    def _explain(self, best: Candidate, fresh: list[Score], manual: list[Score]) -> list[Worth]:
        if (most := self._config.explain) is None:
            most = EXPLAINED * (compare(manual, fresh)[1].verdict == "better")
        if not most or len(fresh) < 2 or self._config.evolves == "policy":
            return []
        return explain(self._schedule.baseline, best.source, fresh, most, self._check, self._on_fresh_seeds)

    def _on_fresh_seeds(
        self, programs: Sequence[tuple[str, str]], is_long: bool = False
    ) -> list[list[Score]]:
        proofs = [(name, self._schedule.proof(source, is_long)) for name, source in programs]
        jobs = [(name, "long" if is_long else "fresh", trial) for name, trials in proofs for trial in trials]
        scores = iter(in_order(self._executor, self._train, jobs))
        return [[next(scores) for _ in trials] for _, trials in proofs]

    def _check(self, source: str) -> Score:
        return self._pool.score(Trial(source, "network"))

    def _train(self, job: tuple[str, str, Trial]) -> Score:
        who, stage, trial = job
        log = self._logs and self._logs / who / f"{stage}, seed {trial.seed}"
        score = self._pool.score(trial, log=log if trial.steps else None)
        news = f"return {score.value:,.1f}" if score.status == "ok" else f"{score.status}: {score.detail}"
        logger.info("%s: %s, %s, seed %d: %s", self._name, who, stage, trial.seed, news)
        return score
