"""A search as a run: its folder, its designer, and the files that it leaves."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tercet_core import Executor, RunFolder
from tercet_core.jobs import Run
from tercet_evolve.admission import admit, isolation
from tercet_evolve.config import SearchConfig, SearchOptions
from tercet_evolve.designer.brief import Candidate, Designer
from tercet_evolve.designer.model import ModelDesigner
from tercet_evolve.designer.mutator import MUTATOR, Mutator
from tercet_evolve.designer.replies import Replies
from tercet_evolve.environment.making import summarise
from tercet_evolve.evidence import Evidence, compare
from tercet_evolve.program.export import export
from tercet_evolve.report.pages import search_page
from tercet_evolve.report.text import standing
from tercet_evolve.result import SearchResult
from tercet_evolve.schedule import Schedule
from tercet_evolve.search.loop import Search
from tercet_evolve.store import FORMAT
from tercet_evolve.trial.pool import Pool, open_pool
from tercet_evolve.trial.records import Rules
from tercet_llm import Client

logger = logging.getLogger("tercet.evolve")


def search(config: SearchConfig, run: Run) -> RunFolder:
    rules = admit(config)
    folder = run.claim(config.in_full(), Schedule(config, rules.task.horizon).seeds)
    with open_resources(config, rules, folder, run) as resources:
        run_search("search", config, folder, resources)
    return folder


@dataclass(frozen=True)
class Resources:
    """What the searches of one run share."""

    pool: Pool
    replies: Replies
    executor: Executor


@contextmanager
def open_resources(options: SearchOptions, rules: Rules, folder: RunFolder, run: Run) -> Iterator[Resources]:
    logger.info("Writing to %s. If this is interrupted, `tercet resume` carries it on.", folder.path)
    with open_pool(rules, folder, options.worker_count, run.cluster) as pool:
        client = Client(options, folder.path / "calls.jsonl")
        yield Resources(pool, Replies(client, folder.path / "replies", options.concurrency), run.executor)


def run_search(name: str, config: SearchConfig, folder: RunFolder, resources: Resources) -> SearchResult:
    rules = resources.pool.rules
    schedule = Schedule(config, rules.task.horizon)
    designer: Designer = Mutator(config.seed, rules.task.discrete)
    designer_name = MUTATOR
    if config.uses_model:
        about = config.about or summarise(config.env, rules.folder)
        told = config.model_copy(update={"max_parameters": rules.max_parameters})
        designer, designer_name = (
            ModelDesigner(told, rules.task, about, resources.replies),
            resources.replies.client.name,
        )

    def record(candidates: list[Candidate], outcome: SearchResult | None = None) -> None:
        lines = (json.dumps({"format": FORMAT, **_line(candidate)}) + "\n" for candidate in candidates)
        folder.write("candidates.jsonl", "".join(lines))
        folder.write(
            "report.html", search_page(schedule, designer_name, isolation(rules), candidates, outcome)
        )

    outcome = Search(name, schedule, designer, resources.pool, resources.executor, record).run()
    best = outcome.best
    # Its best seed within the search. The fresh seeds are evidence, so they choose nothing.
    trained = zip(best.rungs[-1], schedule.rung(best.source, len(best.rungs)), strict=True)
    _, trial = max(trained, key=lambda pair: pair[0].value)
    export(folder, best.source, resources.pool.weights(trial) if trial.kind == "network" else None)
    record(outcome.candidates, outcome)
    proof = {"fresh_seeds": list(schedule.fresh_seeds), "final_steps": schedule.final_steps}
    manual, winner = compare(outcome.manual, outcome.fresh)
    result = {**summary(outcome, winner), "manual": manual.model_dump(), **proof, "designer": designer_name}
    folder.write_json("result.json", {"format": FORMAT, **result})
    folder.set_headline(f"{config.env}: {standing(best.id, winner)}")
    return outcome


def summary(outcome: SearchResult, winner: Evidence) -> dict[str, Any]:
    return {
        "best": {key: value for key, value in _line(outcome.best).items() if key != "source"},
        "candidates": len(outcome.candidates),
        "failed": sum(candidate.status != "ok" for candidate in outcome.candidates),
        "search_steps": outcome.steps,
        "winner": winner.model_dump(),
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
