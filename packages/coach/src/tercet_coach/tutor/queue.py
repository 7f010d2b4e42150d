"""Where tasks wait for a model's answer while training goes on."""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from tercet_coach.tutor.actor import Task, finish
from tercet_core.executor import meanwhile


class TaskQueue:
    """Holds up to `capacity` tasks. With none, each is done on the spot, so runs repeat exactly."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._waiting: dict[Future[Any], Task[None]] = {}

    @property
    def is_full(self) -> bool:
        return 0 < self._capacity <= len(self._waiting)

    def start(self, task: Task[None]) -> None:
        if self._capacity:
            self._advance(task, None)
        else:
            finish(task)

    def collect(self) -> None:
        """Carry on with every task whose answer has come."""
        for future in [future for future in self._waiting if future.done()]:
            self._advance(self._waiting.pop(future), future)

    def work_through(self, tasks: Iterable[Task[None]]) -> None:
        """Do all of these to their ends, as many at once as the queue holds."""
        for task in tasks:
            while self.is_full:
                self._await_one()
            self.start(task)
        while self._waiting:
            self._await_one()

    def close(self) -> None:
        """Wait for the answers that are on their way, since they are paid for, and ask nothing more."""
        self._capacity = 0
        wait(self._waiting)
        self.collect()

    def _await_one(self) -> None:
        wait(self._waiting, return_when=FIRST_COMPLETED)
        self.collect()

    def _advance(self, task: Task[None], answer: Future[Any] | None) -> None:
        try:
            if answer is None:
                question = next(task)
            elif error := answer.exception():
                question = task.throw(error)
            else:
                question = task.send(answer.result())
        except StopIteration:
            return
        if self._capacity:
            self._waiting[meanwhile(question)] = task
