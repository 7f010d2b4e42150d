"""Intervals for small samples."""

from collections.abc import Callable, Sequence


def wilson_interval(share: float, count: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's interval for a share of `count` trials. Unlike a bootstrap's, it has width at 0 and at 1."""
    from statsmodels.stats.proportion import proportion_confint  # SciPy's takes only whole successes

    low, high = proportion_confint(share * count, count, alpha=1 - confidence, method="wilson")
    return float(low), float(high)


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
