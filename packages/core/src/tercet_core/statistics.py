"""Estimates and intervals for small samples."""

from collections.abc import Callable, Sequence
from math import comb, sqrt
from random import Random
from statistics import NormalDist, fmean


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The unbiased chance that at least one of k tries passes (Chen and others, 2021, arXiv 2107.03374)."""
    if not 0 <= passed <= samples or not 1 <= k <= samples:
        raise ValueError(f"pass@{k} is not defined for {passed} passes in {samples} samples")
    return 1 - comb(samples - passed, k) / comb(samples, k)


def wilson_interval(share: float, count: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's interval for a share of `count` trials. Unlike a bootstrap's, it has width at 0 and at 1."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = share + z**2 / (2 * count)
    spread = z * sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    scale = 1 + z**2 / count
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def interquartile_mean(scores: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down to whole scores.

    This and the next two follow Agarwal and others, 2021, arXiv 2108.13264.
    """
    cut = len(scores) // 4
    return fmean(sorted(scores)[cut : len(scores) - cut])


def probability_of_improvement(scores: Sequence[float], baseline: Sequence[float]) -> float:
    """The chance that a score drawn from the first beats one drawn from the second. A tie counts half."""
    return fmean((score > other) + (score == other) / 2 for score in scores for other in baseline)


def bootstrap_interval(
    statistic: Callable[..., float], *samples: Sequence[float], confidence: float = 0.95, draws: int = 10_000
) -> tuple[float, float]:
    """The percentile interval of `statistic(*samples)`, with each sample redrawn on its own.

    It is the same on every call, and too narrow for samples of fewer than about ten.
    """
    random = Random(0)
    values = sorted(statistic(*(random.choices(s, k=len(s)) for s in samples)) for _ in range(draws))
    tail = round(draws * (1 - confidence) / 2)
    return values[tail], values[-1 - tail]
