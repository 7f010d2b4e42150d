"""Running statistics that keep observations and rewards near unit scale."""

import numpy as np

from tercet_evolve.environment.task import Array

LIMIT = 10.0  # standard deviations
EPSILON = 1e-8


class Moments:
    """The mean and variance of all rows so far, merged batch by batch (Chan, Golub and LeVeque)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.mean, self.variance, self._count = np.zeros(shape), np.ones(shape), 1e-4

    def update(self, rows: Array) -> None:
        self._count += len(rows)
        before = rows - self.mean
        self.mean = self.mean + before.sum(0) / self._count
        squares = (before * (rows - self.mean)).sum(0)
        self.variance = self.variance + (squares - len(rows) * self.variance) / self._count

    @property
    def std(self) -> Array:
        return np.sqrt(self.variance + EPSILON)

    def standardise(self, rows: Array) -> Array:
        return np.minimum(np.maximum((rows - self.mean) / self.std, -LIMIT), LIMIT).astype(np.float32)


class RewardScale:
    """Divides rewards by the spread of the discounted return."""

    def __init__(self, copies: int, gamma: float) -> None:
        self._gamma, self._running, self._moments = gamma, np.zeros(copies), Moments(())

    def __call__(self, rewards: Array, ended: Array) -> Array:
        """Both are [time, copy]."""
        returns = np.empty_like(rewards)
        for time in range(len(rewards)):
            returns[time] = self._gamma * self._running + rewards[time]
            self._running = returns[time] * ~ended[time]
        self._moments.update(returns.ravel())
        return np.clip(rewards / self._moments.std, -LIMIT, LIMIT)
