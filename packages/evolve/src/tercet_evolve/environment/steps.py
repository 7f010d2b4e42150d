"""What an environment's step must give: one reward, one of each ending, and finite numbers."""

import math
from typing import Any

import numpy as np

from tercet_evolve.environment.task import Array


class BadStepError(Exception):
    """The message completes "The environment gave …"."""


def one_number(value: Any, name: str) -> float:
    """A number, bare or alone in an array."""
    try:
        return float(value if isinstance(value, float | int) else np.asarray(value).item())
    except (TypeError, ValueError):
        raise BadStepError(f"{name} of {value!r:.80}, which is not one number") from None


def not_finite(observation: Array, reward: float = 0.0) -> str | None:
    """The first number that is NaN or infinite, in words."""
    for index in np.flatnonzero(~np.isfinite(observation)):
        return f"{observation[index]} as number {index} of an observation"
    return None if math.isfinite(reward) else f"a reward of {reward}"
