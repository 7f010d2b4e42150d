"""An executor whose steps are Prefect tasks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed
from prefect.states import Failed
from prefect.utilities.annotations import quote

from tercet_core import TercetError

P = ParamSpec("P")
Item = TypeVar("Item")
Out = TypeVar("Out")


@dataclass(frozen=True)
class PrefectExecutor:
    workers: int  # most tasks in flight

    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        result: Out = _task(step)(quote((args, kwargs)), return_state=True).result()
        return result

    def map(self, step: Callable[[Item], Out], items: Iterable[Item], /) -> Iterator[Out]:
        task, running = _task(step), []
        for item in items:
            running.append(task.submit(quote(((item,), {}))))
            if len(running) == self.workers:
                running.remove(finished := next(as_completed(running)))
                yield finished.result()
        for finished in as_completed(running):
            yield finished.result()


def _task(step: Callable[..., Any]) -> Task[..., Any]:
    """Arguments travel quoted, so that Prefect neither walks nor copies them."""

    def call(arguments: tuple[tuple[Any, ...], dict[str, Any]]) -> Any:
        try:
            return step(*arguments[0], **arguments[1])
        except TercetError as error:  # raised, it would be logged with a traceback; the flow says it once
            return Failed(message="Stopped the run.", data=error)

    name = getattr(step, "func", step).__name__.strip("_").replace("_", " ")
    return Task(call, name=name, cache_policy=NO_CACHE, persist_result=False)
