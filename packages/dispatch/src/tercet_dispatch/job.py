"""The dispatch job: case, request, model, check, report."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tercet_core import Executor, RunFolder, TercetError
from tercet_core.jobs import Run
from tercet_dispatch.agents import Agents
from tercet_dispatch.case import Case, load_case
from tercet_dispatch.comparison import said
from tercet_dispatch.config import DispatchConfig, Engine, ReadConfig
from tercet_dispatch.dialogue import Ask, Dialogue, UnansweredError
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language import Reading, RefusalError
from tercet_dispatch.language.reading import Objection, check_text
from tercet_dispatch.planning import plan, require_figures
from tercet_dispatch.report.files import write_outputs, write_stopped
from tercet_dispatch.report.summary import headline, summarise
from tercet_dispatch.result import Result
from tercet_dispatch.spec import load_spec, parse_spec, pose
from tercet_dispatch.stored import StoredRun, kept_in, stored_run
from tercet_dispatch.verify import uncontrolled
from tercet_llm import Client

logger = logging.getLogger("tercet.dispatch")


def dispatch(
    config: DispatchConfig,
    run: Run,
    *,
    case: Case | None = None,
    notes: tuple[str, ...] = (),
    ask: Ask | None = None,
) -> Result:
    """Run the whole job. Input that is bad on its face is refused before any folder is made."""
    executor, folder, is_new = run.executor, run.folder, run.folder is None
    earlier = _earlier(config, folder)
    case = case or _case_of(config, earlier if is_new else None, executor)
    found = {"case": earlier.find_case()} if earlier and config.case is None else {}
    config = config.model_copy(update={"date": case.chosen_date, **found})  # for resume and replan
    dialogue, reading = Dialogue.of(config.request or "", folder), None
    if config.spec is not None:
        reading = executor.run(read_spec, config.spec, case)
    elif config.model is None or config.reader != "auto":
        reading = dialogue.read(config, case, None, earlier, executor, ask)
    else:
        check_text(config.request or "")
    if reading:
        require_figures(uncontrolled(pose(case, reading.spec)).problem)

    folder = run.claim(config)
    with _unless_unanswered(folder, is_new), folder.running():
        try:
            try:
                earlier, client = _earlier(config, folder), Client(config, folder.path / "calls.jsonl")
                reading = reading or dialogue.read(config, case, client, earlier, executor, ask)
            finally:
                dialogue.save(folder)
            reading = replace(reading, notes=(*notes, *reading.notes))
            engine, agents = choose_engine(config.engine, reading), Agents(config, client)
            result = plan(
                _in_full(reading) if earlier else reading, case, engine, agents, folder.path, executor
            )
        except TercetError as error:
            write_stopped(folder, config.request, error)
            raise
        result = executor.run(write_outputs, folder, replace(result, reading=reading, case=case), earlier)
        folder.set_headline(headline(result))
        if result.agents and result.status == "failed":
            raise PlanningError(f"{result.agents.failure_words} See {folder.path / 'report.html'}")
    return replace(result, summary=str(summarise(result)))


def read_only(config: ReadConfig, case: Case | None = None, ask: Ask | None = None) -> tuple[Reading, Case]:
    earlier, executor = stored_run(config.after) if config.after else None, Executor()
    case, client = case or _case_of(config, earlier, executor), Client(config) if config.model else None
    return Dialogue.of(config.request).read(config, case, client, earlier, executor, ask), case


def _case_of(config: DispatchConfig | ReadConfig, earlier: StoredRun | None, executor: Executor) -> Case:
    if earlier and config.date is None:
        return executor.run(earlier.load_case, config.case)
    name = earlier.find_case() if earlier and config.case is None else config.case
    return executor.run(load_case, str(name), date=config.date)


def _earlier(config: DispatchConfig, folder: RunFolder | None) -> StoredRun | None:
    if config.after is None:
        return None
    return kept_in(folder, config.after) if folder else stored_run(config.after)


def _in_full(reading: Reading) -> Reading:
    """The agents could make nothing of "the same, but…"."""
    return replace(reading, request="\n".join(said(reading.spec, reading.beyond, reading.objective_beyond)))


@contextmanager
def _unless_unanswered(folder: RunFolder, is_new: bool) -> Iterator[None]:
    """A model reads inside the folder, which logs its calls. One who will not answer wants no run."""
    try:
        yield
    except UnansweredError:
        if is_new:
            shutil.rmtree(folder.path, ignore_errors=True)
        raise


def read_spec(spec: Path | dict[str, object], case: Case) -> Reading:
    origin = str(spec) if isinstance(spec, Path) else "spec"
    given = load_spec(spec) if isinstance(spec, Path) else parse_spec(spec)
    return Reading(None, pose(case, given, origin).spec, reader="no reader (a spec was given)")


def choose_engine(asked_for: Engine | None, reading: Reading) -> Engine:
    if asked_for == "compile":
        require_whole(reading)
    if asked_for is None and not reading.is_whole:
        logger.info("The request goes beyond what a spec can say, so the agents will write its model.")
    return asked_for or ("compile" if reading.is_whole else "agents")


def require_whole(reading: Reading) -> None:
    if quotes := [*filter(None, [reading.objective_beyond]), *reading.beyond]:
        objections = [Objection(quote, "a spec cannot hold this") for quote in quotes]
        raise RefusalError(reading.reader, objections, "The agents can: tercet dispatch run --engine agents")
