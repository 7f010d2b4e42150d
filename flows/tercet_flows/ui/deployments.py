"""A deployment for every job, whose flow takes what the job's form sends."""

import logging
import sys
import time
from concurrent.futures import CancelledError
from typing import Any

from prefect import Flow, State, serve
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import FailedRun
from prefect.logging.handlers import APILogHandler
from prefect.states import Failed
from prefect.utilities.callables import ParameterSchema

from tercet_core import TercetError
from tercet_core.installs import jobs
from tercet_core.jobs import Job
from tercet_flows.jobs import UNMET, run_job
from tercet_flows.ui import forms

logger = logging.getLogger("tercet.flows")

MODULE = "tercet_flows.ui.deployments"
POLL_SECONDS = 5.5  # a little over the 5 s between a run's page asking for its state, or its logs


def __getattr__(kind: str) -> Flow[..., Any]:
    """Prefect finds a deployment's flow as a name in a module."""
    if not (job := jobs().get(kind)):
        raise AttributeError(kind)

    def run(config: dict[str, Any], more: dict[str, Any] | None = None) -> State[Any]:
        began = time.monotonic()
        for name in ("prefect.flow_runs", "prefect.task_runs"):
            logging.getLogger(name).addFilter(_is_news)
        try:
            state = run_job(job, forms.config_of(job, (more or {}) | config))
        except TercetError as error:
            state = Failed(message=forms.in_the_forms_words(job, error))
        if state.name == UNMET:  # a program reads the result, but a person sees the colour
            state = Failed(name=UNMET, message=state.message)
        logger.log(logging.INFO if state.is_completed() else logging.ERROR, "%s", state.message)
        _let_the_page_catch_up(began)
        return state

    return Flow(run, name=kind, persist_result=False)


def _let_the_page_catch_up(began: float) -> None:
    """It asks for logs only once it has seen the run going, and never after its end."""
    APILogHandler().flush()
    time.sleep(max(POLL_SECONDS, began + 2 * POLL_SECONDS - time.monotonic()))


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect repeats each state, and each error with its traceback. Only a fault of ours needs one."""
    error = record.exc_info[1] if record.exc_info else None
    is_expected = isinstance(error, TercetError | FailedRun | CancelledError)
    return not is_expected and not str(record.msg).startswith("Finished in state")


def deployment(job: Job[Any, Any]) -> RunnerDeployment:
    served = RunnerDeployment(
        name=job.kind,
        flow_name=job.kind,
        entrypoint=f"{MODULE}.{job.kind}",
        description=f"{job.about[0].upper()}{job.about[1:]}.",
        parameters={"config": dict(job.example)},
        tags=["tercet"],
    )
    served._parameter_openapi_schema = ParameterSchema(**forms.schema_of(job))
    return served


if __name__ == "__main__":
    served = [deployment(job) for job in jobs().values()]
    serve(
        *served,
        limit=int(sys.argv[1]),
        query_seconds=2,
        print_starting_message=False,
        pause_on_shutdown=False,
    )
