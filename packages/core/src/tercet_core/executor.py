"""Where a job's steps run. A command runs them here; a flow hands them to Prefect."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
Item = TypeVar("Item")
Out = TypeVar("Out")


class Executor:
    """Runs a job's steps in this process, `workers` at a time. A subclass wraps each in its own `run`."""

    def __init__(self, workers: int = 1) -> None:
        self._workers = workers

    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        """Run one step and wait for it."""
        return step(*args, **kwargs)

    def map(self, step: Callable[[Item], Out], items: Iterable[Item], /) -> Iterator[Out]:
        """Run a step for each item, and yield the results as they finish."""

        def run(item: Item) -> Out:
            return self.run(step, item)

        if self._workers == 1:
            yield from map(run, items)
            return
        pool = ThreadPoolExecutor(self._workers)
        try:
            for future in as_completed([pool.submit(copy_context().run, run, item) for item in items]):
                yield future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def meanwhile(work: Callable[[], Out]) -> Future[Out]:
    """Start `work` on a thread that an interrupted run does not wait for."""
    outcome: Future[Out] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return outcome
