"""Each task runs in a process of its own, forked from a warm one. So it starts at once, and can be killed."""

import asyncio
import multiprocessing
import os
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Generic, ParamSpec, TypeVar

from tercet_core import Executor, TercetError
from tercet_core.executor import meanwhile

P = ParamSpec("P")
Out = TypeVar("Out")

QUEUED, STARTING = "queued", "starting"
_CONTEXT = multiprocessing.get_context("forkserver")


class StoppedError(TercetError):
    """The task was cancelled."""


def warm_up(with_model: bool) -> None:
    """It goes on in the background, and the first task waits for it."""
    parts = ["client"] * with_model + ["planner"]
    _CONTEXT.set_forkserver_preload([f"{__package__}.warm.{part}" for part in parts])
    forkserver.ensure_running()


def await_warmth() -> None:
    Task(bool, threading.Semaphore()).outcome.result()


@dataclass(frozen=True, kw_only=True)
class Reporting(Executor):
    """An executor that tells the server the name of each step."""

    line: Connection

    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        self.line.send(("step", getattr(step, "__name__", "")))
        return step(*args, **kwargs)


class Task(Generic[Out]):
    """Calls `work` with a `Reporting`, once one of the `places` is free."""

    def __init__(self, work: Callable[[Reporting], Out], places: threading.Semaphore) -> None:
        self.step = QUEUED
        self._process: BaseProcess | None = None
        self._cancelled = threading.Event()
        self.outcome = meanwhile(lambda: self._supervise(work, places))

    def cancel(self) -> None:
        self._cancelled.set()
        if self._process and not self.outcome.done():
            self._process.kill()

    async def result(self) -> Out:
        return await asyncio.shield(asyncio.wrap_future(self.outcome))

    def _supervise(self, work: Callable[[Reporting], Out], places: threading.Semaphore) -> Out:
        while not places.acquire(timeout=0.1):
            if self._cancelled.is_set():
                raise StoppedError("It was cancelled.")
        try:
            self.step = STARTING
            # A process that is killed cannot remove its own temporary files.
            with tempfile.TemporaryDirectory(prefix="tercet-task-", ignore_cleanup_errors=True) as scratch:
                return self._follow(work, scratch)
        finally:
            places.release()
            self._process = None

    def _follow(self, work: Callable[[Reporting], Out], scratch: str) -> Out:
        ours, theirs = _CONTEXT.Pipe(duplex=False)
        with ours:
            with theirs:
                process = _CONTEXT.Process(target=_work, args=(work, theirs, scratch), daemon=True)
                process.start()
            self._process = process
            if self._cancelled.is_set():
                process.kill()
            try:
                while (message := ours.recv())[0] == "step":
                    self.step = message[1]
            except (EOFError, OSError):
                process.join()
                if self._cancelled.is_set():
                    raise StoppedError("It was cancelled.") from None
                raise TercetError(f"Its process died, with status {process.exitcode}.") from None
        kind, value = message
        if kind == "error":
            raise value
        return value  # type: ignore[no-any-return]


def _work(work: Callable[[Reporting], Any], line: Connection, scratch: str) -> None:
    from tercet_dispatch.opendss.session import session

    threading.Thread(target=_end_with_server, daemon=True).start()
    tempfile.tempdir = scratch
    try:
        with closing(session()):  # a forked process runs no atexit
            result = work(Reporting(line=line))
        line.send(("result", result))
    except TercetError as error:
        line.send(("error", error))
    except Exception as error:
        traceback.print_exc()
        line.send(("error", TercetError(f"Unexpected {type(error).__name__}: {error}")))


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
