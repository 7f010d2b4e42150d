"""HalfCheetah and Ant, with their observations and rewards computed for all copies at once.

Gymnasium spends a third of each step in Python, around the simulator. These take the same steps without
that cost; a test holds them to Gymnasium's numbers, bit for bit.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tercet_evolve.environment.task import Array

Transitions = tuple[Array, Array, Array, Array]  # observation, reward, terminated, truncated


class _Simulators:
    def __init__(self, envs: Sequence[Any]) -> None:
        import mujoco

        first = envs[0].unwrapped
        self._mj_step, self._model, self._frames = mujoco.mj_step, first.model, first.frame_skip
        self._data = [env.unwrapped.data for env in envs]
        self._controls = [data.ctrl for data in self._data]
        self.dt = first.dt
        # Views into the simulators' memory, which stay valid across resets.
        self.qpos = [data.qpos for data in self._data]
        self.qvel = [data.qvel for data in self._data]
        self.torso = [data.body("torso").xpos for data in self._data]

    def advance(self, actions: Array) -> None:
        for data, control, action in zip(self._data, self._controls, actions, strict=True):
            control[:] = action
            self._mj_step(self._model, data, self._frames)


class _HalfCheetah(_Simulators):
    def __call__(self, actions: Array) -> Transitions:
        x_before = np.array(self.qpos)[:, 0]
        self.advance(actions)
        state = np.concatenate((self.qpos, self.qvel), axis=1)
        reward = (state[:, 0] - x_before) / self.dt - 0.1 * np.square(actions).sum(1)
        terminated, truncated = np.zeros((2, len(actions)), bool)
        return state[:, 1:].astype(np.float32), reward, terminated, truncated


class _Ant(_Simulators):
    def __call__(self, actions: Array) -> Transitions:
        x_before = np.array(self.torso)[:, 0]
        self.advance(actions)
        state = np.concatenate((self.qpos, self.qvel), axis=1)
        speed = (np.array(self.torso)[:, 0] - x_before) / self.dt
        reward = speed + 1.0 - 0.5 * np.square(actions).sum(1)
        healthy = np.isfinite(state).all(1) & (state[:, 2] >= 0.2) & (state[:, 2] <= 1.0)
        return state[:, 2:].astype(np.float32), reward, ~healthy, np.zeros(len(actions), bool)


STEPPERS: dict[str, Callable[[Sequence[Any]], Callable[[Array], Transitions]]] = {
    "HalfCheetah-v4": _HalfCheetah,
    "HalfCheetah-v5": _HalfCheetah,
    "Ant-v4": _Ant,
}
