"""A space as plain data, so that a sandbox and a `best.py` know its layout without Gymnasium."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tercet_evolve.environment.task import WHITE, Part

LEAST_SIDE = 16  # a smaller grid is more likely a board of small numbers, which need standardising


def parts_of(space: spaces.Space[Any], path: tuple[str | int, ...] = ()) -> list[Part]:
    """In the order of `gymnasium.spaces.flatten`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [part for key, own in inner for part in parts_of(own, (*path, key))]
    shape = [*(space.shape or ())]
    part = Part(
        path=[*path], shape=shape, dtype=str(space.dtype), choices=[], start=[], is_image=_is_image(space)
    )
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = space.n if isinstance(space, spaces.Discrete) else space.nvec
        part["choices"], part["start"] = np.ravel(choices).tolist(), np.ravel(space.start).tolist()
    elif not isinstance(space, spaces.Box | spaces.MultiBinary):  # only its flat form is known
        part["shape"], part["dtype"] = [spaces.flatdim(space)], "flat"
    return [part]


def action_part(space: spaces.Space[Any]) -> Part | None:
    """None for a space that is not supported. Each of a MultiBinary's switches is a choice of two."""
    if isinstance(space, spaces.MultiBinary):
        [part], count = parts_of(space), spaces.flatdim(space)
        return part | {"choices": [2] * count, "start": [0] * count}
    is_continuous = isinstance(space, spaces.Box) and np.issubdtype(space.dtype or float, np.floating)
    is_choice = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    return parts_of(space)[0] if is_continuous or is_choice else None


def _is_image(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) not in (2, 3):
        return False
    return bool((space.high == WHITE).all()) and sorted(space.shape)[-2] >= LEAST_SIDE
