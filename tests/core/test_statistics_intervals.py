from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from tercet_core.statistics import bootstrap_interval, interquartile_mean, probability_of_improvement


@pytest.mark.parametrize("size", [1, 3, 4, 5, 10, 11])
def test_the_interquartile_mean_is_scipys_trimmed_mean(size):
    scores = np.random.default_rng(size).exponential(size=size).tolist()
    assert interquartile_mean(scores) == pytest.approx(stats.trim_mean(scores, 0.25))


def test_the_probability_of_improvement_is_mann_and_whitneys_u_with_ties():
    ours, theirs = [1, 3, 3, 7, 9], [2, 3, 8]
    assert probability_of_improvement(ours, theirs) == stats.mannwhitneyu(ours, theirs).statistic / 15


def test_the_bootstrap_interval_of_two_samples_agrees_with_scipys():
    random = np.random.default_rng(0)
    samples = random.normal(3, 1, 30).tolist(), random.normal(0, 2, 20).tolist()
    ours = bootstrap_interval(lambda a, b: fmean(a) - fmean(b), *samples, confidence=0.9)
    theirs = stats.bootstrap(
        samples,
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        confidence_level=0.9,
        method="percentile",
        random_state=random,
    )
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.04)


def test_the_bootstrap_interval_is_the_same_every_time():
    assert bootstrap_interval(fmean, [1, 5, 2, 8.5, 3]) == bootstrap_interval(fmean, [1, 5, 2, 8.5, 3])
