"""What every flow does around its job: keys, a folder that a retry returns to, progress and artifacts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from prefect.runtime import flow_run

from tercet_core import InputError, RunFolder
from tercet_core.runs import DEFAULT_PARENT, started_by
from tercet_flows.artifacts import publish
from tercet_flows.executor import PrefectExecutor
from tercet_flows.keys import keys_from_blocks
from tercet_flows.progress import progress_bar
from tercet_flows.temporary_server import lock_temporary_server

Out = TypeVar("Out")

lock_temporary_server()  # on import, since Prefect starts it before any line of a flow runs


def run_job(job: Callable[..., Out], config: Any, workers: int | None = None) -> Out:
    """Call `job(config, executor, folder=...)` inside a flow, with at most `workers` tasks in flight."""
    out: Path = config.out or DEFAULT_PARENT / f"{flow_run.flow_name}-{flow_run.id[:8]}"
    config = config.model_copy(update={"out": out})
    token = started_by.set(flow_run.id)
    try:
        with keys_from_blocks(bool(getattr(config, "model", None))), progress_bar():
            return job(config, PrefectExecutor(workers), folder=_own(out))
    finally:
        started_by.reset(token)
        if folder := _own(out):
            publish(folder)


def _own(path: Path) -> RunFolder | None:
    """The run there, if this flow run started it."""
    try:
        return RunFolder(path) if RunFolder(path).record.started_by == flow_run.id else None
    except InputError:
        return None
