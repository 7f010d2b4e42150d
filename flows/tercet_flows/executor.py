"""An executor whose steps are Prefect tasks."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from dataclasses import dataclass

from prefect import Task
from prefect.cache_policies import NO_CACHE

from tercet_core.executor import Item, LocalExecutor, Out, P


@dataclass(frozen=True)
class PrefectExecutor:
    workers: int  # most tasks in flight

    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        name = getattr(step, "func", step).__name__.strip("_").replace("_", " ")
        # The arguments are no parameters of the task, so that Prefect neither walks nor copies them.
        task = Task(lambda: step(*args, **kwargs), name=name, cache_policy=NO_CACHE, persist_result=False)
        result: Out = task()
        return result

    def map(self, step: Callable[[Item], Out], items: Iterable[Item], /) -> Iterator[Out]:
        flow = copy_context()  # by which a task on another thread knows its flow run
        return LocalExecutor(self.workers).map(lambda item: flow.copy().run(self.run, step, item), items)
