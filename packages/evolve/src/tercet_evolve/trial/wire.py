"""The bytes that cross the sandbox's wall: a tag, then JSON or raw arrays. Never a pickle."""

import numpy as np

from tercet_evolve.environment.task import Array, Step, Task

# From the sandbox.
ACTIONS, REPORT, WEIGHTS, FAILURE = b"A", b"R", b"W", b"F"
# Into it, when an evaluation asks for actions.
NEW_EPISODES, SAME_EPISODES = b"N", b"S"


def pack_step(step: Step) -> bytes:
    return b"".join(part.tobytes() for part in (step.reward, *step[:2], step.terminated, step.truncated))


def unpack_step(data: bytes, copies: int, task: Task) -> Step:
    reached, observation = np.frombuffer(data, np.float32, 2 * copies * task.obs_dim, 8 * copies).reshape(
        2, copies, -1
    )
    endings = np.frombuffer(data[-2 * copies :], bool)
    return Step(reached, observation, np.frombuffer(data, float, copies), endings[:copies], endings[copies:])


def unpack_observations(data: bytes, task: Task) -> Array:
    return np.frombuffer(data, np.float32).reshape(-1, task.obs_dim).copy()


def pack_actions(actions: Array, task: Task) -> bytes:
    return ACTIONS + actions.astype(np.int64 if task.discrete else np.float32, copy=False).tobytes()


def unpack_actions(data: bytes, copies: int, task: Task) -> Array:
    """Raises ValueError for the wrong count or range, and FloatingPointError for NaN or infinity."""
    if task.discrete:
        choices = np.frombuffer(data, np.int64).reshape(copies)
        if choices.min() < 0 or choices.max() >= task.act_dim:
            raise ValueError(f"an action must be a whole number from 0 to {task.act_dim - 1}")
        return choices
    actions = np.frombuffer(data, np.float32).reshape(copies, task.act_dim)
    if not np.isfinite(actions).all():
        raise FloatingPointError(f"an action is not finite, but {actions[~np.isfinite(actions)][0]}")
    return actions
