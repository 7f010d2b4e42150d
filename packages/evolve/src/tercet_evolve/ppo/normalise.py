"""Running statistics that keep observations and rewards near unit scale."""

import numpy as np

from tercet_evolve.environment.task import WHITE, Array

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


class ObservationScale:
    """Standardises each number. Pixels go from 0 to 1 instead, which keeps a picture a picture.

    It learns from a whole rollout at once. In the first, it does so each time that the rows have doubled.
    """

    def __init__(self, is_pixel: Array) -> None:
        self._numbers, self._moments = np.flatnonzero(~is_pixel), Moments((int((~is_pixel).sum()),))
        self.mean, self.std = np.zeros(len(is_pixel), np.float32), np.full(len(is_pixel), WHITE, np.float32)
        self._waiting: list[Array] = []
        self._learnt = 0

    def __call__(self, rows: Array) -> Array:
        scaled: Array = (rows - self.mean) / self.std
        return np.minimum(np.maximum(scaled, -LIMIT, out=scaled), LIMIT, out=scaled)

    def see(self, rows: Array) -> None:
        self._waiting.append(rows)
        if len(self._waiting) > self._learnt:
            self.learn()

    def learn(self) -> None:
        if self._waiting and self._numbers.size:
            self._moments.update(np.concatenate(self._waiting)[:, self._numbers])
            self.mean[self._numbers], self.std[self._numbers] = self._moments.mean, self._moments.std
        self._learnt += len(self._waiting)
        self._waiting.clear()


class RewardScale:
    """Divides rewards by the spread of the discounted return."""

    def __init__(self, copies: int, gamma: float) -> None:
        self._gamma, self._running, self._moments = gamma, np.zeros(copies), Moments(())

    def __call__(self, rewards: Array, ended: Array) -> Array:
        """Both are [time, copy]."""
        returns = rewards.copy()
        for row, carry in zip(returns, self._gamma * ~ended, strict=True):
            row += self._running
            self._running = carry * row
        self._moments.update(returns.ravel())
        return np.clip(rewards / self._moments.std, -LIMIT, LIMIT)
