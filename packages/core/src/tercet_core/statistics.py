"""Estimates and intervals for small samples."""

from collections.abc import Callable, Sequence
from math import comb
from statistics import fmean


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The unbiased chance that at least one of k tries passes (Chen and others, 2021, arXiv 2107.03374)."""
    if not 0 <= passed <= samples or not 1 <= k <= samples:
        raise ValueError(f"pass@{k} is not defined for {passed} passes in {samples} samples")
    return 1 - comb(samples - passed, k) / comb(samples, k)


def wilson_interval(share: float, count: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's interval for a share of `count` trials. Unlike a bootstrap's, it has width at 0 and at 1."""
    from statsmodels.stats.proportion import proportion_confint  # SciPy's takes only whole successes

    low, high = proportion_confint(share * count, count, alpha=1 - confidence, method="wilson")
    return float(low), float(high)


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
    from scipy.stats import bootstrap

    low, high = bootstrap(
        [sample if len(sample) > 1 else [*sample] * 2 for sample in samples],  # SciPy refuses a single value
        lambda *drawn: float(statistic(*(values.tolist() for values in drawn))),
        n_resamples=draws,
        confidence_level=confidence,
        method="percentile",
        rng=0,
    ).confidence_interval
    return float(low), float(high)
