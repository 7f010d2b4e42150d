"""What a learner is told about an environment, and what one step of its copies returns."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
UNBOUNDED = 1e30
WHITE = 255


class Part(TypedDict):
    """A space that holds no others."""

    path: list[str | int]  # its keys in any Dict and Tuple spaces around it
    shape: list[int]
    dtype: str
    choices: list[int]  # how many options each of its numbers has; empty if they are not choices
    start: list[int]  # the first option of each
    is_image: bool


@dataclass(frozen=True)
class Task:
    name: str
    observation: list[Part]
    action: Part
    action_low: list[float]  # empty for choices; ±1e30 where a Box has no bound
    action_high: list[float]
    horizon: int
    fps: float | None = None  # of its pictures, if it can render
    rescale_actions: bool = True

    @cached_property
    def shapes(self) -> dict[str, list[int]]:
        """Of an observation's parts, by name, as a network meets them. Choices are one-hot."""
        return {
            ".".join(map(str, part["path"])) or "obs": (
                [sum(part["choices"])] if part["choices"] else part["shape"] or [1]
            )
            for part in self.observation
        }

    @cached_property
    def images(self) -> list[str]:
        return [name for name, part in zip(self.shapes, self.observation, strict=True) if part["is_image"]]

    @cached_property
    def is_pixel(self) -> Array:
        """For each number of a flat observation."""
        return np.repeat(
            [part["is_image"] for part in self.observation], [*map(math.prod, self.shapes.values())]
        )

    @cached_property
    def obs_dim(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @cached_property
    def choices(self) -> list[int]:
        return self.action["choices"]

    @cached_property
    def discrete(self) -> bool:
        return bool(self.choices)

    @cached_property
    def act_dim(self) -> int:
        """The outputs of an actor: a mean for each number, or a logit for each option of each choice."""
        return sum(self.choices) or len(self.action_low)

    def card(self) -> dict[str, Any]:
        """What `program/loader.txt` builds a network from."""
        centre, scale = (part.tolist() for part in self.action_map())
        sizes = {name: getattr(self, name) for name in ("obs_dim", "act_dim", "discrete", "shapes")}
        grids = {"".join(map(str, p["path"])): p["shape"] for p in self.observation if len(p["shape"]) == 3}
        return asdict(self) | sizes | {"centre": centre, "scale": scale, "grid_shapes": grids}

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

    observation: Array  # the one to act on next: after an ending, the first of a new episode
    reward: Array
    terminated: Array
    truncated: Array
    cut_off: Array  # the last observation of each episode that was truncated; so it has fewer rows


class Environments(Protocol):
    """Copies of an environment, in this process or behind the sandbox's wall."""

    def reset(self) -> Array: ...

    def step(self, actions: Array) -> Step: ...
