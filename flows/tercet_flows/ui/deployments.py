"""A deployment for every job, whose flow takes what the job's form sends."""

import sys
from typing import Any

from prefect import Flow, State, serve
from prefect.deployments.runner import RunnerDeployment
from prefect.states import Failed
from prefect.utilities.callables import ParameterSchema

from tercet_core import InputError
from tercet_core.installs import jobs
from tercet_core.jobs import Job
from tercet_flows.jobs import UNMET, run_job
from tercet_flows.ui import forms

MODULE = "tercet_flows.ui.deployments"


def __getattr__(kind: str) -> Flow[..., Any]:
    """Prefect finds a deployment's flow as a name in a module."""
    if not (job := jobs().get(kind)):
        raise AttributeError(kind)

    def run(config: dict[str, Any], more: dict[str, Any] | None = None) -> State[Any]:
        try:
            state = run_job(job, forms.config_of(job, (more or {}) | config))
        except InputError as error:
            state = Failed(message=str(error), data=error)
        if state.name == UNMET:  # a program reads its result, but a person sees the colour
            return Failed(name=UNMET, message=state.message)
        if state.is_failed():
            return Failed(message=forms.in_the_forms_words(job, str(state.message)))
        return state

    return Flow(run, name=kind, persist_result=False)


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
