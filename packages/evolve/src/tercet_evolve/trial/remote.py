"""Trials on a cluster. Each of its processes keeps warm workers between trials, as a local pool does."""

import threading
from contextlib import ExitStack
from dataclasses import replace

from tercet_core.cluster import Archive, Cluster
from tercet_evolve.environment.making import own_code
from tercet_evolve.trial.process import Worker
from tercet_evolve.trial.records import Progress, Rules, Score, Trial

IDLE_SECONDS = 120


class RemoteWorker:
    """Stands in for a `Worker`. An environment's own file travels with each trial."""

    def __init__(self, rules: Rules, cluster: Cluster) -> None:
        name, path = own_code(rules.task.name, rules.folder)
        self._rules = replace(rules, task=replace(rules.task, name=name))
        self._code, self._cluster = Archive.of(path) if path else None, cluster

    def run(self, trial: Trial, progress: Progress) -> tuple[Score, bytes]:
        return self._cluster.run(referee, self._rules, self._code, trial)

    def retire(self) -> None:
        """Leaving the cluster withdraws the trials that are still queued."""


def referee(rules: Rules, code: Archive | None, trial: Trial) -> tuple[Score, bytes]:
    """The step that runs on the cluster."""
    warm = _Warm.take(rules, code)
    try:
        return warm.worker.run(trial, lambda steps, figures: None)
    finally:
        warm.put_back()


class _Warm:
    """A worker that ends itself when it has been idle, since no run tells a cluster that it is over."""

    def __init__(self, rules: Rules, code: Archive | None) -> None:
        self._purpose, self._ending = (rules, code), ExitStack()
        folder = self._ending.enter_context(code.opened()).parent if code else rules.folder
        self.worker = Worker(replace(rules, folder=folder))
        self._ending.callback(self.worker.retire)

    @classmethod
    def take(cls, rules: Rules, code: Archive | None) -> "_Warm":
        with _idle_lock:
            for warm in _idle:
                if warm._purpose == (rules, code):
                    _idle.pop(warm).cancel()
                    return warm
        return cls(rules, code)

    def put_back(self) -> None:
        with _idle_lock:
            timer = _idle[self] = threading.Timer(IDLE_SECONDS, self._end)
            timer.daemon = True
            timer.start()

    def _end(self) -> None:
        with _idle_lock:
            if _idle.pop(self, None):
                self._ending.close()


_idle: dict[_Warm, threading.Timer] = {}
_idle_lock = threading.Lock()
