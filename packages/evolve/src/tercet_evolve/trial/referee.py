"""The trusted side of a trial. It owns the environments, counts the steps and adds up the rewards.

A program sends only actions, so it can neither report a score nor take more steps than it was given.
"""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from tercet_core.sandbox import Failure, Guest, Limits, ScriptError, WarmSandbox
from tercet_evolve.environment.making import PICTURES, locate
from tercet_evolve.environment.steps import BadStepError
from tercet_evolve.environment.task import Array
from tercet_evolve.environment.vector import Copies
from tercet_evolve.program.settings import training
from tercet_evolve.program.source import settings_in
from tercet_evolve.trial import behaviour, wire
from tercet_evolve.trial.records import ENVIRONMENT_FAULT, Progress, Rules, Score, Status, Trial
from tercet_evolve.trial.video import Video

CURVE_POINTS = 40
EVALUATION_COPIES = 16
STATISTICS = ("approximate_kl", "clip_fraction", "entropy", "explained_variance", "gradient_norm")
_OWN_FAILURES: dict[str, Status] = {"invalid": "invalid", "diverged": "diverged", "crashed": "crashed"}
_TRAINING, _EVALUATION = 0, 1  # separate streams of environment seeds


class _FailedError(Exception):
    def __init__(self, status: Status, detail: str) -> None:
        super().__init__("".join(c if c.isprintable() else " " for c in detail[:500]))
        self.status = status


class Referee:
    def __init__(self, trial: Trial, rules: Rules, sandbox: WarmSandbox, progress: Progress) -> None:
        self._trial, self._rules, self._sandbox, self._progress = trial, rules, sandbox, progress
        self._score = Score(seed=trial.seed)
        self._training_episodes: list[tuple[int, float]] = []
        self._stepping: Copies | None = None
        self._training = training({}, rules.ppo)

    def run(self) -> tuple[Score, bytes]:
        """The score, and the trained weights as safetensors, or else the video."""
        trial, score, weights = self._trial, self._score, b""
        started = time.process_time()
        try:
            if trial.to_film is not None:
                return score, self._film(trial.to_film)
            if trial.kind == "network":
                weights = self._train()
            if trial.episodes or trial.kind == "policy":
                self._evaluate(weights)
        except _FailedError as failure:
            score.status, score.detail, score.returns = failure.status, str(failure), []
            if failure.status == "diverged" and self._stepping:
                stage = "evaluation" if score.statistics or trial.kind == "policy" else "training"
                score.detail += f" That was after {self._stepping.steps:,} steps of {stage}."
        score.curve = _curve(self._training_episodes, score.steps)
        score.cpu_seconds += time.process_time() - started
        return score, weights

    def _train(self) -> bytes:
        try:
            self._training = training(settings_in(self._trial.source), self._rules.ppo)
        except ValueError as error:
            raise _FailedError("invalid", str(error)) from None
        score, task, count = self._score, self._rules.task, self._training.envs
        with self._guest("train") as guest:
            score.parameters = int(_numbers(_expect(guest, wire.REPORT), ("parameters",))["parameters"])
            if not self._trial.steps:
                return b""
            with self._copies(count, _TRAINING) as envs:
                self._training_episodes = envs.episodes
                started = time.monotonic()
                guest.send(_trusted(envs.reset).tobytes())
                while envs.steps < self._trial.steps:
                    message, news = wire.split_news(_expect(guest, wire.ACTIONS), count, task)
                    guest.send(wire.pack_step(_trusted(envs.step, wire.unpack_actions(message, count, task))))
                    score.steps = envs.steps
                    if news:
                        self._progress(score.steps, self._recent() | _numbers(news, STATISTICS))
            score.statistics = _numbers(_expect(guest, wire.REPORT), STATISTICS)
            score.training_seconds = time.monotonic() - started
            return _expect(guest, wire.WEIGHTS)

    def _evaluate(self, weights: bytes) -> None:
        """In a new guest that has only the saved weights, so the score belongs to what a user will load."""
        trial, score = self._trial, self._score
        with self._guest("act") as guest:
            if trial.kind == "network":
                guest.send(weights)
            if not trial.episodes:
                self._play(guest, count=1, batch=0, length=20)
                return
            for batch, done in enumerate(range(0, trial.episodes, EVALUATION_COPIES)):
                count = min(EVALUATION_COPIES, trial.episodes - done)
                episodes = self._play(guest, count, batch, self._rules.task.horizon)
                score.returns += [float(episode.rewards.sum()) for episode in episodes]
                score.evaluation_steps += sum(len(episode.rewards) for episode in episodes)
                if batch == 0 or count == EVALUATION_COPIES:
                    shown = episodes  # the last full batch stands for them all
        if trial.kind == "policy":
            score.behaviour = behaviour.describe(shown, self._rules.task)
            score.plot = behaviour.plot(shown) if trial.plot else ""

    def _film(self, weights: bytes) -> bytes:
        task = self._rules.task
        video = Video(task.fps or 1)
        with self._guest("act") as guest, self._copies(1, _EVALUATION, 0, render_mode=PICTURES) as envs:
            if weights:
                guest.send(weights)
            observation, tag = _trusted(envs.reset), wire.NEW_EPISODES
            while envs.steps < video.steps and not envs.episodes:
                if video.wants(envs.steps):
                    _trusted(video.add, _trusted(envs.picture))
                    self._tick()
                guest.renew()  # drawing is no fault of the program's
                guest.send(tag + observation.tobytes())
                actions = wire.unpack_actions(_expect(guest, wire.ACTIONS), 1, task)
                observation, tag = _trusted(envs.step, actions).observation, wire.SAME_EPISODES
        return bytes(_trusted(video.webp))

    def _play(self, guest: Guest, count: int, batch: int, length: int) -> list[behaviour.Episode]:
        """The first episode of each of `count` new copies. Later ones would favour short episodes."""
        history: list[tuple[Array, Array, Array]] = []
        lengths, playing = np.zeros(count, int), np.ones(count, bool)
        with self._copies(count, _EVALUATION, batch) as envs:
            observation, tag = _trusted(envs.reset), wire.NEW_EPISODES
            while playing.any() and len(history) < length:
                guest.send(tag + observation.tobytes())
                actions = wire.unpack_actions(_expect(guest, wire.ACTIONS), count, self._rules.task)
                step = _trusted(envs.step, actions)
                shown = observation[:, : behaviour.MAX_COLUMNS].copy()
                history.append((shown, actions.reshape(count, -1), step.reward))
                lengths += playing
                playing &= ~(step.terminated | step.truncated)
                observation, tag = step.observation, wire.SAME_EPISODES
        columns = [np.array(column) for column in zip(*history, strict=True)]
        return [behaviour.Episode(*(c[:steps, copy] for c in columns)) for copy, steps in enumerate(lengths)]

    @contextmanager
    def _copies(self, count: int, *stream: int, **options: str) -> Iterator[Copies]:
        seeds = np.random.SeedSequence(self._trial.seed, spawn_key=stream).generate_state(count).tolist()
        with closing(
            _trusted(partial(Copies, self._rules.task, self._rules.folder, seeds, **options))
        ) as envs:
            self._stepping = envs
            yield envs

    @contextmanager
    def _guest(self, job: str) -> Iterator[Guest]:
        trial, rules = self._trial, self._rules
        order = asdict(trial) | {"job": job, "task": asdict(rules.task), "ppo": self._training.model_dump()}
        steps = trial.steps if job == "train" else trial.episodes * rules.task.horizon
        limits = Limits(seconds=rules.seconds(steps), result_mb=16 + 8 * trial.max_parameters / 2**20)
        with self._sandbox.start(limits, self._tick) as guest:
            try:
                guest.send(json.dumps(order | {"to_film": None}).encode())
                yield guest
            except ScriptError as error:
                status: Status = "timeout" if error.failure is Failure.TIME_LIMIT else "crashed"
                raise _FailedError(status, str(error)) from None
            except FloatingPointError as error:
                raise _FailedError("diverged", f"It diverged: {error}.") from None
            except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
                raise _FailedError("crashed", f"It sent something unusable: {error}.") from None
            finally:
                guest.end()
                self._score.cpu_seconds += guest.cpu_seconds

    def _tick(self) -> None:
        self._progress(self._score.steps, {})

    def _recent(self) -> dict[str, float]:
        recent = [total for _, total in self._training_episodes[-self._training.envs :]]
        return {"return": sum(recent) / len(recent)} if recent else {}


