"""Warm workers, shared by every thread of a run, and the folder that remembers their trials."""

import hashlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from queue import LifoQueue
from typing import Self

from safetensors import SafetensorError, safe_open

from tercet_core import InputError, RunFolder, TercetError
from tercet_core.cluster import Cluster
from tercet_core.files import write_whole
from tercet_evolve.store import Store
from tercet_evolve.trial import tensorboard
from tercet_evolve.trial.process import Worker
from tercet_evolve.trial.records import ENVIRONMENT_FAULT, Progress, Rules, Score, Trial
from tercet_evolve.trial.remote import RemoteWorker


def _ignore(steps: int, figures: Mapping[str, float]) -> None:
    pass


class Pool:
    """Runs each distinct trial once. Asking again, or after a resume, reads the answer from `store`."""

    def __init__(self, rules: Rules, workers: int, store: Path, cluster: Cluster | None = None) -> None:
        self.rules, self._store = rules, Store(store, Score)
        self._workers: list[Worker | RemoteWorker] = (
            [RemoteWorker(rules, cluster)] * workers if cluster else [Worker(rules) for _ in range(workers)]
        )
        self._idle: LifoQueue[Worker | RemoteWorker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._queue = ThreadPoolExecutor(workers)  # first come, first served

    def score(self, trial: Trial, progress: Progress = _ignore, log: Path | None = None) -> Score:
        """`log` is a folder for TensorBoard."""

        def run() -> Score:
            # In the caller's context, or the progress would miss its flow run's log.
            score, weights = self._queue.submit(copy_context().run, self._run, trial, progress, log).result()
            if weights:
                write_whole(self.weights(trial), weights)  # counts only once the score is there too
                score.weights_sha256 = hashlib.sha256(weights).hexdigest()
            return score

        return self._store.once(trial.key, run, lambda score: self._check(trial, score))

    def film(self, trial: Trial) -> bytes:
        """A video of a trial's policy. A TercetError says why there is none."""
        if not (path := self._store.folder / f"{trial.key}.webp").exists():
            filming = replace(trial, to_film=self.weights(trial).read_bytes() if trial.steps else b"")
            score, video = self._queue.submit(self._run, filming, _ignore, None).result()
            if score.status != "ok":
                raise TercetError(score.detail)
            write_whole(path, video)
        return path.read_bytes()

    def weights(self, trial: Trial) -> Path:
        return self._store.folder / f"{trial.key}.safetensors"

    def spent(self) -> dict[str, float]:
        """What all the stored trials took. One that several searches share is counted once."""
        scores = self._store.answers().values()
        steps = sum(score.steps + score.evaluation_steps for score in scores)
        return {"steps": steps, "core_hours": round(sum(score.cpu_seconds for score in scores) / 3600, 4)}

    def forget_environment_faults(self) -> None:
        """So that a run which they stopped can be resumed once the environment is mended."""
        for path, score in self._store.answers().items():
            if score.detail.startswith(ENVIRONMENT_FAULT):
                path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.retire()

    def _check(self, trial: Trial, score: Score) -> None:
        """A score is kept only with all its returns, and with the weights that earned them."""
        if score.status != "ok":
            return
        if len(score.returns) != trial.episodes:
            raise ValueError(f"it holds {len(score.returns)} of {trial.episodes} returns")
        if trial.steps and not _are_whole(path := self.weights(trial), score.weights_sha256):
            raise InputError(f"{path}: is missing or damaged.")

    def _run(self, trial: Trial, progress: Progress, log: Path | None) -> tuple[Score, bytes]:
        def tell(steps: int, figures: Mapping[str, float]) -> None:
            progress(steps, figures)
            write(steps, figures)

        worker = self._idle.get()
        try:
            with tensorboard.logging_to(log) if log else nullcontext(_ignore) as write:
                score, weights = worker.run(trial, tell)
                tensorboard.conclude(write, score, was_live=not self.rules.cluster)
            return score, weights
        finally:
            self._idle.put(worker)


def _are_whole(weights: Path, sha256: str) -> bool:
    """Without a hash to go by, the file's length is checked against its header."""
    try:
        with safe_open(weights, "np"):
            return sha256 in ("", hashlib.sha256(weights.read_bytes()).hexdigest())
    except (FileNotFoundError, SafetensorError):
        return False


@contextmanager
def open_pool(
    rules: Rules, folder: RunFolder, workers: int, cluster: Cluster | None = None
) -> Iterator[Pool]:
    """Run in the folder, with workers that end with the block."""
    had_failed = folder.record.status in ("failed", "refused")
    with folder.running(), Pool(rules, workers, folder.path / "trials", cluster) as pool:
        if had_failed:
            pool.forget_environment_faults()
        yield pool
