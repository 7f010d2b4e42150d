"""Copies of an environment, stepped side by side and reset as their episodes end."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from tercet_evolve.environment import locomotion
from tercet_evolve.environment.making import make
from tercet_evolve.environment.steps import BadStepError, not_finite, one_number
from tercet_evolve.environment.task import Array, Step, Task


class Copies:
    """One copy for each seed. It keeps the account of steps and returns that scores are made from."""

    def __init__(self, task: Task, folder: Path, seeds: Sequence[int], **options: str) -> None:
        self._task, self._seeds = task, seeds
        self._envs = [make(task.name, folder, **options) for _ in seeds]
        self._low, self._high = np.array([task.action_low, task.action_high], np.float32)
        walker = locomotion.WALKERS.get(task.name)
        self._advance = locomotion.Walkers(walker, self._envs) if walker else self._step_each
        self._returns, self._lengths = np.zeros(len(seeds)), np.zeros(len(seeds), int)
        self.steps = 0
        self.episodes: list[tuple[int, float]] = []  # the step count at its end, and its return

    def reset(self) -> Array:
        return np.array([self._start(copy, seed) for copy, seed in enumerate(self._seeds)])

    def step(self, actions: Array) -> Step:
        if not self._task.discrete:
            actions = np.minimum(np.maximum(actions, self._low), self._high)
        reached, reward, terminated, truncated = self._advance(actions)
        self.steps += len(self._envs)
        self._returns += reward
        self._lengths += 1
        truncated |= self._lengths >= self._task.horizon
        if not (math.isfinite(reward.sum()) and np.isfinite(reached).all()):
            self._check(reached, reward, actions, is_unused=terminated & ~truncated)
        cut_off = reached[truncated]
        for copy in (terminated | truncated).nonzero()[0].tolist():
            self.episodes.append((self.steps, float(self._returns[copy])))
            self._returns[copy] = self._lengths[copy] = 0
            reached[copy] = self._start(copy)
        return Step(reached, reward, terminated, truncated, cut_off)

    def picture(self) -> Array:
        """Of the first copy."""
        return np.asarray(self._envs[0].render())

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _start(self, copy: int, seed: int | None = None) -> Array:
        observation = self._flat(self._envs[copy].reset(seed=seed)[0]).astype(np.float32)
        if fault := not_finite(observation):
            raise BadStepError(f"{fault} on a reset, after {self.steps:,} steps in all")
        return observation

    def _check(self, reached: Array, reward: Array, actions: Array, is_unused: Array) -> None:
        """Nothing is learnt from the observation at a true ending, so that one may hold anything."""
        for copy, observation in enumerate(np.where(is_unused[:, None], 0, reached)):
            if fault := not_finite(observation, reward[copy]):
                action = np.array2string(np.asarray(actions[copy]), precision=4, threshold=8)
                raise BadStepError(
                    f"{fault} at step {self._lengths[copy]} of an episode, for the action {action}, "
                    f"after {self.steps:,} steps in all"
                )

    def _step_each(self, actions: Array) -> locomotion.Transitions:
        part = self._task.action
        if part["choices"]:
            actions = actions.reshape(len(actions), -1) + part["start"]
        native: Any = actions.astype(part["dtype"]).reshape(len(actions), *part["shape"])
        if part["choices"] and not part["shape"]:
            native = native.tolist()
        steps = [env.step(action) for env, action in zip(self._envs, native, strict=True)]
        reached, reward, terminated, truncated, _ = zip(*steps, strict=True)
        return (
            np.array([self._flat(observation) for observation in reached], np.float32),
            np.array([one_number(value, "a reward") for value in reward]),
            np.array([one_number(value, "terminated") for value in terminated], bool),
            np.array([one_number(value, "truncated") for value in truncated], bool),
        )

    def _flat(self, observation: object) -> Array:
        space = self._envs[0].observation_space
        is_box = isinstance(space, spaces.Box)
        return np.asarray(observation if is_box else spaces.flatten(space, observation)).ravel()
