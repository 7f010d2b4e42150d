from itertools import combinations
from statistics import fmean

import pytest

from tercet_core.statistics import bootstrap_interval, wilson_interval
from tercet_dispatch.bench.scores import pass_at_k
from tercet_evolve.evidence import iqm, probability_of_improvement


@pytest.mark.parametrize("passed", range(7))
@pytest.mark.parametrize("k", [1, 3, 6])
def test_pass_at_k_is_the_share_of_subsets_with_a_pass(passed, k):
    assert pass_at_k(6, passed, k) == pytest.approx(
        fmean(min(subset) < passed for subset in combinations(range(6), k))
    )


def test_wilson_interval_matches_the_worked_values():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson_interval(1.0, 12) == pytest.approx((12 / (12 + 1.96**2), 1), abs=1e-4)


def test_a_mean_of_shares_is_not_rounded_to_whole_successes():
    assert wilson_interval(0.5, 3) == pytest.approx((0.1253, 0.8747), abs=1e-4)  # ½ ± z / 2√(3 + z²)


@pytest.mark.parametrize(
    ("scores", "mean"), [([7], 7), ([9, 1, 2], 4), ([90, 1, 2, 4], 3), ([0, 9, 1, 2, 3], 2)]
)
def test_the_interquartile_mean_drops_whole_scores_from_each_end(scores, mean):
    assert iqm(scores) == mean


def test_a_tie_counts_half_in_the_probability_of_improvement():
    assert probability_of_improvement([1, 3, 3, 7, 9], [2, 3, 8]) == (0 + 1.5 + 1.5 + 2 + 3) / 15


def test_each_sample_is_redrawn_on_its_own():
    """Eight coins less eight more are Binomial(16, ½) - 8: 1.1% lie below -4, and 3.8% below -3."""
    coins = [0, 1] * 4
    assert bootstrap_interval(lambda a, b: sum(a) - sum(b), coins, coins) == (-4, 4)


def test_the_bootstrap_interval_is_the_same_every_time_and_has_no_width_for_one_value():
    scores = [1, 5, 2, 8.5, 3, 0.7, 4.1]
    assert bootstrap_interval(fmean, scores) == bootstrap_interval(fmean, scores)
    assert bootstrap_interval(fmean, [4.0]) == (4, 4)
