"""Warm workers, shared by every thread of a run, and the folder that remembers their trials."""

import json
import os
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from queue import LifoQueue
from typing import Any, Self

from tercet_core.errors import TercetError
from tercet_core.files import read_text, write_whole
from tercet_evolve.trial.records import Rules, Score, Trial

Progress = Callable[[int, float | None], object]

MIN_SILENCE_SECONDS = 60.0  # before an environment is taken to hang
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from tercet_evolve.trial.worker import serve; serve(int(sys.argv[2]))"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool:
    """Runs each distinct trial once. Asking again, or after a resume, reads the answer from `store`."""

    def __init__(self, rules: Rules, workers: int, store: Path) -> None:
        self.rules, self._store = rules, store
        store.mkdir(exist_ok=True)
        self._workers = [_Worker(rules) for _ in range(workers)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._queue = ThreadPoolExecutor(workers)  # first come, first served
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._locks_lock = threading.Lock()

    def score(self, trial: Trial, progress: Progress = lambda steps, recent: None) -> Score:
        path = self._store / f"{trial.key}.json"
        with self._locks_lock:
            lock = self._locks[trial.key]
        with lock:
            if not path.exists():
                score, weights = self._queue.submit(self._run, trial, progress).result()
                if weights:
                    self.weights(trial).write_bytes(weights)  # counts only once the score is there too
                write_whole(path, score.model_dump_json(exclude_defaults=True))
        return Score.model_validate_json(read_text(path))

    def weights(self, trial: Trial) -> Path:
        return self._store / f"{trial.key}.safetensors"

    def spent(self) -> dict[str, float]:
        """What all the stored trials took. One that several searches share is counted once."""
        scores = [Score.model_validate_json(read_text(path)) for path in self._store.glob("*.json")]
        steps = sum(score.steps + score.evaluation_steps for score in scores)
        return {"steps": steps, "core_hours": round(sum(score.cpu_seconds for score in scores) / 3600, 4)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()

    def _run(self, trial: Trial, progress: Progress) -> tuple[Score, bytes]:
        worker = self._idle.get()
        try:
            with suppress(EOFError, ConnectionError):  # killed from outside, perhaps: not the program's fault
                return worker.run(trial, progress)
            return worker.run(trial, progress)
        except (EOFError, ConnectionError):
            return Score(
                status="crashed", detail="The environment's process died twice.", seed=trial.seed
            ), b""
        except TimeoutError:
            return Score(status="timeout", detail="The environment stopped answering.", seed=trial.seed), b""
        finally:
            self._idle.put(worker)


class _Worker:
    """A process that is started when first needed, and again after it has failed."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False
        self._lock = threading.Lock()

    def run(self, trial: Trial, progress: Progress) -> tuple[Score, bytes]:
        try:
            if self._process is None:
                self._start()
            self._line.send(trial)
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

    def retire(self) -> None:
        self._retired = True
        self._stop()

    def _start(self) -> None:
        self._line, theirs = Pipe()
        with self._lock, theirs:
            if self._retired:
                raise EOFError
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, json.dumps(sys.path), str(theirs.fileno())],
                env=_ONE_THREAD | dict(os.environ),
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
