"""A search as a run: its folder, its designer, and the files that it leaves."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tercet_core import Executor, InputError, RunFolder
from tercet_core.jobs import Run
from tercet_evolve.admission import admit, baseline_of, isolation, read_program
from tercet_evolve.config import SearchConfig, StudyConfig
from tercet_evolve.designer.brief import Candidate, Designer
from tercet_evolve.designer.model import ModelDesigner
from tercet_evolve.designer.mutator import MUTATOR, Mutator
from tercet_evolve.designer.replies import Replies
from tercet_evolve.environment.making import summarise
from tercet_evolve.evidence import Evidence, compare
from tercet_evolve.export import export
from tercet_evolve.report.pages import search_page
from tercet_evolve.report.text import verdict
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import Schedule, seeds_of
from tercet_evolve.search.loop import Search
from tercet_evolve.store import FORMAT
from tercet_evolve.trial.pool import Pool, open_pool
from tercet_evolve.trial.records import Trial
from tercet_llm import Client

logger = logging.getLogger("tercet.evolve")

BASELINE = "baseline.py"
DEFAULT_MAX_PARAMETERS = 50_000


def search(config: SearchConfig, run: Run) -> RunFolder:
    with open_resources(config, run, [config.seed]) as (folder, resources):
        run_search("search", config, folder, resources)
    return folder


@dataclass(frozen=True)
class Resources:
    """What the searches of one run share."""

    pool: Pool
    replies: Replies
    executor: Executor
    baseline: str
    max_parameters: int
    logs: Path | None  # for TensorBoard


@contextmanager
def open_resources(
    config: SearchConfig | StudyConfig, run: Run, search_seeds: Sequence[int]
) -> Iterator[tuple[RunFolder, Resources]]:
    """The run keeps its own copy of the baseline, so a resume outlives a change of that."""
    rules = admit(config)
    original = partial(baseline_of, config, rules.task)
    baseline = read_program(run.folder.kept(BASELINE, original)) if run.folder else original()
    seeds = [seed for first in search_seeds for seed in seeds_of(config, first)]
    folder = run.claim(config.in_full(), seeds)
    folder.kept(BASELINE, lambda: baseline)
    logger.info("Writing to %s. If this is interrupted, `tercet resume` carries it on.", folder.path)
    with open_pool(rules, folder, config.worker_count, run.cluster) as pool:
        folder.amend({}, seeds)
        if (check := pool.score(Trial(baseline, "network"))).status != "ok":
            raise InputError(f"--baseline {config.baseline}: {check.status}. {check.detail}")
        cap = config.max_parameters or max(DEFAULT_MAX_PARAMETERS, 2 * check.parameters)
        replies = Replies(
            Client(config, folder.path / "calls.jsonl"), folder.path / "replies", config.concurrency
        )
        logs = folder.path / "tensorboard" if config.tensorboard else None
        yield folder, Resources(pool, replies, run.executor, baseline, cap, logs)


def run_search(name: str, config: SearchConfig, folder: RunFolder, resources: Resources) -> SearchResult:
    pool, rules = resources.pool, resources.pool.rules
    config = config.model_copy(update={"max_parameters": resources.max_parameters})
    schedule = Schedule(config, rules.task.horizon, resources.baseline)
    designer, designer_name = _designer(schedule, resources)

    def record(
        candidates: list[Candidate], outcome: SearchResult | None = None, video: bytes | None = None
    ) -> None:
        lines = (json.dumps({"format": FORMAT, **_line(candidate)}) + "\n" for candidate in candidates)
        folder.write("candidates.jsonl", "".join(lines))
        folder.write(
            "report.html", search_page(schedule, designer_name, isolation(rules), candidates, outcome, video)
        )

    logs = resources.logs and resources.logs / name
    outcome = Search(name, schedule, designer, pool, resources.executor, record, logs).run()
    best = outcome.best
    # Its best seed within the search. The fresh seeds are evidence, so they choose nothing.
    trained = zip(best.rungs[-1], schedule.rung(best.source, len(best.rungs)), strict=True)
    _, trial = max(trained, key=lambda pair: pair[0].value)
    record(outcome.candidates, outcome, export(folder, pool, trial, config.video))
    proof = {"fresh_seeds": list(schedule.fresh_seeds), "final_steps": schedule.final_steps}
    manual, winner = compare(outcome.manual, outcome.fresh)
    result = {**summary(outcome, winner), "manual": manual.model_dump(), **proof, "designer": designer_name}
    folder.write_json("result.json", {"format": FORMAT, "baseline": config.baseline, **result})
    folder.set_headline(f"{config.env}: {verdict(best.operator, winner)}")
    return outcome


def _designer(schedule: Schedule, resources: Resources) -> tuple[Designer, str]:
    config, rules = schedule.config, resources.pool.rules
    if config.uses_model:
        about = config.about or summarise(config.env, rules.folder)
        designer = ModelDesigner(config, schedule.baseline, rules.task, about, resources.replies)
        return designer, resources.replies.client.name
    if config.designer == "optuna":
        from tercet_evolve.designer.tuner import TUNER, Tuner

        return Tuner(config.seed, rules.task, schedule.baseline, rules.ppo, config.budget.population), TUNER
    return Mutator(
        config.seed, rules.task, schedule.baseline, None if config.is_papers else rules.ppo
    ), MUTATOR


def summary(outcome: SearchResult, winner: Evidence) -> dict[str, Any]:
    more: dict[str, Any] = (
        {"changes": [worth.model_dump() for worth in outcome.worths]} if outcome.worths else {}
    )
    if outcome.long:
        manual, long = compare(outcome.manual_long, outcome.long)
        more["long"] = {"manual": manual.model_dump(), "winner": long.model_dump()}
    return {
        "best": {key: value for key, value in _line(outcome.best).items() if key != "source"},
        "candidates": len(outcome.candidates),
        "failed": sum(candidate.status != "ok" for candidate in outcome.candidates),
        "search_steps": outcome.steps,
        "winner": winner.model_dump(),
        **more,
    }


def _line(candidate: Candidate) -> dict[str, Any]:
    return {
        "id": candidate.id,
        "parents": list(candidate.parents),
        "status": candidate.status,
        "fitness": candidate.fitness,
        "rung": len(candidate.rungs),
        "returns": [[s.value if s.status == "ok" else None for s in rung] for rung in candidate.rungs],
        "generation": candidate.generation,
        "operator": candidate.operator,
        "repairs": len(candidate.drafts) - 1,
        "parameters": candidate.parameters,
        "detail": candidate.detail,
        "rationale": candidate.rationale,
        "source": candidate.source,
    }
