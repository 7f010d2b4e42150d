"""What the fresh seeds say about a winner, beside the manual design."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel

from tercet_core.statistics import bootstrap_interval, interquartile_mean, probability_of_improvement
from tercet_evolve.trial.records import Score


class Estimate(BaseModel):
    """With its 95% bootstrap interval."""

    value: float
    low: float
    high: float


class Evidence(BaseModel):
    returns: list[float | None]  # one for each fresh seed; None where the training failed
    iqm: Estimate | None = None
    difference: Estimate | None = None  # from the baseline's IQM
    ratio: Estimate | None = None  # only where all of the baseline's returns are above 0
    probability_of_improvement: Estimate | None = None

    @property
    def verdict(self) -> str:
        if self.difference is None:
            return "not compared"
        return (
            "better"
            if self.difference.low > 0
            else "worse"
            if self.difference.high < 0
            else "no clear difference"
        )


def weigh(scores: Sequence[Score], baseline: Sequence[Score] = ()) -> Evidence:
    """A failed seed counts as the lowest return on either side: leaving it out would reward failing."""
    returns = [score.value if score.status == "ok" else None for score in scores]
    if len(scores) < 2 or all(value is None for value in returns):
        return Evidence(returns=returns)
    lowest = min(score.value for score in (*scores, *baseline) if score.status == "ok")
    ours, theirs = ([s.value if s.status == "ok" else lowest for s in side] for side in (scores, baseline))
    evidence = Evidence(returns=returns, iqm=_estimate(interquartile_mean, ours))
    if any(score.status == "ok" for score in baseline):
        evidence.difference = _estimate(
            lambda a, b: interquartile_mean(a) - interquartile_mean(b), ours, theirs
        )
        evidence.probability_of_improvement = _estimate(probability_of_improvement, ours, theirs)
        if min(theirs) > 0:
            evidence.ratio = _estimate(
                lambda a, b: interquartile_mean(a) / interquartile_mean(b), ours, theirs
            )
    return evidence


def _estimate(statistic: Callable[..., float], *samples: Sequence[float]) -> Estimate:
    low, high = bootstrap_interval(statistic, *samples)
    return Estimate(value=statistic(*samples), low=low, high=high)
