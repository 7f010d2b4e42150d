"""Run every request, a trial per sample. Each trial is saved as it ends, so that a run can resume."""

import logging
import time
from dataclasses import asdict
from functools import partial

from tercet_core import Executor, RunFolder
from tercet_core.cluster import Cluster
from tercet_core.errors import validated
from tercet_core.files import DamagedError, read_json, reading_back, require_format
from tercet_core.jobs import Run
from tercet_dispatch.agents import Agents
from tercet_dispatch.agents.examples import load_examples
from tercet_dispatch.bench.scores import FORMAT, Nearest, Scores, Trial
from tercet_dispatch.bench.tasks import Task, load_tasks
from tercet_dispatch.case import load_case
from tercet_dispatch.config import BenchConfig
from tercet_dispatch.errors import OverloadError, PlanningError
from tercet_dispatch.job import choose_engine
from tercet_dispatch.language import RefusalError
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.language.tuned.reader import READER
from tercet_dispatch.planning import plan
from tercet_llm import BadReplyError, Client, PromptTooLongError

logger = logging.getLogger("tercet.dispatch")


def benchmark(config: BenchConfig, run: Run) -> Scores:
    tasks, seeds, executor = load_tasks(config.requests, config.only), range(config.samples), run.executor
    folder = run.claim(config, seeds)
    # With a cache, a trial that was cut short resumes without paying for its calls again.
    is_live = config.model is not None and not config.model.startswith("replay/")
    options = config.model_copy(
        update={"cache": config.cache or (folder.path / "cache" if is_live else None)}
    )
    with folder.running():
        client = Client(options, folder.path / "calls.jsonl")
        nearest = (
            executor.run(nearest_examples, tasks, config, client) if config.chosen_engine == "agents" else {}
        )
        trials = _finished(folder)
        pending = [
            (task, sample) for task in tasks for sample in seeds if _name(task.id, sample) not in trials
        ]
        for trial in executor.map(partial(run_trial, config, client, run.cluster, folder), pending):
            trials[_name(trial.id, trial.sample)] = trial
            done, total = len(trials), len(tasks) * len(seeds)
            logger.info(
                "[%d/%d] %s: %s", done, total, trial.id, trial.outcome, extra={"progress": done / total}
            )
        scores = Scores(
            tasks=tuple(tasks),
            trials=tuple(trials[_name(task.id, sample)] for task in tasks for sample in seeds),
            engine=config.chosen_engine,
            reader=client.name if config.model else READER,
            without=tuple(config.ablations),
            nearest=nearest,
            folder=folder.path,
        )
        folder.write_json("result.json", scores.to_json())
        folder.write("report.html", scores.page())
        correct = sum(trial.outcome == "correct" for trial in scores.trials)
        folder.set_headline(f"{correct} of {len(scores.trials)} correct: {scores.engine}, {scores.reader}")
    return scores


def run_trial(
    config: BenchConfig, shared: Client, cluster: Cluster | None, folder: RunFolder, job: tuple[Task, int]
) -> Trial:
    """What the model gets wrong is scored. A dead endpoint or a spent budget stops the run instead."""
    (task, sample), client, started = job, shared.child(), time.monotonic()
    case, ran, attempts = load_case(task.case), False, 0
    try:
        reading = read_request(task.request, case, client if config.model else None, config.prompts, sample)
        engine = choose_engine(config.chosen_engine, reading)
        result = plan(
            reading,
            case,
            engine,
            Agents(config, client, config.ablations, sample, cluster),
            folder.path,
            Executor(),
        )
    except RefusalError as error:
        outcome, detail = "refused", str(error)
    except (BadReplyError, PromptTooLongError, PlanningError, OverloadError) as error:
        outcome, detail = "failed", str(error)
    else:
        attempts = len(result.agents.attempts) if result.agents else 0
        ran = (
            any(attempt.ran for attempt in result.agents.attempts) if result.agents else bool(result.schedule)
        )
        if result.schedule:
            fault = task.fault(result.schedule)
            outcome, detail = "wrong but accepted" if fault else "correct", fault or ""
        elif result.explanation and (task.optimum is None or result.explanation.unmet):
            outcome = "correct" if task.optimum is None else "wrong but accepted"
            detail = " ".join(map(str, (*result.explanation.remedies, *result.explanation.unmet)))
        else:
            outcome, detail = "failed", result.agents.failure_words if result.agents else "found no schedule"
    trial = Trial.model_validate(
        {
            "id": task.id,
            "sample": sample,
            "outcome": outcome,
            "detail": detail,
            "runs": ran,
            "attempts": attempts,
        }
        | asdict(client.usage)
        | {"seconds": time.monotonic() - started}
    )
    folder.write_json(f"trials/{_name(task.id, sample)}", trial.model_dump())
    return trial


def nearest_examples(tasks: list[Task], config: BenchConfig, client: Client) -> dict[str, Nearest]:
    """How like a few-shot example each request is worded. Near 1, a right answer may have been copied."""
    examples = load_examples(config.examples)
    vectors = client.embed([task.request for task in tasks] + [e.request for e in examples], config.embedder)
    similarity = vectors[: len(tasks)] @ vectors[len(tasks) :].T
    return {
        task.id: Nearest(examples[row.argmax()].name, round(float(row.max()), 3))
        for task, row in zip(tasks, similarity, strict=True)
    }


def _finished(folder: RunFolder) -> dict[str, Trial]:
    trials = {}
    for path in folder.path.glob("trials/*.json"):
        try:
            with reading_back(path, "That trial is run again."):
                stored = read_json(path)
                require_format(stored, FORMAT, path)
                trials[path.name] = validated(Trial, stored, path)
        except DamagedError as error:
            logger.warning("%s", error)
    return trials


def _name(task_id: str, sample: int) -> str:
    return f"{task_id}.{sample}.json"
