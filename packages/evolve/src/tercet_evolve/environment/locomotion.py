"""Gymnasium's walkers, with their observations and rewards computed for all copies at once.

Gymnasium spends a third of each step in Python, around the simulator. All these tasks pay

    reward = forward speed + 1 while healthy − weight × ‖action‖² − weight × ‖contact forces‖²,

so each is one row of a table. A test holds every row to Gymnasium's numbers, bit for bit. MuJoCo's `rollout`
is no faster than calling `mj_step` for each copy, and loses the solver's warm start.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np

from tercet_evolve.environment.task import Array

Transitions = tuple[Array, Array, Array, Array]  # observation, reward, terminated, truncated


@dataclass(frozen=True)
class Walker:
    control_cost: float
    hidden: int = 1  # positions that the observation leaves out
    top_speed: float = inf  # that the observation shows
    healthy: dict[int, tuple[float, float]] = field(
        default_factory=dict
    )  # the range of each of these positions
    healthy_state: float = inf  # the size of every other position and speed
    pays_for_a_fall: bool = True  # the step that ends an episode still earns the healthy reward
    follows_torso: bool = False  # for its speed, and not the first position
    contact_cost: float = 0.0  # with one, the observation shows the contact forces too


_HOPPER = Walker(1e-3, top_speed=10, healthy={1: (0.7, inf), 2: (-0.2, 0.2)}, healthy_state=100)
_WALKER = Walker(1e-3, top_speed=10, healthy={1: (0.8, 2), 2: (-1, 1)})
_ANT = Walker(0.5, hidden=2, healthy={2: (0.2, 1)}, follows_torso=True)
WALKERS = {
    **dict.fromkeys(("HalfCheetah-v4", "HalfCheetah-v5"), Walker(0.1)),
    **dict.fromkeys(("Swimmer-v4", "Swimmer-v5"), Walker(1e-4, hidden=2)),
    "Hopper-v4": _HOPPER,
    "Hopper-v5": replace(_HOPPER, pays_for_a_fall=False),
    "Walker2d-v4": _WALKER,
    "Walker2d-v5": replace(_WALKER, pays_for_a_fall=False),
    "Ant-v4": _ANT,
    "Ant-v5": replace(_ANT, pays_for_a_fall=False, contact_cost=5e-4),
}


class Walkers:
    def __init__(self, walker: Walker, envs: Sequence[Any]) -> None:
        import mujoco

        first = envs[0].unwrapped
        self._walker, self._mujoco, self._model = walker, mujoco, first.model
        self._frames, self._dt = first.frame_skip, first.dt
        self._data = [env.unwrapped.data for env in envs]
        # Views into the simulators' memory, which stay valid across resets.
        self._controls = [data.ctrl for data in self._data]
        self._states = [part for data in self._data for part in (data.qpos, data.qvel)]
        self._ahead = [(d.body("torso").xpos if walker.follows_torso else d.qpos)[:1] for d in self._data]
        self._forces = [data.cfrc_ext for data in self._data]
        self._high = np.full(first.model.nq + first.model.nv, walker.healthy_state, float)
        self._low = -self._high
        self._low[0], self._high[0] = -inf, inf
        for at, (low, high) in walker.healthy.items():
            self._low[at], self._high[at] = low, high

    def __call__(self, actions: Array) -> Transitions:
        walker, before = self._walker, np.concatenate(self._ahead)
        step, model, frames = self._mujoco.mj_step, self._model, self._frames
        for data, control, action in zip(self._data, self._controls, actions, strict=True):
            control[:] = action
            step(model, data, frames)
        state = np.concatenate(self._states).reshape(len(actions), -1)
        reward = (np.concatenate(self._ahead) - before) / self._dt
        cost = walker.control_cost * np.square(actions).sum(1)
        terminated, truncated = np.zeros((2, len(actions)), bool)
        if walker.healthy:
            is_healthy: Any = ((self._low < state) & (state < self._high)).all(1)
            reward, terminated = reward + (is_healthy | walker.pays_for_a_fall), ~is_healthy
        if walker.top_speed < inf:
            state[:, model.nq :].clip(-walker.top_speed, walker.top_speed, out=state[:, model.nq :])
        if walker.contact_cost:
            forces = self._contact_forces()
            cost = cost + walker.contact_cost * np.square(forces).sum(1)
            state = np.concatenate((state, forces[:, 6:]), axis=1)  # less the world's own
        return state[:, walker.hidden :].astype(np.float32), reward - cost, terminated, truncated

    def _contact_forces(self) -> Array:
        for data in self._data:
            self._mujoco.mj_rnePostConstraint(self._model, data)
        forces: Array = np.concatenate(self._forces).reshape(len(self._data), -1).clip(-1, 1)
        return forces
