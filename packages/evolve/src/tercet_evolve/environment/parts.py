"""A space as plain data, so that a sandbox and a `best.py` know its layout without Gymnasium."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tercet_evolve.environment.task import Part


def parts_of(space: spaces.Space[Any], path: tuple[str | int, ...] = ()) -> list[Part]:
    """In the order of `gymnasium.spaces.flatten`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [part for key, own in inner for part in parts_of(own, (*path, key))]
    part = Part(path=[*path], shape=[*(space.shape or ())], dtype=str(space.dtype), choices=[], start=[])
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
