"""Intervals for small samples."""

from collections.abc import Callable, Sequence
from statistics import stdev


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` trials. Unlike a bootstrap's, it has width at 0 and 1."""
    from statsmodels.stats.proportion import proportion_confint  # SciPy's takes only whole successes

    low, high = proportion_confint(share * count, count, alpha=0.05, method="wilson")
    return float(low), float(high)


def student_margin(values: Sequence[float]) -> float:
    """Half the width of Student's 95% interval for the mean of two values or more."""
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975) * stdev(values) / len(values) ** 0.5)


def bootstrap_interval(statistic: Callable[..., float], *samples: Sequence[float]) -> tuple[float, float]:
    """The 95% percentile interval of `statistic(*samples)`, with each sample redrawn on its own.

    It is the same on every call, and too narrow for samples of fewer than about ten.
    """
    from scipy.stats import bootstrap

    low, high = bootstrap(
        [sample if len(sample) > 1 else [*sample] * 2 for sample in samples],  # SciPy refuses a single value
        lambda *drawn: float(statistic(*(values.tolist() for values in drawn))),
        n_resamples=10_000,
        method="percentile",
        rng=0,
    ).confidence_interval
    return float(low), float(high)
