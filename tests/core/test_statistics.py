from itertools import combinations
from statistics import fmean

import pytest

from tercet_core.statistics import pass_at_k, wilson_interval


@pytest.mark.parametrize("passed", range(7))
@pytest.mark.parametrize("k", [1, 3, 6])
def test_pass_at_k_is_the_share_of_subsets_with_a_pass(passed, k):
    assert pass_at_k(6, passed, k) == pytest.approx(
        fmean(min(subset) < passed for subset in combinations(range(6), k))
    )


def test_wilson_interval_matches_the_worked_values():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson_interval(1.0, 12) == pytest.approx((12 / (12 + 1.96**2), 1), abs=1e-4)
