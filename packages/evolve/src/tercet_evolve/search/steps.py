"""Running steps together while keeping the search independent of which finishes first."""

from collections.abc import Callable, Iterable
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
