"""The dispatch job: case, request, model, check, report."""

import logging
from dataclasses import replace
from pathlib import Path

from tercet_core import Executor, InputError, RunFolder, TercetError
from tercet_core.executor import LocalExecutor
from tercet_dispatch.agents import Agents
from tercet_dispatch.case import Case, load_case
from tercet_dispatch.config import DispatchConfig, Engine, Reader
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.report.files import write_outputs, write_stopped
from tercet_dispatch.report.summary import as_text, headline
from tercet_dispatch.request import Reading, RefusalError, extract, read_offline
from tercet_dispatch.request.reading import Objection, check_length
from tercet_dispatch.result import Result
from tercet_dispatch.solve import Explanation, Solution, solve
from tercet_dispatch.spec import Problem, load_spec, parse_spec, pose
from tercet_dispatch.verify import Check, Operation, check, replay, replay_by_owner, uncontrolled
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
        _require_figures(uncontrolled(pose(case, reading.spec)).problem)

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


def read_request(
    request: str,
    case: Case,
    client: Client | None = None,
    prompts: Path | None = None,
    sample: int = 0,
    reader: Reader = "auto",
) -> Reading:
    if client is None or reader != "auto":
        return read_offline(request, case, reader)
    logger.info("Reading the request with %s.", client.name)
    return extract(request, case, client, prompts, sample)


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


def plan(
    reading: Reading, case: Case, engine: Engine, agents: Agents, folder: Path, executor: Executor
) -> Result:
    """The compiler always runs: it is the agents' yardstick, and it explains limits that cannot be met."""
    problem = pose(case, reading.spec)
    _require_figures(problem)
    if engine == "agents" and not problem.suits_distflow:
        raise InputError(
            "the agents write DistFlow, which needs a balanced radial feeder with loads of constant power. "
            f"{case.name} is not one, so its request must fit a spec."
        )
    result = Result(reading, uncontrolled(problem), folder)
    problem = result.uncontrolled.problem
    logger.info("Solving %s over %d steps.", case.name, len(problem.times))
    solution = (agents.cluster or executor).run(solve, problem)
    if isinstance(solution, Explanation):
        return replace(result, explanation=solution)
    compiled = executor.run(check_schedule, result, solution)
    if engine == "compile":
        return compiled

    assert compiled.operation
    work = agents.work(reading, solution, compiled.operation, executor)
    if (accepted := work.accepted) is None:
        return replace(result, agents=work)
    assert accepted.operation
    operation = replay_by_owner(problem, accepted.operation.schedule) if case.owner else accepted.operation
    return replace(
        result,
        operation=operation,
        check=_passed(operation),
        objective=accepted.objective if reading.objective_beyond else operation.objective,
        bound=None if reading.objective_beyond else solution.bound,  # more limits only raise the optimum
        source=accepted.program,
        agents=work,
    )


def _require_figures(problem: Problem) -> None:
    for objective in (name for weights in problem.spec.priorities for name in weights):
        if lacking := {d.name: column for d in problem.available if (column := d.lacks(objective))}:
            raise InputError(
                f"{problem.case.name} gives no {min(lacking.values())} for {', '.join(lacking):.200}, so "
                f"{objective} cannot be minimised. Fill it in among the devices, with 0 for none. "
                "`tercet dispatch import` turns a network file into tables to edit."
            )
        if objective == "emissions" and problem.grid_co2 is None:
            raise InputError(
                f"{problem.case.name} gives no co2_kg_per_kwh for its import, so emissions cannot be "
                "minimised. Give it as a setting, or as a column of the profiles."
            )


def check_schedule(result: Result, solution: Solution) -> Result:
    operation = solution.by_owner or replay(result.uncontrolled.problem, solution.schedule)
    return replace(
        result,
        operation=operation,
        check=_passed(operation),
        objective=operation.objective,
        bound=solution.bound,
        by_ipopt=solution.by_ipopt,
        source=solution.source,
    )


def _passed(operation: Operation) -> Check:
    if not (checked := check(operation)).passed:
        raise PlanningError(f"the schedule failed the AC check: {checked.failures[0]}.")
    return checked
