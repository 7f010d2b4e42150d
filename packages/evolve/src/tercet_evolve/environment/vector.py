"""Copies of an environment, stepped side by side and reset as their episodes end."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gymnasium import spaces

from tercet_evolve.environment import locomotion
from tercet_evolve.environment.making import make
from tercet_evolve.environment.task import Array, Step, Task


class Copies:
    """One copy for each seed. It keeps the account of steps and returns that scores are made from."""

    def __init__(self, task: Task, folder: Path, seeds: Sequence[int]) -> None:
        self._task, self._seeds = task, seeds
        self._envs = [make(task.name, folder) for _ in seeds]
        self._low, self._high = np.array([task.action_low, task.action_high], np.float32)
        batched = locomotion.STEPPERS.get(task.name)
        self._advance = batched(self._envs) if batched else self._step_each
        self._returns, self._lengths = np.zeros(len(seeds)), np.zeros(len(seeds), int)
        self.steps = 0
        self.episodes: list[tuple[int, float]] = []  # the step count at its end, and its return

    def reset(self) -> Array:
        first = [self._flat(env.reset(seed=s)[0]) for env, s in zip(self._envs, self._seeds, strict=True)]
        return np.array(first, np.float32)

    def step(self, actions: Array) -> Step:
        if not self._task.discrete:
            actions = np.minimum(np.maximum(actions, self._low), self._high)
        reached, reward, terminated, truncated = self._advance(actions)
        self.steps += len(self._envs)
        self._returns += reward
        self._lengths += 1
        truncated |= self._lengths >= self._task.horizon
        observation = reached.copy()
        for copy in (terminated | truncated).nonzero()[0]:
            self.episodes.append((self.steps, float(self._returns[copy])))
            self._returns[copy] = self._lengths[copy] = 0
            observation[copy] = self._flat(self._envs[copy].reset()[0])
        return Step(reached, observation, reward, terminated, truncated)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step_each(self, actions: Array) -> locomotion.Outcome:
        space = self._envs[0].action_space
        if isinstance(space, spaces.Discrete):
            native = (actions + space.start).tolist()
        else:
            native = actions.astype(space.dtype).reshape(len(actions), *(space.shape or ()))
        steps = [env.step(action) for env, action in zip(self._envs, native, strict=True)]
        reached, reward, terminated, truncated, _ = zip(*steps, strict=True)
        return (
            np.array([self._flat(observation) for observation in reached], np.float32),
            np.array(reward, float).reshape(-1),
            np.array(terminated, bool).reshape(-1),
            np.array(truncated, bool).reshape(-1),
        )

    def _flat(self, observation: object) -> Array:
        space = self._envs[0].observation_space
        is_box = isinstance(space, spaces.Box)
        return np.asarray(observation if is_box else spaces.flatten(space, observation)).ravel()
