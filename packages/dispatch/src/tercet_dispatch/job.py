"""The dispatch job: case, request, model, check, report."""

import logging
from dataclasses import replace
from pathlib import Path

from tercet_core import Executor, RunFolder, TercetError
from tercet_core.executor import LocalExecutor
from tercet_dispatch.agents import Agents
from tercet_dispatch.case import Case, load_case
from tercet_dispatch.config import DispatchConfig, Engine
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language import Reading, RefusalError
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.language.reading import Objection, check_length
from tercet_dispatch.planning import plan, require_figures
from tercet_dispatch.report.files import write_outputs, write_stopped
from tercet_dispatch.report.summary import as_text, headline
from tercet_dispatch.result import Result
from tercet_dispatch.spec import load_spec, parse_spec, pose
from tercet_dispatch.verify import uncontrolled
from tercet_llm import Client

logger = logging.getLogger("tercet.dispatch")

KIND = "dispatch"
PACKAGES = ("tercet-dispatch", "pyoptinterface", "casadi", "qdldl")


def dispatch(
    config: DispatchConfig,
    executor: Executor | None = None,
    *,
    case: Case | None = None,
    folder: RunFolder | None = None,
    notes: tuple[str, ...] = (),
) -> Result:
    """Run the whole job. Input that is bad on its face is refused before any folder is made."""
    executor = executor or LocalExecutor()
    case = case or executor.run(load_case, config.case, date=config.date)
    config = config.model_copy(update={"date": case.chosen_date})  # for resume and replan
    reading = None
    if config.spec is not None:
        reading = executor.run(read_spec, config.spec, case)
    elif config.model is None or config.reader != "auto":
        reading = executor.run(read_request, config.request or "", case, reader=config.reader)
    else:
        check_length(config.request or "")
    if reading:
        require_figures(uncontrolled(pose(case, reading.spec)).problem)

    folder = folder or RunFolder.create(config.out, KIND, config, packages=PACKAGES)
    with folder.running():
        try:
            client = Client(config, folder.path / "calls.jsonl")
            reading = reading or executor.run(
                read_request, config.request or "", case, client, config.prompts
            )
            reading = replace(reading, notes=(*notes, *reading.notes))
            engine = choose_engine(config.engine, reading)
            result = plan(reading, case, engine, Agents(config, client), folder.path, executor)
        except TercetError as error:
            write_stopped(folder, config.request, error)
            raise
        executor.run(write_outputs, folder, result)
        folder.set_headline(headline(result))
        if result.agents and result.status == "failed":
            raise PlanningError(f"{result.agents.failure_words} See {folder.path / 'report.html'}")
    return replace(result, summary=as_text(result))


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
