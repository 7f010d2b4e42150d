"""What the fresh seeds say about a winner, beside the baseline."""

from collections.abc import Callable, Sequence
from functools import partial
from math import exp, log
from statistics import fmean

from pydantic import BaseModel

from tercet_core.statistics import bootstrap_interval, student_margin
from tercet_evolve.trial.records import Score

SEEDS_FOR_A_VERDICT = 5  # with fewer, equal designs are told apart far more often than 1 time in 20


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
        if len(self.returns) < SEEDS_FOR_A_VERDICT:
            return "too few seeds to say"
        if self.difference.low > 0:
            return "better"
        return "worse" if self.difference.high < 0 else "no clear difference"


class Worth(BaseModel):
    """Of one of a winner's changes."""

    change: str
    returns: list[float | None]  # with it undone
    gain: Estimate | None  # the winner's IQM, less theirs


def worth(change: str, winner: Sequence[Score], without: Sequence[Score]) -> Worth:
    undone, whole = compare(without, winner)
    return Worth(change=change, returns=undone.returns, gain=whole.difference)


def over_searches(ours: Sequence[float], theirs: Sequence[float] = ()) -> dict[str, Estimate | None]:
    """From each search's IQM. Searches with one seed share their fresh seeds, so differences are paired.

    The intervals are Student's, since a bootstrap of three values is far too narrow.
    """
    pairs = list(zip(ours, theirs, strict=False))
    logs = [log(a / b) for a, b in pairs] if min((*ours, *theirs)) > 0 else []
    ratio = _student(logs)
    return {
        "iqm": _student(ours),
        "difference": _student([a - b for a, b in pairs]),
        "ratio": ratio and Estimate(**{name: exp(value) for name, value in ratio}),
    }


def _student(values: Sequence[float]) -> Estimate | None:
    if len(values) < 2:
        return None
    mean, margin = fmean(values), student_margin(values)
    return Estimate(value=mean, low=mean - margin, high=mean + margin)


def compare(manual: Sequence[Score], *winners: Sequence[Score]) -> list[Evidence]:
    """The baseline's evidence, then each winner's.

    A failed seed counts as the lowest return of them all: leaving it out would reward failing.
    """
    sides = [[s.value if s.status == "ok" else None for s in side] for side in (manual, *winners)]
    lowest = min((value for side in sides for value in side if value is not None), default=0.0)
    baseline, *others = (_filled(side, lowest) for side in sides)
    return [_weigh(sides[0], baseline, []), *map(partial(_weigh, theirs=baseline), sides[1:], others)]


def iqm(scores: Sequence[float]) -> float:
    """The interquartile mean: without the lowest and the highest quarter, each rounded down to whole scores.

    This, the next and their intervals follow Agarwal and others, 2021, arXiv 2108.13264.
    """
    cut = len(scores) // 4
    return fmean(sorted(scores)[cut : len(scores) - cut])


def probability_of_improvement(scores: Sequence[float], baseline: Sequence[float]) -> float:
    """The chance that a score drawn from the first beats one drawn from the second. A tie counts half."""
    return fmean((score > other) + (score == other) / 2 for score in scores for other in baseline)


def _filled(returns: list[float | None], lowest: float) -> list[float]:
    """Empty if there is nothing to estimate from."""
    if len(returns) < 2 or all(value is None for value in returns):
        return []
    return [lowest if value is None else value for value in returns]


def _weigh(returns: list[float | None], ours: list[float], theirs: list[float]) -> Evidence:
    evidence = Evidence(returns=returns, iqm=_estimate(iqm, ours) if ours else None)
    if ours and theirs:
        evidence.difference = _estimate(lambda a, b: iqm(a) - iqm(b), ours, theirs)
        evidence.probability_of_improvement = _estimate(probability_of_improvement, ours, theirs)
        if min(theirs) > 0:
            evidence.ratio = _estimate(lambda a, b: iqm(a) / iqm(b), ours, theirs)
    return evidence


def _estimate(statistic: Callable[..., float], *samples: Sequence[float]) -> Estimate:
    low, high = bootstrap_interval(statistic, *samples)
    return Estimate(value=statistic(*samples), low=low, high=high)
