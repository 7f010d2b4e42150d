"""What a learner is told about an environment, and what one step of its copies returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Task:
    name: str
    obs_dim: int
    act_dim: int  # for Discrete actions, the number of choices
    discrete: bool
    action_low: list[float]  # empty for Discrete actions; ±1e30 where a Box has no bound
    action_high: list[float]
    horizon: int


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