def _expect(guest: Guest, tag: bytes) -> bytes:
    message = guest.receive()
    if message[:1] == wire.FAILURE:
        failure = json.loads(message[1:])
        raise _FailedError(_OWN_FAILURES[failure["status"]], str(failure["detail"]))
    if message[:1] != tag:
        raise ValueError("a message out of turn")
    return message[1:]


def _numbers(report: bytes, names: tuple[str, ...]) -> dict[str, float]:
    sent = json.loads(report)
    numbers = {name: float(sent[name]) for name in names}
    for name, value in numbers.items():
        if not math.isfinite(value):
            raise FloatingPointError(f"the training statistic {name} is {value}")
    return numbers


def _trusted(call: Callable[..., Any], *arguments: Any) -> Any:
    """A program's actions may be what broke the environment, so that fails the trial and not the run."""
    try:
        return call(*arguments)
    except BadStepError as error:
        raise _FailedError("crashed", f"{ENVIRONMENT_FAULT} gave {error}.") from None
    except Exception as error:
        raise _FailedError("crashed", f"{ENVIRONMENT_FAULT} raised {locate(error)}") from None


def _curve(episodes: list[tuple[int, float]], steps: int) -> list[tuple[int, float]]:
    stretches: dict[int, list[tuple[int, float]]] = {}
    for end, total in episodes:
        stretches.setdefault((end - 1) * CURVE_POINTS // max(steps, 1), []).append((end, total))
    return [(part[-1][0], round(sum(r for _, r in part) / len(part), 3)) for part in stretches.values()]
