"""Estimates and intervals for small samples."""

from math import comb, sqrt
from statistics import NormalDist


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
