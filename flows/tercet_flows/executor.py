"""An executor whose steps are Prefect tasks."""

from collections.abc import Callable

from prefect import Task
from prefect.cache_policies import NO_CACHE

from tercet_core.executor import Executor, Out, P


class PrefectExecutor(Executor):
    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        name = getattr(step, "func", step).__name__.strip("_").replace("_", " ")
        # The arguments are no parameters of the task, so that Prefect neither walks nor copies them.
        task = Task(lambda: step(*args, **kwargs), name=name, cache_policy=NO_CACHE, persist_result=False)
        result: Out = task()
        return result
