"""A warm worker, as its parent sees it."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from tercet_core.errors import TercetError
from tercet_core.processes import ONE_THREAD
from tercet_evolve.trial.records import ENVIRONMENT_FAULT, Progress, Rules, Score, Trial

MIN_SILENCE_SECONDS = 60.0  # before an environment is taken to hang
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from tercet_evolve.trial.worker import serve; serve(int(sys.argv[2]))"
)


class Worker:
    """A process that is started when first needed, and again after it has failed."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False
        self._lock = threading.Lock()

    def run(self, trial: Trial, progress: Progress) -> tuple[Score, bytes]:
        """The score, and the trained weights."""
        try:
            with suppress(EOFError, ConnectionError):  # killed from outside, perhaps: not the program's fault
                return self._attempt(trial, progress)
            return self._attempt(trial, progress)
        except (EOFError, ConnectionError):
            score = Score(
                status="crashed", detail=f"{ENVIRONMENT_FAULT}'s process died twice.", seed=trial.seed
            )
        except TimeoutError:
            score = Score(status="timeout", detail=f"{ENVIRONMENT_FAULT} stopped answering.", seed=trial.seed)
        return score, b""

    def retire(self) -> None:
        self._retired = True
        self._stop()

    def _attempt(self, trial: Trial, progress: Progress) -> tuple[Score, bytes]:
        try:
            if self._process is None:
                self._start()
            self._line.send((trial, self._rules))
            patience = max(MIN_SILENCE_SECONDS, self._rules.seconds(0))
            while (message := self._receive(patience))[0] == "progress":
                progress(*message[1])
        except BaseException:
            self._stop()
            if self._retired:
                raise TercetError("The run has been stopped.") from None
            raise
        outcome: tuple[Score, bytes] = message[1]
        return outcome

    def _start(self) -> None:
        self._line, theirs = Pipe()
        with self._lock, theirs:
            if self._retired:
                raise EOFError
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, json.dumps(sys.path), str(theirs.fileno())],
                env=ONE_THREAD | dict(os.environ),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=2,  # what an environment prints is not a result
            )
        try:
            self._line.send(self._rules)
            self._receive(patience=3600)
        except (EOFError, ConnectionError, TimeoutError):
            raise TercetError("A worker could not start. Is the machine out of memory?") from None

    def _receive(self, patience: float) -> tuple[str, Any]:
        for _ in range(round(patience)):  # counted in slices, so that a pause costs only one
            if self._line.poll(1):
                message: tuple[str, Any] = self._line.recv()
                if message[0] == "error":
                    raise message[1]
                return message
        raise TimeoutError

    def _stop(self) -> None:
        with self._lock:
            if process := self._process:
                self._process = None
                with process:
                    process.kill()  # its sandbox sees the line close, and ends too
