"""Running steps together while keeping the search independent of which finishes first."""

import contextvars
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar

from tercet_core import Executor

Item = TypeVar("Item")
Out = TypeVar("Out")


def in_order(executor: Executor, step: Callable[[Item], Out], items: Iterable[Item]) -> list[Out]:
    def numbered(pair: tuple[int, Item]) -> tuple[int, Out]:
        return pair[0], step(pair[1])

    numbered.__name__ = step.__name__  # a flow names its tasks by this
    finished = dict(executor.map(numbered, list(enumerate(items))))
    return [finished[index] for index in range(len(finished))]


def meanwhile(work: Callable[[], Out]) -> Future[Out]:
    """Start `work` on a thread that an interrupted run does not wait for."""
    outcome: Future[Out] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return outcome
