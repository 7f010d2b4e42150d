"""A job as a flow, with its keys, a folder that a retry returns to, its progress and its result."""

from pathlib import Path
from typing import Any

from prefect import Flow, State
from prefect.runtime import flow_run
from prefect.states import Completed

from tercet_core import InputError, RunFolder, TercetError
from tercet_core.installs import jobs
from tercet_core.jobs import Job
from tercet_core.runs import DEFAULT_PARENT
from tercet_core.summary import Summary
from tercet_flows.artifacts import clear, publish
from tercet_flows.executor import PrefectExecutor
from tercet_flows.keys import keys_from_blocks, lock_temporary_server
from tercet_flows.progress import forward_logs, progress_bar

UNMET = "Infeasible"  # the state's name

lock_temporary_server()  # on import, since Prefect starts it before any line of a flow runs


def flow_of(job: Job[Any, Any]) -> Flow[[Any], Any]:
    """It returns what the job does, but a folder as its path."""

    def run(config: Any) -> State[Any]:
        return run_job(job, config)

    run.__annotations__["config"], run.__doc__ = job.config, f"{job.about[0].upper()}{job.about[1:]}."
    run.__name__ = run.__qualname__ = job.kind
    return Flow(run, name=job.kind, persist_result=False)


def __getattr__(kind: str) -> Flow[[Any], Any]:
    """Prefect finds a deployed flow by its function's name, in its module."""
    if not (job := jobs().get(kind)):
        raise AttributeError(kind)
    return flow_of(job)


def run_job(job: Job[Any, Any], config: Any) -> State[Any]:
    """Inside a flow. The state's message is the headline, or why the request cannot be met."""
    out: Path = config.out or DEFAULT_PARENT / f"{job.kind}-{flow_run.id[:8]}"
    config, executor = config.model_copy(update={"out": out}), PrefectExecutor(job.width(config))
    clear()
    forward_logs()
    try:
        with keys_from_blocks(bool(getattr(config, "model", None))), progress_bar():
            result = job(config, executor, folder=_own(out), started_by=flow_run.id)
    except TercetError:
        if _own(out):
            publish(job, "Stopped before its end", Summary(out, []))
        raise
    summary = job.summarise(result)
    headline = RunFolder(out).record.headline or "Done"
    publish(job, headline, summary)
    data = result.path if isinstance(result, RunFolder) else result
    if summary.unmet:
        return Completed(name=UNMET, message=summary.unmet, data=data)
    return Completed(message=headline, data=data)


def _own(path: Path) -> RunFolder | None:
    """The run there, if this flow run started it."""
    try:
        return RunFolder(path) if RunFolder(path).record.started_by == flow_run.id else None
    except InputError:
        return None
