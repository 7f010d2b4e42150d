"""What a learner is told about an environment, and what one step of its copies returns."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
UNBOUNDED = 1e30


@dataclass(frozen=True)
class Task:
    name: str
    obs_dim: int
    act_dim: int  # for Discrete actions, the number of choices
    discrete: bool
    action_low: list[float]  # empty for Discrete actions; ±1e30 where a Box has no bound
    action_high: list[float]
    horizon: int
    grid_shapes: dict[str, list[int]] = field(default_factory=dict)  # of each 3-D Box, by its Dict key or ""
    rescale_actions: bool = True

    def action_map(self) -> tuple[Array, Array]:
        """An action is centre + scale × a network's output, so that −1 and 1 are a Box's bounds.

        With one bound, or none, the scale is 1 and the centre is as near 0 as leaves −1 and 1 inside.
        """
        low, high = np.array([self.action_low, self.action_high], float)
        centre, scale = np.zeros_like(low), np.ones_like(low)
        if self.rescale_actions:
            is_bounded = (low > -UNBOUNDED) & (high < UNBOUNDED)
            centre = np.where(is_bounded, (low + high) / 2, centre.clip(low + 1, high - 1))
            scale = np.where(is_bounded & (low < high), (high - low) / 2, scale)
        return centre.astype(np.float32), scale.astype(np.float32)

    def for_network(self) -> "Task":
        """With the bounds as a network meets them, in the units of its own output."""
        centre, scale = self.action_map()
        low, high = ((np.array([self.action_low, self.action_high]) - centre) / scale).tolist()
        return replace(self, action_low=low, action_high=high)


class Step(NamedTuple):
    """One row for each copy. A copy whose episode ended has already been reset."""

    reached: Array  # the observation that the action led to
    observation: Array  # the one to act on next: after an ending, the first of a new episode
    reward: Array
    terminated: Array
    truncated: Array


class Environments(Protocol):
    """Copies of an environment, in this process or behind the sandbox's wall."""

    def reset(self) -> Array: ...

    def step(self, actions: Array) -> Step: ...
