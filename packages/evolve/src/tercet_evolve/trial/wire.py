"""The bytes that cross the sandbox's wall: a tag, then JSON or raw arrays. Never a pickle."""

import math

import numpy as np

from tercet_evolve.environment.task import Array, Step, Task

# From the sandbox.
ACTIONS, REPORT, WEIGHTS, FAILURE = b"A", b"R", b"W", b"F"
# Into it, when an evaluation asks for actions.
NEW_EPISODES, SAME_EPISODES = b"N", b"S"


def pack_step(step: Step) -> bytes:
    return b"".join((step.reward, step.observation, step.cut_off, step.terminated, step.truncated))  # type: ignore[arg-type]


def unpack_step(data: bytes, copies: int, task: Task) -> Step:
    rows = np.frombuffer(data, np.float32, (len(data) - 10 * copies) // 4, 8 * copies).reshape(
        -1, task.obs_dim
    )
    endings, reward = np.frombuffer(data[-2 * copies :], bool), np.frombuffer(data, float, copies)
    return Step(rows[:copies], reward, endings[:copies], endings[copies:], rows[copies:])


def unpack_observations(data: bytes, task: Task) -> Array:
    return np.frombuffer(data, np.float32).reshape(-1, task.obs_dim).copy()


def pack_actions(actions: Array, task: Task) -> bytes:
    return ACTIONS + actions.astype(np.int64 if task.discrete else np.float32, copy=False).tobytes()


def split_news(data: bytes, copies: int, task: Task) -> tuple[bytes, bytes]:
    """In training, the last update's statistics may follow the actions, which saves them a crossing."""
    size = copies * (8 * len(task.choices) or 4 * task.act_dim)
    return data[:size], data[size:]


def unpack_actions(data: bytes, copies: int, task: Task) -> Array:
    """Raises ValueError for the wrong count or range, and FloatingPointError for NaN or infinity."""
    if task.discrete:
        chosen = np.frombuffer(data, np.int64).reshape(copies, len(task.choices))
        for _, at in np.argwhere((chosen < 0) | (chosen >= task.choices))[:1]:
            raise ValueError(f"an action must be a whole number from 0 to {task.choices[at] - 1}")
        return chosen
    actions = np.frombuffer(data, np.float32).reshape(copies, task.act_dim)
    if not math.isfinite(actions.sum(dtype=float)):
        raise FloatingPointError(f"an action is not finite, but {actions[~np.isfinite(actions)][0]}")
    return actions
